"""Run each job in a process of its own, so that its first call is really the first."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import warnings
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the peers need the card too

import jax

from benchmarks import (
    explanation_jobs,
    forest_jobs,
    gpu_jobs,
    growth_jobs,
    lookahead_jobs,
    metric_jobs,
    scale_jobs,
    search_jobs,
)
from benchmarks.ledger.figures import best_figures
from benchmarks.measuring import SLOW_SECONDS, Job, first_call_seconds, measure

COLUMNS = "Job | First call | In a later process | Warm | Busy cores | Peak memory | Peers, warm"
HEADER = f"| {COLUMNS} | Ratio | Missed |\n" + "|---" * 9 + "|"


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description="Time jaxtree beside its peers."
    )
    parser.add_argument("pattern", nargs="?", default="", help="run the jobs whose names match")
    parser.add_argument(
        "--table",
        nargs=2,
        action="append",
        default=[],
        metavar=("CSV", "TARGET"),
        help="also fit this file",
    )
    parser.add_argument("--list", action="store_true", help="only name the jobs")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    parser.add_argument("--first-only", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    jobs = [
        *growth_jobs.jobs(arguments.table),
        *search_jobs.jobs(),
        *forest_jobs.jobs(arguments.table),
        *lookahead_jobs.jobs(arguments.table),
        *metric_jobs.jobs(),
        *explanation_jobs.jobs(),
        *scale_jobs.jobs(),
        *gpu_jobs.jobs(arguments.table),
    ]
    if arguments.measure:
        warnings.simplefilter("ignore")
        job = next(job for job in jobs if job.name == arguments.measure)
        print(json.dumps(first_call_seconds(job) if arguments.first_only else measure(job)))
        return 0
    jobs = [job for job in jobs if re.search(arguments.pattern, job.name)]
    if arguments.list:
        print("\n".join(job.name for job in jobs))
        return 0

    if not arguments.pattern and jax.default_backend() != "gpu":
        jobs = [job for job in jobs if job.needs == "cpu"]
    if not jobs:
        sys.exit(f"No job matches {arguments.pattern!r}. See them with --list.")
    if any(job.needs == "gpu" for job in jobs) and (problem := gpu_jobs.what_is_missing()):
        sys.exit(problem)
    has_missed = False
    print(
        f"JAX {jax.__version__}, {jax.devices()[0].device_kind}, {os.cpu_count()} cores\n\n{HEADER}"
    )
    for job in jobs:
        with tempfile.TemporaryDirectory() as cache:
            if (found := _in_new_process(job, cache)) and found["warm"] < SLOW_SECONDS:
                found["later"] = _in_new_process(job, cache, "--first-only")
                is_late = job.most_later_seconds and found["later"] > job.most_later_seconds
                found["misses"] += ["later process"] * bool(is_late)
        has_missed |= found is None or bool(found["misses"])
        print(f"| {job.name} | {'failed' if found is None else _cells(job, found)} |", flush=True)
    return int(has_missed)


def _in_new_process(job: Job, cache: str, *flags: str) -> Any:
    command = [sys.executable, "-m", "benchmarks", *sys.argv[1:], "--measure", job.name, *flags]
    environment = os.environ | {"JAXTREE_CACHE_DIR": cache, "JAX_COMPILATION_CACHE_DIR": ""}
    environment |= {"JAX_PLATFORMS": "cpu"} if job.needs == "cpu" else {}
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=environment)
    return None if run.returncode else json.loads(run.stdout.splitlines()[-1])


def _cells(job: Job, found: dict[str, Any]) -> str:
    peers = dict(sorted(found["peers"].items(), key=lambda peer: peer[1]))
    ratio = (
        f"{min(peers.values()) / found['warm']:.2f}".rstrip("0").rstrip(".") + "x" if peers else ""
    )
    cells = [_time(found[key]) if found.get(key) else "" for key in ("first", "later", "warm")]
    cells += [f"{found['busy']:.1f}" if found["busy"] else "", f"{found['peak'] / 1e6:,.0f} MB"]
    for card, ledger in best_figures().items():
        if job.ledger and card in jax.devices()[0].device_kind:
            cells[2] += f" (ledger's estimate: {_time(ledger[job.ledger]['estimated ms'] / 1000)})"
    cells += [", ".join(f"{name} {_time(seconds)}" for name, seconds in peers.items()), ratio]
    return " | ".join([*cells, "; ".join(found["misses"])])


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


sys.exit(main())

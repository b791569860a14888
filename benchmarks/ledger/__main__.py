"""Print the ledger, and fail if a figure is worse than the best that has been reached."""

import argparse
import collections
import json
import os
import re
import sys

os.environ["JAX_PLATFORMS"] = "cpu"
# Without a card XLA cannot size a radix sort, so each sort is compiled as a comparison sort.
os.environ["XLA_FLAGS"] = "--xla_gpu_enable_cub_radix_sort=false"

import jax

from benchmarks.ledger.cards import CARDS, Compiled, compile_calls
from benchmarks.ledger.figures import BEST, best_figures, budgets, figures_of
from benchmarks.ledger.jobs import JOBS
from benchmarks.ledger.recording import Recording

COLUMNS = ("launches", "waits", "GB moved", "peak GB", "share of plan", "estimated ms")
SLACK = 1.01  # the arrays that are alive at a call depend a little on the garbage collector


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.ledger", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="follow the jobs whose names match")
    parser.add_argument("--card", choices=[card.name for card in CARDS], help="only this one")
    parser.add_argument("--kernels", action="store_true", help="list each program's kernels")
    parser.add_argument("--record", action="store_true", help="keep these figures as the best")
    parser.add_argument("--compile-only", action="store_true", help="compare with nothing")
    arguments = parser.parse_args()
    cards = [card for card in CARDS if arguments.card in (None, card.name)]
    jax.config.update("jax_num_cpu_devices", 2)
    best, found, worse = best_figures(), collections.defaultdict(dict), []
    print(f"| Job | Card | {' | '.join(COLUMNS)} | compiling, s |\n{'|---' * (len(COLUMNS) + 3)}|")
    for job in (name for name in JOBS if re.search(arguments.pattern, name)):
        with jax.default_device(stand_in := jax.devices()[1]):
            call = JOBS[job]()
            (recording := Recording(stand_in)).watch(call)
        del call
        for card in cards:
            compiled = compile_calls(recording, card)
            figures = found[card.name][job] = figures_of(recording, compiled, card.bandwidth)
            cells = [_shown(figures[name]) if name in figures else "" for name in COLUMNS]
            seconds = sum(own.seconds for own in compiled)
            print(f"| {job} | {card.name} | {' | '.join(cells)} | {seconds:.0f} |", flush=True)
            if arguments.kernels:
                _list_kernels(compiled)
            bar = best.get(card.name, {}).get(job, {})
            worse += [
                f"{job}, {card.name}: {name} is {value}, and the best is {bar.get(name)}"
                for name, value in figures.items()
                if value > bar.get(name, -1) * SLACK
            ]
    print("\n| Budget | Card | Figure | At most | |\n|---|---|---|---|---|")
    for name, jobs in found.items():
        for what, figure, most in budgets(jobs):
            verdict = "met" if figure <= most else "missed"
            print(f"| {what} | {name} | {_shown(figure)} | {most} | {verdict} |")
    if arguments.record:
        best = best_figures()  # another run may have recorded its own jobs meanwhile
        merged = {name: best.get(name, {}) | found[name] for name in {**best, **found}}
        BEST.write_text(json.dumps(merged, indent=1) + "\n")
    elif worse and not arguments.compile_only:
        print("\nWorse than the best, which --record replaces:", *worse, sep="\n")
        return 1
    return int(not found)


def _shown(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


def _list_kernels(compiled: list[Compiled]) -> None:
    for own in compiled:
        planned = (own.call.planned_bytes or 0) / 1e6
        memory = f"{own.peak_bytes / 1e6:,.0f} MB of {planned:,.0f} planned"
        print(f"  {own.name}: {own.schedule.waits:g} waits, {memory}")
        for kernel in own.schedule.kernels if own.seconds else ():
            print(f"    {kernel.runs:g} x {kernel.name}: {kernel.moved / 1e6:,.1f} MB")


sys.exit(main())

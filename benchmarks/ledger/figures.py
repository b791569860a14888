"""A job's totals on one card, and the budgets that they are held to."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchmarks.ledger.cards import Compiled
    from benchmarks.ledger.recording import Recording

Figures = dict[str, float]

BEST = Path(__file__).with_name("best.json")
LAUNCH_SECONDS, WAIT_SECONDS = 4e-6, 15e-6  # round guesses, used only in the estimate
SHALLOW, DEEP = "fit, depth 8, 10M rows", "fit, depth 16, 10M rows"
SHALLOW_INPUT_GIGABYTES = 10**7 * 28 * 4 / 1e9
SEARCHES = {"search, depth 8, 10M rows": SHALLOW, "search, exact, 50k rows": "fit, exact, 50k rows"}


def best_figures() -> dict[str, dict[str, Figures]]:
    """By card, and then by job."""
    return json.loads(BEST.read_text())


def figures_of(recording: "Recording", compiled: list["Compiled"], bandwidth: float) -> Figures:
    kernels = [kernel for own in compiled for kernel in own.schedule.kernels]
    launches = sum(kernel.runs for kernel in kernels) + recording.loose_launches
    waits = sum(own.schedule.waits for own in compiled) + recording.reads
    moved = sum(kernel.runs * kernel.moved for kernel in kernels) + recording.loose_bytes
    figures = {
        "launches": launches,
        "waits": waits,
        "GB moved": moved / 1e9,
        "peak GB": max(own.peak_bytes for own in compiled) / 1e9,
        "estimated ms": 1e3
        * (moved / bandwidth + launches * LAUNCH_SECONDS + waits * WAIT_SECONDS),
    }
    if shares := [
        own.peak_bytes / own.call.planned_bytes for own in compiled if own.call.planned_bytes
    ]:
        figures["share of plan"] = max(shares)
    if binning := [own.temporary_bytes for own in compiled if own.name == "_write_in_parts"]:
        figures["binning GB"] = max(binning) / 1e9
    growing = [own for own in compiled if own.name == "grow_levels"]
    if growing:
        first, levels = growing[0].schedule, growing[0].schedule.outer_trips
        in_loop = [kernel for kernel in first.kernels if kernel.in_loop]
        figures["level launches"] = sum(kernel.runs for kernel in in_loop) / levels
        figures["level waits"] = (first.waits - 1) / levels
        figures["level GB"] = sum(kernel.runs * kernel.moved for kernel in in_loop) / levels / 1e9
    for own in growing:
        if (order := own.call.shapes[0][1].order) is not None:
            copies = sum(k.runs for k in own.schedule.kernels if k.copied >= 4 * order.entries.size)
            figures["order copies"] = figures.get("order copies", 0) + copies
    return {name: round(value, 3) for name, value in figures.items()}


def budgets(jobs: dict[str, Figures]) -> list[tuple[str, float, float]]:
    """What is held, the figure and the most that it may be, for the jobs that were run."""
    found = []
    if shallow := jobs.get(SHALLOW):
        found += [
            ("Kernels in a dense level", shallow["level launches"], 35),
            ("Host waits in a dense level", shallow["level waits"], 2),
            ("GB moved in a dense level", shallow["level GB"], 1),
            ("Host waits in a fit of depth 8", shallow["waits"], 30),
            (
                "Temporaries in binning, over the input",
                shallow["binning GB"] / SHALLOW_INPUT_GIGABYTES,
                0.5,
            ),
        ]
    for search, fit in SEARCHES.items():
        for name in ("launches", "waits") if search in jobs and fit in jobs else ():
            found.append(
                (f"{name.title()} in fits: {search}", jobs[search][name] / jobs[fit][name], 3)
            )
    if DEEP in jobs:
        found.append(("Copies of the sorted order", jobs[DEEP]["order copies"], 0))
    if shares := [own["share of plan"] for own in jobs.values() if "share of plan" in own]:
        found.append(("Compiled memory over the plan, at worst", max(shares), 1))
    return found

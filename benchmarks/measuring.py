"""Running one job: first-call time, peak memory, warm time, and whether the results agree."""

import ctypes
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import psutil

from jaxtree.kernels.threads import core_count

WARM_SECONDS = 1.0
MOST_WARM_CALLS = 30
SLOW_SECONDS = 10.0  # a call this slow is timed while its memory is watched, and not again
SLOW_PEER_SECONDS = 2.5  # a peer compiles nothing, so one slow call is as good as a warm one


@dataclass
class Contest:
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]] = field(default_factory=dict)
    # A figure from a call's result, which must be within `tolerance` of ours for every peer.
    figure: Callable[[Any], float] | None = None
    tolerance: float = 1e-9
    most_bytes: float | None = None
    most_memory_ratio: float | None = None  # against the first peer


@dataclass
class Job:
    name: str
    build: Callable[[], Contest]
    least_ratio: float | None = 2.0  # the fastest peer's warm time over ours
    most_extra_seconds: float | None = None  # instead: how much slower than that peer we may be
    most_first_seconds: float | None = None
    most_later_seconds: float | None = None  # for the first call of a later process
    most_seconds: float | None = None
    least_busy_share: float | None = None  # of the cores, in a warm call
    needs: str | None = None  # "cpu" or "gpu"
    ledger: str | None = None  # the same job's name there


@dataclass
class Timed:
    """A result that brings its own time, from a peer in another process."""

    result: Any
    seconds: float


def first_call_seconds(job: Job) -> float:
    return _timed(job.build().ours)[0]


def measure(job: Job) -> dict[str, Any]:
    contest = job.build()
    device = jax.devices()[0]
    held = (device.memory_stats() or {}).get("bytes_in_use", 0)
    first, result = _timed(contest.ours)
    figure = contest.figure and contest.figure(result)
    del result
    warm, peak = _timed(lambda: _peak_host_bytes(contest.ours))
    if device.platform != "cpu":
        peak = device.memory_stats()["peak_bytes_in_use"] - held
    started, worked, busy = time.perf_counter(), time.process_time(), None
    if warm < SLOW_SECONDS:
        warm = _warm_seconds(contest.ours)
        busy = (time.process_time() - worked) / (time.perf_counter() - started)

    peers, misses = {}, []
    for name, call in contest.peers.items():
        seconds, result = _timed(call)
        if (
            contest.figure
            and not abs((theirs := contest.figure(result)) - figure) <= contest.tolerance
        ):
            misses.append(f"{name} gives {theirs:.4g}, not {figure:.4g}")
        del result
        peers[name] = seconds if seconds > SLOW_PEER_SECONDS else min(seconds, _warm_seconds(call))
    if contest.most_memory_ratio and device.platform == "cpu":
        growth = peak / _peak_host_bytes(next(iter(contest.peers.values())))
        misses += [f"{growth:.1f} times the memory"] * (growth > contest.most_memory_ratio)
    fastest = min(peers.values(), default=None)
    if fastest is not None and job.most_extra_seconds is not None:
        misses += ["time"] * (warm > fastest + job.most_extra_seconds)
    elif fastest is not None and job.least_ratio is not None:
        misses += [f"under {job.least_ratio:.3g}x"] * (fastest / warm < job.least_ratio)
    limits = {
        "first call": (first, job.most_first_seconds),
        "time": (warm, job.most_seconds),
        "memory": (peak, contest.most_bytes),
    }
    misses += [name for name, (found, most) in limits.items() if most and found > most]
    if busy and job.least_busy_share and busy < job.least_busy_share * core_count():
        misses.append("idle cores")
    return {
        "first": first,
        "busy": busy,
        "warm": warm,
        "peak": peak,
        "peers": peers,
        "misses": misses,
    }


def _timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = jax.block_until_ready(call())
    if isinstance(result, Timed):
        return result.seconds, result.result
    return time.perf_counter() - start, result


def _warm_seconds(call: Callable[[], Any]) -> float:
    times = [_timed(call)[0]]
    while sum(times) < WARM_SECONDS and len(times) < MOST_WARM_CALLS:
        times.append(_timed(call)[0])
    return min(times)


def _peak_host_bytes(call: Callable[[], Any]) -> int:
    """The rise in resident memory during a warm call, leaving out mapped files."""
    process, is_done = psutil.Process(), threading.Event()

    def resident() -> int:
        memory = process.memory_info()
        return memory.rss - getattr(memory, "shared", 0)

    if sys.platform == "linux":  # or memory that was freed earlier would be reused unseen
        ctypes.CDLL(None).malloc_trim(0)
    readings = [resident()]

    def watch() -> None:
        while not is_done.wait(0.002):
            readings.append(resident())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        _timed(call)
    finally:
        is_done.set()
        watcher.join()
    return max(max(readings) - readings[0], 1)

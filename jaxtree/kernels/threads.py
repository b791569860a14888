"""Work that releases the GIL, spread over the host's cores."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import jax

Item = TypeVar("Item")
Result = TypeVar("Result")

FEWEST_CELLS = 1 << 17  # below this, starting threads costs more than it saves
_worker = threading.local()


def core_count() -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1


def map_in_threads(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    cells: int,
    most_threads: int | None = None,
) -> list[Result]:
    """`map`, in 64-bit mode, for a job that touches about `cells` values."""
    items = list(items)
    thread_count = min(core_count(), len(items), most_threads or len(items))
    if thread_count < 2 or cells < FEWEST_CELLS or hasattr(_worker, "is_abandoned"):
        with jax.enable_x64(True):
            return [function(item) for item in items]
    device = jax.config.jax_default_device  # type: ignore[attr-defined]
    is_abandoned = threading.Event()

    def run(item: Item) -> Result:
        _worker.is_abandoned = is_abandoned
        with jax.enable_x64(True), jax.default_device(device):  # both are set for each thread
            return function(item)

    pool = ThreadPoolExecutor(thread_count)
    try:
        return list(pool.map(run, items))
    finally:
        is_abandoned.set()
        pool.shutdown(cancel_futures=True)


def stop_if_abandoned() -> None:
    """Call between steps of a long task, so that Ctrl-C in the main thread ends it too."""
    if hasattr(_worker, "is_abandoned") and _worker.is_abandoned.is_set():
        raise KeyboardInterrupt

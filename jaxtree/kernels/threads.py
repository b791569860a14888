"""The one pool of threads, for work that releases the GIL."""

import collections
import contextvars
import functools
import os
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent import futures
from typing import TypeVar

import jax

from jaxtree.kernels.devices import chosen_device

Item = TypeVar("Item")
Result = TypeVar("Result")

FEWEST_CELLS = 1 << 17  # below this, handing work to threads costs more than it saves

# Set in a worker, and raised when whoever waits for that worker has stopped waiting.
_abandoned = contextvars.ContextVar[threading.Event | None]("abandoned", default=None)


def core_count() -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1


def in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], thread_count: int
) -> Generator[Result, None, None]:
    """`map`, in 64-bit mode, holding at most `thread_count` results that were not yet taken.

    Close it when you stop early, which ends the work that is under way.
    """
    device, abandoned = chosen_device(), threading.Event()

    def run(item: Item) -> Result:
        with jax.enable_x64(True), jax.default_device(device):  # both are set for each thread
            return function(item)

    if min(thread_count, len(items), core_count()) < 2 or _abandoned.get() is not None:
        yield from map(run, items)  # a worker that waited for the pool could wait for ever
        return
    pending: collections.deque[futures.Future[Result]] = collections.deque()
    try:
        for item in items:
            if len(pending) == thread_count:
                yield pending.popleft().result()
            context = contextvars.copy_context()
            context.run(_abandoned.set, abandoned)
            pending.append(_pool(os.getpid()).submit(context.run, run, item))
        while pending:
            yield pending.popleft().result()
    finally:
        abandoned.set()
        running = [future for future in pending if not future.cancel()]
        if _abandoned.get() is None:  # the collector may close it in one of those very workers
            futures.wait(running)


def map_in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], cells: int
) -> list[Result]:
    """Every result at once, for a job that touches about `cells` values."""
    return list(in_threads(function, items, 1 if cells < FEWEST_CELLS else len(items)))


def stop_if_abandoned() -> None:
    """Call between steps of a long task, so that Ctrl-C in the main thread ends it too."""
    if (abandoned := _abandoned.get()) is not None and abandoned.is_set():
        raise KeyboardInterrupt


@functools.cache
def _pool(process: int) -> futures.ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return futures.ThreadPoolExecutor(core_count(), "jaxtree")

"""Threads for work that releases the GIL, and how many cores a call may use."""

import collections
import contextlib
import contextvars
import functools
import os
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from typing import NamedTuple

import jax
import joblib

from jaxtree.kernels.devices import chosen_device

FEWEST_CELLS = 1 << 17  # below this, handing work to threads costs more than it saves


class _Share(NamedTuple):
    cores: int | None = None  # None for all that the process may use
    # One for each call that this worker serves, outermost first: set when it has stopped waiting.
    abandoned: tuple[threading.Event, ...] = ()


_share = contextvars.ContextVar("share", default=_Share())  # noqa: B039 (immutable)


def core_count() -> int:
    """The cores that this thread may keep busy."""
    return _share.get().cores or _default_cores()


@contextlib.contextmanager
def using_cores(n_jobs: int | None) -> Iterator[None]:
    """As in scikit-learn, -1 is every core and -2 all but one."""
    share = _share.get()
    if n_jobs is not None and not share.abandoned:
        share = share._replace(cores=max(1, n_jobs if n_jobs > 0 else _all_cores() + 1 + n_jobs))
    token = _share.set(share)
    try:
        yield
    finally:
        _share.reset(token)


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], thread_count: int
) -> Generator[Result, None, None]:
    """`map`, in 64-bit mode, holding at most `thread_count` results that were not yet taken.

    The workers divide this thread's cores. Close it when you stop early, which ends their work.
    """
    device, cores, outer = chosen_device(), core_count(), _share.get().abandoned

    def run(item: Item) -> Result:
        with jax.enable_x64(True), jax.default_device(device):  # both are set for each thread
            return function(item)

    if (workers := min(thread_count, len(items), cores)) < 2:
        yield from map(run, items)
        return
    share = _Share(cores // workers, (*outer, threading.Event()))
    # A worker that waited for its own pool could wait for ever, so each depth has one.
    pool = _pool(os.getpid(), len(outer), _all_cores() if outer else cores)
    pending: collections.deque[futures.Future[Result]] = collections.deque()
    try:
        for item in items:
            if len(pending) == thread_count:
                yield pending.popleft().result()
            context = contextvars.copy_context()
            context.run(_share.set, share)
            pending.append(pool.submit(context.run, run, item))
        while pending:
            yield pending.popleft().result()
    finally:
        share.abandoned[-1].set()
        running = [future for future in pending if not future.cancel()]
        if _share.get().abandoned == outer:  # the collector may close it in one of those workers
            futures.wait(running)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], cells: int
) -> list[Result]:
    """Every result at once, for a job that touches about `cells` values."""
    if cells < FEWEST_CELLS and jax.config.jax_enable_x64:  # type: ignore[attr-defined]
        return list(map(function, items))
    return list(in_threads(function, items, 1 if cells < FEWEST_CELLS else len(items)))


def stop_if_abandoned() -> None:
    """Call between steps of a long task, so that Ctrl-C in the main thread ends it too."""
    if any(event.is_set() for event in _share.get().abandoned):
        raise KeyboardInterrupt


def _default_cores() -> int:
    """joblib, Dask and Slurm scripts tell each worker its share through OMP_NUM_THREADS."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(_all_cores(), int(limit) if limit.isdecimal() and int(limit) else _all_cores())


@functools.cache
def _all_cores() -> int:
    return int(joblib.cpu_count())  # within the affinity mask and a container's quota


@functools.cache
def _pool(process: int, depth: int, size: int) -> futures.ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return futures.ThreadPoolExecutor(size, "jaxtree")

"""Running a call on a CPU device that stands in for a card, and noting all that it asks of it."""

import collections
import contextlib
import dataclasses
import functools
import traceback
import zlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax import lax
from jax._src import array, pjit
from jax._src.interpreters import pxla

from jaxtree.engine import coding, layout
from jaxtree.kernels import histogram, programs
from jaxtree.kernels.hopper.histogram import CODES, in_shared_memory
from jaxtree.kernels.threads import using_cores
from jaxtree.kernels.tuning import Tuning, tuned


class SwitchedKernels:
    """The cards' tunings differ only in their kernels, so one run serves both."""

    tuning: Tuning

    def histogram(self, *arguments: Any) -> Any:
        return self.tuning.histogram(*arguments)

    def coding(self, *arguments: Any) -> Any:
        return self.tuning.coding(*arguments)

    def walking(self, *arguments: Any) -> Any:
        return self.tuning.walking(*arguments)


KERNELS = SwitchedKernels()
SWITCHED = Tuning(histogram=KERNELS.histogram, coding=KERNELS.coding, walking=KERNELS.walking)


@dataclasses.dataclass
class Call:
    program: programs.Program
    shapes: Any  # of the positional and the named arguments
    trips: collections.Counter[str]  # how often each loop's body and each branch ran
    held_bytes: int  # on the card before the call, beside the caller's own arrays
    planned_bytes: int | None


@dataclasses.dataclass
class Recording(programs.Store):
    card: jax.Device
    calls: list[Call] = dataclasses.field(default_factory=list)
    reads: int = 0  # times that the host stopped for a result
    loose_launches: int = 0  # JAX operations outside any program, at one kernel each
    loose_bytes: int = 0

    def __post_init__(self) -> None:
        super().__init__()
        self._is_busy = self._is_in_program = False
        self._trips: collections.Counter[str] = collections.Counter()
        self._planned_bytes: int | None = None
        self._input_bytes = 0
        self._input_bytes = self._held_bytes()

    def compiled(self, program: programs.Program, arguments: Any, named: Any) -> Any:
        return lambda *arguments, **named: self.run(program, arguments, named)

    def run(self, program: programs.Program, arguments: Any, named: Any) -> Any:
        is_on_host = jax.config.jax_default_device != self.card
        if self._is_in_program or is_on_host:
            return super().compiled(program, arguments, named)(*arguments, **named)
        shapes, held = jax.tree.map(jax.typeof, (arguments, named)), self._held_bytes()
        self._is_in_program, self._trips = True, collections.Counter()
        with marked_control_flow(lambda site: self._trips.update([site])):
            call = super().compiled(program, arguments, named)
            result = jax.block_until_ready(call(*arguments, **named))
        jax.effects_barrier()
        self._is_in_program = False
        if self._is_on_card(result):
            self.calls.append(Call(program, shapes, self._trips, held, self._planned_bytes))
            self._is_busy = True
        return result

    def tuning(self) -> contextlib.AbstractContextManager[None]:
        return tuned(SWITCHED, self.card)

    def watch(self, call: Callable[[], Any]) -> None:
        execute, read, convert = pxla.ExecuteReplicated.__call__, array.ArrayImpl._value, np.asarray
        KERNELS.tuning = Tuning(histogram=functools.partial(in_shared_memory, kernel=_on_cpu))
        require = layout.require_memory

        def on_execute(executable: Any, *arguments: Any) -> Any:
            result = execute(executable, *arguments)
            if not self._is_in_program and self._is_on_card(result):
                self.loose_launches, self._is_busy = self.loose_launches + 1, True
                self.loose_bytes += sum(getattr(a, "nbytes", 0) for a in (*arguments, *result))
            return result

        def on_read(value: Any) -> Any:
            if self._is_busy and not self._is_in_program and self._is_on_card(value):
                self.reads, self._is_busy = self.reads + 1, False
            return value

        def on_plan(needed: int, *others: Any) -> None:
            self._planned_bytes = self._held_bytes() + needed
            require(needed, *others)

        with (
            mock.patch.object(pjit, "_get_fastpath_data", lambda *_, **__: None),
            mock.patch.object(pxla.ExecuteReplicated, "__call__", on_execute),
            mock.patch.object(array.ArrayImpl, "_value", property(lambda a: read.fget(on_read(a)))),
            mock.patch.object(np, "asarray", lambda a, *r, **o: convert(on_read(a), *r, **o)),
            mock.patch.object(layout, "require_memory", on_plan),
            mock.patch.object(coding, "require_memory", on_plan),
            self.tuning(),
            using_cores(1),  # so that calls are seen one at a time
        ):
            jax.clear_caches()  # or operations that ran before would go unseen
            token = programs.store.set(self)
            call()
            programs.store.reset(token)

    def _is_on_card(self, result: Any) -> bool:
        arrays = [result] if not isinstance(result, tuple | list) else jax.tree.leaves(result)
        return any(isinstance(a, array.ArrayImpl) and self.card in a.devices() for a in arrays)

    def _held_bytes(self) -> int:
        own = {
            a.unsafe_buffer_pointer(): a.nbytes for a in jax.live_arrays() if self._is_on_card(a)
        }
        return sum(own.values()) - self._input_bytes


@contextlib.contextmanager
def marked_control_flow(count: Callable[[str], None] | None = None) -> Iterator[None]:
    """Name each loop and branch after the calls that lead to it, and perhaps count its runs."""
    while_loop, cond = lax.while_loop, lax.cond

    def counted(function: Callable[..., Any], name: str) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            if count is not None:
                jax.debug.callback(lambda: count(name))
            return function(*arguments)

        return run

    def marked_loop(goes_on: Any, body: Any, state: Any) -> Any:
        if (site := _site()) is None:
            return while_loop(goes_on, body, state)
        with jax.named_scope(site):
            return while_loop(goes_on, counted(body, site), state)

    def marked_branch(is_true: Any, if_true: Any, if_false: Any, *operands: Any) -> Any:
        with jax.named_scope(site := _site() or ""):
            branches = counted(if_true, f"{site}/1"), counted(if_false, f"{site}/0")
            return cond(is_true, *branches, *operands)

    with (
        mock.patch.object(lax, "while_loop", marked_loop),
        mock.patch.object(lax, "cond", marked_branch),
    ):
        yield


def _site() -> str | None:
    """None within a histogram's own loops, whose lengths are fixed or only the stand-in's."""
    path = []
    for frame, line in traceback.walk_stack(None):
        name = frame.f_globals["__name__"]
        if name in (programs.__name__, histogram.__name__):
            return None if name == histogram.__name__ else f"site{zlib.crc32(repr(path).encode())}"
        if name.startswith("jaxtree"):
            path.append((name, line))
    return None


def _on_cpu(codes: Any, keys: Any, addends: Any, keys_at_once: int, chunks: int) -> jax.Array:
    rows = histogram.KeyedRows(keys, addends, keys_at_once, keys_at_once, len(keys))
    return histogram.column_by_column(codes, None, rows, CODES)

"""The one store of compiled programs."""

import dataclasses
import functools
import inspect
import itertools
import threading
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any, NamedTuple, cast

import jax
import numpy as np

from jaxtree.kernels import tuning
from jaxtree.kernels.devices import default_device, is_one_device, refuse_forked_child
from jaxtree.kernels.program_files import kept_on_disk
from jaxtree.kernels.sent_values import SentValues

# XLA aborts the process at Linux's limit of 65,530 memory maps, and compiled code takes many.
MOST_MAPS = 32_000
SMALL, MEDIUM, LARGE = 30, 150, 700
# XLA would hand a small gather from a large array to other threads, which our own keep busy.
ON_ONE_CORE: dict[str, str | bool] = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}


class Program(NamedTuple):
    """A function with the arguments that are compiled into it."""

    function: Callable[..., object]
    constants: tuple[tuple[str, object], ...]
    donated: tuple[int, ...]
    maps: int  # roughly how many memory maps it takes
    spreads: bool  # whether XLA may divide an operation among the CPU's cores

    def jitted(self) -> jax.stages.Wrapped:
        """A new function, so that JAX lets go of its code when the store does."""

        def bound(*arguments: object, **named: object) -> object:
            return self.function(*arguments, **named, **dict(self.constants))

        bound.__name__ = bound.__qualname__ = self.function.__name__
        return jax.jit(bound, donate_argnums=self.donated)


class _Place(NamedTuple):
    """What a call's device and JAX's settings put into a program."""

    device: jax.Device | None  # None for several, and under a caller's own transform or mesh
    is_committed: bool
    default_device: jax.Device
    is_x64: bool
    tuning: object


@dataclasses.dataclass
class _Entry:
    maps: int
    last_use: int = 0
    call: Callable[..., object] | None = None
    # Threads that need the same program wait for one compile.
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)


class Store:
    """Keeps the programs that were used last, each for one set of shapes."""

    def __init__(self, most_maps: int = MOST_MAPS, *, uses_disk: bool = False) -> None:
        self._free_maps, self._uses_disk, self._lock = most_maps, uses_disk, threading.Lock()
        self._entries: dict[Hashable, _Entry] = {}
        self._uses, self._sent = itertools.count(), SentValues()

    def run(
        self, program: Program, arguments: tuple[object, ...], named: dict[str, object]
    ) -> object:
        return self.compiled(program, arguments, named)(*arguments, **named)

    def compiled(
        self, program: Program, arguments: tuple[object, ...], named: dict[str, object]
    ) -> Callable[..., object]:
        leaves, structure = jax.tree.flatten((arguments, named))
        types, shardings = _described(leaves)
        place = _place_of(shardings)
        key = (program, place, structure, *types)
        with self._lock:
            if (entry := self._entries.get(key)) is None:
                self._free_maps -= program.maps
                while self._free_maps < 0 and self._entries:
                    oldest = min(self._entries.items(), key=lambda item: item[1].last_use)[0]
                    self._free_maps += self._entries.pop(oldest).maps
                entry = self._entries[key] = _Entry(program.maps)
            entry.last_use = next(self._uses)
        with entry.lock:
            if entry.call is None:
                entry.call = self._made(program, key, place.device, arguments, named)
            return entry.call

    def _made(
        self,
        program: Program,
        key: Hashable,
        device: jax.Device | None,
        arguments: tuple[object, ...],
        named: dict[str, object],
    ) -> Callable[..., object]:
        if device is None:
            return program.jitted()

        def compile_now() -> jax.stages.Compiled:
            options = ON_ONE_CORE if device.platform == "cpu" and not program.spreads else None
            return program.jitted().trace(*arguments, **named).lower().compile(options)

        call = kept_on_disk(key, device, compile_now) if self._uses_disk else compile_now()
        is_host = tuning.tuning_for(device).is_scalar
        return call if is_host else self._sent.reused_by(call, device, program.donated)


def _described(leaves: list[Any]) -> tuple[list[object], set[jax.sharding.Sharding | None]]:
    """Each leaf's type, and where the committed ones lie. A small fit spends its time here."""
    types: list[object] = []
    shardings, last = set[jax.sharding.Sharding | None](), None
    for leaf in leaves:
        kind = _kind_of(type(leaf))  # type: ignore[arg-type]
        if kind is None:
            types.append(type(leaf))
        elif kind is np.ndarray:
            types.append((leaf.shape, leaf.dtype, False))
        elif kind is jax.ShapeDtypeStruct:
            types.append((leaf.shape, leaf.dtype, leaf.weak_type))
        else:
            aval = leaf.aval
            types.append((aval.shape, aval.dtype, aval.weak_type))
            if kind is jax.core.Tracer:
                shardings.add(None)
            elif leaf.committed and (sharding := leaf.sharding) is not last:
                shardings.add(last := sharding)
    return types, shardings


@functools.cache
def _kind_of(leaf_type: type) -> type | None:
    if leaf_type is jax.ShapeDtypeStruct:
        return leaf_type
    if issubclass(leaf_type, np.ndarray | np.generic):
        return np.ndarray
    if issubclass(leaf_type, jax.core.Tracer):
        return jax.core.Tracer
    return jax.Array if hasattr(leaf_type, "committed") else None


def _place_of(shardings: set[jax.sharding.Sharding | None]) -> _Place:
    default = default_device()
    if not jax.sharding.get_abstract_mesh().empty:  # it would be compiled for that mesh
        shardings.add(None)
    device = None if shardings else default
    only = next(iter(shardings)) if len(shardings) == 1 else None
    if only is not None and is_one_device(only):
        (device,) = only.device_set
    is_x64 = jax.config.jax_enable_x64  # type: ignore[attr-defined]
    return _Place(device, bool(shardings), default, is_x64, tuning.override.get())


_shared = Store(uses_disk=True)
store: ContextVar[Store] = ContextVar("store", default=_shared)


class Stored[Result]:
    """A function whose calls go through the store."""

    def __init__(
        self, function: Callable[..., Result], maps: int, donate: tuple[str, ...], spreads: bool
    ) -> None:
        functools.update_wrapper(self, function)
        signature = inspect.signature(function).parameters
        self._static = [name for name, own in signature.items() if own.kind is own.KEYWORD_ONLY]
        donated = tuple(map(list(signature).index, donate))
        self._program = Program(function, (), donated, maps, spreads)

    def __call__(self, *arguments: object, **named: object) -> Result:
        return cast(Result, store.get().run(self._taking_constants(named), arguments, named))

    def compiled(self, *arguments: object, **constants: object) -> Callable[..., Result]:
        """The program for arguments like these, so that a loop need not look it up each time."""
        found = store.get().compiled(self._taking_constants(constants), arguments, {})
        return cast(Callable[..., Result], found)

    def _taking_constants(self, named: dict[str, object]) -> Program:
        refuse_forked_child()
        constants = tuple((name, named.pop(name)) for name in self._static if name in named)
        return self._program._replace(constants=constants)


def program[Result](
    maps: int = SMALL, donate: tuple[str, ...] = (), spreads: bool = False
) -> Callable[[Callable[..., Result]], Stored[Result]]:
    """`jax.jit`, through the store. Keyword-only arguments are compiled in.

    The others may be NumPy arrays or numbers wherever the function takes a JAX array. Those
    named in `donate` give their memory to the result, if passed by position. On the CPU it
    runs on one core, unless it `spreads`: that suits work on whole arrays, outside our threads.
    """
    return lambda function: Stored(function, maps, donate, spreads)

"""The one store of compiled programs."""

import functools
import inspect
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import NamedTuple, TypeVar, cast

import jax

from jaxtree.kernels import tuning
from jaxtree.kernels.devices import refuse_forked_child

Result = TypeVar("Result")

# XLA aborts the process at Linux's limit of 65,530 memory maps, and compiled code takes many.
MOST_MAPS = 32_000
SMALL, MEDIUM, LARGE = 30, 150, 700


class Program(NamedTuple):
    """A function with the arguments that are compiled into it."""

    function: Callable[..., object]
    constants: tuple[tuple[str, object], ...]
    donated: tuple[int, ...]
    maps: int  # roughly how many memory maps it takes

    def jitted(self) -> jax.stages.Wrapped:
        """A new function, so that JAX lets go of its code when the store does."""

        def bound(*arguments: object, **named: object) -> object:
            return self.function(*arguments, **named, **dict(self.constants))

        bound.__name__ = bound.__qualname__ = self.function.__name__
        return jax.jit(bound, donate_argnums=self.donated)


class Store:
    """Keeps the programs that were used last, each for one set of shapes."""

    def __init__(self, most_maps: int = MOST_MAPS) -> None:
        self._free_maps, self._lock = most_maps, threading.Lock()
        self._entries: OrderedDict[Hashable, tuple[jax.stages.Wrapped, int]] = OrderedDict()

    def run(
        self, program: Program, arguments: tuple[object, ...], named: dict[str, object]
    ) -> object:
        leaves, structure = jax.tree.flatten((arguments, named))
        types = [(getattr(leaf, "shape", ()), getattr(leaf, "dtype", None)) for leaf in leaves]
        key = (program, tuning.override.get(), structure, *types)
        with self._lock:
            entry = self._entries.pop(key, None)
            if entry is None:
                entry = program.jitted(), program.maps
                self._free_maps -= program.maps
                while self._free_maps < 0 and self._entries:
                    self._free_maps += self._entries.popitem(last=False)[1][1]
            self._entries[key] = entry
        return entry[0](*arguments, **named)


store: ContextVar[Store] = ContextVar("store", default=Store())  # noqa: B039 (shared on purpose)


def program(
    maps: int = SMALL, donate: tuple[str, ...] = ()
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """`jax.jit`, through the store. Keyword-only arguments are compiled in.

    The others may be NumPy arrays or numbers wherever the function takes a JAX array. Those
    named in `donate` give their memory to the result, if passed by position.
    """

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        signature = inspect.signature(function).parameters
        static = [name for name, own in signature.items() if own.kind is own.KEYWORD_ONLY]
        donated = tuple(list(signature).index(name) for name in donate)

        @functools.wraps(function)
        def run(*arguments: object, **named: object) -> Result:
            refuse_forked_child()
            constants = tuple((name, named.pop(name)) for name in static if name in named)
            chosen = Program(function, constants, donated, maps)
            return cast(Result, store.get().run(chosen, arguments, named))

        return run

    return decorate

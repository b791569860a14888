"""Working in 64 bits, and handing JAX results back in the caller's precision."""

import functools
from collections.abc import Callable
from contextvars import ContextVar

import jax
import numpy as np

NARROW_TYPES = {"float64": np.float32, "int64": np.int32, "uint64": np.uint32}
_caller_has_x64: ContextVar[bool] = ContextVar("caller_has_x64")


def in_64_bits[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        token = _caller_has_x64.set(jax.config.jax_enable_x64)  # type: ignore[attr-defined]
        try:
            with jax.enable_x64(True):
                return function(*args, **kwargs)
        finally:
            _caller_has_x64.reset(token)

    return call


def narrowed(result: np.ndarray | jax.Array, *, exact: bool = False) -> np.ndarray | jax.Array:
    """In 32 bits, unless the caller of the `in_64_bits` function has x64 on.

    Integers and `exact` values, such as labels and thresholds, stay wide if any would change.
    """
    if _caller_has_x64.get() or result.dtype.name not in NARROW_TYPES:
        return result
    narrow: np.ndarray | jax.Array = result.astype(NARROW_TYPES[result.dtype.name])
    may_round = result.dtype.kind == "f" and not exact
    return narrow if may_round or (narrow == result).all() else result

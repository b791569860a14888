"""What lets the public functions run under a caller's own `jax.jit` and `jax.vmap`."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import sequential_vmap

from jaxtree.kernels.tuning import tuning_for


def needs_x64[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    @functools.wraps(function)
    def checked(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        given = [*jax.tree.leaves((arguments, options)), lax.iota(jnp.int32, 1)]
        is_traced = any(isinstance(value, jax.core.Tracer) for value in given)
        if is_traced and not jax.config.jax_enable_x64:  # type: ignore[attr-defined]
            raise RuntimeError(
                f"jaxtree.core.{function.__name__} sums in 64 bits, which cannot be turned on "
                "inside a transform. Call your jitted or vmapped function within "
                "`with jax.enable_x64(True):`."
            )
        with jax.enable_x64(True):
            return function(*arguments, **options)

    return checked


def batched_as_tuned[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Under `vmap`, trees run together on an accelerator, and in turn where loops are scalar."""
    return sequential_vmap(lambda *given: function(*given)) if tuning_for().is_scalar else function

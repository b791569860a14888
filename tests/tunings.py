"""The Hopper tuning, for machines that cannot run its kernel."""

import dataclasses
import functools

import jax.numpy as jnp

from jaxtree.kernels import hopper
from jaxtree.kernels.tuning import HOPPER


def plain_kernel(codes, keys, addends, keys_at_once, chunks):
    """What `shared_memory_histogram` returns, from arguments that it would accept."""
    assert codes.dtype == keys.dtype == jnp.uint8 and keys_at_once < hopper.SKIP
    assert codes.shape[1] % (chunks * hopper.ROW_MULTIPLE) == 0
    assert addends is None or addends.dtype == jnp.int64
    shape = len(codes), keys_at_once, hopper.CODES
    table = jnp.zeros(shape, jnp.int32 if addends is None else jnp.int64)
    cells = jnp.arange(len(codes))[:, None], keys.astype(int), codes.astype(int)
    return table.at[cells].add(1 if addends is None else addends, mode="drop")


HOPPER_WITHOUT_A_CARD = dataclasses.replace(
    HOPPER, histogram=functools.partial(hopper.in_shared_memory, kernel=plain_kernel)
)

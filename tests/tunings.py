"""The Hopper tuning, for machines that cannot run its kernels."""

import functools

import jax
import jax.numpy as jnp

from jaxtree.kernels.hopper import coding, histogram
from jaxtree.kernels.ordering import keys_with_gaps_first
from jaxtree.kernels.tuning import Tuning


def plain_histogram(codes, keys, addends, keys_at_once, chunks):
    """What `shared_memory_histogram` returns, from arguments that it would accept."""
    assert codes.dtype == keys.dtype == jnp.uint8 and keys_at_once < histogram.SKIP
    assert codes.shape[1] % (chunks * histogram.ROW_MULTIPLE) == 0
    assert addends is None or addends.dtype == jnp.int64
    shape = len(codes), keys_at_once, histogram.CODES
    table = jnp.zeros(shape, jnp.int32 if addends is None else jnp.int64)
    cells = jnp.arange(len(codes))[:, None], keys.astype(int), codes.astype(int)
    return table.at[cells].add(1 if addends is None else addends, mode="drop")


def plain_search(values, tables):
    """Likewise for `search_in_shared_memory`."""
    assert values.dtype == jnp.float32 and tables.shape[2:] == (coding.CODES, coding.LANES)
    by_column = tables.transpose(1, 0, 3, 2).reshape(tables.shape[1], -1, coding.CODES)
    edges, listed = by_column[0, : values.shape[1]], by_column[-1, : values.shape[1]]
    keys = keys_with_gaps_first(values.T)
    codes = jax.vmap(jnp.searchsorted)(edges, keys)
    is_unlisted = (jnp.take_along_axis(listed, codes, 1) != keys) & (codes > 0)
    return codes.astype(jnp.uint8), is_unlisted.any(1)


HOPPER_WITHOUT_A_CARD = Tuning(
    histogram=functools.partial(histogram.in_shared_memory, kernel=plain_histogram),
    coding=functools.partial(coding.in_one_pass, kernel=plain_search),
)

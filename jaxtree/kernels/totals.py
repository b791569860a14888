"""Totals over rows, wherever the rows lie: in host memory, on one device or over a mesh."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import NamedSharding

from jaxtree.kernels.blocks import AnyArray, bucket, padded, take
from jaxtree.kernels.programs import program
from jaxtree.kernels.segments import reduce_by_key
from jaxtree.kernels.tuning import ACCELERATOR, Tuning, tuning_for

Sums = tuple[Any, ...]

CACHED_BYTES = 1 << 18
MOST_MASKED_CELLS = 4
MOST_ROWS_IN_NUMPY = 1 << 15  # counting so few takes less time than a call of XLA


def sum_over_rows(
    function: Callable[..., Sums], rows: tuple[Any, ...], *constants: object, **static: object
) -> Sums:
    """`function(*rows, *constants, **static)` as NumPy values, where it returns sums over rows.

    NumPy rows are passed in blocks that stay in cache, which beats copying them for XLA. JAX rows
    must share one sharding: each device sums its own. A None among `rows` is passed on.
    """
    if isinstance(rows[0], Array):
        options = tuple(static.items())
        return jax.device_get(
            _sum_shards(
                rows, constants, function=function, options=options, sharding=_spread(rows[0])
            )
        )
    size = max(CACHED_BYTES // max(row[:1].nbytes for row in rows if row is not None), 1)
    with np.errstate(all="ignore"):
        blocks = [
            function(*(_part(row, first, size) for row in rows), *constants, **static)
            for first in range(0, len(rows[0]), size)
        ]
        if len(blocks) == 1:
            return blocks[0]
        return tuple(np.sum(sums, axis=0, dtype=np.float64) for sums in zip(*blocks, strict=True))


def sum_pairs(
    first: AnyArray, second: AnyArray, weights: AnyArray | None, shape: tuple[int, int]
) -> np.ndarray:
    """`pair_table` for NumPy or sharded rows, as int64 or float64. Needs 64-bit types on."""
    rows = (first, second, weights)
    if isinstance(first, Array):
        tuning = tuning_for(next(iter(first.devices())))
        return sum_over_rows(_wide_pair_table, rows, shape=shape, tuning=tuning)[0]
    if len(first) <= MOST_ROWS_IN_NUMPY:
        cells = first.astype(np.intp) * shape[1] + second
        return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)
    tuning = tuning_for()
    # Pieces of a few fixed sizes share compiled code. Each should outweigh the table it returns.
    longest = max(tuning.paired_rows, shape[0] * shape[1])
    size = bucket(min(len(first), longest))
    total = np.zeros(shape, np.int64 if weights is None else np.float64)
    for start in range(0, len(first), size):
        piece = (_filled(_part(row, start, size), size) for row in rows)
        total += np.asarray(pair_table(*piece, shape=shape, tuning=tuning))
    return total


@program(spreads=True)
def pair_table(
    first: Array, second: Array, weights: Array | None, *, shape: tuple[int, int], tuning: Tuning
) -> Array:
    """The count or weight of each (first, second). A row outside `shape` is skipped."""
    cell_count = shape[0] * shape[1]
    first, second = first.astype(jnp.int32), second.astype(jnp.int32)
    is_inside = (first >= 0) & (first < shape[0]) & (second >= 0) & (second < shape[1])
    keys = jnp.where(is_inside, first * shape[1] + second, -1)
    values = jnp.int32(1) if weights is None else weights.astype(float)
    if values.dtype == jnp.float32:
        # One float32 cell would stop growing at 2^24, so use the forms that add in parts.
        tuning = ACCELERATOR
    if not tuning.is_scalar and cell_count <= MOST_MASKED_CELLS:
        masked = [jnp.where(keys == cell, values, 0) for cell in range(cell_count)]
        return jnp.stack([cell.sum(dtype=values.dtype) for cell in masked]).reshape(shape)
    table = jnp.zeros(cell_count, values.dtype)
    return reduce_by_key("add", table, keys, values, tuning).reshape(shape)


def recode(table: np.ndarray, codes: AnyArray) -> AnyArray:
    """`table[codes]`, lying where the codes do."""
    if np.array_equal(table, np.arange(len(table))):
        return codes
    if not isinstance(codes, Array):
        return table[codes]
    return _recode_shards(table, codes, sharding=_spread(codes))


def _wide_pair_table(*rows: Array, shape: tuple[int, int], tuning: Tuning) -> tuple[Array]:
    table = pair_table(*rows, shape=shape, tuning=tuning)
    return (table.astype(int if table.dtype == jnp.int32 else float),)


def _part(row: AnyArray | None, first: int, size: int) -> AnyArray | None:
    return None if row is None else row[first : first + size]


def _filled(row: AnyArray | None, size: int) -> AnyArray | None:
    return row if row is None or len(row) == size else padded(row, size, -1)


def _spread(array: Array) -> NamedSharding | None:
    """The sharding of an array whose rows are split over devices."""
    return None if array.is_fully_replicated else array.sharding  # type: ignore[return-value]


@program(spreads=True)
def _sum_shards(
    rows: tuple[Array | None, ...],
    constants: tuple[object, ...],
    *,
    function: Callable[..., Sums],
    options: tuple[tuple[str, object], ...],
    sharding: NamedSharding | None,
) -> Sums:
    if sharding is None:
        return function(*rows, *constants, **dict(options))
    axes = sharding.spec[0]
    return jax.shard_map(
        lambda rows, constants: lax.psum(function(*rows, *constants, **dict(options)), axes),
        mesh=sharding.mesh,
        in_specs=(jax.P(axes), jax.P()),
        out_specs=jax.P(),
        check_vma=False,
    )(rows, constants)


@program(spreads=True)
def _recode_shards(table: Array, codes: Array, *, sharding: NamedSharding | None) -> Array:
    if sharding is None:
        return _take(table, codes)
    return jax.shard_map(
        _take, mesh=sharding.mesh, in_specs=(jax.P(), sharding.spec), out_specs=sharding.spec
    )(table, codes)


def _take(table: Array, codes: Array) -> Array:
    return take(table, codes.astype(jnp.int32))

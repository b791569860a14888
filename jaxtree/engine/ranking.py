"""Codes for exact search: each value's rank in its column."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh

from jaxtree.engine.code_book import CodeBook, Coding
from jaxtree.engine.loading import Conversion, Loader
from jaxtree.engine.placement import (
    BY_ROW,
    BY_ROW_OF_COLUMNS,
    on_mesh,
)
from jaxtree.kernels.coding import rank_on_device, rank_on_host
from jaxtree.kernels.devices import to_host
from jaxtree.kernels.programs import MEDIUM, program
from jaxtree.kernels.threads import map_in_threads


def rank_table(loader: Loader) -> Coding:
    if loader.placement.tuning.is_scalar and not loader.placement.is_shared:
        return _rank_in_numpy(loader)
    values, _, has_gaps = loader.load(Conversion(_as_values), None, loader.dtype)
    codes, distinct, top = _rank(values, loader.is_precoded, mesh=loader.placement.mesh)
    return Coding(
        codes, CodeBook(distinct, distinct, loader.wide), np.array(to_host(top)), has_gaps
    )


def _rank_in_numpy(loader: Loader) -> Coding:
    table, placement = loader.table, loader.placement
    values = np.asarray(loader.values_of(table.piece(0, table.row_count))).T
    codes = _aligned_zeros(table.column_count, placement.slot_count)
    distinct = np.full((table.column_count, table.row_count + 1), np.nan, loader.dtype)
    size = max(1, (1 << 14) // table.row_count)
    groups = [slice(first, first + size) for first in range(0, table.column_count, size)]
    tops = map_in_threads(
        lambda g: rank_on_host(values[g], codes[g], distinct[g]), groups, values.size
    )
    codes[loader.is_precoded, : table.row_count] = np.nan_to_num(values[loader.is_precoded])
    for index, (_, start, stop) in reversed(list(enumerate(placement.shares))[1:]):
        first = index * placement.capacity
        codes[:, first : first + stop - start] = codes[:, start:stop]
    return Coding(codes, CodeBook(distinct, distinct, loader.wide), np.concatenate(tops))


def _aligned_zeros(*shape: int) -> np.ndarray:
    """JAX takes a NumPy array without copying it only if that starts on a 64-byte boundary."""
    size = math.prod(shape)
    spacious = np.zeros(size + 16, np.int32)
    return spacious[-spacious.ctypes.data % 64 // 4 :][:size].reshape(shape)


def _as_values(values: Array, _: None) -> Array:
    return values


@program(MEDIUM)
def _rank(values: Array, is_precoded: Array, *, mesh: Mesh | None) -> tuple[Array, Array, Array]:
    """Each device ranks some whole columns, then hands every device its own rows back."""

    def rank(values: Array) -> tuple[Array, Array]:
        if mesh is None:
            return rank_on_device(values)
        padded = jnp.pad(values, ((0, -len(values) % mesh.size), (0, 0)))
        codes, distinct = rank_on_device(lax.all_to_all(padded, mesh.axis_names, 0, 1, tiled=True))
        return lax.all_to_all(codes, mesh.axis_names, 1, 0, tiled=True)[: len(values)], distinct

    codes, distinct = on_mesh(mesh, rank, BY_ROW_OF_COLUMNS, (BY_ROW_OF_COLUMNS, BY_ROW))(values)
    top = codes.max(axis=1)
    return (
        jnp.where(is_precoded[:, None], jnp.nan_to_num(values).astype(jnp.int32), codes),
        distinct,
        top,
    )

"""Sending a table's rows down a fitted tree, a piece at a time."""

import weakref
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxtree.core.routing import Cell, Routes, descend, routes_of
from jaxtree.core.tree import Tree
from jaxtree.engine.pieces import map_pieces, padded_block
from jaxtree.engine.subtrees import node_bucket, padded
from jaxtree.inputs.tables import DeviceTable, Piece, Table, find_gaps
from jaxtree.kernels import backend
from jaxtree.kernels.backend import Backend
from jaxtree.kernels.blocks import for_blocks, positions, put_window, take
from jaxtree.kernels.ordering import bits_at_or_below, is_nan_bits, ordered_bits

CPU_BLOCK_ROWS = 1024
FEWEST_CELLS_WORTH_UPLOADING = 1 << 22

_routes_by_tree: "weakref.WeakKeyDictionary[Tree, dict[Any, Routes]]" = weakref.WeakKeyDictionary()


def find_leaves(tree: Tree, table: Table) -> Any:
    """Each row's leaf: a JAX array laid out like the rows of a JAX table, or else NumPy."""
    cells = table.row_count * table.column_count
    device = (
        backend.default_device() if cells >= FEWEST_CELLS_WORTH_UPLOADING else backend.host_device()
    )
    most_cells = 1 << 19 if backend.choose_backend(device) is Backend.CPU else 1 << 23
    size = max(CPU_BLOCK_ROWS, 1 << (most_cells // table.column_count).bit_length() >> 1)
    size = CPU_BLOCK_ROWS if table.row_count <= CPU_BLOCK_ROWS else size

    def walk(start: int, piece: Piece) -> Any:
        has_gaps = bool(find_gaps(piece, start, table.schema).any())
        count, is_resident = len(piece.values), isinstance(piece.values, Array)
        values, by_column = padded_block(piece.values, size)
        remainder = None
        if piece.remainders:
            remainder = np.zeros((size, table.column_count))
            for index, column in piece.remainders.items():
                remainder[:count, index] = column
        place = values.device if is_resident else device
        routes = _routes(tree, values.dtype, remainder is not None, place)
        form = backend.choose_backend(place), by_column, has_gaps
        leaves = _leaves(*form, routes, values, remainder, np.int32(count))
        return leaves if is_resident else np.asarray(leaves)[:count]

    with jax.enable_x64(True):
        is_resident = isinstance(table, DeviceTable) and isinstance(table.blocks[0], Array)
        spans = list(table.spans() if is_resident else table.spans(size * table.column_count))
        parts = map_pieces(walk, table, spans)
        return np.concatenate(parts) if table.source is None else _like_rows(table.source, parts)


def look_up(by_node: np.ndarray, leaves: Any) -> Any:
    """`by_node[leaves]`, where the leaves lie. Text labels can only come back in NumPy."""
    if isinstance(leaves, np.ndarray) or by_node.dtype.kind not in "biuf":
        return by_node.take(np.asarray(leaves), axis=0)
    with jax.enable_x64(True):
        by_node = padded(by_node, node_bucket(len(by_node)))
        blocks = [_take(by_node, shard.data) for shard in leaves.addressable_shards]
        shape = leaves.shape + by_node.shape[1:]
        return jax.make_array_from_single_device_arrays(shape, leaves.sharding, blocks)


def _like_rows(source: Array, parts: list[Any]) -> Array:
    """A vector from pieces of this process's rows, sharded as the rows of `source` are."""
    sharding = source.sharding
    if isinstance(sharding, jax.NamedSharding):
        sharding = sharding.update(spec=jax.P(*tuple(sharding.spec)[:1]))
    indices = sharding.addressable_devices_indices_map(source.shape[:1])
    size = sharding.shard_shape(source.shape[:1])[0]
    starts = sorted({index[0].start or 0 for index in indices.values()})  # type: ignore[index]
    if isinstance(parts[0], np.ndarray):
        parts = np.split(np.concatenate(parts), len(starts))
    owners = np.cumsum([0, *map(len, parts[:-1])]) // size
    blocks = []
    for device, index in indices.items():
        owner = starts.index(index[0].start or 0)  # type: ignore[index]
        own = jax.device_put([parts[part] for part in np.flatnonzero(owners == owner)], device)
        blocks.append(own[0] if len(own) == 1 else jnp.concatenate(own))
    return jax.make_array_from_single_device_arrays(source.shape[:1], sharding, blocks)


def _routes(tree: Tree, dtype: Any, has_remainder: bool, device: jax.Device) -> Routes:
    known, key = _routes_by_tree.setdefault(tree, {}), (dtype, has_remainder, device)
    if key not in known:
        threshold, remainder = tree.threshold, tree.threshold_remainder
        if not has_remainder:  # a value equal to the float part then lies above the threshold
            threshold = np.where(remainder < 0, np.nextafter(threshold, -np.inf), threshold)
        routes = routes_of(
            tree, bits_at_or_below(threshold, dtype), remainder if has_remainder else None
        )
        known[key] = jax.device_put(padded(routes, node_bucket(len(threshold))), device)
    return known[key]


@jax.jit(static_argnums=(0, 1, 2))
def _leaves(
    backend: Backend,
    by_column: bool,
    has_gaps: bool,
    routes: Routes,
    values: Array,
    remainder: Array | None,
    count: Array,
) -> Array:
    row_count, column_count = values.shape[::-1] if by_column else values.shape
    size = CPU_BLOCK_ROWS if backend is Backend.CPU else row_count

    def walk(first: Array, leaves: Array) -> Array:
        rows = positions(first, size)

        def read(feature: Array) -> Cell:
            place = feature * row_count + rows if by_column else rows * column_count + feature
            value = take(values.ravel(), place)
            bits = ordered_bits(value)
            is_gap = is_nan_bits(bits) if has_gaps else False
            level = lax.convert_element_type(jnp.where(is_gap, 0, value), jnp.int32)
            return Cell(bits, is_gap, level, take(remainder, rows, feature))

        return put_window(leaves, first, descend(routes, read, size))

    return for_blocks(0, count, size, walk, jnp.zeros(row_count, jnp.int32))


@jax.jit
def _take(by_node: Array, leaves: Array) -> Array:
    return take(by_node, leaves)

"""The program that sends one piece of rows down a tree, or down each tree of a grove."""

import functools
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.routing import Cell, Gather, PackedRoutes, Routes, descend
from jaxtree.engine.subtrees import node_bucket
from jaxtree.kernels.blocks import (
    for_blocks,
    positions,
    put_window,
    take,
    take_apart,
)
from jaxtree.kernels.ordering import is_nan_bits, ordered_bits
from jaxtree.kernels.programs import program
from jaxtree.kernels.tuning import Tuning


@program()
def walk_piece(
    routes: Routes,
    amounts: Array | None,
    values: Array,
    remainder: Array | None,
    count: Array,
    voters: Array | None,
    *,
    tuning: Tuning,
    by_column: bool,
    has_gaps: bool,
    checks: bool,
) -> tuple[Array, Array | None]:
    """The leaves, or the mean of their `amounts`; and if it `checks`, whether a value is inf."""
    row_count, column_count = values.shape[::-1] if by_column else values.shape
    size, flat = min(max(tuning.walked_rows, min(row_count // 8, 4096)), row_count), values.ravel()
    gather: Gather = take_apart if tuning.is_scalar else take

    def read(feature: Array, rows: Array) -> Cell:
        value = gather(
            flat, feature * row_count + rows if by_column else rows * column_count + feature
        )
        bits = ordered_bits(value)
        is_gap = is_nan_bits(bits) if has_gaps else False
        level = lax.convert_element_type(jnp.where(is_gap, 0, value), jnp.int32)
        return Cell(bits, is_gap, level, take(remainder, rows, feature))

    def pack(routes: Routes) -> PackedRoutes | None:
        is_worth_packing = 4 * row_count >= len(routes.left)
        return PackedRoutes.of(routes, column_count) if is_worth_packing else None

    def by_kernel(packed: PackedRoutes | None, *, marks_infinity: bool) -> Array | None:
        return (
            None if packed is None else tuning.walking(*packed, values, by_column, marks_infinity)
        )

    def leaves_in(routes: Routes) -> Array:
        if (leaves := by_kernel(packed := pack(routes), marks_infinity=False)) is not None:
            return leaves
        is_deep = tuning.is_scalar and len(routes.left) > node_bucket(1)
        leaves_of: Callable[..., Array] = functools.partial(descend, routes)
        if packed is not None:
            leaves_of = functools.partial(packed.descend, gather=gather)

        def walk(first: Array, leaves: Array) -> Array:
            return put_window(
                leaves, first, leaves_of(read, positions(first, size), tuning if is_deep else None)
            )

        return for_blocks(count, size, walk, jnp.zeros(row_count, jnp.int32), row_count)

    has_infinity = jnp.isinf(values).any() if checks else None
    if routes.left.ndim == 1:
        marked = by_kernel(pack(routes), marks_infinity=True) if checks else None
        return (leaves_in(routes), has_infinity) if marked is None else (marked, marked.min() < 0)
    if amounts is None:
        return lax.map(leaves_in, routes).T, has_infinity

    def add_tree(
        sums: tuple[Array, Array], tree: tuple[Array, Routes, Array]
    ) -> tuple[tuple[Array, Array], None]:
        index, own, by_node = tree
        votes = (
            jnp.ones(row_count, bool)
            if voters is None
            else voters[index >> 3] >> 7 - (index & 7) & 1 == 1
        )
        found = jnp.where(votes[:, None], take(by_node, leaves_in(own)), 0)
        return (sums[0] + found, sums[1] + votes[:, None]), None

    zeros = jnp.zeros((row_count, amounts.shape[-1]))
    (total, votes), _ = lax.scan(
        add_tree, (zeros, zeros), (positions(0, len(amounts)), routes, amounts)
    )
    return total / votes, has_infinity

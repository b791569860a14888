"""Visiting rows in blocks: all of them in place, or those on a list."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxtree.core.tree import NO_NODE
from jaxtree.kernels.backend import Backend
from jaxtree.kernels.blocks import (
    State,
    block_dividing,
    for_blocks,
    positions,
    put,
    put_window,
    take,
    window,
)


class RowBlock(NamedTuple):
    first: Array
    size: int
    listed: Array | None  # the rows' numbers, with -1 past the end of the list

    @property
    def rows(self) -> Array:
        return positions(self.first, self.size) if self.listed is None else self.listed

    def read(self, arrays: State) -> State:
        if self.listed is None:
            return window(arrays, self.first, self.size)
        return take(arrays, self.listed)

    def write(self, arrays: State, values: State) -> State:
        if self.listed is None:
            return put_window(arrays, self.first, values)
        return put(arrays, self.listed, values)

    def nodes(self, node_of_row: Array) -> Array:
        return jnp.where(self.rows >= 0, self.read(node_of_row), NO_NODE)


class Rows(NamedTuple):
    stop: Any
    block_size: int
    listed_from: Callable[[Array], Array] | None = None  # a block of the list, given its start

    def for_each_block(self, body: Callable[[RowBlock, State], State], state: State) -> State:
        def visit(first: Array, state: State) -> State:
            listed = None
            if self.listed_from is not None:
                is_listed = positions(first, self.block_size) < self.stop
                listed = jnp.where(is_listed, self.listed_from(first), -1)
            return body(RowBlock(first, self.block_size, listed), state)

        return for_blocks(0, self.stop, self.block_size, visit, state)


def rows_in_place(node_of_row: Array, backend: Backend) -> Rows:
    """Up to the last row that is in a node, so padding costs little."""
    stop = jnp.where(node_of_row >= 0, positions(1, len(node_of_row)), 0).max()
    return Rows(stop, block_dividing(len(node_of_row), 8192 if backend is Backend.CPU else 1 << 25))

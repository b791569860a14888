"""Visiting rows in blocks: all of them in place, or those on a list."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxtree.core.tree import NO_NODE
from jaxtree.kernels.blocks import (
    block_dividing,
    for_blocks,
    positions,
    put,
    put_window,
    take,
    window,
)
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.sorting import compact
from jaxtree.kernels.tuning import Tuning


class RowBlock(NamedTuple):
    first: Array
    size: int
    listed: Array | None  # the rows' numbers, with -1 past the end of the list

    @property
    def rows(self) -> Array:
        return positions(self.first, self.size) if self.listed is None else self.listed

    def read[State](self, arrays: State) -> State:
        if self.listed is None:
            return window(arrays, self.first, self.size)
        return take(arrays, self.listed)

    def write[State](self, arrays: State, values: State) -> State:
        if self.listed is None:
            return put_window(arrays, self.first, values)
        return put(arrays, self.listed, values)

    def nodes(self, node_of_row: Array) -> Array:
        return jnp.where(self.rows >= 0, self.read(node_of_row), NO_NODE)


class RowList(NamedTuple):
    rows: Array  # anything past the first `length`
    length: Array


class Rows(NamedTuple):
    stop: Array
    capacity: int
    block_size: int
    listed_from: Callable[[Array], Array] | None = None  # a block of the list, given its start
    listed: Array | None = None  # the whole list, where it is an array of its own

    def listing(self, listed: RowList) -> "Rows":
        """Other rows, in blocks of the same size."""
        size = self.block_size
        return Rows(
            listed.length,
            self.capacity,
            size,
            lambda first: window(listed.rows, first, size),
            listed.rows,
        )

    def where(self, is_chosen: Callable[[RowBlock], Array], tuning: Tuning) -> RowList:
        def append(block: RowBlock, found: RowList) -> RowList:
            mask = is_chosen(block)
            ends = running_sums(mask.astype(jnp.int32), tuning, carried=found.length)
            return RowList(put(found.rows, jnp.where(mask, ends - 1, -1), block.rows), ends[-1])

        return self.for_each_block(
            append, RowList(jnp.zeros(self.capacity, jnp.int32), jnp.int32(0))
        )

    def for_each_block[State](
        self, body: Callable[[RowBlock, State], State], state: State
    ) -> State:
        def visit(first: Array, carried: tuple[Array | None, State]) -> tuple[Array | None, State]:
            listed, state = carried
            block = RowBlock(first, self.block_size, listed)
            return self._listed(first + self.block_size), body(block, state)

        # Each block of the list is read a step ahead, or XLA would read it again for every use.
        start = self._listed(jnp.int32(0)), state
        return for_blocks(self.stop, self.block_size, visit, start, self.capacity)[1]

    def fill(self, array: Array, values_of: Callable[[RowBlock], Array]) -> Array:
        """`array`, with new values for these rows."""
        if self.listed_from is not None or self.block_size >= self.capacity:
            return self.for_each_block(lambda block, out: block.write(out, values_of(block)), array)

        # Each block is written a step late, as XLA does not vectorise what it fuses into a write.
        def visit(block: RowBlock, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            return put_window(*state), block.first, values_of(block)

        return put_window(
            *self.for_each_block(visit, (array, jnp.int32(0), array[: self.block_size]))
        )

    def _listed(self, first: Array) -> Array | None:
        if self.listed_from is None:
            return None
        return jnp.where(positions(first, self.block_size) < self.stop, self.listed_from(first), -1)


def rows_in_place(node_of_row: Array, tuning: Tuning) -> Rows:
    """Up to the last row that is in a node, so padding costs little."""
    stop = jnp.where(node_of_row >= 0, positions(1, len(node_of_row)), 0).max()
    return Rows(stop, len(node_of_row), block_dividing(len(node_of_row), tuning.routed_rows))


def listed_rows(is_chosen: Array, most_in_block: int, tuning: Tuning) -> Rows:
    listed, count = compact(is_chosen, tuning)
    size = block_dividing(len(listed), most_in_block)
    return Rows(count, len(listed), size).listing(RowList(listed, count))

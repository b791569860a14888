"""Sorting a table of drawn columns afresh, at a cost that follows its live rows. For the CPU."""

import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.growth.level import Frontier
from jaxtree.core.growth.nodes import Nodes, for_node_blocks
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Problem
from jaxtree.core.growth.rows import RowBlock, Rows
from jaxtree.core.growth.sorted.entries import Packing
from jaxtree.core.growth.sorted.order import Order
from jaxtree.core.growth.sorted.search import search_lanes
from jaxtree.kernels.blocks import for_blocks, positions, put, take, window
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.sorting import deal

MOST_DIGIT_BITS = 10


def search_narrow(plan: Plan, problem: Problem, frontier: Frontier, rows: Rows) -> Nodes:
    """A radix sort of each column: by each digit of the code, and then by node."""
    (nodes, level, node_of_row), codes, packing = (
        frontier.growth,
        problem.columns.codes,
        Packing.of(plan),
    )
    code_count = plan.numeric_codes if len(problem.columns.numeric) else plan.category_codes
    bits = (code_count - 1).bit_length()
    digit_count = -(-bits // MOST_DIGIT_BITS)
    digit_bits, length = -(-bits // digit_count), rows.capacity + 1

    def note_starts(first: Array, starts: Array) -> Array:
        own = window(nodes.measured, first, plan.node_block)
        is_here = positions(first, plan.node_block) < level.stop
        return put(starts, jnp.where(is_here, own.slot, -1), own.first)

    node_starts = for_node_blocks(plan, level, note_starts, jnp.zeros(length // 2 + 1, jnp.int32))
    zeros = jnp.zeros(rows.capacity, jnp.int32)
    slot_of_row = rows.fill(zeros, lambda block: take(nodes.measured.slot, block.read(node_of_row)))
    Buffers = tuple[Array, Array, Array, Array]

    def sort_lane(lane: Array, buffers: Buffers) -> Buffers:
        order, entries, spare, keys = buffers

        def pack(block: RowBlock) -> Array:
            code = lax.dynamic_slice(codes, (lane, block.first), (1, block.size))[0]
            return packing.joined(code, block.read(problem.targets.y), block.rows)

        def by_digit(entries: Array, keys: Array, out: Array, shift: int) -> tuple[Array, Array]:
            def count(block: RowBlock, state: tuple[Array, Array]) -> tuple[Array, Array]:
                key = packing.code(block.read(entries)) >> shift & (1 << digit_bits) - 1
                key = jnp.where(block.rows < rows.stop, key, 1 << digit_bits)
                counts = state[1].at[key].add(1, mode="drop", wrap_negative_indices=False)
                return block.write(state[0], key), counts

            keys, counts = rows.for_each_block(count, (keys, jnp.zeros(1 << digit_bits, jnp.int32)))
            starts = running_sums(counts, plan.tuning) - counts
            return deal(entries, keys, starts, rows.stop, out), keys

        entries = rows.fill(entries, pack)
        current, other = entries, spare
        for digit in range(digit_count):
            (current, keys), other = by_digit(current, keys, other, digit * digit_bits), current
        keys = rows.fill(keys, lambda block: take(slot_of_row, packing.row(block.read(current))))
        order = deal(current, keys, node_starts + lane * length, rows.stop, order)
        return (order, other, current, keys) if digit_count % 2 else (order, current, other, keys)

    blank = zeros.astype(packing.dtype)
    start = jnp.zeros(len(codes) * length, packing.dtype), blank, blank, zeros
    entries = for_blocks(len(codes), 1, sort_lane, start)[0].reshape(len(codes), 1, length)
    return search_lanes(
        plan, problem, frontier, Order(entries, rows.stop), jnp.int32(0)
    ).growth.nodes

"""The rows in order within each node, for every feature, and how that order is carried down."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import UInt

from jaxtree.core.growth.level import Frontier, Growth, in_groups
from jaxtree.core.growth.nodes import is_right_child
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Columns, Problem
from jaxtree.core.growth.rows import RowBlock, Rows
from jaxtree.core.growth.sorted.entries import Packing
from jaxtree.kernels.blocks import (
    block_dividing,
    positions,
    put,
    take,
)
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.segments import reduce_by_key
from jaxtree.kernels.sorting import compact, entry_row, entry_sorter

MOST_DRAWN_BLOCK_ROWS = 1024


class Order(NamedTuple):
    """Rows grouped by their node's parent, and by code within each group.

    There is one lane for each numeric column, then for each categorical one. A level reads the
    half of its depth's parity and writes the other.
    """

    entries: UInt[Array, "lanes 2 rows+1"]
    row_count: Array


class Lanes(NamedTuple):
    block_size: int
    numeric_groups: Array  # [groups, columns in a group]
    columns: Array
    packing: Packing


def sort_rows(
    plan: Plan, problem: Problem, growth: Growth, *, at_root: bool, in_batch: bool
) -> tuple[Growth, Order]:
    (nodes, level, node_of_row), columns = growth, problem.columns
    is_active, groups, group_count = node_of_row >= 0, None, len(nodes.left)
    if not at_root:
        parent = jnp.maximum(take(nodes.inherited.parent, node_of_row), 0)
        groups = jnp.where(is_active, parent, group_count - 1)
        sizes = reduce_by_key(
            "add",
            jnp.zeros(group_count, jnp.int32),
            jnp.where(is_active, parent, -1),
            1,
            plan.tuning,
            (jnp.int32(0), level.start + 1),
        )
        first = running_sums(sizes, plan.tuning) - sizes
        nodes = nodes._replace(measured=nodes.measured._replace(first=first))
    after_all = plan.code_count
    sort = entry_sorter(groups, after_all + 1, group_count, plan.tuning)

    def fill_lane(column: Array) -> Array:
        codes = columns.codes[column].astype(jnp.int32)
        if at_root and in_batch:  # all the trees share one sort, and each then drops its own rows
            entries = sort(codes)
            entries = take(entries, compact(take(is_active, entry_row(entries)), plan.tuning)[0])
        else:
            entries = sort(jnp.where(is_active, codes, after_all))
        entries = Packing.of(plan).packed(entries, problem.targets.y)
        return jnp.broadcast_to(jnp.pad(entries, (0, 1)), (2, len(entries) + 1))

    entries = lax.map(fill_lane, lanes_of(plan, columns).columns)
    return Growth(nodes, level, node_of_row), Order(entries, is_active.sum(dtype=jnp.int32))


def open_row_sorter(plan: Plan, problem: Problem, frontier: Frontier) -> Callable[[Array], Order]:
    """Gives one column's order of the open nodes' rows, as a single lane and half."""
    (nodes, _, node_of_row), columns = frontier.growth, problem.columns
    slot, closed = take(nodes.measured.slot, node_of_row), len(node_of_row) // 2
    groups = jnp.where((node_of_row >= 0) & (slot >= 0), slot, closed)
    sort = entry_sorter(groups, plan.code_count, closed + 1, plan.tuning)

    def order_of(column: Array) -> Order:
        entries = sort(jnp.where(groups < closed, columns.codes[column].astype(jnp.int32), 0))
        entries = Packing.of(plan).packed(entries, problem.targets.y)
        return Order(jnp.pad(entries, (0, 1))[None, None], frontier.open_rows)

    return order_of


def rows_of(order: Order, lanes: Lanes, half: Array) -> Rows:
    def rows_from(first: Array) -> Array:
        return lanes.packing.row(
            read_entries(order.entries, half, 0, 1, first, lanes.block_size)[0]
        )

    return Rows(order.row_count, order.entries.shape[2] - 1, lanes.block_size, rows_from)


def rows_of_one_lane(plan: Plan, order: Order, lanes: Lanes, half: Array) -> Rows:
    """For a pass that reads no other lane, where a wait between blocks outlasts a small block."""
    most = max(lanes.block_size, plan.tuning.one_lane_rows // plan.group_size)
    return rows_of(order, lanes._replace(block_size=block_dividing(plan.row_capacity, most)), half)


def block_shape(plan: Plan) -> tuple[int, int]:
    """The rows and the columns that are searched at once. Small blocks waste less on last rows."""
    tuning, sums = plan.tuning, plan.sums_per_cut
    wanted = max(tuning.fewest_block_rows, plan.row_capacity // 8)
    most = max(256, min(wanted, tuning.most_block_rows, tuning.block_cells // sums))
    if plan.drawn_count:  # most turns hold only a few rows
        most = min(most, MOST_DRAWN_BLOCK_ROWS)
    rows = block_dividing(plan.row_capacity, most)
    return rows, max(1, tuning.lane_cells // (rows * sums))


def lanes_of(plan: Plan, columns: Columns) -> Lanes:
    block_rows, most_columns = block_shape(plan)
    groups = jnp.zeros((0, 1), jnp.int32)
    if len(columns.numeric):
        groups = in_groups(columns.numeric, most_columns)
    lane_columns = jnp.concatenate([groups.ravel(), columns.categorical])
    return Lanes(block_rows, groups, lane_columns, Packing.of(plan))


def read_entries(
    entries: Array, half: Array, lane: Array | int, lane_count: int, first: Array, size: int
) -> Array:
    start = (jnp.asarray(lane, jnp.int32), half, first)
    return lax.dynamic_slice(entries, start, (lane_count, 1, size), allow_negative_indices=False)[
        :, 0
    ]


def partition(plan: Plan, lanes: Lanes, frontier: Frontier, order: Order, half: Array) -> Order:
    """Write the rows of the open nodes to `half`, grouped by node."""
    nodes, _, node_of_row = frontier.growth
    size, lane_count = lanes.block_size, len(lanes.columns)
    group_size = 1 if plan.tuning.is_scalar else lane_count
    goes_right = is_right_child(node_of_row).astype(jnp.uint8)
    nowhere = -len(node_of_row) - 1

    def move_block(block: RowBlock, state: tuple[Array, Array]) -> tuple[Array, Array]:
        row = lanes.packing.row(read_entries(state[0], 1 - half, 0, 1, block.first, size)[0])
        here = positions(block.first, size)
        node = jnp.where(here < order.row_count, take(node_of_row, row), -1)
        left = node - is_right_child(node)
        offset = here - take(nodes.measured.first, take(nodes.inherited.parent, node)) * (node > 0)
        left_start, right_start = (
            jnp.where(
                (node >= 0) & (take(nodes.measured.slot, child) >= 0),
                take(nodes.measured.first, child),
                nowhere,
            )
            for child in (left, left + 1)
        )
        starts, left_end = offset == 0, left_start + offset

        def move_lanes(entries: Array, group: tuple[Array, Array]) -> tuple[Array, Array]:
            lane, carried = group
            moved = read_entries(entries, 1 - half, lane, group_size, block.first, size)
            right = take(goes_right, lanes.packing.row(moved)).astype(jnp.int32)
            rights = running_sums(right, plan.tuning, axis=1, starts=starts, carried=carried)
            target = jnp.where(right == 1, right_start + rights - 1, left_end - rights)
            target = jnp.where(node >= 0, target, -1)
            if not plan.tuning.is_scalar:  # or XLA copies the whole order, to read while it writes
                target, moved, rights = lax.optimization_barrier((target, moved, rights))
            return _write(entries, half, lane, target, moved), rights[:, -1]

        return lax.scan(
            move_lanes, state[0], (jnp.arange(0, lane_count, group_size, jnp.int32), state[1])
        )

    rows = Rows(jnp.where(frontier.open_rows > 0, order.row_count, 0), len(node_of_row), size)
    carried = jnp.zeros((lane_count // group_size, group_size), jnp.int32)
    return Order(rows.for_each_block(move_block, (order.entries, carried))[0], frontier.open_rows)


def _write(entries: Array, half: Array, lane: Array, target: Array, moved: Array) -> Array:
    """Put each lane's entries at their targets. A negative target drops its entry."""
    if entries.size >= 2**31:
        return put(entries, (positions(lane, len(target))[:, None], half, target), moved)
    start = (2 * positions(lane, len(target)) + half)[:, None] * entries.shape[2]
    flat = put(entries.ravel(), jnp.where(target >= 0, start + target, -1), moved)
    return flat.reshape(entries.shape)


def read_pairs(
    order: Order, half: Array, lane: Array, lane_count: int, block: RowBlock
) -> tuple[Array, Array]:
    """A block's entries, and the entry that follows each."""
    # XLA does not vectorise a loop that takes both from one wider slice.
    entries, following = (
        read_entries(order.entries, half, lane, lane_count, block.first + step, block.size)
        for step in (0, 1)
    )
    return entries, following

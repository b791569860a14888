"""Each node's levels of the categorical columns, listed from rows that are in order."""

import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.criteria.base import CutSide
from jaxtree.core.growth.category_sets import (
    OccupiedLevels,
    columns_at_once,
    search_levels,
    window_size,
)
from jaxtree.core.growth.level import Frontier, in_groups
from jaxtree.core.growth.nodes import Nodes
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Problem
from jaxtree.core.growth.rows import RowBlock
from jaxtree.core.growth.sorted.order import (
    Order,
    lanes_of,
    read_pairs,
    rows_of,
)
from jaxtree.core.growth.sorted.quantile_gains import QuantileSearch
from jaxtree.core.growth.sorted.sums import Carried, nothing_carried, sums_so_far
from jaxtree.kernels.blocks import (
    positions,
    put,
    take,
    window,
)
from jaxtree.kernels.scans import running_sums


def search_sets(
    plan: Plan,
    problem: Problem,
    frontier: Frontier,
    order: Order,
    half: Array,
    ranked: QuantileSearch | None,
) -> Nodes:
    columns, lanes = problem.columns, lanes_of(plan, problem.columns)
    nodes, rows = frontier.growth.nodes, rows_of(order, lanes, half)
    addends, size = frontier.addends, lanes.block_size
    node_of_row, column_count = frontier.growth.node_of_row, len(columns.categorical)
    most = columns_at_once(plan, len(node_of_row))
    group_count, width = in_groups(columns.categorical, most).shape
    capacity = width * len(node_of_row) + window_size(plan)

    def search_group(
        state: tuple[Nodes, OccupiedLevels], lane: Array
    ) -> tuple[tuple[Nodes, OccupiedLevels], None]:
        nodes, cells = state

        def read(block: RowBlock) -> tuple[Array, Array, Array, Array]:
            """Each position's node, its offset there, its entries, and whether they end a level."""
            node = block.nodes(node_of_row)
            offset = positions(block.first, size) - take(nodes.measured.first, node)
            entries, following = read_pairs(order, half, lane, width, block)
            is_last = offset + 1 == take(nodes.measured.rows, node)
            differs = lanes.packing.code(entries) != lanes.packing.code(following)
            return node, offset, entries, (node >= 0) & (is_last | differs)

        def list_block(
            block: RowBlock, state: tuple[OccupiedLevels, Array, Carried]
        ) -> tuple[OccupiedLevels, Array, Carried]:
            (cells, stops, carried), (node, offset, entries, ends) = state, read(block)
            running, _, carried = sums_so_far(plan, addends, entries, offset, carried, False)
            counts = running_sums(ends.astype(jnp.int32), plan.tuning, axis=1, carried=stops)
            own = None if width == 1 else positions(0, width)[:, None]
            found = OccupiedLevels(node, lanes.packing.code(entries), running, own)
            return put(cells, jnp.where(ends, counts - 1, -1), found), counts[:, -1], carried

        starts = jnp.zeros(width, jnp.int32)
        if width > 1:
            sizes = rows.for_each_block(
                lambda block, sizes: sizes + read(block)[3].sum(1, dtype=jnp.int32), starts
            )
            starts = running_sums(sizes, plan.tuning) - sizes
        start = cells, starts, nothing_carried(plan, addends, (width,), False)
        cells, stops, _ = rows.for_each_block(list_block, start)
        chosen, searched, cell_count = window(lanes.columns, lane, width), cells, stops[-1]
        if ranked is not None:
            entries = order.entries[lane, half, :-1]
            row, code = lanes.packing.row(entries), lanes.packing.code(entries)
            searched = ranked.of_levels(cells, cell_count, chosen[0], row, code)
        return (search_levels(plan, problem, nodes, chosen, searched, cell_count), cells), None

    (weight, parts), _ = nothing_carried(plan, addends, (capacity,), False)
    zeros = jnp.zeros(capacity, jnp.int32)
    no_cells = OccupiedLevels(
        zeros, zeros, CutSide(zeros, weight, parts), None if width == 1 else zeros
    )
    # The last group may repeat some columns of the one before.
    firsts = jnp.minimum(positions(0, group_count) * width, column_count - width)
    return lax.scan(search_group, (nodes, no_cells), lanes.numeric_groups.size + firsts)[0][0]

"""Each node's levels of a categorical column, listed from rows that are in order."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.criteria.base import CutSide
from jaxtree.core.growth.category_sets import OccupiedLevels, search_levels, window_size
from jaxtree.core.growth.level import Frontier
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
    capacity = len(frontier.growth.node_of_row) + window_size(plan)

    def search_column(
        state: tuple[Nodes, OccupiedLevels], lane: Array
    ) -> tuple[tuple[Nodes, OccupiedLevels], None]:
        nodes, cells = state

        def list_block(
            block: RowBlock, state: tuple[OccupiedLevels, Array, Carried]
        ) -> tuple[OccupiedLevels, Array, Carried]:
            cells, cell_count, carried = state
            node = block.nodes(frontier.growth.node_of_row)
            offset = positions(block.first, size) - take(nodes.measured.first, node)
            entries, following = read_pairs(order, half, lane, 1, block)
            running, _, carried = sums_so_far(plan, addends, entries, offset, carried, False)
            code, next_code = lanes.packing.code(entries[0]), lanes.packing.code(following[0])
            is_last = offset + 1 == take(nodes.measured.rows, node)
            ends = (node >= 0) & (is_last | (code != next_code))
            counts = running_sums(ends.astype(jnp.int32), plan.tuning, carried=cell_count)
            found = OccupiedLevels(node, code, jax.tree.map(lambda sums: sums[0], running))
            return put(cells, jnp.where(ends, counts - 1, -1), found), counts[-1], carried

        start = cells, jnp.int32(0), nothing_carried(plan, addends, (1,), False)
        cells, cell_count, _ = rows.for_each_block(list_block, start)
        column, searched = take(lanes.columns, lane), cells
        if ranked is not None:
            entries = order.entries[lane, half, :-1]
            row, code = lanes.packing.row(entries), lanes.packing.code(entries)
            searched = ranked.of_levels(cells, cell_count, column, row, code)
        return (search_levels(plan, problem, nodes, column, searched, cell_count), cells), None

    (weight, parts), _ = nothing_carried(plan, addends, (capacity,), False)
    zeros = jnp.zeros(capacity, jnp.int32)
    own_lanes = positions(lanes.numeric_groups.size, len(columns.categorical))
    no_cells = OccupiedLevels(zeros, zeros, CutSide(zeros, weight, parts))
    return lax.scan(search_column, (nodes, no_cells), own_lanes)[0][0]

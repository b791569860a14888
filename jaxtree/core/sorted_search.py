"""The best cuts along rows that are in order within each node."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.candidates import (
    LAST_CODE,
    NO_CUT,
    TIE,
    Candidate,
    best_of_features,
    offer,
)
from jaxtree.core.criteria import Sums
from jaxtree.core.cuts import judge_of, numeric_merit
from jaxtree.core.growth import Frontier
from jaxtree.core.levels import Cells, search_levels, window_size
from jaxtree.core.nodes import Nodes
from jaxtree.core.rows import RowBlock, Rows
from jaxtree.core.settings import GAP, Columns, Plan, Rules
from jaxtree.core.sorted_rows import (
    Lanes,
    Order,
    lanes_of,
    read_pairs,
    rows_of,
)
from jaxtree.core.totals import Addends, row_parts
from jaxtree.kernels.blocks import (
    along,
    for_blocks,
    positions,
    put,
    put_window,
    take,
    where,
    window,
)
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.segments import identity, reduce_by_key
from jaxtree.kernels.sorting import entry_code, entry_row, pack_entry


class _Leader(NamedTuple):
    """The best of the features at one position."""

    merit: Array
    feature: Array  # as a lane, since lanes keep the features' order


def search_lanes(
    plan: Plan, rules: Rules, columns: Columns, frontier: Frontier, order: Order, sheet: Array
) -> Frontier:
    lanes, nodes = lanes_of(plan, columns), frontier.growth.nodes
    rows = rows_of(order, lanes, sheet)
    if len(columns.numeric):
        best = _search_numbers(plan, rules, columns, lanes, frontier, order, sheet, rows)
        nodes = nodes._replace(best=best)
    if len(columns.categorical):
        nodes = _search_sets(plan, rules, columns, lanes, frontier, nodes, order, sheet, rows)
    return frontier._replace(growth=frontier.growth._replace(nodes=nodes))


def _search_numbers(
    plan: Plan,
    rules: Rules,
    columns: Columns,
    lanes: Lanes,
    frontier: Frontier,
    order: Order,
    sheet: Array,
    rows: Rows,
) -> Array:
    (nodes, level, node_of_row), addends = frontier.growth, frontier.addends
    size, (group_count, group_size) = lanes.block_size, lanes.numeric_groups.shape

    live = jnp.int32(0), frontier.open_count

    def slots(block: RowBlock) -> Array:
        node = block.nodes(node_of_row)
        return jnp.where(node >= 0, take(nodes.facts.slot, node), -1)

    def search_block(block: RowBlock, state: tuple[_Leader, Array, Any]) -> Any:
        leaders, top_merit, carried = state
        node, here = block.nodes(node_of_row), positions(block.first, size)
        judge = judge_of(plan, rules, nodes, node, addends.weight is not None)
        offset = here - take(nodes.facts.first, node)
        is_last = offset + 1 == judge.total.rows

        def search_group(leader: _Leader, group: tuple[Array, Array, Any]) -> tuple[_Leader, Any]:
            first_lane, column, carried = group
            lane = positions(first_lane, group_size)[:, None]
            feature = take(columns.features, column)[:, None]
            entries, following = read_pairs(order, sheet, first_lane, group_size, block)
            code = entry_code(entries)
            running, gaps, carried = _sums_so_far(
                plan, addends, entries, offset, carried, plan.has_gaps
            )
            is_allowed = ((code != following) | is_last) & (code != GAP)
            merit = numeric_merit(plan, rules, judge, feature, running, gaps, is_allowed)
            found = best_of_features(_Leader(merit, lane))
            return where(found.merit > leader.merit + TIE, found, leader), carried

        groups = (positions(0, group_count) * group_size, lanes.numeric_groups, carried)
        leader, carried = lax.scan(search_group, _no_leaders(size), groups)
        top_merit = reduce_by_key("max", top_merit, slots(block), leader.merit, plan.backend, live)
        return put_window(leaders, block.first, leader), top_merit, carried

    most_slots = len(node_of_row) // 2 + 1
    carried = _nothing_carried(plan, addends, (group_count, group_size), plan.has_gaps)
    start = _no_leaders(len(node_of_row)), jnp.zeros(most_slots, jnp.int64), carried
    leaders, top_merit, _ = rows.for_each_block(search_block, start)

    def break_ties(block: RowBlock, winners: Array) -> Array:
        slot, leader = slots(block), window(leaders, block.first, size)
        slot = jnp.where(leader.merit >= take(top_merit, slot) - TIE, slot, -1)
        rank = pack_entry(leader.feature, positions(block.first, size))
        return reduce_by_key("min", winners, slot, rank, plan.backend, live)

    winners = rows.for_each_block(break_ties, jnp.full(most_slots, identity("min", jnp.int64)))

    def record(first: Array, best: Array) -> Array:
        facts = window(nodes.facts, first, plan.node_block)
        winner = take(winners, facts.slot)
        lane, place = entry_code(winner), entry_row(winner)
        node = positions(first, plan.node_block)
        low, high = (entry_code(take(order.entries, lane, sheet, place + step)) for step in (0, 1))
        found = Candidate(
            merit=take(leaders.merit, place),
            feature=take(columns.features, take(lanes.columns, lane)),
            low=low,
            high=jnp.where(place + 1 == facts.first + facts.rows, LAST_CODE, high),
        )
        return offer(best, jnp.where((facts.slot >= 0) & (node < level.stop), node, -1), found)[0]

    return for_blocks(level.start, level.stop, plan.node_block, record, nodes.best)


def _no_leaders(size: int) -> _Leader:
    return _Leader(jnp.full(size, NO_CUT, jnp.int64), jnp.zeros(size, jnp.int32))


def _search_sets(
    plan: Plan,
    rules: Rules,
    columns: Columns,
    lanes: Lanes,
    frontier: Frontier,
    nodes: Nodes,
    order: Order,
    sheet: Array,
    rows: Rows,
) -> Nodes:
    addends, size = frontier.addends, lanes.block_size
    capacity = len(frontier.growth.node_of_row) + window_size(plan)

    def search_column(state: tuple[Nodes, Cells], lane: Array) -> tuple[tuple[Nodes, Cells], None]:
        nodes, cells = state

        def list_block(
            block: RowBlock, state: tuple[Cells, Array, Any]
        ) -> tuple[Cells, Array, Any]:
            cells, cell_count, carried = state
            node = block.nodes(frontier.growth.node_of_row)
            offset = positions(block.first, size) - take(nodes.facts.first, node)
            entries, following = read_pairs(order, sheet, lane, 1, block)
            running, _, carried = _sums_so_far(plan, addends, entries, offset, carried, False)
            code = entry_code(entries[0])
            is_last = offset + 1 == take(nodes.facts.rows, node)
            ends = (node >= 0) & (is_last | (code != following[0]))
            counts = running_sums(ends.astype(jnp.int32), plan.backend, carried=cell_count)
            found = Cells(node, code, jax.tree.map(lambda sums: sums[0], running))
            return put(cells, jnp.where(ends, counts - 1, -1), found), counts[-1], carried

        start = cells, jnp.int32(0), _nothing_carried(plan, addends, (1,), False)
        cells, cell_count, _ = rows.for_each_block(list_block, start)
        feature = take(columns.features, take(lanes.columns, lane))
        return (search_levels(plan, rules, nodes, feature, cells, cell_count), cells), None

    (weight, parts), _ = _nothing_carried(plan, addends, (capacity,), False)
    zeros = jnp.zeros(capacity, jnp.int32)
    own_lanes = positions(lanes.numeric_groups.size, len(columns.categorical))
    no_cells = Cells(zeros, zeros, Sums(zeros, weight, parts))
    return lax.scan(search_column, (nodes, no_cells), own_lanes)[0][0]


def _sums_so_far(
    plan: Plan, addends: Addends, entries: Array, offset: Array, carried: Any, has_gaps: bool
) -> tuple[Sums, Sums | None, Any]:
    """Sums over each node's entries up to each position, and over the gaps among them."""
    own = take(addends, entry_row(entries))
    values = own.weight, row_parts(plan, own)
    of_gaps = None
    if has_gaps:
        is_gap = entry_code(entries) == GAP
        masked = jax.tree.map(lambda value: value * along(is_gap, value), values)
        of_gaps = Sums(is_gap.astype(jnp.int32), *masked)
    running, gaps = sums = running_sums(
        (values, of_gaps), plan.backend, axis=1, starts=offset == 0, carried=carried
    )
    count = jnp.broadcast_to(offset + 1, entries.shape)
    return Sums(count, *running), gaps, jax.tree.map(lambda array: array[:, -1], sums)


def _nothing_carried(plan: Plan, addends: Addends, shape: tuple[int, ...], has_gaps: bool) -> Any:
    none = jax.tree.map(lambda array: jnp.zeros(shape, array.dtype), addends)
    values = none.weight, row_parts(plan, none)
    return values, Sums(jnp.zeros(shape, jnp.int32), *values) if has_gaps else None

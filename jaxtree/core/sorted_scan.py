"""The sorted scan: each feature keeps the rows in order within each node.

Every open node is one run of positions, the same run in each feature. A segmented sum gives what
lies left of each cut, and a stable partition carries the order down and drops finished rows.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Int64

from jaxtree.core.candidates import (
    LAST_CODE,
    NO_CUT,
    Candidate,
    TIE,
    best_of_features,
)
from jaxtree.core.criteria import Sums
from jaxtree.core.cuts import is_drawn_cut, judge_of, numeric_merit
from jaxtree.core.dense_scan import DenseShape, search_dense
from jaxtree.core.growth import Frontier, Growth, close_level, in_groups, is_growing, open_level
from jaxtree.core.levels import Cells, search_levels, window_size
from jaxtree.core.nodes import Nodes, is_right_child
from jaxtree.core.rows import RowBlock, Rows, rows_in_place
from jaxtree.core.settings import FEW_CODES, GAP, Columns, Plan, Rules, Targets
from jaxtree.core.totals import Addends, row_parts
from jaxtree.kernels.blocks import (
    along,
    block_dividing,
    for_blocks,
    positions,
    put,
    put_window,
    take,
    where,
    window,
)
from jaxtree.kernels.segments import identity, reduce_by_key
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.sorting import entry_code, entry_row, pack_entry, entry_sorter


class Order(NamedTuple):
    """Rows grouped by their node's parent, and by code within each group.

    There is one lane for each numeric column, then for each categorical one. A level reads the
    sheet of its depth's parity and writes the other.
    """

    entries: Int64[Array, "lanes 2 rows+1"]
    row_count: Array


class _Layout(NamedTuple):
    block_size: int
    numeric_groups: Array  # [groups, columns in a group]
    lane_columns: Array


class _Leader(NamedTuple):
    """The best of the features at one position."""

    merit: Array
    feature: Array  # as a lane, since lanes keep the features' order


def sort_rows(plan: Plan, columns: Columns, growth: Growth, at_root: bool) -> tuple[Growth, Order]:
    nodes, level, node_of_row = growth
    is_active, groups, group_count = node_of_row >= 0, None, len(nodes.left)
    if not at_root:
        parent = jnp.maximum(take(nodes.legacy.parent, node_of_row), 0)
        groups = jnp.where(is_active, parent, group_count - 1)
        sizes = reduce_by_key(
            "add", jnp.zeros(group_count, jnp.int32), jnp.where(is_active, parent, -1), 1, plan.backend, (0, level.start + 1)
        )
        first = running_sums(sizes, plan.backend) - sizes
        nodes = nodes._replace(facts=nodes.facts._replace(first=first))
    after_all = max(plan.numeric_codes, plan.level_codes)
    sort = entry_sorter(groups, after_all + 1, group_count, plan.backend)

    def fill_lane(column: Array) -> Array:
        entries = sort(jnp.where(is_active, columns.codes[column].astype(jnp.int32), after_all))
        return jnp.broadcast_to(jnp.pad(entries, (0, 1)), (2, len(entries) + 1))

    entries = lax.map(fill_lane, _layout(plan, columns).lane_columns)
    return Growth(nodes, level, node_of_row), Order(entries, is_active.sum(dtype=jnp.int32))


def grow_sorted(
    plan: Plan,
    rules: Rules,
    columns: Columns,
    targets: Targets,
    growth: Growth,
    order: Order,
    until_depth: Array,
) -> tuple[Growth, Order]:
    """Grow until the tree is done or reaches `until_depth`."""
    layout = _layout(plan, columns)

    def listed(order: Order, sheet: Array) -> Rows:
        def rows_from(first: Array) -> Array:
            return entry_row(_read(order.entries, sheet, 0, 1, first, layout.block_size)[0])

        return Rows(order.row_count, layout.block_size, rows_from)

    def grow_level(state: tuple[Growth, Order]) -> tuple[Growth, Order]:
        growth, order = state
        sheet = 1 - growth.level.depth % 2
        frontier = open_level(plan, rules, targets, growth, listed(order, 1 - sheet), None)
        order = _partition(plan, layout, frontier, order, sheet)
        rows, nodes = listed(order, sheet), frontier.growth.nodes
        if len(columns.numeric):
            best = _search_numbers(plan, rules, columns, layout, frontier, order, sheet, rows)
            nodes = nodes._replace(best=best)
        if columns.few_valued is not None:
            nodes = _search_few_valued(plan, rules, columns, frontier, nodes)
        if len(columns.categorical):
            nodes = _search_sets(plan, rules, columns, layout, frontier, nodes, order, sheet, rows)
        return close_level(
            plan, rules, columns, growth._replace(nodes=nodes), rows, plan.axis
        ), order

    return lax.while_loop(
        lambda state: is_growing(state[0].level, until_depth), grow_level, (growth, order)
    )


def _layout(plan: Plan, columns: Columns) -> _Layout:
    row_capacity = columns.codes.shape[1]
    if plan.on_cpu:  # blocks stay in cache, and small ones waste less on a level's last rows
        most_rows = max(256, min(4096, row_capacity // 8, (1 << 16) // plan.channels))
        most_columns = 1
    else:
        most_rows = min(max(1 << 16, row_capacity // 8), max(256, (1 << 26) // plan.channels))
        most_columns = (1 << 27) // (min(most_rows, row_capacity) * plan.channels)
    groups = jnp.zeros((0, 1), jnp.int32)
    if len(columns.numeric):
        groups = in_groups(columns.numeric, most_columns)
    lane_columns = jnp.concatenate([groups.ravel(), columns.categorical])
    return _Layout(block_dividing(row_capacity, most_rows), groups, lane_columns)


def _read(entries: Array, sheet: Array, lane: Any, lanes: int, first: Array, size: int) -> Array:
    start = (jnp.asarray(lane, jnp.int32), sheet, first)
    return lax.dynamic_slice(entries, start, (lanes, 1, size), allow_negative_indices=False)[:, 0]


def _partition(
    plan: Plan, layout: _Layout, frontier: Frontier, order: Order, sheet: Array
) -> Order:
    """Write the rows of the open nodes to `sheet`, grouped by node."""
    nodes, _, node_of_row = frontier.growth
    size, lane_count = layout.block_size, len(layout.lane_columns)
    group_size = 1 if plan.on_cpu else lane_count
    goes_right = is_right_child(node_of_row).astype(jnp.uint8)
    nowhere = -len(node_of_row) - 1

    def move_block(block: RowBlock, state: tuple[Array, Array]) -> tuple[Array, Array]:
        row = entry_row(_read(state[0], 1 - sheet, 0, 1, block.first, size)[0])
        here = positions(block.first, size)
        node = jnp.where(here < order.row_count, take(node_of_row, row), -1)
        left = node - is_right_child(node)
        offset = here - take(nodes.facts.first, take(nodes.legacy.parent, node)) * (node > 0)
        left_start, right_start = (
            jnp.where(
                (node >= 0) & (take(nodes.facts.slot, child) >= 0),
                take(nodes.facts.first, child),
                nowhere,
            )
            for child in (left, left + 1)
        )
        starts, left_end = offset == 0, left_start + offset

        def move_lanes(entries: Array, group: tuple[Array, Array]) -> tuple[Array, Array]:
            lane, carried = group
            moved = _read(entries, 1 - sheet, lane, group_size, block.first, size)
            right = take(goes_right, entry_row(moved)).astype(jnp.int32)
            rights = running_sums(right, plan.backend, axis=1, starts=starts, carried=carried)
            target = jnp.where(right == 1, right_start + rights - 1, left_end - rights)
            target = jnp.where(node >= 0, target, -1)
            return _write(entries, sheet, lane, target, moved), rights[:, -1]

        return lax.scan(
            move_lanes, state[0], (jnp.arange(0, lane_count, group_size, jnp.int32), state[1])
        )

    rows = Rows(jnp.where(frontier.open_rows > 0, order.row_count, 0), size)
    carried = jnp.zeros((lane_count // group_size, group_size), jnp.int32)
    return Order(rows.for_each_block(move_block, (order.entries, carried))[0], frontier.open_rows)


def _write(entries: Array, sheet: Array, lane: Array, target: Array, moved: Array) -> Array:
    """Put each lane's entries at their targets. A negative target drops its entry."""
    if entries.size >= 2**31:
        return put(entries, (positions(lane, len(target))[:, None], sheet, target), moved)
    start = (2 * positions(lane, len(target)) + sheet)[:, None] * entries.shape[2]
    flat = put(entries.ravel(), jnp.where(target >= 0, start + target, -1), moved)
    return flat.reshape(entries.shape)


def _search_numbers(
    plan: Plan,
    rules: Rules,
    columns: Columns,
    layout: _Layout,
    frontier: Frontier,
    order: Order,
    sheet: Array,
    rows: Rows,
) -> Array:
    (nodes, level, node_of_row), addends = frontier.growth, frontier.addends
    size, (group_count, group_size) = layout.block_size, layout.numeric_groups.shape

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
            entries, following = _read_pairs(order, sheet, first_lane, group_size, block)
            code = entry_code(entries)
            running, gaps, carried = _sums_so_far(
                plan, addends, entries, offset, carried, plan.has_gaps
            )
            is_allowed = ((code != following) | is_last) & (code != GAP)
            if columns.code_positions is not None:
                start = here - offset
                ends = start + (0 if gaps is None else gaps.rows), start + judge.total.rows - 1
                lowest, highest = (
                    entry_code(take(order.entries, lane, sheet, end)) for end in ends
                )
                following = jnp.where(is_last, code, following)
                places = (
                    take(columns.code_positions, column[:, None], place)
                    for place in (lowest, code, following, highest)
                )
                is_allowed &= is_drawn_cut(judge, feature, *places)
            merit = numeric_merit(plan, rules, judge, feature, running, gaps, is_allowed)
            found = best_of_features(_Leader(merit, lane))
            return where(found.merit > leader.merit + TIE, found, leader), carried

        groups = (positions(0, group_count) * group_size, layout.numeric_groups, carried)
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
        is_open = (facts.slot >= 0) & (positions(first, plan.node_block) < level.stop)
        low, high = (entry_code(take(order.entries, lane, sheet, place + step)) for step in (0, 1))
        found = Candidate(
            merit=jnp.where(is_open, take(leaders.merit, place), NO_CUT),
            feature=take(columns.features, take(layout.lane_columns, lane)),
            low=low,
            high=jnp.where(place + 1 == facts.first + facts.rows, LAST_CODE, high),
        )
        return put_window(best, first, found.packed())

    return for_blocks(level.start, level.stop, plan.node_block, record, nodes.best)


def _no_leaders(size: int) -> _Leader:
    return _Leader(jnp.full(size, NO_CUT, jnp.int64), jnp.zeros(size, jnp.int32))


def _read_pairs(
    order: Order, sheet: Array, lane: Array, lanes: int, block: RowBlock
) -> tuple[Array, Array]:
    """A block's entries, and the code that follows each."""
    # XLA does not vectorise a loop that takes both from one wider slice.
    entries, following = (
        _read(order.entries, sheet, lane, lanes, block.first + step, block.size) for step in (0, 1)
    )
    return entries, entry_code(following)


def _search_few_valued(
    plan: Plan, rules: Rules, columns: Columns, frontier: Frontier, nodes: Nodes
) -> Nodes:
    """Counting a few values is cheaper than keeping them in order, at any depth."""
    node_of_row = frontier.growth.node_of_row
    slots = max(4, min(len(node_of_row) // 64, (1 << 15) // plan.channels))
    return search_dense(
        plan.replace(numeric_codes=FEW_CODES),
        DenseShape(slots, len(node_of_row), len(nodes.left)),
        rules,
        columns._replace(
            numeric=jnp.asarray(columns.few_valued), categorical=columns.categorical[:0]
        ),
        frontier._replace(growth=frontier.growth._replace(nodes=nodes)),
        rows_in_place(node_of_row, plan.backend),
    )


def _search_sets(
    plan: Plan,
    rules: Rules,
    columns: Columns,
    layout: _Layout,
    frontier: Frontier,
    nodes: Nodes,
    order: Order,
    sheet: Array,
    rows: Rows,
) -> Nodes:
    addends, size = frontier.addends, layout.block_size
    capacity = len(frontier.growth.node_of_row) + window_size(plan)

    def search_column(state: tuple[Nodes, Cells], lane: Array) -> tuple[tuple[Nodes, Cells], None]:
        nodes, cells = state

        def list_block(
            block: RowBlock, state: tuple[Cells, Array, Any]
        ) -> tuple[Cells, Array, Any]:
            cells, cell_count, carried = state
            node = block.nodes(frontier.growth.node_of_row)
            offset = positions(block.first, size) - take(nodes.facts.first, node)
            entries, following = _read_pairs(order, sheet, lane, 1, block)
            running, _, carried = _sums_so_far(plan, addends, entries, offset, carried, False)
            code = entry_code(entries[0])
            is_last = offset + 1 == take(nodes.facts.rows, node)
            ends = (node >= 0) & (is_last | (code != following[0]))
            counts = running_sums(ends.astype(jnp.int32), plan.backend, carried=cell_count)
            found = Cells(node, code, jax.tree.map(lambda sums: sums[0], running))
            return put(cells, jnp.where(ends, counts - 1, -1), found), counts[-1], carried

        start = cells, jnp.int32(0), _nothing_carried(plan, addends, (1,), False)
        cells, cell_count, _ = rows.for_each_block(list_block, start)
        feature = take(columns.features, take(layout.lane_columns, lane))
        return (search_levels(plan, rules, nodes, feature, cells, cell_count), cells), None

    (weight, parts), _ = _nothing_carried(plan, addends, (capacity,), False)
    zeros = jnp.zeros(capacity, jnp.int32)
    lanes = positions(layout.numeric_groups.size, len(columns.categorical))
    return lax.scan(search_column, (nodes, Cells(zeros, zeros, Sums(zeros, weight, parts))), lanes)[
        0
    ][0]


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

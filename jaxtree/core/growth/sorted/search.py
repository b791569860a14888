"""The best cuts along rows that are in order within each node."""

import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.growth.candidates import (
    NO_CUT,
    TIE,
    BestCuts,
    Candidate,
    Leader,
    best_of_features,
    offer,
)
from jaxtree.core.growth.cuts import Known, context_of, merit_of, numeric_merit, random_point
from jaxtree.core.growth.level import Frontier
from jaxtree.core.growth.nodes import Nodes, for_node_blocks
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Problem
from jaxtree.core.growth.rows import RowBlock
from jaxtree.core.growth.sorted.crossing import Crossed, Crossing, can_cross
from jaxtree.core.growth.sorted.order import (
    Order,
    lanes_of,
    read_pairs,
    rows_of,
    rows_of_one_lane,
)
from jaxtree.core.growth.sorted.quantile_gains import QuantileSearch, read_known
from jaxtree.core.growth.sorted.sets import search_sets
from jaxtree.core.growth.sorted.sums import Carried, minding_gaps, nothing_carried, sums_so_far
from jaxtree.core.tree import GAP, LAST_CODE
from jaxtree.kernels.blocks import (
    positions,
    put_window,
    take,
    where,
    window,
)
from jaxtree.kernels.segments import identity, reduce_by_key
from jaxtree.kernels.sorting import entry_code, entry_row, pack_entry


def search_lanes(
    plan: Plan, problem: Problem, frontier: Frontier, order: Order, half: Array
) -> Frontier:
    ranked = QuantileSearch.of(plan, problem, frontier, order.row_count) if plan.is_ranked else None
    if len(problem.columns.categorical):
        frontier = frontier.with_nodes(search_sets(plan, problem, frontier, order, half, ranked))
    if not len(problem.columns.numeric):
        return frontier
    known = None if ranked is None else ranked.of_numbers(order, half)
    return frontier.with_nodes(_search_numbers(plan, problem, frontier, order, half, known))


def _search_numbers(
    plan: Plan, problem: Problem, frontier: Frontier, order: Order, half: Array, known: Known | None
) -> Nodes:
    (rules, columns, _), lanes = problem, lanes_of(plan, problem.columns)
    (nodes, level, node_of_row), addends = frontier.growth, frontier.addends
    size, (group_count, group_size) = lanes.block_size, lanes.numeric_groups.shape
    rows, live = rows_of(order, lanes, half), (jnp.int32(0), frontier.open_count)

    def slots(block: RowBlock) -> Array:
        node = block.nodes(node_of_row)
        return jnp.where(node >= 0, take(nodes.measured.slot, node), -1)

    code_of, is_crossed = lanes.packing.code, can_cross(plan) and rules.monotonic_cst is None
    crossing = Crossing.of(plan) if is_crossed else None

    def search_block(
        block: RowBlock, state: tuple[Leader, Array, Carried | Crossed]
    ) -> tuple[Leader, Array, Carried | Crossed]:
        leaders, top_merit, carried = state
        node, here = block.nodes(node_of_row), positions(block.first, size)
        context = context_of(plan, rules, nodes, node)
        offset = here - take(nodes.measured.first, node)
        is_last = offset + 1 == context.total.rows

        slot = slots(block)

        def search_group(
            leader: Leader, group: tuple[Array, Array, Carried | Crossed]
        ) -> tuple[Leader, Carried | Crossed]:
            first_lane, column, carried = group
            lane, feature = (
                positions(first_lane, group_size)[:, None],
                columns.feature_of(column[:, None], slot),
            )
            entries, following = read_pairs(order, half, first_lane, group_size, block)
            code = code_of(entries)
            is_allowed = ((code != code_of(following)) | is_last) & (code != GAP)

            def by_sums(carried: Carried, has_gaps: bool) -> tuple[Array, Carried]:
                running, gaps, carried = sums_so_far(
                    plan, addends, entries, offset, carried, has_gaps
                )
                allowed = is_allowed
                if columns.drawing is not None:
                    ends = (
                        here - offset + (0 if gaps is None else gaps.rows),
                        here - offset + context.total.rows - 1,
                    )
                    codes = (code_of(take(order.entries, lane, half, end)) for end in ends)
                    point = random_point(columns.drawing.places, context.seed, feature, *codes)
                    own, next_up = (
                        take(columns.drawing.places, feature, c) for c in (code, code_of(following))
                    )
                    allowed &= (own <= point) & (is_last | (next_up > point))
                sides = (
                    [None] if known is None else read_known(known, first_lane, group_size, block)
                )
                return numeric_merit(
                    plan, rules, context, feature, running, gaps, allowed, sides
                ), carried

            if crossing and isinstance(carried, Crossed):
                own_rows = lanes.packing.addends(entries[0], addends)
                in_class = take(nodes.accumulators.sums, node, jnp.asarray(own_rows.label))
                left, gain, carried = crossing.cuts(
                    context, own_rows, in_class, here - offset, offset, carried
                )
                merit = merit_of(plan, rules, context, feature, left, is_allowed, known=Known(gain))
            elif not isinstance(carried, Crossed):
                merit, carried = minding_gaps(plan, (code == GAP) & (node >= 0), carried, by_sums)
            found = best_of_features(Leader(merit, lane))
            return where(found.merit > leader.merit + TIE, found, leader), carried

        groups = positions(0, group_count) * group_size, lanes.numeric_groups, carried
        leader, carried = lax.scan(search_group, _no_leaders(size), groups)
        top_merit = reduce_by_key("max", top_merit, slot, leader.merit, plan.tuning, live)
        return put_window(leaders, block.first, leader), top_merit, carried

    most_slots = len(node_of_row) // 2 + 1
    carried: Carried | Crossed = (
        crossing.nothing_crossed(group_count)
        if crossing
        else nothing_carried(plan, addends, (group_count, group_size), plan.has_gaps)
    )
    start = _no_leaders(len(node_of_row)), jnp.zeros(most_slots, jnp.int64), carried
    leaders, top_merit, _ = rows.for_each_block(search_block, start)

    def break_ties(block: RowBlock, winners: Array) -> Array:
        slot, leader = slots(block), window(leaders, block.first, block.size)
        slot = jnp.where(leader.merit >= take(top_merit, slot) - TIE, slot, -1)
        rank = pack_entry(leader.feature, positions(block.first, block.size))
        return reduce_by_key("min", winners, slot, rank, plan.tuning, live)

    unbeaten = jnp.full(most_slots, identity("min", jnp.int64))
    winners = rows_of_one_lane(plan, order, lanes, half).for_each_block(break_ties, unbeaten)

    def record(first: Array, best: BestCuts) -> BestCuts:
        measured = window(nodes.measured, first, plan.node_block)
        winner = take(winners, measured.slot)
        lane, place = entry_code(winner), entry_row(winner)
        node = positions(first, plan.node_block)
        low, high = (code_of(take(order.entries, lane, half, place + step)) for step in (0, 1))
        found = Candidate(
            merit=take(leaders.merit, place),
            feature=columns.feature_of(take(lanes.columns, lane), measured.slot),
            low=low,
            high=jnp.where(place + 1 == measured.first + measured.rows, LAST_CODE, high),
        )
        is_open = (measured.slot >= 0) & (node < level.stop)
        return offer(best, jnp.where(is_open, node, -1), found)[0]

    return nodes._replace(best=for_node_blocks(plan, level, record, nodes.best))


def _no_leaders(size: int) -> Leader:
    return Leader(jnp.full(size, NO_CUT, jnp.int64), jnp.zeros(size, jnp.int32))

"""Splits on sets of levels.

Each node's levels are put in an order, and then cut like numbers. Gaps are one more level. For
regression and two classes, the order of the means holds the best set (Fisher 1958; Breiman et al.
1984). With more classes or several outputs, every set of a few levels is tried. More levels are
ordered by their share of the node's heaviest class, in the output where they differ most. Under a
quantile's loss they are ordered by their own quantiles.

With many levels some set always looks good, so such a column competes on a corrected gain.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Int32

from jaxtree.core.criteria.base import CutSide
from jaxtree.core.growth.candidates import (
    TIE,
    BestCuts,
    Candidate,
    discounted,
    first_tied_for_best,
    offer,
)
from jaxtree.core.growth.cuts import CutContext, Known, context_of, merit_of, random_share
from jaxtree.core.growth.nodes import Nodes
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Problem, Rules
from jaxtree.core.tree import GAP, LAST_CODE
from jaxtree.kernels.blocks import (
    along,
    for_blocks,
    most_in_batch,
    positions,
    put,
    take,
    window,
)
from jaxtree.kernels.scans import offsets_in_runs, running_sums
from jaxtree.kernels.sorting import compact, pack_entry

MOST_EXHAUSTIVE_LEVELS = 8
OFFSET_BITS = 14
MOST_LEVELS = (1 << OFFSET_BITS) - 1


class OccupiedLevels(NamedTuple):
    """Some columns' occupied (column, node, level) in that order, then a window of spares."""

    node: Int32[Array, " cells"]
    code: Int32[Array, " cells"]
    running: CutSide  # over the node's levels up to this one
    lane: Int32[Array, " cells"] | None = None  # which of the columns, where there are several
    # For a criterion that is ranked: the rank of each level's quantile, and the cut after it.
    order: Int32[Array, "cells *outputs"] | None = None
    known: Known | None = None


class _Window(NamedTuple):
    """Some nodes' levels, with each node's in the order in which they are cut."""

    cell: Array
    node: Array
    code: Array
    own: CutSide
    context: CutContext
    feature: Array
    is_live: Array
    offset: Array  # in the node's run
    length: Array  # of that run
    has_gaps: Array


def window_size(plan: Plan) -> int:
    """Every node's levels fit in one window."""
    most = plan.tuning.node_block_cells // max(plan.sums_per_cut, plan.set_words)
    usual = min(plan.tuning.category_window, most, plan.row_capacity)
    return max(usual, 2 * plan.category_codes)


def columns_at_once(plan: Plan, cells_of_one: int) -> int:
    """Each search is some sixty kernels, which an accelerator runs as fast for many as for one."""
    most = plan.tuning.category_cells // (cells_of_one * plan.sums_per_cut)
    return 1 if plan.is_ranked else max(1, most)


def search_levels(
    plan: Plan,
    problem: Problem,
    nodes: Nodes,
    chosen: Int32[Array, " columns"],
    cells: OccupiedLevels,
    cell_count: Array,
) -> Nodes:
    """Offer each node its best set of levels in the `chosen` columns, which are in order."""
    size, rules = window_size(plan), problem.rules
    here = positions(0, size)

    def search_window(levels: _Window, best: BestCuts) -> BestCuts:
        cell, node, code, own, context, feature, is_live, offset, length, has_gaps = levels
        starts, run_start, is_allowed = offset == 0, here - offset, is_live
        if plan.random_cuts:
            drawn = random_share(context.seed, feature, -1) * (length - 1)
            is_allowed &= offset == drawn.astype(int)
        left, passed_gaps = running_sums(
            (own, (code == GAP).astype(jnp.int32)), plan.tuning, starts=starts
        )
        known = take(cells.known, cell)
        merit = merit_of(
            plan, rules, context, feature, left, is_allowed, has_gaps, passed_gaps > 0, known
        )
        winner = _first_of_best(merit, run_start, size)
        merit = take(merit, winner)
        if rules.charged_levels is not None:
            luck = take(jnp.asarray(rules.charged_levels), feature) * _optimism(
                plan, context, length
            )
            merit = discounted(merit, luck)
        gaps_go_left = merit & 1 == 1
        bound = jnp.where(gaps_go_left, LAST_CODE, GAP)
        found = Candidate(merit, feature, bound, bound)
        is_offered = starts & is_live
        if cells.lane is not None:  # a node takes one offer at a time
            slot_count = min(plan.stage.widest_level, plan.row_capacity // 2 + 1)
            slot = jnp.where(is_offered, take(nodes.measured.slot, node), slot_count)
            is_offered &= _first_of_best(merit, slot, slot_count) == here
        best, wins = offer(best, jnp.where(is_offered, node, -1), found)

        is_marked = take(wins, run_start) & ((here <= winner) != gaps_go_left)
        level_set = best.level_set.at[jnp.where(is_marked, node, -1), code >> 5].add(
            jnp.uint32(1) << (code & 31).astype(jnp.uint32),
            mode="drop",
            wrap_negative_indices=False,
        )
        return best._replace(level_set=level_set)

    best = _for_windows(plan, problem, nodes, chosen, cells, cell_count, search_window, nodes.best)
    return nodes._replace(best=best)


def rows_before_levels(
    plan: Plan,
    problem: Problem,
    nodes: Nodes,
    column: Array,
    cells: OccupiedLevels,
    cell_count: Array,
) -> Int32[Array, " cells"]:
    """How many of its node's rows come before each level, in the order in which they are cut."""

    def note(levels: _Window, before: Array) -> Array:
        rows = running_sums(levels.own.rows, plan.tuning, starts=levels.offset == 0)
        return put(before, jnp.where(levels.is_live, levels.cell, -1), rows - levels.own.rows)

    zeros = jnp.zeros_like(cells.node)
    return _for_windows(plan, problem, nodes, column[None], cells, cell_count, note, zeros)


def _for_windows[State](
    plan: Plan,
    problem: Problem,
    nodes: Nodes,
    chosen: Array,
    cells: OccupiedLevels,
    cell_count: Array,
    body: Callable[[_Window, State], State],
    state: State,
) -> State:
    size, rules, criterion = window_size(plan), problem.rules, plan.criterion
    here = positions(0, size)

    def visit(carried: tuple[Array, State]) -> tuple[Array, State]:
        first, state = carried
        node, code, running, lane, key = window(cells[:5], first, size)
        run, next_run = _run_of(node, lane), _run_of(*take((cells.node, cells.lane), first + size))
        # A run that goes past the window waits for the next one.
        unfinished = jnp.where(first + size < cell_count, next_run, -1)
        is_live = (first + here < cell_count) & (run != unfinished)
        starts = (here == 0) | (run != jnp.roll(run, 1)) | ~is_live
        offset = offsets_in_runs(starts, plan.tuning)
        run_start = here - offset
        own = jax.tree.map(lambda sums: sums - jnp.roll(sums, 1, 0) * along(~starts, sums), running)
        context = context_of(plan, rules, nodes, node)
        column = chosen[0] if lane is None else take(chosen, lane)
        feature = problem.columns.feature_of(column, take(nodes.measured.slot, node))
        has_gaps = take(code, run_start) == GAP
        length = take(jnp.zeros(size, jnp.int32).at[run_start].add(1), run_start)

        if plan.random_cuts:
            key = _as_key(random_share(context.seed, feature, code))
        elif key is None:
            key = _as_key(criterion.level_order(context.total, own))
        if key.ndim > 1:
            key = take(key, here, _most_varied_output(plan, context, own, run_start))
        if criterion.sums_per_cut > 2 and not (plan.random_cuts or plan.is_ranked):
            is_few = (length - has_gaps <= MOST_EXHAUSTIVE_LEVELS) & (length > 2)
            sent_right = _best_subsets(plan, rules, context, feature, own, length, starts & is_few)
            key = jnp.where(is_few, take(sent_right, run_start) >> offset & 1, key)

        order = jnp.sort(
            (run_start.astype(jnp.int64) << 31 | key) << OFFSET_BITS | offset, stable=False
        )
        place = run_start + (order & MOST_LEVELS).astype(jnp.int32)
        code, own = take((code, own), place)
        levels = _Window(
            first + place, node, code, own, context, feature, is_live, offset, length, has_gaps
        )
        return first + is_live.sum(dtype=jnp.int32), body(levels, state)

    return lax.while_loop(
        lambda carried: most_in_batch(carried[0] < cell_count), visit, (jnp.int32(0), state)
    )[1]


def _run_of(node: Array, lane: Array | None) -> Array:
    """The same number for all of one node's levels in one column."""
    return node if lane is None else pack_entry(lane, node)


def _first_of_best(merit: Array, key: Array, key_count: int) -> Array:
    """For each item: the first with its key that ties for the best. Higher keys take no part."""
    top = take(jnp.zeros(key_count, jnp.int64).at[key].max(merit), key)
    tied = jnp.where(merit >= top - TIE, positions(0, len(key)), len(key))
    return take(jnp.full(key_count, len(key), jnp.int32).at[key].min(tied), key)


def _optimism(plan: Plan, context: CutContext, level_count: Array) -> Array:
    """How much better so many levels fit a node's own rows than new ones, as a share of its risk.

    For squared error, this is the correction in Mallows' Cp.
    """
    share = 2 * (level_count - 1) / jnp.maximum(context.total.rows - 1.0, 1)
    return share * plan.criterion.luck(context.total, context.per_risk)


def _as_key(share: Array) -> Array:
    """31 bits. The float32 bits of a number that is not negative keep its order."""
    return share.astype(jnp.float32).view(jnp.int32) & 0x7FFFFFFF


def _most_varied_output(plan: Plan, context: CutContext, own: CutSide, run_start: Array) -> Array:
    """For each level's node: the output that gains most, in all, by parting each from the rest."""
    gains = plan.criterion.gain(own, context.total.minus(own), context.risk, None)
    if plan.is_ranked:  # from squared error to about the size of an absolute one
        gains = jnp.sqrt(gains * own.weight[:, None])
    gains *= 1 if context.output_scales is None else context.output_scales
    shares = jnp.nan_to_num(gains * context.per_risk[:, None], posinf=0, neginf=0).clip(-1e4, 1e4)
    shares = jnp.rint(shares * 2.0**30).astype(jnp.int64)  # so that their order cannot matter
    return take(jnp.zeros_like(shares).at[run_start].add(shares).argmax(1), run_start)


def _best_subsets(
    plan: Plan,
    rules: Rules,
    context: CutContext,
    feature: Array,
    own: CutSide,
    length: Array,
    is_head: Array,
) -> Array:
    """At each head of a run, the bits of the levels that its best split sends right."""
    most = min(plan.category_codes, MOST_EXHAUSTIVE_LEVELS + 1)
    subsets = 2 * positions(0, 1 << (most - 1))  # the first level stays left
    size = max(8, min(len(length), plan.tuning.subset_cells // plan.sums_per_cut))
    heads, head_count = compact(is_head, plan.tuning)
    heads = jnp.pad(heads, (0, size), constant_values=-1)

    def search_block(first: Array, chosen: Array) -> Array:
        head = window(heads, first, size)
        count = take(length, head)

        def sum_subsets(sums: Array) -> Array:
            total = jnp.zeros((), sums.dtype)
            for level in range(1, most):
                is_member = (subsets[:, None] >> level & 1 == 1) & (level < count)
                part = take(sums, head + level)[None]
                total += jnp.where(along(is_member, part), part, 0)
            return total

        node = take(context, head)
        left = node.total.minus(jax.tree.map(sum_subsets, own))
        own_feature = take(feature, head) if feature.ndim else feature
        merit = merit_of(plan, rules, node, own_feature, left, True)
        return put(chosen, head, first_tied_for_best(merit, subsets[:, None], 0))

    return for_blocks(head_count, size, search_block, jnp.zeros(len(length), jnp.int32))

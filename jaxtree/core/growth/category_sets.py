"""Splits on sets of levels.

Each node's levels are put in an order, and then cut like numbers. Gaps are one more level. For
regression and two classes, the order of the means holds the best set (Fisher 1958; Breiman et al.
1984). With more classes, every set of a few levels is tried, and more levels are ordered by their
share of the node's heaviest class.

With many levels some set always looks good, so such a column competes on a corrected gain.
"""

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
from jaxtree.core.growth.cuts import CutContext, context_of, merit_of, random_share
from jaxtree.core.growth.nodes import Nodes
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Problem, Rules
from jaxtree.core.tree import GAP, LAST_CODE
from jaxtree.kernels.blocks import along, for_blocks, most_in_batch, positions, put, take, window
from jaxtree.kernels.scans import offsets_in_runs, running_sums
from jaxtree.kernels.sorting import compact

MOST_EXHAUSTIVE_LEVELS = 8
OFFSET_BITS = 14
MOST_LEVELS = (1 << OFFSET_BITS) - 1


class OccupiedLevels(NamedTuple):
    """One column's occupied (node, level) pairs in that order, then a window's worth of spares."""

    node: Int32[Array, " cells"]
    code: Int32[Array, " cells"]
    running: CutSide  # over the node's levels up to this one


def window_size(plan: Plan) -> int:
    """Every node's levels fit in one window."""
    most = plan.tuning.node_block_cells // max(plan.sums_per_cut, plan.set_words)
    usual = min(plan.tuning.category_window, most, plan.row_capacity)
    return max(usual, 2 * plan.category_codes)


def search_levels(
    plan: Plan,
    problem: Problem,
    nodes: Nodes,
    column: Array,
    cells: OccupiedLevels,
    cell_count: Array,
) -> Nodes:
    """Offer each node its best set of this column's levels."""
    size, rules = window_size(plan), problem.rules
    here = positions(0, size)

    def search_window(state: tuple[Array, BestCuts]) -> tuple[Array, BestCuts]:
        first, best = state
        node, code, running = window(cells, first, size)
        # A node that runs past the window waits for the next one.
        unfinished = jnp.where(first + size < cell_count, take(cells.node, first + size), -1)
        is_live = (first + here < cell_count) & (node != unfinished)
        starts = (here == 0) | (node != jnp.roll(node, 1)) | ~is_live
        offset = offsets_in_runs(starts, plan.tuning)
        run_start = here - offset
        own = jax.tree.map(lambda sums: sums - jnp.roll(sums, 1, 0) * along(~starts, sums), running)
        context = context_of(plan, rules, nodes, node)
        feature = problem.columns.feature_of(column, take(nodes.measured.slot, node))
        has_gaps = take(code, run_start) == GAP

        key = _ordering_key(plan, context, feature, own, code)
        is_allowed = is_live
        length = take(jnp.zeros(size, jnp.int32).at[run_start].add(1), run_start)
        if plan.random_cuts:
            is_allowed &= offset == (random_share(context.seed, feature, -1) * (length - 1)).astype(
                int
            )
        elif plan.criterion.output_count > 2:
            is_few = length - has_gaps <= MOST_EXHAUSTIVE_LEVELS
            is_head = starts & is_few & (length > 2)
            chosen = _best_subsets(plan, rules, context, feature, own, length, is_head)
            key = jnp.where(is_few & (length > 2), take(chosen, run_start) >> offset & 1, key)

        order = jnp.sort(
            (run_start.astype(jnp.int64) << 31 | key) << OFFSET_BITS | offset, stable=False
        )
        own, code = take((own, code), run_start + (order & MOST_LEVELS).astype(jnp.int32))
        left, passed_gaps = running_sums(
            (own, (code == GAP).astype(jnp.int32)), plan.tuning, starts=starts
        )
        merit = merit_of(plan, rules, context, feature, left, is_allowed, has_gaps, passed_gaps > 0)
        top = take(jnp.zeros(size, jnp.int64).at[run_start].max(merit), run_start)
        tied = jnp.where(merit >= top - TIE, here, size)
        winner = take(jnp.full(size, size, jnp.int32).at[run_start].min(tied), run_start)
        merit = take(merit, winner)
        if rules.charged_levels is not None:
            luck = take(jnp.asarray(rules.charged_levels), feature) * _optimism(
                plan, context, length
            )
            merit = discounted(merit, luck)
        gaps_go_left = merit & 1 == 1
        bound = jnp.where(gaps_go_left, LAST_CODE, GAP)
        found = Candidate(merit, feature, bound, bound)
        best, wins = offer(best, jnp.where(starts & is_live, node, -1), found)

        is_marked = take(wins, run_start) & ((here <= winner) != gaps_go_left)
        level_set = best.level_set.at[jnp.where(is_marked, node, -1), code >> 5].add(
            jnp.uint32(1) << (code & 31).astype(jnp.uint32),
            mode="drop",
            wrap_negative_indices=False,
        )
        return first + is_live.sum(dtype=jnp.int32), best._replace(level_set=level_set)

    _, best = lax.while_loop(
        lambda state: most_in_batch(state[0] < cell_count),
        search_window,
        (jnp.int32(0), nodes.best),
    )
    return nodes._replace(best=best)


def _optimism(plan: Plan, context: CutContext, level_count: Array) -> Array:
    """How much better so many levels fit a node's own rows than new ones, as a share of its risk.

    For squared error, this is the correction in Mallows' Cp.
    """
    share = 2 * (level_count - 1) / jnp.maximum(context.total.rows - 1.0, 1)
    return share * plan.criterion.luck(context.total, context.per_risk)


def _ordering_key(
    plan: Plan, context: CutContext, feature: Array, own: CutSide, code: Array
) -> Array:
    """31 bits. The float32 bits of a number that is not negative keep its order."""
    if plan.random_cuts:
        share = random_share(context.seed, feature, code)
    else:
        share = plan.criterion.level_order(context.total, own)
    return share.astype(jnp.float32).view(jnp.int32) & 0x7FFFFFFF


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

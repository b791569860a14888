"""Splits on sets of levels.

Each node's levels are put in an order, and then cut like numbers. Gaps are one more level. For
regression and two classes, the order of the means holds the best set (Fisher 1958; Breiman et al.
1984). With more classes, every set of a few levels is tried, and more levels are ordered by their
share of the node's heaviest class.

With many levels some set always looks good, so such a column competes on a corrected gain.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Int32

from jaxtree.core.candidates import (
    LAST_CODE,
    TIE,
    Candidate,
    discounted,
    first_tied_for_best,
    offer,
)
from jaxtree.core.criteria import Sums
from jaxtree.core.cuts import Judge, judge_of, merit_of, random_share
from jaxtree.core.nodes import Nodes
from jaxtree.core.settings import GAP, Plan, Rules
from jaxtree.kernels.blocks import along, for_blocks, positions, put, take, window
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.sorting import compact

MOST_EXHAUSTIVE_LEVELS = 8
OFFSET_BITS = 14
MOST_LEVELS = (1 << OFFSET_BITS) - 1


class Cells(NamedTuple):
    """One column's occupied (node, level) pairs in that order, then a window's worth of spares."""

    node: Int32[Array, " cells"]
    code: Int32[Array, " cells"]
    running: Sums  # over the node's levels up to this one


def window_size(plan: Plan) -> int:
    """Every node's levels fit in one window."""
    usual = 256 if plan.on_cpu else min(1 << 16, (1 << 24) // max(plan.channels, plan.level_words))
    return max(usual, 2 * plan.level_codes)


def search_levels(
    plan: Plan, rules: Rules, nodes: Nodes, feature: Array, cells: Cells, cell_count: Array
) -> Nodes:
    """Offer each node its best set of this feature's levels.

    Call it after every numeric column: a numeric cut that won later would leave the set behind.
    """
    size = window_size(plan)
    here = positions(0, size)

    def search_window(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        first, best, level_set = state
        node, code, running = window(cells, first, size)
        # A node that runs past the window waits for the next one.
        unfinished = jnp.where(first + size < cell_count, take(cells.node, first + size), -1)
        is_live = (first + here < cell_count) & (node != unfinished)
        starts = (here == 0) | (node != jnp.roll(node, 1)) | ~is_live
        offset = running_sums(jnp.ones(size, jnp.int32), plan.backend, starts=starts) - 1
        run_start = here - offset
        own = jax.tree.map(lambda sums: sums - jnp.roll(sums, 1, 0) * along(~starts, sums), running)
        judge = judge_of(plan, rules, nodes, node, running.fixed_weight is not None)
        has_gaps = take(code, run_start) == GAP

        key = _ordering_key(plan, judge, feature, own, code)
        is_allowed = is_live
        length = take(jnp.zeros(size, jnp.int32).at[run_start].add(1), run_start)
        if plan.random_cuts:
            is_allowed &= offset == (random_share(judge.seed, feature, -1) * (length - 1)).astype(
                int
            )
        elif plan.class_count > 2:
            is_few = length - has_gaps <= MOST_EXHAUSTIVE_LEVELS
            is_head = starts & is_few & (length > 2)
            chosen = _best_subsets(plan, rules, judge, feature, own, length, is_head)
            key = jnp.where(is_few & (length > 2), take(chosen, run_start) >> offset & 1, key)

        order = jnp.sort(
            (run_start.astype(jnp.int64) << 31 | key) << OFFSET_BITS | offset, stable=False
        )
        own, code = take((own, code), run_start + (order & MOST_LEVELS).astype(jnp.int32))
        left, passed_gaps = running_sums(
            (own, (code == GAP).astype(jnp.int32)), plan.backend, starts=starts
        )
        merit = merit_of(plan, rules, judge, feature, left, is_allowed, has_gaps, passed_gaps > 0)
        top = take(jnp.zeros(size, jnp.int64).at[run_start].max(merit), run_start)
        tied = jnp.where(merit >= top - TIE, here, size)
        winner = take(jnp.full(size, size, jnp.int32).at[run_start].min(tied), run_start)
        merit = take(merit, winner)
        if rules.charged_levels is not None:
            luck = take(rules.charged_levels, feature) * _optimism(plan, judge, length)
            merit = discounted(merit, luck)
        gaps_go_left = merit & 1 == 1
        bound = jnp.where(gaps_go_left, LAST_CODE, GAP)
        found = Candidate(merit, feature, bound, bound)
        best, wins = offer(best, jnp.where(starts & is_live, node, -1), found)

        level_set = put(level_set, jnp.where(wins, node, -1), jnp.uint32(0))
        is_marked = take(wins, run_start) & ((here <= winner) != gaps_go_left)
        level_set = level_set.at[jnp.where(is_marked, node, -1), code >> 5].add(
            jnp.uint32(1) << (code & 31).astype(jnp.uint32),
            mode="drop",
            wrap_negative_indices=False,
        )
        return first + is_live.sum(dtype=jnp.int32), best, level_set

    _, best, level_set = lax.while_loop(
        lambda state: state[0] < cell_count,
        search_window,
        (jnp.int32(0), nodes.best, nodes.level_set),
    )
    return nodes._replace(best=best, level_set=level_set)


def _optimism(plan: Plan, judge: Judge, level_count: Array) -> Array:
    """How much better so many levels fit a node's own rows than new ones, as a share of its risk.

    This is the correction in Mallows' Cp, and for entropy that in Akaike's criterion.
    """
    share = 2 * (level_count - 1) / jnp.maximum(judge.total.rows - 1.0, 1)
    if plan.criterion == "entropy":
        share *= judge.total.weight * judge.per_risk / (2 * math.log(2))
    elif plan.criterion == "gini" and plan.class_count > 2:
        # The levels are ordered by one class, so luck removes only that class's part of the risk.
        classes = judge.total.all_classes() / judge.total.weight[..., None]
        heaviest, purity = classes.max(-1), jnp.square(classes).sum(-1)
        rest = 1 - heaviest - (purity - heaviest**2) / jnp.maximum(1 - heaviest, 1e-100)
        share *= jnp.clip(1 - rest / jnp.maximum(1 - purity, 1e-100), 0, 1)
    return share


def _ordering_key(plan: Plan, judge: Judge, feature: Array, own: Sums, code: Array) -> Array:
    """31 bits. A mean in fixed point is never negative, so its float32 bits keep its order."""
    if plan.random_cuts:
        share = random_share(judge.seed, feature, code)
    elif plan.class_count > 2:
        heaviest = judge.total.all_classes().argmax(-1)
        share = take(own.all_classes(), positions(0, len(code)), heaviest) / own.weight
    else:
        share = own.mean
    return share.astype(jnp.float32).view(jnp.int32) & 0x7FFFFFFF


def _best_subsets(
    plan: Plan, rules: Rules, judge: Judge, feature: Array, own: Sums, length: Array, is_head: Array
) -> Array:
    """At each head of a run, the bits of the levels that its best split sends right."""
    most = min(plan.level_codes, MOST_EXHAUSTIVE_LEVELS + 1)
    subsets = 2 * positions(0, 1 << (most - 1))  # the first level stays left
    size = 8 if plan.on_cpu else max(1, min(len(length), (1 << 16) // plan.channels))
    heads, head_count = compact(is_head, plan.backend)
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

        node = take(judge, head)
        left = node.total.minus(jax.tree.map(sum_subsets, own))
        merit = merit_of(plan, rules, node, feature, left, True)
        return put(chosen, head, first_tied_for_best(merit, subsets[:, None], 0))

    return for_blocks(0, head_count, size, search_block, jnp.zeros(len(length), jnp.int32))

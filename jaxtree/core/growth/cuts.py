"""The merit of a cut, from the sums on its left. Both scans and all kinds of column end here."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxtree.core.criteria.base import CutSide, real
from jaxtree.core.growth.accumulators import units_of, whole_node
from jaxtree.core.growth.candidates import TIE, TIE_SHARE, as_merit, demoted, favoured
from jaxtree.core.growth.nodes import Nodes, draw_tier, feature_draw, root_size
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Rules
from jaxtree.kernels.blocks import take, where
from jaxtree.kernels.hashing import as_uniform, mix


class CutContext(NamedTuple):
    """What the cuts of some nodes are held against, in each node's fixed-point units."""

    total: CutSide
    risk: Array
    per_risk: Array  # turns a gain into a share
    least_rows: Array
    least_weight: Array
    seed: Array | None
    last_drawn: Array | None
    bounds: Array | None
    output_scales: Array | None


class Known(NamedTuple):
    """What was found of some cuts by other means than their sums."""

    gain: Array
    # What each side would predict, in the units of `CutSide.mean`, where that is not its mean.
    left_value: Array | None = None
    right_value: Array | None = None


def context_of(plan: Plan, rules: Rules, nodes: Nodes, node: Array) -> CutContext:
    measured, own = take((nodes.measured, nodes.accumulators), node)
    total, units = whole_node(plan, own), units_of(plan, own)
    most_gain = plan.criterion.most_gain(total, measured.fixed_risk)
    root_rows, root_weight = root_size(plan, nodes)
    least_rows = jnp.maximum(rules.min_samples_leaf, jnp.ceil(rules.min_leaf_fraction * root_rows))
    least_weight = rules.min_weight_fraction_leaf * root_weight / units.weight
    bounds = None
    if (
        measured.bounds is not None
    ):  # widened, so that rounding cannot rule out a value on its bound
        slack = jnp.abs(measured.bounds) * jnp.array([-1e-15, 1e-15])
        bounds = (measured.bounds + slack - units.origin[..., None]) / units.mean[..., None]
    return CutContext(
        total=total,
        risk=measured.fixed_risk,
        per_risk=1 / jnp.maximum(most_gain, 1e-100),
        least_rows=jnp.full(node.shape, least_rows, jnp.int32),
        least_weight=jnp.ceil(least_weight * (1 - TIE_SHARE)).clip(1).astype(total.weight.dtype),
        seed=take(nodes.inherited.seed, node),
        last_drawn=measured.last_drawn,
        bounds=bounds,
        output_scales=plan.criterion.output_scales(units),
    )


def merit_of(
    plan: Plan,
    rules: Rules,
    context: CutContext,
    feature: Array,
    left: CutSide,
    is_allowed: Array | bool,
    has_gaps: Array | bool = False,
    gaps_go_left: Array | bool = False,
    known: Known | None = None,
) -> Array:
    """Where the node has no gaps, those met later will follow the heavier side."""
    right = context.total.minus(left)
    if known is None:
        gains = plan.criterion.gain(left, right, context.risk, rules.costs)
        known = Known(plan.criterion.pooled(gains, context.output_scales))
    share = known.gain * context.per_risk
    is_allowed &= jnp.minimum(left.rows, right.rows) >= context.least_rows
    is_allowed &= jnp.minimum(left.weight, right.weight) >= context.least_weight
    is_allowed &= plan.criterion.allows(left, right)
    if rules.third is not None:
        thirds, whole = 3 * real(left.weight), real(context.total.weight)
        is_allowed &= (thirds >= rules.third * whole) & (thirds < (rules.third + 1) * whole)
    if context.bounds is not None:
        direction = take(jnp.asarray(rules.monotonic_cst), feature)
        low = left.mean if known.left_value is None else known.left_value
        high = right.mean if known.right_value is None else known.right_value
        is_allowed &= (direction == 0) | (
            ((high - low) * direction >= 0)
            & (jnp.minimum(low, high) >= context.bounds[..., 0])
            & (jnp.maximum(low, high) <= context.bounds[..., 1])
        )
    merit = as_merit(
        share, is_allowed, jnp.where(has_gaps, gaps_go_left, left.weight > right.weight)
    )
    if context.seed is None:
        return merit
    draw = feature_draw(context.seed, feature)
    merit = favoured(merit, draw & 255) if plan.ties_by_seed else merit
    return (
        merit if context.last_drawn is None else demoted(merit, draw_tier(draw, context.last_drawn))
    )


def numeric_merit(
    plan: Plan,
    rules: Rules,
    context: CutContext,
    feature: Array,
    running: CutSide,
    gaps: CutSide | None,
    is_allowed: Array,
    known: Sequence[Known | None] = (None,),
) -> Array:
    """`running` includes the node's `gaps`, which are tried on both sides. A tie sends them right.

    The cut after the last value, with the gaps on the right, splits present from missing.
    `known` is for the gaps on the left, and then on the right.
    """
    merit = functools.partial(merit_of, plan, rules, context, feature)
    if gaps is None:
        return merit(running, is_allowed, known=known[0])
    has_gaps = gaps.rows > 0
    on_right = where(has_gaps, known[-1], known[0])
    right = merit(running.minus(gaps), is_allowed, has_gaps, False, on_right)
    left = merit(running, is_allowed, has_gaps, True, known[0])
    return jnp.where(left > right + TIE, left, right)


def random_share(seed: Array | None, feature: Array, number: Array | int) -> Array:
    return as_uniform(mix(feature_draw(jnp.asarray(seed), feature), number))


def random_point(
    places: Array, seed: Array | None, feature: Array, lowest: Array, highest: Array
) -> Array:
    """Where a node cuts a column whose codes in it have that range, on the scale of `places`."""
    start = take(places, feature, lowest)
    return start + random_share(seed, feature, 0) * (take(places, feature, highest) - start)

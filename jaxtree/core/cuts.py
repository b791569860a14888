"""The merit of a cut, from the sums on its left. Both scans and all kinds of column end here."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxtree.core.candidates import TIE, TIE_SHARE, as_merit, demoted
from jaxtree.core.criteria import Sums, gain
from jaxtree.core.nodes import Nodes, feature_draw, root_size
from jaxtree.core.settings import Plan, Rules
from jaxtree.core.totals import as_sums, units_of
from jaxtree.kernels.blocks import take
from jaxtree.kernels.hashing import as_uniform, mix


class Judge(NamedTuple):
    """What the cuts of some nodes are held against, in each node's fixed-point units."""

    total: Sums
    risk: Array
    per_risk: Array  # turns a gain into a share
    least_rows: Array
    least_weight: Array
    seed: Array | None
    last_drawn: Array | None
    bounds: Array | None


def judge_of(plan: Plan, rules: Rules, nodes: Nodes, node: Array, weighted: bool) -> Judge:
    facts, totals = take((nodes.facts, nodes.totals), node)
    total, units = as_sums(plan, totals, weighted), units_of(plan, totals, weighted)
    # Pearson's statistic is at most the node's weight.
    most_gain = total.weight.astype(jnp.float64) if plan.criterion == "chi2" else facts.fixed_risk
    root_rows, root_weight = root_size(plan, nodes, weighted)
    least_rows = jnp.maximum(rules.min_samples_leaf, jnp.ceil(rules.min_leaf_fraction * root_rows))
    least_weight = rules.min_weight_fraction_leaf * root_weight / units.weight
    bounds = None
    if facts.bounds is not None:  # widened, so that rounding cannot rule out a value on its bound
        slack = jnp.abs(facts.bounds) * jnp.array([-1e-15, 1e-15])
        bounds = (facts.bounds + slack - units.origin[..., None]) / units.mean[..., None]
    return Judge(
        total=total,
        risk=facts.fixed_risk,
        per_risk=1 / jnp.maximum(most_gain, 1e-100),
        least_rows=jnp.full(node.shape, least_rows, jnp.int32),
        least_weight=jnp.ceil(least_weight * (1 - TIE_SHARE)).clip(1).astype(total.weight.dtype),
        seed=take(nodes.legacy.seed, node),
        last_drawn=facts.last_drawn,
        bounds=bounds,
    )


def merit_of(
    plan: Plan,
    rules: Rules,
    judge: Judge,
    feature: Array,
    left: Sums,
    is_allowed: Any,
    has_gaps: Any = False,
    gaps_go_left: Any = False,
) -> Array:
    """Where the node has no gaps, those met later will follow the heavier side."""
    right = judge.total.minus(left)
    share = gain(plan.criterion, left, right, judge.risk, rules.costs) * judge.per_risk
    is_allowed &= jnp.minimum(left.rows, right.rows) >= judge.least_rows
    is_allowed &= jnp.minimum(left.weight, right.weight) >= judge.least_weight
    if plan.criterion == "poisson":
        is_allowed &= jnp.minimum(left.parts[..., 0], right.parts[..., 0]) > 0
    if judge.bounds is not None:
        direction = take(jnp.asarray(rules.monotonic_cst), feature)
        is_allowed &= (direction == 0) | (
            ((right.mean - left.mean) * direction >= 0)
            & (jnp.minimum(left.mean, right.mean) >= judge.bounds[..., 0])
            & (jnp.maximum(left.mean, right.mean) <= judge.bounds[..., 1])
        )
    merit = as_merit(
        share, is_allowed, jnp.where(has_gaps, gaps_go_left, left.weight > right.weight)
    )
    if judge.seed is None or judge.last_drawn is None:
        return merit
    # As in scikit-learn, further features are tried, in the order drawn, until one has a cut.
    draw = feature_draw(judge.seed, feature)
    return demoted(merit, jnp.where(draw <= judge.last_drawn, 0, 1 + (draw >> 24)))


def numeric_merit(
    plan: Plan,
    rules: Rules,
    judge: Judge,
    feature: Array,
    running: Sums,
    gaps: Sums | None,
    is_allowed: Array,
) -> Array:
    """`running` includes the node's `gaps`, which are tried on both sides. A tie sends them right.

    The cut after the last value, with the gaps on the right, splits present from missing.
    """
    if gaps is None:
        return merit_of(plan, rules, judge, feature, running, is_allowed)
    has_gaps = gaps.rows > 0
    right = merit_of(plan, rules, judge, feature, running.minus(gaps), is_allowed, has_gaps, False)
    left = merit_of(plan, rules, judge, feature, running, is_allowed, has_gaps, True)
    return jnp.where(left > right + TIE, left, right)


def random_share(seed: Any, feature: Array, number: Any) -> Array:
    return as_uniform(mix(feature_draw(seed, feature), number))

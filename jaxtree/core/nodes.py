"""The growing tree's nodes, and the two steps that a level takes over them: open, then split."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float64, Int32, Int64, UInt32

from jaxtree.core.candidates import (
    LAST_CODE,
    NO_CUT,
    TIE_SHARE,
    first_tied_for_best,
    unpacked,
)
from jaxtree.core.settings import GAP, Plan, Rules
from jaxtree.core.totals import Summary, Totals, as_sums, empty_totals, summarise, units_of
from jaxtree.core.tree import NO_NODE, Tree, keep_splits
from jaxtree.kernels.blocks import for_blocks, positions, put, put_window, take, where, window
from jaxtree.kernels.hashing import mix
from jaxtree.kernels.scans import running_sums

CLOSED = -1
RETRACTED = -2  # the split that made this node fell short of min_impurity_decrease


class Legacy(NamedTuple):
    """What a node is handed by its parent."""

    parent: Int32[Array, " nodes"]
    parent_risk: Float64[Array, " nodes"]
    # A seed follows the path from the root, so it does not depend on what else was grown.
    seed: UInt32[Array, " nodes"] | None
    # Under monotonic constraints: the parent's bounds, and 1 to stay below the sibling or -1 above.
    bounds: Float64[Array, "nodes 2"] | None
    side: Int32[Array, " nodes"] | None


class Facts(NamedTuple):
    """What is known of a node once its rows are summed."""

    depth: Int32[Array, " nodes"]
    rows: Int32[Array, " nodes"]
    weight: Float64[Array, " nodes"]
    impurity: Float64[Array, " nodes"]
    fixed_risk: Float64[Array, " nodes"]
    value: Float64[Array, "nodes outputs"]
    slot: Int32[Array, " nodes"]  # its place among the level's open nodes, CLOSED or RETRACTED
    first: Int32[Array, " nodes"]  # how many rows the level's earlier open nodes hold
    last_drawn: UInt32[Array, " nodes"] | None  # features whose draw is no higher are searched
    bounds: Float64[Array, "nodes 2"] | None  # on the value, under monotonic constraints


class Nodes(NamedTuple):
    """Indexed by node, with one spare block at the end."""

    legacy: Legacy
    left: Int32[Array, " nodes"]
    totals: Totals
    facts: Facts
    best: Int64[Array, "nodes 4"]  # a packed Candidate
    level_set: UInt32[Array, "nodes words"]


class Level(NamedTuple):
    """The nodes from `start` to before `stop`."""

    start: Array
    stop: Array
    depth: Array


def empty_nodes(plan: Plan, rules: Rules, capacity: int, weighted: bool) -> Nodes:
    size = capacity + plan.node_block
    integers, reals = jnp.zeros(size, jnp.int32), jnp.zeros(size)
    bits = jnp.zeros(size, jnp.uint32)
    facts = Facts(
        depth=integers,
        rows=integers,
        weight=reals,
        impurity=reals,
        fixed_risk=reals,
        value=jnp.zeros((size, plan.class_count or 1)),
        slot=integers,
        first=integers,
        last_drawn=None if rules.max_features is None else bits,
        bounds=None if rules.monotonic_cst is None else jnp.zeros((size, 2)),
    )
    is_random = plan.random_cuts or rules.max_features is not None
    legacy = Legacy(
        parent=integers + NO_NODE,
        parent_risk=reals,
        seed=bits + jnp.asarray(rules.seed).astype(jnp.uint32) if is_random else None,
        bounds=None if facts.bounds is None else facts.bounds + jnp.array([-jnp.inf, jnp.inf]),
        side=None if facts.bounds is None else integers,
    )
    return Nodes(
        legacy=legacy,
        left=integers + NO_NODE,
        totals=empty_totals(plan, size, weighted),
        facts=facts,
        best=jnp.zeros((size, 4), jnp.int64),
        level_set=jnp.zeros((size, plan.level_words), jnp.uint32),
    )


def is_right_child(node: Array) -> Array:
    return (node > 0) & (node & 1 == 0)


def feature_draw(seed: Array, feature: Array) -> Array:
    return mix(seed, feature + 2)  # 0 and 1 seed the children


def root_size(plan: Plan, nodes: Nodes, weighted: bool) -> tuple[Array, Array]:
    """The rows and the weight of which fractional minimums are a share."""
    root = jax.tree.map(lambda array: array[0], nodes.totals)
    sums = as_sums(plan, root, weighted)
    return sums.rows, sums.weight * units_of(plan, root, weighted).weight


def open_nodes(
    plan: Plan, rules: Rules, nodes: Nodes, level: Level, weighted: bool
) -> tuple[Nodes, Array, Array]:
    """Decide which of a level's nodes to search. Also returns their number, and their rows'."""
    size = plan.node_block
    root_rows, root_weight = root_size(plan, nodes, weighted)

    def open_block(first: Array, state: tuple[Facts, Array]) -> tuple[Facts, Array]:
        facts, carried = state
        node, legacy = positions(first, size), window(nodes.legacy, first, size)
        own = summarise(plan, window(nodes.totals, first, size), weighted, rules.costs)
        risk = own.weight * own.impurity
        decrease = legacy.parent_risk * (1 + TIE_SHARE) - (risk + _of_sibling(risk))
        least_decrease = rules.min_impurity_decrease * root_weight
        is_retracted = (node > 0) & (least_decrease > 0) & (decrease < least_decrease)
        least_split = jnp.maximum(rules.min_samples_split, 2 * rules.min_samples_leaf)
        is_open = (
            (node < level.stop)
            & (level.depth < rules.max_depth)
            & (own.rows >= jnp.maximum(least_split, jnp.ceil(rules.min_split_fraction * root_rows)))
            & (risk >= rules.least_risk * root_weight * (1 - TIE_SHARE))
            & ~own.is_pure
            & ~is_retracted
        )
        counted = jnp.stack([is_open, is_open * own.rows], axis=1, dtype=jnp.int32)
        running = running_sums(counted, plan.backend, carried=carried)

        value, last_drawn, bounds = own.value, None, None
        if legacy.seed is not None and rules.max_features is not None:
            draws = feature_draw(legacy.seed[:, None], positions(0, plan.feature_count))
            last_drawn = jnp.sort(draws, axis=1)[:, rules.max_features - 1]
        if legacy.bounds is not None and legacy.side is not None:
            value, bounds = _bounded(own, legacy.bounds, legacy.side)
        block = Facts(
            depth=jnp.full(size, level.depth),
            rows=own.rows,
            weight=own.weight,
            impurity=own.impurity,
            fixed_risk=own.fixed_risk,
            value=value,
            slot=jnp.where(is_open, running[:, 0] - 1, jnp.where(is_retracted, RETRACTED, CLOSED)),
            first=running[:, 1] - counted[:, 1],
            last_drawn=last_drawn,
            bounds=bounds,
        )
        return put_window(facts, first, block), running[-1]

    state = nodes.facts, jnp.zeros(2, jnp.int32)
    facts, counts = for_blocks(level.start, level.stop, size, open_block, state)
    return nodes._replace(facts=facts), counts[0], counts[1]


def split_nodes(
    plan: Plan, rules: Rules, nodes: Nodes, level: Level, feature_axis: str | None
) -> tuple[Nodes, Level]:
    """Give children to each node that found a cut. Returns their level."""
    size, seeds = plan.node_block, nodes.legacy.seed

    def split_block(first: Array, state: tuple[Nodes, Array]) -> tuple[Nodes, Array]:
        nodes, stop = state
        node = positions(first, size)
        best = window(nodes.best, first, size)
        if feature_axis is not None:
            found = _best_of_devices(best, window(nodes.level_set, first, size), feature_axis)
            tables = put_window((nodes.best, nodes.level_set), first, found)
            nodes, best = nodes._replace(best=tables[0], level_set=tables[1]), found[0]
        is_split = unpacked(best).merit != NO_CUT
        stops = running_sums(2 * is_split.astype(jnp.int32), plan.backend, carried=stop)
        left = jnp.where(is_split, stops - 2, NO_NODE)
        children = jnp.stack([left, left + is_split], axis=1)
        facts = window(nodes.facts, first, size)
        legacy = Legacy(node[:, None], (facts.weight * facts.impurity)[:, None], None, None, None)
        if seeds is not None:
            legacy = legacy._replace(seed=mix(window(seeds, first, size)[:, None], positions(0, 2)))
        if facts.bounds is not None:
            direction = take(jnp.asarray(rules.monotonic_cst), unpacked(best).feature)
            side = direction[:, None] * jnp.array([1, -1])
            legacy = legacy._replace(bounds=facts.bounds[:, None], side=side)
        legacy = put(nodes.legacy, children, legacy)
        return nodes._replace(left=put_window(nodes.left, first, left), legacy=legacy), stops[-1]

    nodes, stop = for_blocks(level.start, level.stop, size, split_block, (nodes, level.stop))
    return nodes, Level(level.stop, stop, level.depth + 1)


def as_tree(nodes: Nodes) -> Tree:
    """From JAX or NumPy arrays. A threshold is the highest code that goes left."""
    xp: Any = nodes.left.__array_namespace__()
    facts, best = nodes.facts, unpacked(nodes.best)
    threshold = xp.where(best.low == GAP, -np.inf, best.low.astype(np.float64))
    tree = Tree(
        children_left=nodes.left,
        parent=nodes.legacy.parent,
        depth=facts.depth,
        feature=best.feature,
        threshold=xp.where(best.high == LAST_CODE, np.inf, threshold),
        threshold_remainder=xp.zeros(len(threshold), np.float64),
        missing_go_to_left=best.gaps_go_left,
        level_set=nodes.level_set,
        value=facts.value,
        impurity=facts.impurity,
        n_node_samples=facts.rows,
        weighted_n_node_samples=facts.weight,
    )
    # Children that have not been summed yet have no rows.
    left = xp.minimum(nodes.left, len(threshold) - 1)
    return keep_splits(tree, (facts.slot[left] != RETRACTED) & (facts.rows[left] > 0))


def _of_sibling(values: Array) -> Array:
    return values.reshape(-1, 2)[:, ::-1].ravel()


def _bounded(own: Summary, inherited: Array, side: Array) -> tuple[Array, Array]:
    """A value within its bounds, and its descendants' bounds. Constrained siblings meet halfway."""
    value = jnp.clip(own.value[:, -1], inherited[:, 0], inherited[:, 1])
    middle = value / 2 + _of_sibling(value) / 2
    bounds = jnp.where(jnp.stack([side < 0, side > 0], axis=1), middle[:, None], inherited)
    clipped = jnp.stack([1 - value, value], axis=1)[:, -own.value.shape[1] :]
    return where(value == own.value[:, -1], own.value, clipped), bounds


def _best_of_devices(best: Array, level_set: Array, axis: str) -> tuple[Array, Array]:
    found = lax.all_gather((best, level_set), axis)
    candidates = unpacked(found[0])
    devices = len(found[0])
    rank = candidates.feature.astype(jnp.int64) * devices + positions(0, devices)[:, None]
    device = first_tied_for_best(candidates.merit, rank, 0) % devices
    return jax.tree.map(lambda array: take(array, device, positions(0, len(best))), found)

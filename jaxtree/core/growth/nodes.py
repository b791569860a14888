"""The growing tree's nodes, and the two steps that a level takes over them: open, then split."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float64, Int32, UInt32

from jaxtree.core.growth.accumulators import (
    Accumulators,
    NodeStatistics,
    empty_accumulators,
    statistics_of,
    units_of,
    whole_node,
)
from jaxtree.core.growth.candidates import (
    NO_CUT,
    TIE_SHARE,
    BestCuts,
    first_tied_for_best,
    unpacked,
)
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Rules, TopSplits
from jaxtree.core.tree import GAP, LAST_CODE, NO_NODE, Tree, keep_splits, next_codes
from jaxtree.kernels.blocks import (
    for_blocks,
    padded,
    positions,
    put,
    put_window,
    take,
    where,
    window,
)
from jaxtree.kernels.hashing import mix
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.sorting import nth_lowest

MOST_REWRITTEN_CELLS = 1 << 19
CLOSED = -1
RETRACTED = -2  # the split that made this node fell short of min_impurity_decrease
RESTING = -3  # open, but sitting out a turn of drawn columns


class Inherited(NamedTuple):
    """What a node is handed by its parent."""

    parent: Int32[Array, " nodes"]
    parent_risk: Float64[Array, " nodes"]
    # A seed follows the path from the root, so it does not depend on what else was grown.
    seed: UInt32[Array, " nodes"] | None = None
    # Under monotonic constraints: the parent's bounds, and 1 to stay below the sibling or -1 above.
    bounds: Float64[Array, "nodes 2"] | None = None
    side: Int32[Array, " nodes"] | None = None
    top_node: Int32[Array, " nodes"] | None = None  # its place in `TopSplits`, or NO_NODE


class Measured(NamedTuple):
    """What is known of a node once its rows are summed."""

    depth: Int32[Array, " nodes"]
    rows: Int32[Array, " nodes"]
    weight: Float64[Array, " nodes"]
    impurity: Float64[Array, " nodes"]
    fixed_risk: Float64[Array, " nodes"]
    value: Float64[Array, "nodes *outputs values"]
    slot: Int32[Array, " nodes"]  # its place among the level's open nodes, or one of the above
    first: Int32[Array, " nodes"]  # how many rows the level's earlier open nodes hold
    last_drawn: UInt32[Array, " nodes"] | None  # features whose draw is no higher are searched
    last_dealt: UInt32[Array, " nodes"] | None  # the draw up to which they have been, turn by turn
    bounds: Float64[Array, "nodes 2"] | None  # on the value, under monotonic constraints


class Nodes(NamedTuple):
    """Indexed by node, with one spare block at the end."""

    inherited: Inherited
    left: Int32[Array, " nodes"]
    accumulators: Accumulators
    measured: Measured
    best: BestCuts


class Level(NamedTuple):
    """The nodes at one depth: those from `start` to before `stop`."""

    start: Array
    stop: Array
    depth: Array


def empty_nodes(plan: Plan, rules: Rules) -> Nodes:
    size = plan.stage.node_capacity + plan.node_block
    integers, reals = jnp.zeros(size, jnp.int32), jnp.zeros(size)
    bits = jnp.zeros(size, jnp.uint32)
    measured = Measured(
        depth=integers,
        rows=integers,
        weight=reals,
        impurity=reals,
        fixed_risk=reals,
        value=jnp.zeros((size, *plan.criterion.output_shape, plan.criterion.value_width)),
        slot=integers,
        first=integers,
        last_drawn=None if rules.max_features is None else bits,
        last_dealt=bits if plan.drawn_count else None,
        bounds=None if rules.monotonic_cst is None else jnp.zeros((size, 2)),
    )
    is_random = plan.random_cuts or plan.ties_by_seed or rules.max_features is not None
    inherited = Inherited(
        parent=integers + NO_NODE,
        parent_risk=reals,
        seed=bits + jnp.asarray(rules.seed).astype(jnp.uint32) if is_random else None,
        bounds=None
        if measured.bounds is None
        else measured.bounds + jnp.array([-jnp.inf, jnp.inf]),
        side=None if measured.bounds is None else integers,
        top_node=None if rules.top_splits is None else integers,
    )
    best = BestCuts(jnp.zeros((size, 4), jnp.int64), jnp.zeros((size, plan.set_words), jnp.uint32))
    return Nodes(inherited, integers + NO_NODE, empty_accumulators(plan, size), measured, best)


def for_node_blocks[State](
    plan: Plan, level: Level, body: Callable[[Array, State], State], state: State
) -> State:
    """`body(first node, state)` over a level. Past its end lie nodes that have no rows yet."""

    def visit(offset: Array, state: State) -> State:
        return body(jnp.minimum(level.start + offset, level.stop), state)

    width = level.stop - level.start
    return for_blocks(width, plan.node_block, visit, state, plan.most_level_nodes)


def is_right_child(node: Array) -> Array:
    return (node > 0) & (node & 1 == 0)


def of_sibling(values: Array) -> Array:
    return values.reshape(-1, 2)[:, ::-1].ravel()


def feature_draw(seed: Array, feature: Array) -> Array:
    return mix(seed, feature + 2)  # 0 and 1 seed the children


def draw_tier(draw: Array, last_drawn: Array) -> Array:
    """As in scikit-learn, further features are tried, in the order drawn, until one has a cut."""
    return jnp.where(draw <= last_drawn, 0, 1 + (draw >> 24))


def is_searched(nodes: Nodes, node: Array) -> Array:
    return (node >= 0) & (take(nodes.measured.slot, node) >= 0)


def root_size(plan: Plan, nodes: Nodes) -> tuple[Array, Array]:
    """The rows and the weight of which fractional minimums are a share."""
    root = jax.tree.map(lambda array: array[0], nodes.accumulators)
    whole = whole_node(plan, root)
    return whole.rows, whole.weight * units_of(plan, root).weight


def open_nodes(plan: Plan, rules: Rules, nodes: Nodes, level: Level) -> tuple[Nodes, Array, Array]:
    """Decide which of a level's nodes to search. Also returns their number, and their rows'."""
    size = plan.node_block
    root_rows, root_weight = root_size(plan, nodes)

    def open_block(first: Array, state: tuple[Measured, Array]) -> tuple[Measured, Array]:
        measured, carried = state
        node, inherited = positions(first, size), window(nodes.inherited, first, size)
        own = statistics_of(plan, window(nodes.accumulators, first, size), rules.costs)
        risk = own.weight * own.impurity
        decrease = inherited.parent_risk * (1 + TIE_SHARE) - (risk + of_sibling(risk))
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
        running = running_sums(counted, plan.tuning, carried=carried)

        value, last_drawn, bounds = own.value, None, None
        if inherited.seed is not None and rules.max_features is not None:
            draws = feature_draw(inherited.seed, positions(0, plan.feature_count)[:, None])
            last_drawn = nth_lowest(draws, rules.max_features, plan.drawn_count or None)
        if inherited.bounds is not None and inherited.side is not None:
            value, bounds = _bounded(own, inherited.bounds, inherited.side)
        block = Measured(
            depth=jnp.full(size, level.depth),
            rows=own.rows,
            weight=own.weight,
            impurity=own.impurity,
            fixed_risk=own.fixed_risk,
            value=value,
            slot=jnp.where(is_open, running[:, 0] - 1, jnp.where(is_retracted, RETRACTED, CLOSED)),
            first=running[:, 1] - counted[:, 1],
            last_drawn=last_drawn,
            last_dealt=last_drawn if plan.drawn_count else None,
            bounds=bounds,
        )
        return _put_block(plan, measured, first, block), running[-1]

    state = nodes.measured, jnp.zeros(2, jnp.int32)
    measured, counts = for_node_blocks(plan, level, open_block, state)
    return nodes._replace(measured=measured), counts[0], counts[1]


def split_nodes(
    plan: Plan, rules: Rules, nodes: Nodes, level: Level, feature_axis: str | None
) -> tuple[Nodes, Level]:
    """Give children to each node that found a cut. Returns their level."""
    size, top = plan.node_block, rules.top_splits
    seeds, top_nodes = nodes.inherited.seed, nodes.inherited.top_node

    def split_block(first: Array, state: tuple[Nodes, Array]) -> tuple[Nodes, Array]:
        (nodes, stop), node = state, positions(first, size)
        best, measured = window((nodes.best, nodes.measured), first, size)
        inherited = Inherited(node[:, None], (measured.weight * measured.impurity)[:, None])
        if feature_axis is not None:
            best = _best_of_shares(lax.all_gather(best, feature_axis))
        if top is not None and top_nodes is not None:
            top_node = window(top_nodes, first, size)
            top_left = take(jnp.asarray(top.left), top_node)
            is_open = (node < level.stop) & ((measured.slot >= 0) | (measured.slot == RESTING))
            is_given = is_open & (top_node >= 0) & (top_left >= 0)
            best = where(is_given, BestCuts(*map(jnp.asarray, take(top[1:3], top_node))), best)
            below = jnp.where(is_given[:, None], top_left[:, None] + positions(0, 2), NO_NODE)
            inherited = inherited._replace(top_node=below)
        if feature_axis is not None or top is not None:
            nodes = nodes._replace(best=put_window(nodes.best, first, best))
        cut = unpacked(best.packed)
        is_split = cut.merit != NO_CUT
        stops = running_sums(2 * is_split.astype(jnp.int32), plan.tuning, carried=stop)
        left = jnp.where(is_split, stops - 2, NO_NODE)
        if seeds is not None:
            seed = mix(window(seeds, first, size)[:, None], positions(0, 2))
            inherited = inherited._replace(seed=seed)
        if measured.bounds is not None:
            side = take(jnp.asarray(rules.monotonic_cst), cut.feature)[:, None] * jnp.array([1, -1])
            inherited = inherited._replace(bounds=measured.bounds[:, None], side=side)
        inherited = put(nodes.inherited, children_of(left), inherited)
        return nodes._replace(
            left=_put_block(plan, nodes.left, first, left), inherited=inherited
        ), stops[-1]

    nodes, stop = for_node_blocks(plan, level, split_block, (nodes, level.stop))
    return nodes, Level(level.stop, stop, level.depth + 1)


def with_best_of(plan: Plan, nodes: Nodes, level: Level, shares: list[BestCuts]) -> Nodes:
    """Give a level's nodes the best cuts that any share of the columns found."""

    def choose(first: Array, best: BestCuts) -> BestCuts:
        found = jax.tree.map(lambda *own: jnp.stack(own), *window(shares, first, plan.node_block))
        return put_window(best, first, _best_of_shares(found))

    return nodes._replace(best=for_node_blocks(plan, level, choose, nodes.best))


def children_of(left: Int32[Array, " nodes"]) -> Int32[Array, "nodes 2"]:
    return jnp.stack([left, left + (left >= 0)], axis=1)


def as_tree(nodes: Nodes) -> Tree:
    """From JAX or NumPy arrays. A threshold is the highest code that goes left."""
    xp = nodes.left.__array_namespace__()
    measured, best = nodes.measured, unpacked(nodes.best.packed)
    threshold = xp.where(best.low == GAP, -np.inf, best.low.astype(np.float64))
    threshold = xp.where(best.high == LAST_CODE, np.inf, threshold)
    arrays: dict[str, Any] = dict(
        children_left=nodes.left,
        parent=nodes.inherited.parent,
        depth=measured.depth,
        feature=best.feature,
        threshold=threshold,
        threshold_remainder=xp.zeros(len(threshold), np.float64),
        missing_go_to_left=best.gaps_go_left,
        level_set=nodes.best.level_set,
        value=measured.value,
        impurity=measured.impurity,
        n_node_samples=measured.rows,
        weighted_n_node_samples=measured.weight,
        threshold_margin=xp.where(xp.isfinite(threshold), best.high - threshold, 0),
    )
    tree = Tree(**arrays, has_coded_thresholds=True)
    # Children that have not been summed yet have no rows.
    left = xp.minimum(nodes.left, len(threshold) - 1)
    return keep_splits(tree, (measured.slot[left] != RETRACTED) & (measured.rows[left] > 0))


def as_top_splits(tree: Tree, capacity: int, whole_levels: int = 0) -> TopSplits:
    """The splits of a NumPy tree with coded thresholds. Each must leave rows on both sides."""
    merit, low = 2 + tree.missing_go_to_left, tree.threshold.clip(GAP, LAST_CODE)
    packed = np.stack([merit, tree.feature, low, next_codes(tree)], axis=-1).astype(np.int64)
    cuts = padded((packed, tree.level_set), capacity)
    return TopSplits(padded(tree.children_left, capacity, NO_NODE), *cuts, whole_levels)


def _put_block[State](plan: Plan, arrays: State, first: Array, block: State) -> State:
    """On an accelerator, one kernel can rewrite several short arrays, but update only one."""
    length = len(jax.tree.leaves(arrays)[0])
    if plan.tuning.is_scalar or length * plan.sums_per_cut > MOST_REWRITTEN_CELLS:
        return put_window(arrays, first, block)
    place = positions(-first, length)
    block = jax.tree.map(lambda new, old: new.astype(old.dtype), take(block, place), arrays)
    return where((place >= 0) & (place < plan.node_block), block, arrays)


def _bounded(own: NodeStatistics, inherited: Array, side: Array) -> tuple[Array, Array]:
    """A value within its bounds, and its descendants' bounds. Constrained siblings meet halfway."""
    value = jnp.clip(own.value[:, -1], inherited[:, 0], inherited[:, 1])
    middle = value / 2 + of_sibling(value) / 2
    bounds = jnp.where(jnp.stack([side < 0, side > 0], axis=1), middle[:, None], inherited)
    clipped = jnp.stack([1 - value, value], axis=1)[:, -own.value.shape[1] :]
    return where(value == own.value[:, -1], own.value, clipped), bounds


def _best_of_shares(found: BestCuts) -> BestCuts:
    """Reduce the leading axis, along which each share has searched its own columns."""
    candidates, (shares, size, _) = unpacked(found.packed), found.packed.shape
    rank = candidates.feature.astype(jnp.int64) * shares + positions(0, shares)[:, None]
    return take(found, first_tied_for_best(candidates.merit, rank, 0) % shares, positions(0, size))

"""The dense scan for rows that are only counted, with a level's histograms kept for the next.

Only the smaller child of each split is counted, and its sibling is the parent less that. The
children's class counts come from the histograms too, so a level reads each row once. Fixed-point
sums cannot be subtracted like this, since each node has its own scale.

Between levels, the level's nodes are already opened, and `Growth.node_of_row` holds the place of
each row's parent, which takes one byte at first. Places count back from the end of a level.
"""

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Int32

from jaxtree.core.criteria.base import CutSide
from jaxtree.core.growth.candidates import unpacked
from jaxtree.core.growth.cuts import context_of
from jaxtree.core.growth.dense.scan import Window, search_histograms
from jaxtree.core.growth.level import Growth, child_of_rows, open_level
from jaxtree.core.growth.nodes import Nodes, children_of, of_sibling, open_nodes, split_nodes
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Problem
from jaxtree.core.growth.rows import rows_in_place
from jaxtree.core.routing import code_cell, goes_right
from jaxtree.core.tree import NO_NODE
from jaxtree.kernels.blocks import positions, put, take, take_or, where
from jaxtree.kernels.coding import code_type
from jaxtree.kernels.histogram import KeyedRows
from jaxtree.kernels.scans import running_sums

# For the level above: [columns, places, classes, codes] of the rows up to each code.
Parents = Int32[Array, "columns above classes codes"]


def from_root(plan: Plan, problem: Problem, growth: Growth) -> tuple[Growth, Parents]:
    rows = rows_in_place(growth.node_of_row, plan.tuning)
    growth = open_level(plan, problem, growth, rows, plan.axis).growth
    places = _narrowed(growth.node_of_row, plan.stage.slots + 1, growth.node_of_row >= 0)
    return growth._replace(node_of_row=places), _no_counts(plan)


def widened(plan: Plan, growth: Growth, parents: Parents) -> tuple[Growth, Parents]:
    place = growth.node_of_row
    places = _narrowed(place.astype(jnp.int32), plan.stage.slots + 1, place < parents.shape[1])
    running = lax.dynamic_update_slice_in_dim(_no_counts(plan), parents, 0, 1)
    return growth._replace(node_of_row=places), running


def for_other_scans(problem: Problem, growth: Growth, parents: Parents) -> Growth:
    nodes, level, _ = growth
    sums = nodes.accumulators.sums
    sums = where(positions(0, len(sums)) < level.start, sums, jnp.zeros_like(sums))
    nodes = nodes._replace(accumulators=nodes.accumulators._replace(sums=sums))
    return Growth(nodes, level, _nodes_of_rows(problem, growth, parents))


def grow_subtracting_level(
    plan: Plan, problem: Problem, growth: Growth, parents: Parents
) -> tuple[Growth, Parents]:
    nodes, level, _ = growth
    node = _counted_back(level.stop, positions(0, plan.stage.slots))
    is_open = (node >= level.start) & (take(nodes.measured.slot, node) >= 0)
    places, running = _count_level(plan, problem, growth, parents, is_open)

    def histograms(group: Array, code_count: int) -> Window:
        def as_side(counts: Array) -> CutSide:
            rows, parts = plan.criterion.weight_and_parts(counts.swapaxes(2, 3))
            return CutSide(rows, None, parts)

        own = (take(running, group) if len(group) < len(running) else running)[..., :code_count]

        def of_slots(first: Array | int, size: int) -> tuple[CutSide, CutSide]:
            part = lax.dynamic_slice_in_dim(own, first, size, 1)
            return as_side(_in_each_cell(part)), as_side(part)

        return of_slots

    searched = jnp.where(is_open, node, NO_NODE)
    context = context_of(plan, problem.rules, nodes, searched)
    nodes = search_histograms(plan, problem, nodes, searched, len(node), context, histograms)
    nodes, below = split_nodes(plan, problem.rules, nodes, level, None)
    nodes = _with_children_counted(nodes, searched, running)
    nodes, open_count, _ = open_nodes(plan, problem.rules, nodes, below)
    below = below._replace(start=jnp.where(open_count > 0, below.start, below.stop))
    return Growth(nodes, below, places), running


def _count_level(
    plan: Plan, problem: Problem, growth: Growth, parents: Parents, is_open: Array
) -> tuple[Array, Array]:
    """Each row's place in the level, and the level's histograms."""
    (nodes, level, _), codes = growth, problem.columns.codes
    width, classes, here = len(is_open), plan.criterion.channel_count, positions(0, len(is_open))
    size, key_count = (
        take(nodes.measured.rows, _counted_back(level.stop, here)),
        width // 2 * classes,
    )
    is_counted = 2 * size + (here & 1) <= 2 * of_sibling(size)  # the root reads as its own twin
    is_needed = is_counted & (is_open | of_sibling(is_open))
    first_key = lax.optimization_barrier(jnp.where(is_needed, (here >> 1) * classes, key_count))

    node = _nodes_of_rows(problem, growth, parents)
    # Without the barrier, XLA would route a row again for each column that counts it.
    place = lax.optimization_barrier(
        _narrowed(_counted_back(level.stop, node), width + 1, node >= 0)
    )
    keys = take_or(first_key, place.astype(jnp.int32), key_count)
    keys += problem.targets.y.astype(jnp.int32)
    used_keys = (level.stop - level.start + 1) // 2 * classes
    rows = KeyedRows(keys, None, key_count, used_keys, len(keys), problem.columns.by_row)
    counts = plan.tuning.histogram(codes, None, rows, plan.code_count)
    counts = counts if plan.axis is None else lax.psum(counts, plan.axis)

    counted = running_sums(counts, plan.tuning, axis=2).reshape(
        len(codes), -1, classes, plan.code_count
    )
    counted = jnp.repeat(counted, 2, axis=1)
    parent = take(nodes.inherited.parent, _counted_back(level.stop, here))
    parent = _counted_back(level.start, parent)
    rest = jnp.take(parents, parent, axis=1, mode="clip") - counted
    return place, jnp.where(first_key[:, None, None] < key_count, counted, rest)


def _nodes_of_rows(problem: Problem, growth: Growth, parents: Parents) -> Array:
    nodes, level, place = growth
    parent = _counted_back(level.start, place.astype(jnp.int32))
    child = child_of_rows(nodes, parent, problem.columns.codes, positions(0, len(place)))
    node = jnp.where(place < parents.shape[1], jnp.where(parent < 0, 0, child), NO_NODE)
    return jnp.where((node >= level.start) & (node < level.stop), node, NO_NODE)


def _with_children_counted(nodes: Nodes, node: Array, running: Array) -> Nodes:
    """Routing the codes as rows are routed serves every kind of split."""
    split = unpacked(take(nodes.best.packed, node)[:, None])
    cell = code_cell(positions(0, running.shape[-1])[None])
    is_above, level_set = cell.order > split.low, nodes.best.level_set
    right = goes_right(cell, is_above, ~split.gaps_go_left, level_set, node[:, None])
    counts = _in_each_cell(take(running, split.feature[:, 0], positions(0, len(node))))
    is_on_side = right[:, None, None] == jnp.array([False, True])[:, None, None]
    sides = jnp.where(is_on_side, counts[:, None], 0).sum(-1, dtype=jnp.int32)
    children = children_of(jnp.where(node >= 0, take(nodes.left, node), NO_NODE))
    sums = put(nodes.accumulators.sums, children, sides)
    return nodes._replace(accumulators=nodes.accumulators._replace(sums=sums))


def _counted_back(stop: Array, place: Array) -> Array:
    """The node at a place, and the place of a node. `stop - 1` would take a kernel of its own."""
    return stop + ~place


def _in_each_cell(running: Array) -> Array:
    return jnp.diff(running, axis=-1, prepend=jnp.int32(0))


def _no_counts(plan: Plan) -> Array:
    shape = plan.feature_count, plan.stage.slots, plan.criterion.channel_count, plan.code_count
    return jnp.zeros(shape, jnp.int32)


def _narrowed(values: Array, count: int, is_kept: Array) -> Array:
    """In the smallest type that has `count` values. The last stands for the rows not kept."""
    return jnp.where(is_kept, values, count - 1).astype(code_type(count))

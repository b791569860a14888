"""Random splits: each node draws one cut in each numeric feature, so no order is needed."""

from collections.abc import Callable
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.binning import last_code_where
from jaxtree.core.criteria.base import Addends, CutSide
from jaxtree.core.growth.candidates import (
    BestCuts,
    Candidate,
    best_of_features,
    candidates_at,
    offer,
)
from jaxtree.core.growth.cuts import context_of, numeric_merit, random_point
from jaxtree.core.growth.nodes import Nodes
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Problem
from jaxtree.core.growth.rows import RowBlock, Rows
from jaxtree.core.tree import GAP, LAST_CODE
from jaxtree.kernels.blocks import (
    along,
    block_dividing,
    for_blocks,
    positions,
    put,
    put_window,
    take,
    window,
)
from jaxtree.kernels.segments import Reduction, reduce_by_key

ACROSS_DEVICES = {"add": lax.psum, "min": lax.pmin, "max": lax.pmax}


class Pass(NamedTuple):
    """Some of a level's nodes, each in a slot."""

    node_in_slot: Array
    used_slots: Array
    rows: Rows  # these and others
    slots_of: Callable[[RowBlock], Array]  # past the last slot, for the others


def search_random_cuts(
    plan: Plan, problem: Problem, nodes: Nodes, addends: Addends, chosen: Pass
) -> BestCuts:
    """`nodes.best`, with each slot's best random cut."""
    (rules, columns, _), (node_in_slot, used_slots, rows, slots_of) = problem, chosen
    codes_by_row, places = cast(tuple[Array, Array], columns.drawing)
    shape = len(node_in_slot), len(columns.numeric)
    cells = max(32, plan.tuning.block_cells // (shape[1] * plan.sums_per_cut))
    rows = rows._replace(block_size=block_dividing(rows.block_size, cells))
    if not plan.drawn_count:  # a table of drawn columns has only live rows
        rows = rows.listing(rows.where(lambda block: slots_of(block) < shape[0], plan.tuning))
    size = block_dividing(shape[0], max(min(cells // 8, plan.node_block), 8))

    def features_of(node: Array) -> Array:
        """[nodes, numeric], or [1, numeric]."""
        return columns.feature_of(columns.numeric[None], take(nodes.measured.slot, node)[:, None])

    def over_rows[State](
        reductions: tuple[Reduction, ...],
        tables: State,
        values_of: Callable[[RowBlock, Array], State],
    ) -> State:
        """Reduce `values_of(block, slots)` into `tables`, a pytree for each reduction."""

        def fold(block: RowBlock, tables: State) -> State:
            slot = slots_of(block)

            def reduce(how: Reduction, *pair: State) -> State:
                return jax.tree.map(lambda t, v: reduce_by_key(how, t, slot, v, plan.tuning), *pair)

            return jax.tree.map(reduce, reductions, tables, values_of(block, slot))

        tables = rows.for_each_block(fold, tables)
        if plan.axis is None:
            return tables
        return jax.tree.map(
            lambda how, own: ACROSS_DEVICES[how](own, plan.axis), reductions, tables
        )

    def extremes(block: RowBlock, _: Array) -> tuple[Array, Array]:
        code = block.read(codes_by_row).astype(jnp.int32)
        return jnp.where(code == GAP, LAST_CODE, code) if plan.has_gaps else code, code

    lowest, highest = over_rows(("min", "max"), _no_extremes(shape), extremes)

    def draw(first: Array, cuts: Array) -> Array:
        node, bounds = window((node_in_slot, (lowest, highest)), first, size)
        feature = features_of(node)
        seed = take(nodes.inherited.seed, node[:, None])
        return put_window(cuts, first, _drawn_code(places, seed, feature, *bounds))

    cuts = for_blocks(used_slots, size, draw, jnp.zeros(shape, jnp.int32))

    def sums_where(is_counted: Array, own: Addends) -> CutSide:
        def spread(value: Array) -> Array:
            return along(is_counted, value[:, None]) * value[:, None]

        return CutSide(
            is_counted.astype(jnp.int32),
            *jax.tree.map(spread, (own.weight, plan.criterion.parts(own))),
        )

    def left_and_gaps(block: RowBlock, slot: Array) -> tuple[tuple[CutSide, CutSide | None]]:
        code, own = block.read((codes_by_row, addends))
        gaps = sums_where(code == GAP, own) if plan.has_gaps else None
        return ((sums_where(code <= take(cuts, slot), own), gaps),)

    nothing = sums_where(jnp.zeros(shape, bool), take(addends, jnp.zeros(shape[0], jnp.int32)))
    (sums,) = over_rows(("add",), ((nothing, nothing if plan.has_gaps else None),), left_and_gaps)

    def choose(first: Array, best: BestCuts) -> BestCuts:
        node = window(node_in_slot, first, size)
        feature = features_of(node).T
        by_feature = jax.tree.map(
            lambda a: a.swapaxes(0, 1), window((sums, cuts, highest), first, size)
        )
        (left, gaps), cut, top = by_feature
        context = context_of(plan, rules, nodes, node)
        merit = numeric_merit(plan, rules, context, feature, left, gaps, top != GAP)
        return offer(best, node, best_of_features(Candidate(merit, feature, cut, cut)))[0]

    best = for_blocks(used_slots, size, choose, nodes.best)

    def find_columns(first: Array, found: tuple[Array, Array]) -> tuple[Array, Array]:
        node = window(node_in_slot, first, size)
        cut = candidates_at(best.packed, node)
        is_own = features_of(node) == cut.feature[:, None]
        column = jnp.where(is_own, positions(0, shape[1]), -1).max(1)
        return put_window(found, first, (column, cut.low))

    unknown = jnp.full(shape[0], -1, jnp.int32)
    column_in_slot, cut_in_slot = for_blocks(used_slots, size, find_columns, (unknown, unknown))

    def neighbours(block: RowBlock, slot: Array) -> tuple[Array, Array]:
        column, cut = take((column_in_slot, cut_in_slot), slot)
        code = take(codes_by_row, block.rows, column).astype(jnp.int32)
        return jnp.where(code > cut, code, LAST_CODE), jnp.where(code > cut, GAP, code)

    bounds = over_rows(("min", "max"), _no_extremes(shape[:1]), neighbours)

    def tighten(first: Array, packed: Array) -> Array:
        """A cut lies between its node's own codes. One from an earlier turn does already."""
        node, column, (high, low) = window((node_in_slot, column_in_slot, bounds), first, size)
        cells = jnp.where((node >= 0) & (column >= 0), node, -1)[:, None], positions(2, 2)
        return put(packed, cells, jnp.stack([low, high], axis=1))

    return best._replace(packed=for_blocks(used_slots, size, tighten, best.packed))


def _no_extremes(shape: tuple[int, ...]) -> tuple[Array, Array]:
    return jnp.full(shape, LAST_CODE, jnp.int32), jnp.full(shape, GAP, jnp.int32)


def _drawn_code(
    places: Array, seed: Array | None, column: Array, lowest: Array, highest: Array
) -> Array:
    """The last code at or below the node's random point."""
    lowest = jnp.minimum(lowest, highest)
    point = random_point(places, seed, column, lowest, highest)
    return last_code_where(lambda code: take(places, column, code) <= point, lowest, highest)

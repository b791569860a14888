"""Random splits: each node draws one cut in each numeric feature, so no order is needed."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.binning import last_code_where
from jaxtree.core.criteria.base import Addends, CutSide
from jaxtree.core.growth.candidates import BestCuts, Candidate, best_of_features, offer, unpacked
from jaxtree.core.growth.cuts import context_of, numeric_merit, random_share
from jaxtree.core.growth.nodes import Nodes
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Drawing, Problem
from jaxtree.core.growth.rows import RowBlock, listed_rows
from jaxtree.core.tree import GAP, LAST_CODE
from jaxtree.kernels.blocks import (
    State,
    along,
    block_dividing,
    for_blocks,
    put,
    put_window,
    take,
    window,
)
from jaxtree.kernels.segments import Reduction, reduce_by_key

ACROSS_DEVICES = {"add": lax.psum, "min": lax.pmin, "max": lax.pmax}


def search_drawn_cuts(
    plan: Plan,
    problem: Problem,
    drawing: Drawing,
    nodes: Nodes,
    addends: Addends,
    node_in_slot: Array,
    used_slots: Array,
    slot_of_row: Array,
) -> BestCuts:
    """`nodes.best`, with each slot's best drawn cut. Rows past the last slot are skipped."""
    rules, columns, _ = problem
    codes_by_row, places = drawing
    shape = len(node_in_slot), len(columns.numeric)
    cells = max(1, plan.tuning.block_cells // (shape[1] * plan.sums_per_cut))
    rows = listed_rows(slot_of_row < shape[0], max(cells, 32), plan.tuning)
    size = block_dividing(shape[0], max(cells // 8, 8))

    def over_rows(
        reductions: tuple[Reduction, ...],
        tables: State,
        values_of: Callable[[RowBlock, Array], State],
    ) -> State:
        """Reduce `values_of(block, slots)` into `tables`, a pytree for each reduction."""

        def fold(block: RowBlock, tables: State) -> State:
            slot = block.nodes(slot_of_row)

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
        return jnp.where(code == GAP, LAST_CODE, code), code

    lowest, highest = over_rows(("min", "max"), _no_extremes(shape), extremes)

    def draw(first: Array, cuts: Array) -> Array:
        seed = take(nodes.inherited.seed, window(node_in_slot, first, size)[:, None])
        share = random_share(seed, columns.numeric, 0)
        bounds = window((lowest, highest), first, size)
        return put_window(cuts, first, _code_at(places, columns.numeric, share, *bounds))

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
        node, feature = window(node_in_slot, first, size), columns.numeric[:, None]
        by_feature = jax.tree.map(
            lambda a: a.swapaxes(0, 1), window((sums, cuts, highest), first, size)
        )
        (left, gaps), cut, top = by_feature
        context = context_of(plan, rules, nodes, node)
        merit = numeric_merit(plan, rules, context, feature, left, gaps, top != GAP)
        return offer(best, node, best_of_features(Candidate(merit, feature, cut, cut)))[0]

    best = for_blocks(used_slots, size, choose, nodes.best)
    chosen = unpacked(take(best.packed, node_in_slot))

    def neighbours(block: RowBlock, slot: Array) -> tuple[Array, Array]:
        feature, cut = take((chosen.feature, chosen.low), slot)
        code = take(columns.codes, feature, block.rows).astype(jnp.int32)
        return jnp.where(code > cut, code, LAST_CODE), jnp.where(code > cut, GAP, code)

    high, low = over_rows(("min", "max"), _no_extremes(shape[:1]), neighbours)
    packed = put(best.packed, node_in_slot, chosen._replace(low=low, high=high).packed())
    return best._replace(packed=packed)


def _no_extremes(shape: tuple[int, ...]) -> tuple[Array, Array]:
    return jnp.full(shape, LAST_CODE, jnp.int32), jnp.full(shape, GAP, jnp.int32)


def _code_at(places: Array, column: Array, share: Array, lowest: Array, highest: Array) -> Array:
    """The last code at or below the point `share` of the way from `lowest` to `highest`."""
    lowest = jnp.minimum(lowest, highest)
    start = take(places, column, lowest)
    point = start + share * (take(places, column, highest) - start)
    return last_code_where(lambda code: take(places, column, code) <= point, lowest, highest)

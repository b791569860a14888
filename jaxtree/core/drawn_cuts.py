"""Random splits: each node draws one cut in each numeric feature, so no order is needed."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.candidates import LAST_CODE, Candidate, best_of_features, offer, unpacked
from jaxtree.core.criteria import Sums
from jaxtree.core.cuts import judge_of, numeric_merit, random_share
from jaxtree.core.nodes import Nodes
from jaxtree.core.rows import RowBlock, listed_rows
from jaxtree.core.settings import GAP, Columns, Drawing, Plan, Rules
from jaxtree.core.totals import Addends, row_parts
from jaxtree.kernels.blocks import along, block_dividing, for_blocks, put, put_window, take, window
from jaxtree.kernels.segments import reduce_by_key

ACROSS_DEVICES = {"add": lax.psum, "min": lax.pmin, "max": lax.pmax}


def search_drawn_cuts(
    plan: Plan,
    rules: Rules,
    columns: Columns,
    drawing: Drawing,
    nodes: Nodes,
    addends: Addends,
    node_in_slot: Array,
    used_slots: Array,
    slot_of_row: Array,
) -> Array:
    """`nodes.best`, with each slot's best drawn cut. Rows past the last slot are skipped."""
    shape = len(node_in_slot), len(columns.numeric)
    cells = max(1, (1 << 16 if plan.on_cpu else 1 << 26) // (shape[1] * plan.channels))
    rows = listed_rows(slot_of_row < shape[0], max(cells, 32), plan.backend)
    size = block_dividing(shape[0], max(cells // 8, 8))

    def over_rows(reductions: tuple[str, ...], tables: Any, values_of: Any) -> Any:
        """Reduce `values_of(block, slots)` into `tables`, a pytree for each reduction."""

        def fold(block: RowBlock, tables: Any) -> Any:
            slot = block.nodes(slot_of_row)
            return tuple(
                jax.tree.map(
                    lambda t, v, how=how: reduce_by_key(how, t, slot, v, plan.backend), *pair
                )
                for how, *pair in zip(reductions, tables, values_of(block, slot), strict=True)
            )

        tables = rows.for_each_block(fold, tables)
        if plan.axis is None:
            return tables
        return [
            ACROSS_DEVICES[how](t, plan.axis) for how, t in zip(reductions, tables, strict=True)
        ]

    def extremes(block: RowBlock, _: Array) -> tuple[Array, Array]:
        code = block.read(drawing.codes_by_row).astype(jnp.int32)
        return jnp.where(code == GAP, LAST_CODE, code), code

    lowest, highest = over_rows(("min", "max"), _no_extremes(shape), extremes)

    def draw(first: Array, cuts: Array) -> Array:
        seed: Any = take(nodes.legacy.seed, window(node_in_slot, first, size))
        share = random_share(seed[:, None], columns.numeric, 0)
        bounds = window((lowest, highest), first, size)
        return put_window(cuts, first, _code_at(drawing.places, columns.numeric, share, *bounds))

    cuts = for_blocks(0, used_slots, size, draw, jnp.zeros(shape, jnp.int32))

    def sums_where(is_counted: Array, own: Addends) -> Sums:
        def spread(value: Array) -> Array:
            return along(is_counted, value[:, None]) * value[:, None]

        return Sums(
            is_counted.astype(jnp.int32), *jax.tree.map(spread, (own.weight, row_parts(plan, own)))
        )

    def left_and_gaps(block: RowBlock, slot: Array) -> tuple[Any]:
        code, own = block.read((drawing.codes_by_row, addends))
        gaps = sums_where(code == GAP, own) if plan.has_gaps else None
        return ((sums_where(code <= take(cuts, slot), own), gaps),)

    nothing = sums_where(jnp.zeros(shape, bool), take(addends, jnp.zeros(shape[0], jnp.int32)))
    (sums,) = over_rows(("add",), ((nothing, nothing if plan.has_gaps else None),), left_and_gaps)

    def choose(first: Array, best: Array) -> Array:
        node, feature = window(node_in_slot, first, size), columns.numeric[:, None]
        by_feature = jax.tree.map(
            lambda a: a.swapaxes(0, 1), window((sums, cuts, highest), first, size)
        )
        (left, gaps), cut, top = by_feature
        judge = judge_of(plan, rules, nodes, node, addends.weight is not None)
        merit = numeric_merit(plan, rules, judge, feature, left, gaps, top != GAP)
        return offer(best, node, best_of_features(Candidate(merit, feature, cut, cut)))[0]

    best = for_blocks(0, used_slots, size, choose, nodes.best)
    chosen = unpacked(take(best, node_in_slot))

    def neighbours(block: RowBlock, slot: Array) -> tuple[Array, Array]:
        feature, cut = take((chosen.feature, chosen.low), slot)
        code = take(columns.codes, feature, block.rows).astype(jnp.int32)
        return jnp.where(code > cut, code, LAST_CODE), jnp.where(code > cut, GAP, code)

    high, low = over_rows(("min", "max"), _no_extremes(shape[:1]), neighbours)
    return put(best, node_in_slot, chosen._replace(low=low, high=high).packed())


def _no_extremes(shape: tuple[int, ...]) -> tuple[Array, Array]:
    return jnp.full(shape, LAST_CODE, jnp.int32), jnp.full(shape, GAP, jnp.int32)


def _code_at(places: Array, column: Array, share: Array, lowest: Array, highest: Array) -> Array:
    """The last code at or below the point `share` of the way from `lowest` to `highest`."""
    lowest = jnp.minimum(lowest, highest)
    start = take(places, column, lowest)
    point = start + share * (take(places, column, highest) - start)

    def halve(bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bounds
        middle = low + (high - low >> 1)
        is_below = take(places, column, middle) <= point
        return jnp.where(is_below, middle, low), jnp.where(is_below, high, middle)

    return lax.while_loop(lambda b: (b[1] - b[0] > 1).any(), halve, (lowest, highest))[0]

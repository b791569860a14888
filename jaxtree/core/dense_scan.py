"""The dense scan: a histogram over (feature, node, code), then running sums over the codes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.candidates import (
    LAST_CODE,
    Candidate,
    best_of_features,
    first_tied_for_best,
    offer,
)
from jaxtree.core.criteria import Sums
from jaxtree.core.cuts import Judge, judge_of, numeric_merit
from jaxtree.core.drawn_cuts import search_drawn_cuts
from jaxtree.core.growth import Frontier, Growth, close_level, in_groups, is_growing, open_level
from jaxtree.core.levels import Cells, search_levels, window_size
from jaxtree.core.nodes import Level, Nodes
from jaxtree.core.rows import Rows, rows_in_place
from jaxtree.core.settings import GAP, Columns, Plan, Rules, Targets
from jaxtree.core.totals import Addends
from jaxtree.core.tree import NO_NODE
from jaxtree.kernels.blocks import for_blocks, positions, put, take, window
from jaxtree.kernels.histogram import histogram
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.sorting import compact


class DenseShape(NamedTuple):
    slots: int  # how many nodes one pass over the rows counts
    widest_level: int  # the sorted scan takes over at a level with more nodes
    capacity: int  # or when the tree would outgrow this


def fits_dense(plan: Plan, shape: DenseShape, rules: Rules, level: Level) -> Array:
    """Random splits never need the sorted scan."""
    width = level.stop - level.start
    has_room = (width <= shape.widest_level) & (level.stop + 2 * width <= shape.capacity)
    return has_room | (level.depth >= rules.max_depth) | plan.random_cuts


def grow_dense(
    plan: Plan,
    shape: DenseShape,
    rules: Rules,
    columns: Columns,
    targets: Targets,
    growth: Growth,
    until_depth: Array,
) -> Growth:
    """Grow until the tree is done, reaches `until_depth`, or has outgrown this scan."""
    rows = rows_in_place(growth.node_of_row, plan.backend)

    def grow_level(growth: Growth) -> Growth:
        frontier = open_level(plan, rules, targets, growth, rows, plan.axis)
        nodes = search_dense(plan, shape, rules, columns, frontier, rows)
        return close_level(plan, rules, columns, frontier.growth._replace(nodes=nodes), rows, None)

    return lax.while_loop(
        lambda growth: (
            is_growing(growth.level, until_depth) & fits_dense(plan, shape, rules, growth.level)
        ),
        grow_level,
        growth,
    )


def search_dense(
    plan: Plan, shape: DenseShape, rules: Rules, columns: Columns, frontier: Frontier, rows: Rows
) -> Nodes:
    (nodes, level, node_of_row), addends = frontier.growth, frontier.addends
    level_nodes = positions(level.start, shape.widest_level)
    slot_of = jnp.where(level_nodes < level.stop, take(nodes.facts.slot, level_nodes), -1)
    no_nodes = jnp.full(shape.widest_level + shape.slots, NO_NODE, jnp.int32)
    node_in_slot = put(no_nodes, slot_of, level_nodes)
    table_cells = 1 << 19 if plan.on_cpu else 1 << 25

    def search_pass(first: Array, nodes: Nodes) -> Nodes:
        node = window(node_in_slot, first, shape.slots)
        slot = take(nodes.facts.slot, node_of_row) - first
        slot = jnp.where((node_of_row >= 0) & (slot >= 0) & (slot < shape.slots), slot, shape.slots)
        used = jnp.minimum(frontier.open_count - first, shape.slots)
        judge = judge_of(plan, rules, nodes, node, addends.weight is not None)

        def count(group: Array, code_count: int) -> Sums:
            sizes = code_count, used, rows.stop, judge.least_rows[0] > 1
            return _count(plan, shape, columns, group, slot, addends, *sizes)

        def search_numbers(nodes: Nodes, chosen: Array, code_count: int) -> Nodes:
            def search_group(best: Array, group: Array) -> tuple[Array, None]:
                found = _best_cuts(plan, rules, judge, group, count(group, code_count))
                return offer(best, node, best_of_features(found))[0], None

            groups = in_groups(chosen, table_cells // (shape.slots * code_count * plan.channels))
            return nodes._replace(best=lax.scan(search_group, nodes.best, groups)[0])

        def search_sets(nodes: Nodes, column: Array) -> tuple[Nodes, None]:
            cells = jax.tree.map(lambda table: table[0], count(column[None], plan.level_codes))
            listed, cell_count = _list_cells(plan, node, cells)
            return search_levels(plan, rules, nodes, column, listed, cell_count), None

        if columns.drawing is not None:
            given = columns, columns.drawing, nodes, addends, node, used, slot
            nodes = nodes._replace(best=search_drawn_cuts(plan, rules, *given))
        elif len(columns.numeric):
            nodes = search_numbers(nodes, columns.numeric, plan.numeric_codes)
        if columns.few_valued is not None:
            nodes = search_numbers(nodes, columns.few_valued, plan.few_codes)
        if len(columns.categorical):
            nodes = lax.scan(search_sets, nodes, columns.categorical)[0]
        return nodes

    return for_blocks(0, frontier.open_count, shape.slots, search_pass, nodes)


def _count(
    plan: Plan,
    shape: DenseShape,
    columns: Columns,
    group: Array,
    slot: Array,
    addends: Addends,
    code_count: int,
    used_slots: Array,
    used_rows: Array,
    needs_rows: Array,
) -> Sums:
    """Sums over [columns, codes, slots]."""

    def tally(addend: Array | None, label: Array | None = None, is_needed: Any = True) -> Array:
        keys, per_slot = slot, 1
        if label is not None:
            per_slot = plan.class_count
            keys = jnp.minimum(slot * per_slot + label.astype(jnp.int32), shape.slots * per_slot)
        table = histogram(
            columns.codes,
            group,
            keys,
            addend,
            key_count=shape.slots * per_slot,
            code_count=code_count,
            used_keys=used_slots * per_slot * is_needed,
            used_rows=used_rows * is_needed,
            backend=plan.backend,
        )
        table = table if plan.axis is None else lax.psum(table, plan.axis)
        return table.transpose(0, 2, 1).reshape(len(group), code_count, shape.slots, per_slot)

    if plan.is_regression:
        weight, parts = tally(addends.weight)[..., 0], tally(addends.target)
    else:
        classes = tally(addends.weight, addends.label)
        weight, parts = classes.sum(-1, dtype=classes.dtype), classes[..., 1:]
    if addends.weight is None:
        return Sums(weight, None, parts)
    # Without a minimum of rows, it is enough to know which cells have any.
    return Sums(jnp.maximum(tally(None, None, needs_rows)[..., 0], weight > 0), weight, parts)


def _best_cuts(plan: Plan, rules: Rules, judge: Judge, group: Array, cells: Sums) -> Candidate:
    """Each slot's best cut in each column of the group."""
    code = positions(0, cells.rows.shape[1])[:, None]

    def search_column(column: Array, cells: Sums, running: Sums) -> Candidate:
        is_present = (cells.rows > 0) & (code != GAP)
        gaps = jax.tree.map(lambda table: table[GAP], cells) if plan.has_gaps else None
        merit = numeric_merit(plan, rules, judge, column, running, gaps, is_present)
        low = first_tied_for_best(merit, code, 0)
        high = jnp.where(is_present & (code > low), code, LAST_CODE).min(0)
        return Candidate(take(merit, low, positions(0, len(low))), column[None], low, high)

    return jax.vmap(search_column)(group, cells, running_sums(cells, plan.backend, axis=1))


def _list_cells(plan: Plan, node: Array, cells: Sums) -> tuple[Cells, Array]:
    occupied, cell_count = compact(cells.rows.T.ravel() > 0, plan.backend)
    slot, code = jnp.divmod(jnp.pad(occupied, (0, window_size(plan))), plan.level_codes)
    running = take(running_sums(cells, plan.backend), code, slot)
    return Cells(take(node, slot), code, running), cell_count

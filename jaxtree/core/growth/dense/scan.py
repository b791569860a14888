"""A histogram over (feature, node, code), then running sums over the codes."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.criteria.base import Addends, CutSide
from jaxtree.core.growth.candidates import (
    BestCuts,
    Candidate,
    best_of_features,
    first_tied_for_best,
    offer,
)
from jaxtree.core.growth.category_sets import (
    OccupiedLevels,
    columns_at_once,
    search_levels,
    window_size,
)
from jaxtree.core.growth.cuts import CutContext, context_of, numeric_merit
from jaxtree.core.growth.dense.random_cuts import Pass, search_random_cuts
from jaxtree.core.growth.level import Frontier, in_groups
from jaxtree.core.growth.nodes import Nodes
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Problem, Rules
from jaxtree.core.growth.rows import RowBlock, Rows
from jaxtree.core.tree import GAP, LAST_CODE, NO_NODE
from jaxtree.kernels.blocks import block_dividing, for_blocks, positions, put, take, window
from jaxtree.kernels.coding import code_type
from jaxtree.kernels.histogram import KeyedRows
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.sorting import compact

# From some columns and their number of codes, the sums in each cell and up to each cell, as
# [columns, slots, codes]: for the window of slots that is then asked for.
Window = Callable[[Array | int, int], tuple[CutSide, CutSide]]
Histograms = Callable[[Array, int], Window]


def search_dense(plan: Plan, problem: Problem, frontier: Frontier, rows: Rows) -> Nodes:
    (nodes, level, node_of_row), addends = frontier.growth, frontier.addends
    slots, widest = plan.stage.slots, plan.stage.widest_level
    size = min(widest, plan.node_block)

    def note_nodes(offset: Array, node_in_slot: Array) -> Array:
        node = positions(level.start + offset, size)
        return put(
            node_in_slot, jnp.where(node < level.stop, take(nodes.measured.slot, node), -1), node
        )

    nobody = jnp.full(widest + slots, NO_NODE, jnp.int32)
    node_in_slot = for_blocks(level.stop - level.start, size, note_nodes, nobody, widest)

    def search_pass(first: Array, nodes: Nodes) -> Nodes:
        node = window(node_in_slot, first, slots)

        def slot_of(node: Array) -> Array:
            slot = take(nodes.measured.slot, node) - first
            return jnp.where((node >= 0) & (slot >= 0) & (slot < slots), slot, slots)

        used_slots = jnp.clip(frontier.open_count - first, 0, slots)
        context = context_of(plan, problem.rules, nodes, node)
        keys = slot_of(node_of_row).astype(code_type(slots + 1))
        by_slot = KeyedRows(keys, None, slots, used_slots, rows.stop * (used_slots > 0))
        shared_label = None if plan.criterion.output_shape else addends.label
        keyed = by_slot, _by_label(plan, by_slot, shared_label)

        def histograms(group: Array, code_count: int) -> Window:
            codes, needs_rows = problem.columns.codes, context.least_rows[0] > 1
            tables = _sum_cells(plan, codes, group, code_count, keyed, addends, needs_rows)

            def of_slots(first: Array | int, size: int) -> tuple[CutSide, CutSide]:
                cells = jax.tree.map(
                    lambda own: lax.dynamic_slice_in_dim(own, first, size, 1), tables
                )
                return cells, running_sums(cells, plan.tuning, axis=2)

            return of_slots

        if problem.columns.drawing is not None:

            def slots_of(block: RowBlock) -> Array:
                return slot_of(block.nodes(node_of_row))

            own = Pass(node, used_slots, rows, slots_of)
            nodes = nodes._replace(best=search_random_cuts(plan, problem, nodes, addends, own))
        return search_histograms(plan, problem, nodes, node, used_slots, context, histograms)

    # A lone pass that always ran would search the last level too, whose nodes are all leaves.
    return for_blocks(frontier.open_count, slots, search_pass, nodes)


def search_histograms(
    plan: Plan,
    problem: Problem,
    nodes: Nodes,
    node: Array,
    used_slots: Array | int,
    context: CutContext,
    histograms: Histograms,
) -> Nodes:
    """Offer the node in each slot its best cut in each column."""
    rules, columns, _ = problem

    def search_numbers(nodes: Nodes, chosen: Array, code_count: int) -> Nodes:
        size = block_dividing(len(node), max(8, plan.tuning.searched_cells // code_count))

        def search_group(best: BestCuts, group: Array) -> tuple[BestCuts, None]:
            of_slots = histograms(group, code_count)

            def search_slots(first: Array, best: BestCuts) -> BestCuts:
                own_node, own_context = window((node, context), first, size)
                features = group[:, None]
                if columns.features.ndim == 2:
                    features = columns.feature_of(features, take(nodes.measured.slot, own_node))
                found = _best_cuts(plan, rules, own_context, features, *of_slots(first, size))
                return offer(best, own_node, best_of_features(found))[0]

            return for_blocks(used_slots, size, search_slots, best, len(node)), None

        most = plan.tuning.table_cells // (len(node) * code_count * plan.sums_per_cut)
        return nodes._replace(best=lax.scan(search_group, nodes.best, in_groups(chosen, most))[0])

    def search_sets(nodes: Nodes, group: Array) -> tuple[Nodes, None]:
        cells, running = histograms(group, plan.category_codes)(0, len(node))
        occupied, count = compact(((cells.rows > 0) & (node[:, None] >= 0)).ravel(), plan.tuning)
        slot, code = jnp.divmod(jnp.pad(occupied, (0, window_size(plan))), plan.category_codes)
        lane, slot = jnp.divmod(slot, len(node)) if len(group) > 1 else (None, slot)
        running = take(running, 0 if lane is None else lane, slot, code)
        listed = OccupiedLevels(take(node, slot), code, running, lane)
        return search_levels(plan, problem, nodes, group, listed, count), None

    if len(columns.numeric) and columns.drawing is None:
        nodes = search_numbers(nodes, columns.numeric, plan.numeric_codes)
    if columns.few_valued is not None:
        nodes = search_numbers(nodes, columns.few_valued, plan.few_codes)
    if len(columns.categorical):
        most = columns_at_once(plan, len(node) * plan.category_codes)
        nodes = lax.scan(search_sets, nodes, in_groups(columns.categorical, most))[0]
    return nodes


def _by_label(plan: Plan, by_slot: KeyedRows, label: Array | None) -> KeyedRows:
    """Worked out once a pass, or XLA would do so for each group of columns."""
    if label is None:
        return by_slot
    each = plan.criterion.single.channel_count
    key_count = by_slot.key_count * each
    keys = jnp.minimum(by_slot.keys.astype(jnp.int32) * each + label.astype(jnp.int32), key_count)
    keys = keys.astype(code_type(key_count + 1))
    return by_slot._replace(keys=keys, key_count=key_count, used_keys=by_slot.used_keys * each)


def _sum_cells(
    plan: Plan,
    codes: Array,
    group: Array,
    code_count: int,
    keyed: tuple[KeyedRows, KeyedRows],
    addends: Addends,
    needs_rows: Array,
) -> CutSide:
    """As [columns, slots, codes]. `keyed` holds the rows by slot, and by slot and label."""
    slots = keyed[0].key_count

    def count(addend: Array | None, label: Array | None, is_needed: Array | bool = True) -> Array:
        own = keyed[1] if label is addends.label else _by_label(plan, keyed[0], label)
        keys, _, key_count, used_keys, used_rows, _ = own
        rows = KeyedRows(keys, addend, key_count, used_keys * is_needed, used_rows * is_needed)
        table = plan.tuning.histogram(
            codes, group if len(group) < len(codes) else None, rows, code_count
        )
        table = table if plan.axis is None else lax.psum(table, plan.axis)
        return table.reshape(len(group), slots, -1, code_count).swapaxes(2, 3)

    weight, parts = plan.criterion.tabulate(count, addends)
    if addends.weight is None:
        return CutSide(weight, None, parts)
    # Without a minimum of rows, it is enough to know which cells have any.
    return CutSide(jnp.maximum(count(None, None, needs_rows)[..., 0], weight > 0), weight, parts)


def _best_cuts(
    plan: Plan, rules: Rules, context: CutContext, features: Array, cells: CutSide, running: CutSide
) -> Candidate:
    """Each slot's best cut in each column. `features` is [columns, slots], or [columns, 1]."""
    code = positions(0, cells.rows.shape[2])
    context = jax.tree.map(lambda own: own[:, None], context)

    def search_column(feature: Array, cells: CutSide, running: CutSide) -> Candidate:
        is_present = (cells.rows > 0) & (code != GAP)
        gaps = jax.tree.map(lambda table: table[:, GAP, None], cells) if plan.has_gaps else None
        merit = numeric_merit(plan, rules, context, feature[:, None], running, gaps, is_present)
        low = first_tied_for_best(merit, code, 1)
        high = jnp.where(is_present & (code > low[:, None]), code, LAST_CODE).min(1)
        return Candidate(take(merit, positions(0, len(low)), low), feature, low, high)

    return jax.vmap(search_column)(features, cells, running)

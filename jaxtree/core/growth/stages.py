"""Which scans grow a tree, and the steps that take it from each to the next."""

import functools
import math
from typing import NamedTuple

import jax
from jax import Array, lax

from jaxtree.core.growth.dense import subtraction
from jaxtree.core.growth.dense.scan import search_dense
from jaxtree.core.growth.dense.subtraction import Parents
from jaxtree.core.growth.drawn_columns import search_drawn_columns
from jaxtree.core.growth.level import Frontier, Growth, close_level, goes_on, open_level, plant
from jaxtree.core.growth.nodes import Nodes, empty_nodes, is_searched
from jaxtree.core.growth.plan import Plan, Scan, Stage, Weighing
from jaxtree.core.growth.problem import Problem, Rules
from jaxtree.core.growth.rows import RowList, Rows, rows_in_place
from jaxtree.core.growth.sorted.crossing import can_cross
from jaxtree.core.growth.sorted.narrow import search_narrow
from jaxtree.core.growth.sorted.order import (
    Order,
    block_shape,
    lanes_of,
    rows_of_one_lane,
    sort_rows,
)
from jaxtree.core.growth.sorted.scan import half_in_order, search_resorted, search_sorted
from jaxtree.kernels.blocks import power_below, put_window
from jaxtree.kernels.histogram import transposed

MOST_DENSE_CODES = 1 << 16


class StageState(NamedTuple):
    """A growing tree, with what its scan keeps from level to level."""

    growth: Growth
    parents: Parents | None = None
    order: Order | None = None


def choose_stages(plan: Plan, device_rows: int, node_capacity: int) -> list[Stage]:
    """The dense scan serves while a level costs it less than the sorted scan, which comes last."""
    tuning, rows, sums = plan.tuning, plan.row_capacity, plan.sums_per_cut
    if plan.is_ranked:  # no histogram holds a quantile
        return [Stage(Scan.SORTED, node_capacity, rows)]
    if plan.random_cuts:  # which need no order
        cells = tuning.drawn_cells // ((plan.drawn_count or plan.feature_count) * sums)
        slots = power_below(max(8, min(rows // max(16, plan.category_codes), cells)))
        return [Stage(Scan.DENSE, node_capacity, rows, slots)]
    stages: list[Stage] = []
    codes = max(plan.numeric_codes, plan.category_codes // 4)
    most_slots = power_below(max(2, tuning.pass_cells // (plan.code_count * sums)))
    if plan.numeric_codes > min(MOST_DENSE_CODES, rows // 8):
        sizes = []
    elif tuning.dense_stages is not None:
        most = power_below(8 * rows // codes)
        sizes = [(slots, min(widest, most)) for slots, widest in tuning.dense_stages]
    else:
        # Clearing a pass's table should take less than filling it, and far less once it is large.
        slots = min(device_rows // (2 * codes * sums), max(128, device_rows // (32 * codes)))
        slots = min(power_below(max(slots, 4)), 1024, most_slots)
        # Nanoseconds for one column: counting and searching one node, and one sorted level.
        node_cost = 0.7 * device_rows / slots + codes * (1 + 2 * sums)
        sorted_cost = 2 * device_rows * (4 + (min(sums, 3) if can_cross(plan) else sums))
        sorted_cost *= 2 if plan.drawn_count else 1
        sizes = [(slots, power_below(int(sorted_cost / node_cost)))]
    subtracts = plan.weighing is Weighing.NONE and not plan.is_scaled and not plan.drawn_count
    subtracts &= not plan.criterion.output_shape
    for slots, widest in sizes:
        widest = min(max(widest, 4), power_below(max(rows, 2)))
        slots = min(slots, widest, most_slots)
        kept_cells = plan.feature_count * slots * sums * plan.code_count
        subtracts &= slots == widest and kept_cells <= tuning.kept_cells
        scan = Scan.SUBTRACTING if subtracts else Scan.DENSE
        if not stages or widest > stages[-1].widest_level:
            stages.append(Stage(scan, min(32 * widest, 4 * rows), widest, slots))
    return [*stages, Stage(Scan.RESORTED if plan.drawn_count else Scan.SORTED, node_capacity, rows)]


def reachable(stages: list[Stage], max_depth: int) -> list[Stage]:
    """Up to the first stage that has room for any tree so shallow."""
    widest = 2 ** min(max_depth - 1, 40)
    for index, stage in enumerate(stages):
        if widest <= stage.widest_level and 4 * widest - 1 <= stage.node_capacity:
            return stages[: index + 1]
    return stages


def node_bytes(plan: Plan, rules: Rules) -> int:
    return _node_bytes(plan, jax.tree.structure(rules))


def first_stage(plan: Plan, problem: Problem, is_included: Array) -> StageState:
    """A sorted scan must still be begun with `next_stage`."""
    growth = plant(plan, problem, is_included)
    if plan.stage.scan is Scan.SUBTRACTING:
        return StageState(*subtraction.from_root(plan, problem, growth))
    return StageState(growth)


def end_subtracting(problem: Problem, state: StageState) -> StageState:
    """A step of its own, since on a mesh the next scan may spread the table in another way."""
    if state.parents is None:
        return state
    return StageState(subtraction.for_other_scans(problem, state.growth, state.parents))


def next_stage(
    plan: Plan, problem: Problem, state: StageState, *, at_root: bool, in_batch: bool
) -> StageState:
    growth = state.growth
    if len(growth.nodes.left) < plan.stage.node_capacity + plan.node_block:
        growth = growth._replace(
            nodes=put_window(empty_nodes(plan, problem.rules), 0, growth.nodes)
        )
    if state.parents is not None:
        return StageState(*subtraction.widened(plan, growth, state.parents))
    if plan.stage.scan is not Scan.SORTED:
        return StageState(growth)
    growth, order = sort_rows(plan, problem, growth, at_root=at_root, in_batch=in_batch)
    return StageState(growth, order=order)


def grow_levels(plan: Plan, problem: Problem, state: StageState, until_depth: Array) -> StageState:
    """Grow until the tree is done, reaches `until_depth`, or has outgrown the plan's stage."""
    rows, columns = rows_in_place(state.growth.node_of_row, plan.tuning), problem.columns
    if plan.stage.scan is Scan.SUBTRACTING:  # left out by a histogram that does not read it
        problem = problem._replace(columns=columns._replace(by_row=transposed(columns.codes)))

    def grow_level(carried: tuple[StageState, RowList | None]) -> tuple[StageState, RowList | None]:
        (growth, parents, order), live = carried
        if parents is not None:
            return StageState(
                *subtraction.grow_subtracting_level(plan, problem, growth, parents)
            ), None
        own = rows if live is None else rows.listing(live)
        frontier = open_step(plan, problem, growth, order, own)
        if live is not None:
            live = own.where(
                lambda block: is_searched(frontier.growth.nodes, block.nodes(growth.node_of_row)),
                plan.tuning,
            )
            own = rows.listing(live)
        nodes, order = search_step(plan, problem, frontier, order, own)
        growth = close_step(plan, problem, frontier.growth._replace(nodes=nodes), order, own)
        return StageState(growth, order=order), live

    live = None
    if plan.drawn_count:  # with no order to say which rows are live, it keeps a list
        rows = rows._replace(block_size=block_shape(plan)[0])
        live = rows.where(lambda block: block.nodes(state.growth.node_of_row) >= 0, plan.tuning)
    return lax.while_loop(
        lambda carried: goes_on(plan, problem, carried[0].growth.level, until_depth),
        grow_level,
        (state, live),
    )[0]


# A level is these three steps. The second can be shared out by columns. Without an order, they
# visit `rows`.


def open_step(
    plan: Plan, problem: Problem, growth: Growth, order: Order | None, rows: Rows
) -> Frontier:
    if order is not None:
        lanes = lanes_of(plan, problem.columns)
        rows = rows_of_one_lane(plan, order, lanes, half_in_order(growth.level))
    return open_level(plan, problem, growth, rows, plan.axis if plan.stage.scan.is_dense else None)


def search_step(
    plan: Plan, problem: Problem, frontier: Frontier, order: Order | None, rows: Rows
) -> tuple[Nodes, Order | None]:
    is_needed: Array | bool = True
    if (top := problem.rules.top_splits) is not None:
        is_needed = frontier.growth.level.depth >= top.whole_levels
        frontier = frontier._replace(open_count=frontier.open_count * is_needed)
    if order is not None:
        return search_sorted(plan, problem, frontier, order, is_needed)
    if plan.drawn_count:
        search = functools.partial(
            search_dense if plan.stage.scan.is_dense else search_narrow, plan
        )
        return search_drawn_columns(plan, problem, frontier, rows, search), None
    if plan.stage.scan.is_dense:
        return search_dense(plan, problem, frontier, rows), None
    return search_resorted(plan, problem, frontier), None


def close_step(
    plan: Plan, problem: Problem, growth: Growth, order: Order | None, rows: Rows
) -> Growth:
    if order is not None:
        lanes = lanes_of(plan, problem.columns)
        rows = rows_of_one_lane(plan, order, lanes, 1 - half_in_order(growth.level))
    return close_level(plan, problem, growth, rows, None if plan.stage.scan.is_dense else plan.axis)


@functools.lru_cache(256)
def _node_bytes(plan: Plan, structure: jax.tree_util.PyTreeDef) -> int:
    rules = structure.unflatten([0] * structure.num_leaves)
    with jax.enable_x64(True):
        arrays = jax.tree.leaves(jax.eval_shape(lambda: empty_nodes(plan, rules)))
    return sum(math.prod(array.shape[1:]) * array.dtype.itemsize for array in arrays)

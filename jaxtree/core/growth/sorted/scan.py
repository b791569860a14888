"""One level of the sorted scan.

Every open node is one run of positions, the same run in each feature. A segmented sum gives what
lies left of each cut, and a stable partition carries the order down and drops finished rows.
"""

import functools

import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.growth.dense.scan import search_dense
from jaxtree.core.growth.level import Frontier, Growth, close_level, open_level
from jaxtree.core.growth.plan import Plan, Scan, Stage
from jaxtree.core.growth.problem import Problem
from jaxtree.core.growth.rows import rows_in_place
from jaxtree.core.growth.sorted.order import Order, lanes_of, open_row_sorter, partition, rows_of
from jaxtree.core.growth.sorted.search import search_lanes
from jaxtree.kernels.blocks import most_in_batch


def grow_sorted_level(
    plan: Plan, problem: Problem, growth: Growth, order: Order
) -> tuple[Growth, Order]:
    lanes, half = lanes_of(plan, problem.columns), 1 - most_in_batch(growth.level.depth) % 2
    frontier = open_level(plan, problem, growth, rows_of(order, lanes, 1 - half), None)
    order = partition(plan, lanes, frontier, order, half)
    frontier = _search_few_valued(plan, problem, frontier)
    growth = search_lanes(plan, problem, frontier, order, half).growth
    return close_level(plan, problem, growth, rows_of(order, lanes, half), plan.axis), order


def grow_resorted_level(plan: Plan, problem: Problem, growth: Growth) -> Growth:
    """The same, sorting one column afresh at a time."""
    rows, columns = rows_in_place(growth.node_of_row, plan.tuning), problem.columns
    frontier = open_level(plan, problem, growth, rows, None)
    order_of = open_row_sorter(plan, columns, frontier)
    frontier = _search_few_valued(plan, problem, frontier)

    def search(is_numeric: bool, frontier: Frontier, column: Array) -> tuple[Frontier, None]:
        alone, none = column[None], columns.numeric[:0]
        own = _with_columns(problem, *((alone, none) if is_numeric else (none, alone)))
        return search_lanes(plan, own, frontier, order_of(column), jnp.int32(0)), None

    for is_numeric, chosen in ((True, columns.numeric), (False, columns.categorical)):
        if len(chosen):
            frontier = lax.scan(functools.partial(search, is_numeric), frontier, chosen)[0]
    return close_level(plan, problem, frontier.growth, rows, plan.axis)


def _search_few_valued(plan: Plan, problem: Problem, frontier: Frontier) -> Frontier:
    """Counting a few values is cheaper than keeping them in order, at any depth."""
    if problem.columns.few_valued is None:
        return frontier
    slots = max(4, min(plan.row_capacity // 64, (1 << 15) // plan.sums_per_cut))
    dense = plan.at(Stage(Scan.DENSE, plan.stage.node_capacity, plan.row_capacity, slots))
    rows, none = (
        rows_in_place(frontier.growth.node_of_row, plan.tuning),
        problem.columns.numeric[:0],
    )
    return frontier.with_nodes(
        search_dense(dense, _with_columns(problem, none, none), frontier, rows)
    )


def _with_columns(problem: Problem, numeric: Array, categorical: Array) -> Problem:
    return problem._replace(
        columns=problem.columns._replace(numeric=numeric, categorical=categorical)
    )

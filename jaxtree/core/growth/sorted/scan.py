"""One level of the sorted scan.

Every open node is one run of positions, the same run in each feature. A segmented sum gives what
lies left of each cut, and a stable partition carries the order down and drops finished rows.
"""

import functools

import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.growth.dense.scan import search_dense
from jaxtree.core.growth.level import Frontier
from jaxtree.core.growth.nodes import Level, Nodes
from jaxtree.core.growth.plan import Plan, Scan, Stage
from jaxtree.core.growth.problem import Problem
from jaxtree.core.growth.rows import rows_in_place
from jaxtree.core.growth.sorted.order import Order, lanes_of, open_row_sorter, partition
from jaxtree.core.growth.sorted.search import search_lanes
from jaxtree.kernels.blocks import most_in_batch


def search_sorted(
    plan: Plan, problem: Problem, frontier: Frontier, order: Order, is_needed: Array | bool
) -> tuple[Nodes, Order]:
    """The order is carried down, whether or not a search `is_needed`."""
    half = 1 - half_in_order(frontier.growth.level)
    order = partition(plan, lanes_of(plan, problem.columns), frontier, order, half)
    frontier = _search_few_valued(plan, problem, frontier)
    searched = order._replace(row_count=order.row_count * is_needed)
    return search_lanes(plan, problem, frontier, searched, half).growth.nodes, order


def half_in_order(level: Level) -> Array:
    """The half of the order that holds a level's rows before it is searched."""
    return most_in_batch(level.depth) % 2


def search_resorted(plan: Plan, problem: Problem, frontier: Frontier) -> Nodes:
    """The same, sorting one column afresh at a time."""
    columns = problem.columns
    order_of = open_row_sorter(plan, problem, frontier)
    frontier = _search_few_valued(plan, problem, frontier)

    def search(is_numeric: bool, frontier: Frontier, column: Array) -> tuple[Frontier, None]:
        alone, none = column[None], columns.numeric[:0]
        own = _with_columns(problem, *((alone, none) if is_numeric else (none, alone)))
        return search_lanes(plan, own, frontier, order_of(column), jnp.int32(0)), None

    for is_numeric, chosen in ((True, columns.numeric), (False, columns.categorical)):
        if len(chosen):
            frontier = lax.scan(functools.partial(search, is_numeric), frontier, chosen)[0]
    return frontier.growth.nodes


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

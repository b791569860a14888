"""The sorted scan: each feature keeps the rows in order within each node.

Every open node is one run of positions, the same run in each feature. A segmented sum gives what
lies left of each cut, and a stable partition carries the order down and drops finished rows.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.dense_scan import DenseShape, search_dense
from jaxtree.core.growth import Frontier, Growth, close_level, is_growing, open_level
from jaxtree.core.rows import rows_in_place
from jaxtree.core.settings import Columns, Plan, Rules, Targets
from jaxtree.core.sorted_rows import Order, lanes_of, open_row_sorter, partition, rows_of
from jaxtree.core.sorted_search import search_lanes


def grow_sorted(
    plan: Plan,
    rules: Rules,
    columns: Columns,
    targets: Targets,
    growth: Growth,
    order: Order,
    until_depth: Array,
) -> tuple[Growth, Order]:
    """Grow until the tree is done or reaches `until_depth`, carrying the order down."""
    lanes = lanes_of(plan, columns)

    def grow_level(state: tuple[Growth, Order]) -> tuple[Growth, Order]:
        growth, order = state
        sheet = 1 - growth.level.depth % 2
        frontier = open_level(plan, rules, targets, growth, rows_of(order, lanes, 1 - sheet), None)
        order = partition(plan, lanes, frontier, order, sheet)
        frontier = _search_few_valued(plan, rules, columns, frontier)
        growth = search_lanes(plan, rules, columns, frontier, order, sheet).growth
        rows = rows_of(order, lanes, sheet)
        return close_level(plan, rules, columns, growth, rows, plan.axis), order

    return lax.while_loop(
        lambda state: is_growing(state[0].level, until_depth), grow_level, (growth, order)
    )


def grow_resorted(
    plan: Plan, rules: Rules, columns: Columns, targets: Targets, growth: Growth, until_depth: Array
) -> Growth:
    """The same, sorting one column afresh at a time, where the order of them all is too large."""
    rows, none = rows_in_place(growth.node_of_row, plan.backend), columns.numeric[:0]
    bare = columns._replace(numeric=none, categorical=none)

    def grow_level(growth: Growth) -> Growth:
        frontier = open_level(plan, rules, targets, growth, rows, None)
        order_of = open_row_sorter(plan, columns, frontier)
        frontier = _search_few_valued(plan, rules, columns, frontier)
        for kind in ("numeric", "categorical"):

            def search(
                frontier: Frontier, column: Array, kind: str = kind
            ) -> tuple[Frontier, None]:
                alone: Any = {kind: column[None]}
                given = bare._replace(**alone), frontier, order_of(column), jnp.int32(0)
                return search_lanes(plan, rules, *given), None

            if len(getattr(columns, kind)):
                frontier = lax.scan(search, frontier, getattr(columns, kind))[0]
        return close_level(plan, rules, columns, frontier.growth, rows, plan.axis)

    return lax.while_loop(lambda growth: is_growing(growth.level, until_depth), grow_level, growth)


def _search_few_valued(plan: Plan, rules: Rules, columns: Columns, frontier: Frontier) -> Frontier:
    """Counting a few values is cheaper than keeping them in order, at any depth."""
    growth, none = frontier.growth, columns.numeric[:0]
    if columns.few_valued is None:
        return frontier
    row_capacity = len(growth.node_of_row)
    slots = max(4, min(row_capacity // 64, (1 << 15) // plan.channels))
    shape = DenseShape(slots, row_capacity, len(growth.nodes.left))
    only_few, rows = (
        columns._replace(numeric=none, categorical=none),
        rows_in_place(growth.node_of_row, plan.backend),
    )
    nodes = search_dense(plan, shape, rules, only_few, frontier, rows)
    return frontier._replace(growth=growth._replace(nodes=nodes))

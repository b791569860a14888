"""One level of growth, whichever scan searches it."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Int32

from jaxtree.core.candidates import candidates_at
from jaxtree.core.nodes import Level, Nodes, empty_nodes, open_nodes, split_nodes
from jaxtree.core.routing import code_cell, goes_right
from jaxtree.core.rows import RowBlock, Rows
from jaxtree.core.settings import Columns, Plan, Rules, Targets
from jaxtree.core.totals import Addends, add_rows
from jaxtree.core.tree import NO_NODE
from jaxtree.kernels.blocks import positions, put, put_window, take


class Growth(NamedTuple):
    """The state between levels. The level's nodes have their rows, but no totals yet."""

    nodes: Nodes
    level: Level
    node_of_row: Int32[Array, " rows"]  # NO_NODE for a row that is left out, or is in a leaf


class Frontier(NamedTuple):
    """A level that is ready to be searched."""

    growth: Growth
    addends: Addends
    open_count: Array
    open_rows: Array


def plant(
    plan: Plan, rules: Rules, targets: Targets, is_included: Bool[Array, " rows"], capacity: int
) -> Growth:
    """A root that holds the included rows, less those of weight 0."""
    return Growth(
        empty_nodes(plan, rules, capacity, targets.weight is not None),
        Level(jnp.int32(0), jnp.int32(1), jnp.int32(0)),
        jnp.where(targets.counted(is_included), jnp.int32(0), NO_NODE),
    )


def with_capacity(plan: Plan, rules: Rules, nodes: Nodes, capacity: int, weighted: bool) -> Nodes:
    if len(nodes.left) >= capacity + plan.node_block:
        return nodes
    return put_window(empty_nodes(plan, rules, capacity, weighted), 0, nodes)


def is_growing(level: Level, until_depth: Array) -> Array:
    return (level.start < level.stop) & (level.depth < until_depth)


def open_level(
    plan: Plan, rules: Rules, targets: Targets, growth: Growth, rows: Rows, row_axis: str | None
) -> Frontier:
    nodes, level, node_of_row = growth
    live = level.start, level.stop
    totals, addends = add_rows(plan, nodes.totals, targets, node_of_row, rows, live, row_axis)
    nodes, open_count, open_rows = open_nodes(
        plan, rules, nodes._replace(totals=totals), level, targets.weight is not None
    )
    return Frontier(growth._replace(nodes=nodes), addends, open_count, open_rows)


def close_level(
    plan: Plan, rules: Rules, columns: Columns, growth: Growth, rows: Rows, feature_axis: str | None
) -> Growth:
    """Split the nodes that found a cut, and send their rows to the children."""
    nodes, level = split_nodes(plan, rules, growth.nodes, growth.level, feature_axis)
    absent = jnp.full(plan.feature_count, -1, jnp.int32)
    column_of = put(absent, columns.features, positions(0, len(columns.features)))

    def route(block: RowBlock) -> Array:
        node = block.nodes(growth.node_of_row)
        left, split = take(nodes.left, node), candidates_at(nodes.best, node)
        column = split.feature if feature_axis is None else take(column_of, split.feature)
        cell = code_cell(take(columns.codes, column, block.rows))
        right = goes_right(cell, cell.order > split.low, ~split.gaps_go_left, nodes.level_set, node)
        is_sent = (node >= 0) & (left >= 0) & (column >= 0)
        return jnp.where(is_sent, left + right, NO_NODE)

    rows = rows._replace(stop=jnp.where(level.start < level.stop, rows.stop, 0))
    node_of_row = rows.fill(jnp.full_like(growth.node_of_row, NO_NODE), route)
    if feature_axis is not None:  # only the device that holds a split's feature can route its rows
        node_of_row = lax.pmax(node_of_row, feature_axis)
    return Growth(nodes, level, node_of_row)


def in_groups(columns: Array, most: int) -> Array:
    """Equal groups of at most `most` columns. The last column is repeated to fill them."""
    group_count = -(-len(columns) // max(most, 1))
    size = -(-len(columns) // group_count)
    return take(columns, positions(0, group_count * size)).reshape(group_count, size)

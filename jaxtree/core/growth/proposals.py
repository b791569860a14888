"""The cuts that lookahead may try: each column's best in each third of each node."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.growth.candidates import BestCuts
from jaxtree.core.growth.dense.scan import search_dense
from jaxtree.core.growth.level import Growth, close_level, open_level, plant
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Problem
from jaxtree.core.growth.rows import rows_in_place
from jaxtree.core.growth.sorted.order import open_row_sorter
from jaxtree.core.growth.sorted.search import search_lanes
from jaxtree.kernels.blocks import for_blocks, positions, window


def propose(plan: Plan, problem: Problem, is_included: Array, depth: Array) -> BestCuts:
    """[columns, thirds, nodes] for the level at `depth`, below the splits in `Rules.top_splits`.

    Numeric columns come first.
    """
    root, columns = plant(plan, problem, is_included), problem.columns
    rows = rows_in_place(root.node_of_row, plan.tuning)

    def follow_top(_: Array, growth: Growth) -> Growth:
        return close_level(
            plan, problem, open_level(plan, problem, growth, rows, plan.axis).growth, rows, None
        )

    frontier = open_level(plan, problem, for_blocks(depth, 1, follow_top, root), rows, plan.axis)

    def search_column(column: Array, is_numeric: bool) -> BestCuts:
        alone, none = column[None], columns.numeric[:0]
        drawing = columns.drawing if is_numeric else None
        own = columns._replace(
            numeric=alone if is_numeric else none,
            categorical=none if is_numeric else alone,
            drawing=drawing and drawing._replace(codes_by_row=columns.codes[column][:, None]),
        )
        order = (
            None if plan.stage.scan.is_dense else open_row_sorter(plan, problem, frontier)(column)
        )

        def search_third(third: Array) -> BestCuts:
            narrowed = Problem(problem.rules._replace(third=third), own, problem.targets)
            if order is None:
                nodes = search_dense(plan, narrowed, frontier, rows)
            else:
                nodes = search_lanes(plan, narrowed, frontier, order, jnp.int32(0)).growth.nodes
            return window(nodes.best, frontier.growth.level.start, plan.stage.widest_level)

        if plan.tuning.is_scalar:
            return lax.map(search_third, positions(0, 3))
        return jax.vmap(search_third)(positions(0, 3))  # which then share their sums

    found = [
        lax.map(lambda column, is_numeric=is_numeric: search_column(column, is_numeric), kind)
        for is_numeric, kind in ((True, columns.numeric), (False, columns.categorical))
        if len(kind)
    ]
    return jax.tree.map(lambda *own: jnp.concatenate(own), *found)

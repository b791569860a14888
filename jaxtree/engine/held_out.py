"""Sending rows of the coded table down trees that were not grown on them."""

import functools

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh

from jaxtree.core.growth.plan import Plan, Stage
from jaxtree.core.growth.problem import Targets
from jaxtree.core.passes.tallies import leaves_of_codes, tally_leaves
from jaxtree.core.routing import Routes, code_routes
from jaxtree.core.tree import Tree
from jaxtree.engine.coding import Coded
from jaxtree.engine.placement import BY_ROW, BY_ROW_OF_COLUMNS, EVERYWHERE, on_mesh
from jaxtree.engine.steps import stacked, target_axes
from jaxtree.engine.subtrees import node_bucket, tally_branches
from jaxtree.engine.weighing import weigh_rows
from jaxtree.kernels.blocks import AnyArray, padded
from jaxtree.kernels.devices import to_host
from jaxtree.kernels.programs import MEDIUM, program
from jaxtree.kernels.tuning import Tuning


def tally_in_nodes(
    coded: Coded,
    plan: Plan,
    trees: list[Tree],
    last_codes: list[np.ndarray],
    row_counts: list[AnyArray],
) -> list[np.ndarray]:
    """What each tree's rows add up to in its nodes. `last_codes` come from the code book."""
    routes = _stacked_routes(trees, last_codes)
    targets, is_chosen = weigh_rows(plan, coded.targets, stacked(row_counts))
    plan = plan.at(Stage(plan.stage.scan, 0, 1))
    found = _tally(routes, coded.codes, targets, is_chosen, plan=plan, mesh=coded.placement.mesh)
    by_tree = np.asarray(to_host(found))[... if len(trees) > 1 else None]
    return [
        tally_branches(tree, at_leaves, plan.criterion.scales_targets)
        for tree, at_leaves in zip(trees, by_tree, strict=True)
    ]


def counted_rows(
    coded: Coded, tree: Tree, last_codes: np.ndarray, row_counts: AnyArray
) -> tuple[np.ndarray, ...]:
    """This process's counted rows, with their leaves, targets and weights."""
    placement, routes = coded.placement, _stacked_routes([tree], [last_codes])
    found = _leaves(routes, coded.codes, row_counts, tuning=placement.tuning, mesh=placement.mesh)
    leaves, y, weight = map(placement.own_rows, (found, coded.targets.y, row_counts))
    weight = weight * (
        1.0 if coded.targets.weight is None else placement.own_rows(coded.targets.weight)
    )
    rows = np.flatnonzero(weight > 0)
    return rows, leaves[rows], y[rows], weight[rows]


def _stacked_routes(trees: list[Tree], last_codes: list[np.ndarray]) -> Routes:
    """With thousands of levels, a set for every node would outweigh all else in a search."""
    size, has_set = node_bucket(max(map(len, last_codes))), [tree.is_categorical for tree in trees]
    set_count, members = node_bucket(1 + max(int(own.sum()) for own in has_set)), []
    for tree, cuts, is_listed in zip(trees, last_codes, has_set, strict=True):
        routes = code_routes(tree.replace(level_set=tree.level_set[:, :0]), cuts)
        row = np.where(is_listed, np.cumsum(is_listed) - 1, set_count - 1).astype(np.int32)
        sets, row = padded(tree.level_set[is_listed], set_count), padded(row, size)
        members.append(Routes._make((*padded(routes[:3], size), sets, None, row)))
    return stacked(members)


@program(MEDIUM)
def _tally(
    routes: Routes,
    codes: Array,
    targets: Targets,
    is_chosen: Array,
    *,
    plan: Plan,
    mesh: Mesh | None,
) -> Array:
    inputs = EVERYWHERE, BY_ROW_OF_COLUMNS, BY_ROW, BY_ROW
    step = on_mesh(mesh, functools.partial(tally_leaves, plan), inputs, EVERYWHERE)
    if is_chosen.ndim == 2:
        step = jax.vmap(step, (0, None, target_axes(targets), 0))
    return step(routes, codes, targets, is_chosen)


@program(MEDIUM)
def _leaves(
    routes: Routes, codes: Array, row_counts: Array, *, tuning: Tuning, mesh: Mesh | None
) -> Array:
    def step(routes: Routes, codes: Array, row_counts: Array) -> Array:
        return leaves_of_codes(routes, codes, row_counts > 0, tuning)[0]

    inputs = EVERYWHERE, BY_ROW_OF_COLUMNS, BY_ROW
    return on_mesh(mesh, step, inputs, BY_ROW)(routes, codes, row_counts)

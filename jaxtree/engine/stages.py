"""The core's growth steps, compiled for one device or for a mesh.

On a mesh the dense scan splits the rows and sums integer histograms. The sorted scan splits the
features, since its order cannot be summed across devices.
"""

from collections.abc import Hashable
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh

from jaxtree.core.dense_scan import DenseShape, grow_dense
from jaxtree.core.growth import Growth, plant, with_capacity
from jaxtree.core.routing import Routes
from jaxtree.core.settings import Columns, Drawing, Plan, Rules, Targets
from jaxtree.core.sorted_rows import Order, sort_rows
from jaxtree.core.sorted_scan import grow_resorted, grow_sorted
from jaxtree.core.tallies import find_leaves, tally_leaves
from jaxtree.engine.placement import AXIS, BY_ROW, BY_ROW_OF_COLUMNS, EVERYWHERE, on_mesh

# How each argument is spread, as a prefix of its pytree.
COLUMNS_BY_FEATURE = Columns(BY_ROW, EVERYWHERE, EVERYWHERE, BY_ROW)
GROWTH_BY_ROW = Growth(EVERYWHERE, EVERYWHERE, BY_ROW)

MOST_KINDS = 16
_kinds: set[Hashable] = set()


@jax.jit(static_argnums=(0, 1, 2))
def start(
    mesh: Mesh | None, plan: Plan, capacity: int, rules: Rules, targets: Targets, is_included: Array
) -> Growth:
    def step(rules: Rules, targets: Targets, is_included: Array) -> Growth:
        return plant(plan, rules, targets, is_included, capacity)

    inputs = EVERYWHERE, BY_ROW, BY_ROW
    return on_mesh(mesh, step, inputs, GROWTH_BY_ROW)(rules, targets, is_included)


@jax.jit(static_argnums=(0, 1, 2), donate_argnums=6)
def dense_levels(
    mesh: Mesh | None,
    plan: Plan,
    shape: DenseShape,
    rules: Rules,
    columns: Columns,
    targets: Targets,
    growth: Growth,
    until_depth: Any,
) -> Growth:
    drawing = columns.drawing and Drawing(BY_ROW, EVERYWHERE)
    inputs = (
        EVERYWHERE,
        Columns(BY_ROW_OF_COLUMNS, EVERYWHERE, EVERYWHERE, EVERYWHERE, EVERYWHERE, drawing),
        BY_ROW,
        GROWTH_BY_ROW,
        EVERYWHERE,
    )
    step = on_mesh(mesh, lambda *given: grow_dense(plan, shape, *given), inputs, GROWTH_BY_ROW)
    return step(rules, columns, targets, growth, until_depth)


def _begin_sorted(
    mesh: Mesh | None,
    plan: Plan,
    capacity: int,
    weighted: bool,
    at_root: bool,
    rules: Rules,
    columns: Columns,
    growth: Growth,
) -> tuple[Growth, Order | None]:
    def step(rules: Rules, columns: Columns, growth: Growth) -> tuple[Growth, Order | None]:
        nodes = with_capacity(plan, rules, growth.nodes, capacity, weighted)
        growth = growth._replace(nodes=nodes)
        return sort_rows(plan, columns, growth, at_root) if plan.keeps_order else (growth, None)

    inputs = EVERYWHERE, COLUMNS_BY_FEATURE, EVERYWHERE
    return on_mesh(mesh, step, inputs, (EVERYWHERE, _spread_of_order(plan)))(rules, columns, growth)


# At the root the nodes keep their size, so their memory can be reused.
begin_sorted = jax.jit(_begin_sorted, static_argnums=range(5))
begin_sorted_in_place = jax.jit(_begin_sorted, static_argnums=range(5), donate_argnums=7)


@jax.jit(static_argnums=(0, 1), donate_argnums=(5, 6))
def sorted_levels(
    mesh: Mesh | None,
    plan: Plan,
    rules: Rules,
    columns: Columns,
    targets: Targets,
    growth: Growth,
    order: Order | None,
    until_depth: Any,
) -> tuple[Growth, Order | None]:
    inputs = (
        EVERYWHERE,
        COLUMNS_BY_FEATURE,
        EVERYWHERE,
        EVERYWHERE,
        _spread_of_order(plan),
        EVERYWHERE,
    )
    outputs = EVERYWHERE, _spread_of_order(plan)

    def step(*given: Any) -> tuple[Growth, Order | None]:
        if plan.keeps_order:
            return grow_sorted(plan, *given)
        return grow_resorted(plan, *given[:4], *given[5:]), None

    return on_mesh(mesh, step, inputs, outputs)(rules, columns, targets, growth, order, until_depth)


def make_room_for(kind: Hashable) -> None:
    """Forget the compiled stages when there are too many kinds of them.

    Each takes hundreds of memory maps, and XLA aborts the process at Linux's limit of 65,530.
    """
    if kind not in _kinds and len(_kinds) >= MOST_KINDS:
        _kinds.clear()
        for stage in (
            start,
            dense_levels,
            begin_sorted,
            begin_sorted_in_place,
            sorted_levels,
            tally,
            leaves,
        ):
            stage.clear_cache()  # type: ignore[attr-defined]
    _kinds.add(kind)


def _spread_of_order(plan: Plan) -> Order | None:
    return Order(BY_ROW, EVERYWHERE) if plan.keeps_order else None


def spread_features(mesh: Mesh, columns: Columns) -> Columns:
    """Give each device all the rows of some columns. A column is repeated to even them out."""
    shares = []
    for kind in map(np.asarray, (columns.numeric, columns.categorical)):
        each = -(-len(kind) // mesh.size)
        shares.append(
            kind[np.minimum(np.arange(each * mesh.size), len(kind) - 1)].reshape(mesh.size, each)
        )
    features = np.concatenate(shares, axis=1).ravel()
    held = np.arange(len(features) // mesh.size, dtype=np.int32)
    numeric, categorical = np.split(held, [shares[0].shape[1]])
    return Columns(_exchange(mesh, columns.codes, features), numeric, categorical, features)  # type: ignore[arg-type]


@jax.jit(static_argnums=0)
def codes_by_row(mesh: Mesh | None, codes: Array, chosen: Array) -> Array:
    step = on_mesh(
        mesh, lambda codes, chosen: codes[chosen].T, (BY_ROW_OF_COLUMNS, EVERYWHERE), BY_ROW
    )
    return step(codes, chosen)


@jax.jit(static_argnums=0)
def _exchange(mesh: Mesh, codes: Array, features: Array) -> Array:
    def step(codes: Array, features: Array) -> Array:
        return lax.all_to_all(codes[features], AXIS, 0, 1, tiled=True)

    return on_mesh(mesh, step, (BY_ROW_OF_COLUMNS, EVERYWHERE), BY_ROW)(codes, features)


@jax.jit(static_argnums=(0, 1))
def tally(
    mesh: Mesh | None, plan: Plan, routes: Routes, codes: Array, targets: Targets, is_chosen: Array
) -> Array:
    inputs = EVERYWHERE, BY_ROW_OF_COLUMNS, BY_ROW, BY_ROW
    step = on_mesh(mesh, lambda *given: tally_leaves(plan, *given), inputs, EVERYWHERE)
    return step(routes, codes, targets, is_chosen)


@jax.jit(static_argnums=(0, 1))
def leaves(mesh: Mesh | None, plan: Plan, routes: Routes, codes: Array, is_chosen: Array) -> Array:
    def step(routes: Routes, codes: Array, is_chosen: Array) -> Array:
        return find_leaves(routes, codes, is_chosen, plan.backend)[0]

    inputs = EVERYWHERE, BY_ROW_OF_COLUMNS, BY_ROW
    return on_mesh(mesh, step, inputs, BY_ROW)(routes, codes, is_chosen)

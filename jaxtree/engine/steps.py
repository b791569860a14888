"""The core's growth steps as programs: for one tree or a group, on one device or a mesh.

On a mesh the dense scan splits the rows and sums integer histograms. The sorted scan splits the
features, since its order cannot be summed across devices.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh

from jaxtree.core.growth import proposals, stages
from jaxtree.core.growth.candidates import BestCuts
from jaxtree.core.growth.level import Growth
from jaxtree.core.growth.plan import Plan, Scan
from jaxtree.core.growth.problem import Columns, Drawing, Problem, Targets
from jaxtree.core.growth.sorted.order import Order
from jaxtree.core.growth.stages import StageState
from jaxtree.engine.placement import AXIS, BY_ROW, BY_ROW_OF_COLUMNS, EVERYWHERE, on_mesh
from jaxtree.engine.team import shares_of
from jaxtree.kernels.programs import LARGE, MEDIUM, program


@program(MEDIUM)
def first_stage(
    problem: Problem, is_included: Array, *, plan: Plan, mesh: Mesh | None
) -> StageState:
    step = functools.partial(stages.first_stage, plan)
    return _spread(step, mesh, problem, is_included, BY_ROW, _state_spread(Scan.DENSE))


@program()
def end_subtracting(problem: Problem, state: StageState, *, mesh: Mesh | None) -> StageState:
    by_row = _state_spread(Scan.DENSE)
    return _spread(stages.end_subtracting, mesh, problem, state, by_row, by_row)


def _next_stage(
    problem: Problem, state: StageState, *, plan: Plan, mesh: Mesh | None, at_root: bool
) -> StageState:
    step = functools.partial(stages.next_stage, plan, at_root=at_root, in_batch=_is_group(problem))
    after = _state_spread(plan.stage.scan)
    return _spread(step, mesh, problem, state, after._replace(order=None), after, plan.stage.scan)


next_stage = program(MEDIUM)(_next_stage)
# At the root the nodes keep their size, so their memory can be reused.
next_stage_in_place = program(MEDIUM, donate=("state",))(_next_stage)


@program(LARGE, donate=("state",))
def grow_levels(
    problem: Problem, state: StageState, until_depth: Array, *, plan: Plan, mesh: Mesh | None
) -> StageState:
    step = functools.partial(stages.grow_levels, plan, until_depth=until_depth)
    spread = _state_spread(plan.stage.scan)
    return _spread(step, mesh, problem, state, spread, spread, plan.stage.scan)


@program(LARGE)
def propose(
    problem: Problem, is_included: Array, depth: Array, *, plan: Plan, mesh: Mesh | None
) -> BestCuts:
    by_row = _problem_spread(problem, Scan.DENSE), BY_ROW, EVERYWHERE
    inputs = by_row if plan.stage.scan.is_dense else EVERYWHERE
    step = functools.partial(proposals.propose, plan)
    return on_mesh(mesh, step, inputs, EVERYWHERE)(problem, is_included, depth)


def stacked[State](members: list[State]) -> State:
    """A group's arrays along a first axis. A lone tree has no such axis."""
    if len(members) == 1:
        return members[0]
    if all(isinstance(leaf, Array) for leaf in jax.tree.leaves(members[0])):
        return _stacked_on_device(members)
    return jax.tree.map(lambda *own: np.stack(own), *members)


def spread_features(mesh: Mesh, columns: Columns) -> Columns:
    """Give each device all the rows of some columns. A column is repeated to even them out."""
    shares = [shares_of(np.asarray(kind), mesh.size) for kind in columns[1:3]]
    features = np.concatenate(shares, axis=1).ravel()
    held = np.arange(len(features) // mesh.size, dtype=np.int32)
    numeric, categorical = np.split(held, [shares[0].shape[1]])
    codes = _exchange(columns.codes, features, mesh=mesh)
    return Columns._make((codes, numeric, categorical, features, None, columns.drawing, None))


@program()
def codes_by_row(codes: Array, chosen: Array, *, mesh: Mesh | None) -> Array:
    inputs = BY_ROW_OF_COLUMNS, EVERYWHERE
    return on_mesh(mesh, lambda codes, chosen: codes[chosen].T, inputs, BY_ROW)(codes, chosen)


def target_axes(targets: Targets) -> Targets:
    """For `vmap`: the trees of a group share `y`, and may share the weights."""
    return Targets(None, 0 if np.ndim(targets.weight) == 2 else None)  # type: ignore[arg-type]


def _spread[State](
    step: Callable[[Problem, State], StageState],
    mesh: Mesh | None,
    problem: Problem,
    own: State,
    own_spread: object,
    result_spread: StageState,
    scan: Scan = Scan.DENSE,
) -> StageState:
    """`step(problem, own)`, on each device's part and for each tree of a group."""
    step = on_mesh(mesh, step, (_problem_spread(problem, scan), own_spread), result_spread)
    if _is_group(problem):
        step = jax.vmap(step, (Problem(0, None, target_axes(problem.targets)), 0))  # type: ignore[arg-type]
    return step(problem, own)


def _problem_spread(problem: Problem, scan: Scan) -> Problem:
    if not scan.is_dense:
        columns = Columns(BY_ROW, EVERYWHERE, EVERYWHERE, BY_ROW, EVERYWHERE, EVERYWHERE)
        return Problem(EVERYWHERE, columns, EVERYWHERE)
    drawing = problem.columns.drawing and Drawing(BY_ROW, EVERYWHERE)
    columns = Columns(BY_ROW_OF_COLUMNS, EVERYWHERE, EVERYWHERE, EVERYWHERE, EVERYWHERE, drawing)
    return Problem(EVERYWHERE, columns, BY_ROW)


def _state_spread(scan: Scan) -> StageState:
    growth = Growth(EVERYWHERE, EVERYWHERE, BY_ROW if scan.is_dense else EVERYWHERE)
    return StageState(
        growth, EVERYWHERE, Order(BY_ROW, EVERYWHERE) if scan is Scan.SORTED else None
    )


def _is_group(problem: Problem) -> bool:
    return np.ndim(problem.rules.max_depth) == 1


@program()
def _stacked_on_device[State](members: list[State]) -> State:
    return jax.tree.map(lambda *own: jnp.stack(own), *members)


@program()
def _exchange(codes: Array, features: Array, *, mesh: Mesh) -> Array:
    def step(codes: Array, features: Array) -> Array:
        return lax.all_to_all(codes[features], AXIS, 0, 1, tiled=True)

    return on_mesh(mesh, step, (BY_ROW_OF_COLUMNS, EVERYWHERE), BY_ROW)(codes, features)

"""Growing a batch of trees, a few levels at a time so that it can be watched and ended."""

import functools
import itertools
import operator
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import NamedTuple, TypeVar

import jax
import numpy as np
from jax import Array

from jaxtree.core.growth.level import has_room
from jaxtree.core.growth.nodes import Level, Nodes, as_tree
from jaxtree.core.growth.plan import Plan, Scan
from jaxtree.core.growth.problem import UNLIMITED, Columns, Drawing, Problem, Rules
from jaxtree.core.growth.stages import StageState
from jaxtree.core.tree import Tree, keep_splits, without_unused_slots
from jaxtree.engine import steps
from jaxtree.engine.best_first import best_first_splits
from jaxtree.engine.coding import ADVICE, Coded
from jaxtree.engine.layout import Batch, Layout, Method
from jaxtree.engine.team import Team, shares_of
from jaxtree.engine.weighing import weigh_rows
from jaxtree.kernels.blocks import bucket
from jaxtree.kernels.devices import to_host
from jaxtree.kernels.programs import program
from jaxtree.kernels.threads import in_threads, stop_if_abandoned
from jaxtree.kernels.tuning import tuning_for

Result = TypeVar("Result")


class _Job(NamedTuple):
    coded: Coded
    method: Method
    layout: Layout
    columns: Callable[[bool], Columns]  # for the dense scan, or for the sorted one
    shares: list[Columns]  # for the threads of a team
    advance: Callable[[float], object]


def grow(
    coded: Coded,
    method: Method,
    batch: Batch,
    layout: Layout,
    advance: Callable[[float], object],
    then: Callable[[range, list[Tree]], list[Result]],
) -> Generator[Result, None, None]:
    """What `then(places in the batch, trees)` makes of each group, in order, as it is asked for.

    The trees' thresholds are codes. `advance` is told of the work that is done, in trees. The
    trees do not depend on how the layout divides the batch.
    """
    shares, mesh = _shares_of_columns(coded, layout), coded.placement.mesh

    @functools.cache
    def columns(is_dense: bool) -> Columns:
        return shares[0] if is_dense or mesh is None else steps.spread_features(mesh, shares[0])

    def grow_group(first: int) -> list[Result]:
        members = range(first, min(first + size, len(batch.rules)))
        # The last tree is repeated in a short group, which then shares the others' programs.
        filled = [*members, *[members[-1]] * (size - len(members))]
        job = _Job(
            coded, method, layout, columns, shares, lambda done: advance(done * len(members))
        )
        trees = _grow_group(
            job, [batch.rules[i] for i in filled], list(map(batch.row_counts, filled))
        )
        return then(members, trees[: len(members)])

    size = layout.group_size
    firsts = range(0, len(batch.rules), size)
    with closing(in_threads(grow_group, firsts, layout.thread_count)) as groups:
        yield from itertools.chain.from_iterable(groups)


def _grow_group(job: _Job, rules: list[Rules], row_counts: list[Array]) -> list[Tree]:
    (coded, method, layout, _, shares, advance), leaves = job, job.method.max_leaf_nodes
    mesh, row_count, (plan, *later) = coded.placement.mesh, coded.placement.row_count, layout.stages
    if leaves is not None:  # a node that pruning will remove still uses up its share of the leaves
        rules = [
            own._replace(max_depth=min(int(own.max_depth), leaves - 1), least_risk=0.0)
            for own in rules
        ]
    is_budgeted = leaves is not None and 64 * leaves < row_count > 4096
    cells = coded.placement.capacity * plan.feature_count * plan.sums_per_cut
    levels_a_step = 1 if is_budgeted else max(1, plan.tuning.step_cells // cells)
    targets, is_included = weigh_rows(plan, coded.targets, row_counts, method.class_weight)
    problem = Problem(steps.stacked(rules), job.columns(True), targets)
    state = steps.first_stage(problem, is_included, plan=plan, mesh=mesh)
    team = Team(shares) if len(shares) > 1 else None
    if team:
        problem = jax.device_put(problem, coded.placement.device)  # once, not at every call
        state = team.begin_stage(problem, state, plan, at_root=True)
    elif not plan.stage.scan.is_dense:
        problem = problem._replace(columns=job.columns(False))
        begin = steps.next_stage_in_place if mesh is None else steps.next_stage
        state = begin(problem, state, plan=plan, mesh=mesh, at_root=True)
    level, done = Level(*np.array([0, 1, 0])), 0.0
    while (level.start < level.stop).any():
        stop_if_abandoned()
        while not has_room(plan, problem.rules.max_depth, level).all():
            if not later:
                raise MemoryError(
                    f"The tree has {level.stop.max():,} nodes at depth {level.depth.max()}, and "
                    f"there is no memory for another level. {ADVICE}"
                )
            plan = later.pop(0)
            if team:
                state = team.begin_stage(problem, state, plan, at_root=False)
            else:
                problem, state = _next_stage(job, plan, problem, state)
        if team:
            state = team.grow_level(problem, state)
        else:
            until = np.int32(level.depth.max() + levels_a_step)
            state = steps.grow_levels(problem, state, until, plan=plan, mesh=mesh)
        level = to_host(state.growth.level)
        if is_budgeted and (level.start < level.stop).any():
            so_far = _trees_on_host(state.growth.nodes, level)
            rules = [_within_budget(*pair, leaves) for pair in zip(rules, so_far, strict=True)]
            problem = problem._replace(rules=steps.stacked(rules))
        share = _share_done(level, int(np.max(problem.rules.max_depth)), row_count)
        advance(share - done)
        done = share
    trees = _trees_on_host(state.growth.nodes, level)
    del state, team  # the order of the rows is large, and no longer needed
    return [_finished(tree, leaves) for tree in trees]


def _next_stage(
    job: _Job, plan: Plan, problem: Problem, state: StageState
) -> tuple[Problem, StageState]:
    mesh = job.coded.placement.mesh
    if state.parents is not None and plan.stage.scan is not Scan.SUBTRACTING:
        state = steps.end_subtracting(problem, state, mesh=mesh)
    problem = problem._replace(columns=job.columns(plan.stage.scan.is_dense))
    return problem, steps.next_stage(problem, state, plan=plan, mesh=mesh, at_root=False)


def _shares_of_columns(coded: Coded, layout: Layout) -> list[Columns]:
    is_categorical, is_few = coded.schema.is_categorical, layout.is_few_valued
    placement, features = coded.placement, np.arange(len(is_few), dtype=np.int32)
    kinds = ~is_categorical & ~is_few, is_categorical, is_few
    places = None
    if layout.stages[0].random_cuts and kinds[0].any():
        places = coded.book.code_positions(coded.numeric_codes)
        places = places if placement.mesh else jax.device_put(places, placement.device)

    def share(numeric: np.ndarray, categorical: np.ndarray, few: np.ndarray) -> Columns:
        drawing = None
        if places is not None:
            by_row = steps.codes_by_row(coded.codes, numeric, mesh=placement.mesh)
            drawing = Drawing._make((by_row, places))
        few_valued = few if len(few) else None
        kinds = numeric, categorical, features, few_valued
        return Columns._make((coded.codes, *kinds, drawing, None))

    return list(map(share, *(shares_of(features[kind], layout.team_size) for kind in kinds)))


def _share_done(level: Level, max_depth: int, row_count: int) -> float:
    """A guess, since a tree's depth is not known beforehand."""
    if (level.start == level.stop).all():
        return 1.0
    depth = int(level.depth.max())
    return max(depth / (max_depth + 1), 1 - np.exp(-depth / np.log2(row_count + 1)))


def _within_budget(rules: Rules, tree: Tree, max_leaf_nodes: int | None) -> Rules:
    """Best-first growth will take no split weaker than the weakest that it would take now."""
    weakest = best_first_splits(tree, max_leaf_nodes or UNLIMITED)[1] * (1 - 1e-9)
    least_decrease = max(float(rules.min_impurity_decrease), weakest)
    return rules._replace(min_impurity_decrease=least_decrease, least_risk=weakest)


def _finished(tree: Tree, max_leaf_nodes: int | None) -> Tree:
    if not tree.is_used[0]:
        raise ValueError("No training row has a weight above zero, in the table or in one fold.")
    if max_leaf_nodes is not None:
        tree = keep_splits(tree, best_first_splits(tree, max_leaf_nodes)[0])
    # A view would keep the whole of a device's buffer alive.
    tree = without_unused_slots(tree)
    return jax.tree.map(lambda array: array if array.base is None else array.copy(), tree)


def _trees_on_host(nodes: Nodes, level: Level) -> Iterator[Tree]:
    nodes, is_group = nodes._replace(accumulators=None), level.stop.ndim == 1  # type: ignore[arg-type]
    if not tuning_for(next(iter(nodes.left.devices()))).is_scalar:
        nodes = _first_nodes(nodes, count=bucket(int(level.stop.max())), axis=int(is_group))
    nodes = to_host(nodes)
    for index, stop in enumerate(level.stop.ravel().tolist()):
        place = (index, slice(stop)) if is_group else slice(stop)
        yield as_tree(jax.tree.map(operator.itemgetter(place), nodes))


@program()
def _first_nodes(nodes: Nodes, *, count: int, axis: int) -> Nodes:
    return jax.tree.map(lambda array: array[(slice(None),) * axis + (slice(count),)], nodes)

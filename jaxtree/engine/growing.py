"""Growing a batch of trees, a few levels at a time so that it can be watched and ended."""

import functools
import itertools
import operator
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import NamedTuple

import jax
import numpy as np

from jaxtree.core.growth.nodes import Level, Nodes, as_tree
from jaxtree.core.growth.problem import UNLIMITED, Columns, Drawing, Problem, Rules
from jaxtree.core.tree import Tree, keep_splits, without_unused_slots
from jaxtree.engine import steps
from jaxtree.engine.best_first import best_first_splits
from jaxtree.engine.coding import Coded
from jaxtree.engine.grower import Grower
from jaxtree.engine.layout import Batch, Layout, Method
from jaxtree.engine.parts import grow_in_parts, may_divide, share_out
from jaxtree.engine.team import Team, shares_of
from jaxtree.engine.weighing import weigh_rows
from jaxtree.kernels.blocks import AnyArray, bucket
from jaxtree.kernels.devices import to_host
from jaxtree.kernels.programs import program
from jaxtree.kernels.threads import in_threads
from jaxtree.kernels.tuning import tuning_for


class _Job(NamedTuple):
    coded: Coded
    method: Method
    layout: Layout
    columns: Callable[[bool], Columns]  # for the dense scan, or for the sorted one
    shares: Callable[[int], list[Columns]]  # for so many threads
    advance: Callable[[float], object]


def grow[Result](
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
    mesh, shares = coded.placement.mesh, column_sharer(coded, layout)

    @functools.cache
    def columns(is_dense: bool) -> Columns:
        (whole,) = shares(1)
        return whole if is_dense or mesh is None else steps.spread_features(mesh, whole)

    columns(True)  # before any thread asks

    def grow_group(first: int) -> list[Result]:
        members = range(first, min(first + size, len(batch.rules)))
        # The last tree is repeated in a short group, which then shares the others' programs.
        filled = [*members, *[members[-1]] * (size - len(members))]
        job = _Job(
            coded, method, layout, columns, shares, lambda done: advance(done * len(members))
        )
        trees = _grow_group(job, [batch.rules[i] for i in filled], batch.row_counts(filled))
        return then(members, trees[: len(members)])

    size = layout.group_size
    firsts = range(0, len(batch.rules), size)
    with closing(in_threads(grow_group, firsts, layout.thread_count)) as groups:
        yield from itertools.chain.from_iterable(groups)


def _grow_group(job: _Job, rules: list[Rules], row_counts: AnyArray) -> list[Tree]:
    (coded, method, layout, columns, shares, advance), leaves = job, job.method.max_leaf_nodes
    mesh, row_count, plan = coded.placement.mesh, coded.placement.row_count, layout.stages[0]
    if leaves is not None:  # a node that pruning will remove still uses up its share of the leaves
        rules = [
            own._replace(max_depth=min(int(own.max_depth), leaves - 1), least_risk=0.0)
            for own in rules
        ]
    is_budgeted = leaves is not None and 64 * leaves < row_count > 4096
    targets, is_included = weigh_rows(plan, coded.targets, row_counts, method.class_weight)
    problem = Problem(steps.stacked(rules), columns(True), targets)
    team = Team(shares(layout.team_size)) if layout.team_size > 1 else None
    grower, done = Grower(layout.stages, problem, columns, mesh, team), 0.0
    del team  # the grower lets go of it
    grower.plant(is_included)
    while grower.is_growing:
        is_divisible = may_divide(layout, grower)
        if is_divisible and (owners := share_out(layout, grower, rules[0])) is not None:
            each = functools.partial(advance, (1 - done) / layout.part_count)
            return [_finished(as_tree(grow_in_parts(layout, grower, owners, each)), None)]
        grower.step(1 if is_budgeted or is_divisible else None)
        if is_budgeted and grower.is_growing:
            so_far = _trees_on_host(grower.state.growth.nodes, grower.level)
            rules = [_within_budget(*pair, leaves) for pair in zip(rules, so_far, strict=True)]
            grower.problem = grower.problem._replace(rules=steps.stacked(rules))
        share = _share_done(grower.level, int(grower.max_depth.max()), row_count)
        advance(share - done)
        done = share
    trees = _trees_on_host(grower.release().nodes, grower.level)
    return [_finished(tree, leaves) for tree in trees]


def column_sharer(coded: Coded, layout: Layout) -> Callable[[int], list[Columns]]:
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
            is_dense = layout.stages[0].stage.scan.is_dense
            by_row = (
                steps.codes_by_row(coded.codes, numeric, mesh=placement.mesh) if is_dense else None
            )
            drawing = Drawing._make((by_row, places))
        few_valued = few if len(few) else None
        return Columns._make(
            (coded.codes, numeric, categorical, features, few_valued, drawing, None)
        )

    @functools.cache
    def shares(count: int) -> list[Columns]:
        return list(map(share, *(shares_of(features[kind], count) for kind in kinds)))

    return shares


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
    is_in_numpy = tuning_for(next(iter(nodes.left.devices()))).is_scalar
    count = bucket(int(level.stop.max()))
    found = to_host(nodes if is_in_numpy else _first_as_trees(nodes, count=count))
    for index, stop in enumerate(level.stop.ravel().tolist()):
        place = (index, slice(stop)) if is_group else slice(stop)
        own = jax.tree.map(operator.itemgetter(place), found)
        yield as_tree(own) if is_in_numpy else own


@program()
def _first_as_trees(nodes: Nodes, *, count: int) -> Tree:
    """On an accelerator, which would otherwise wait for many passes of NumPy over a large tree."""

    def first(nodes: Nodes) -> Tree:
        return as_tree(jax.tree.map(lambda array: array[:count], nodes))

    return jax.vmap(first)(nodes) if nodes.left.ndim == 2 else first(nodes)

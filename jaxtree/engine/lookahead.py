"""Choosing each split by the subtree that it leads to.

Level by level, every node tries several cuts. The j-th cuts of all the level's nodes share one
tree of a batch, which is finished greedily below them. Each node keeps the cut whose subtree is
best, so the whole tree never gets worse.
"""

import dataclasses
from collections.abc import Callable, Generator
from typing import NamedTuple

import jax
import numpy as np

from jaxtree.core.criteria.classes import ChiSquared
from jaxtree.core.growth.candidates import NO_CUT, TIE, TIE_SHARE, is_first_tier
from jaxtree.core.growth.nodes import as_top_splits
from jaxtree.core.growth.plan import Plan, Scan, Stage
from jaxtree.core.growth.problem import Columns, Problem, Rules, TopSplits
from jaxtree.core.tree import (
    NO_NODE,
    Tree,
    keep_splits,
    set_words,
    splits_by_depth,
    without_unused_slots,
)
from jaxtree.engine import steps
from jaxtree.engine.best_first import best_first_splits
from jaxtree.engine.coding import Coded
from jaxtree.engine.growing import column_sharer, grow
from jaxtree.engine.layout import Batch, Layout, Method, plan_layout
from jaxtree.engine.weighing import weigh_rows
from jaxtree.inputs.memory import require_memory
from jaxtree.kernels.blocks import AnyArray, bucket, power_below
from jaxtree.kernels.devices import to_host
from jaxtree.kernels.threads import core_count, in_threads


class Lookahead(NamedTuple):
    width: int  # how many cuts a node tries
    ccp_alpha: float
    error_risk: Callable[[Tree], np.ndarray] | None  # each node's, where pruning is not on impurity


class _Cuts(NamedTuple):
    """`BestCuts` in NumPy."""

    packed: np.ndarray
    level_set: np.ndarray


class _Member(NamedTuple):
    """One tree of a batch, for which more are grown."""

    coded: Coded
    method: Method
    rules: Rules
    row_counts: AnyArray
    has_repeats: bool

    def grown(self, tops: list[TopSplits]) -> Generator[Tree, None, None]:
        def row_counts(members: list[int]) -> AnyArray:
            return steps.stacked([self.row_counts] * len(members))

        batch = Batch(
            [self.rules._replace(top_splits=top) for top in tops], row_counts, self.has_repeats
        )
        layout = plan_layout(self.coded, self.method, batch)
        return grow(self.coded, self.method, batch, layout, lambda _: None, lambda _, trees: trees)


def grow_looking_ahead[Result](
    coded: Coded,
    method: Method,
    lookahead: Lookahead,
    batch: Batch,
    layout: Layout,
    advance: Callable[[float], object],
    then: Callable[[range, list[Tree]], list[Result]],
) -> Generator[Result, None, None]:
    """As `grow`, which it is for a width of 1."""
    if lookahead.width == 1:
        yield from grow(coded, method, batch, layout, advance, then)
        return
    for index, rules in enumerate(batch.rules):
        member = _Member(coded, method, rules, batch.row_counts([index]), batch.has_repeats)
        yield from then(range(index, index + 1), [_best_tree(member, lookahead, layout, advance)])


def _best_tree(
    member: _Member, lookahead: Lookahead, layout: Layout, advance: Callable[[float], object]
) -> Tree:
    leaves, depth = member.method.max_leaf_nodes, int(member.rules.max_depth)
    if leaves is not None:  # the budget is spent afterwards, best first
        depth = min(depth, leaves - 1)
        rules = member.rules._replace(max_depth=depth, least_risk=0.0)
        member = member._replace(method=member.method._replace(max_leaf_nodes=None), rules=rules)
    nothing = TopSplits(*_no_cuts(member, 0), 0)
    (greedy,) = member.grown([nothing])
    tree, done, judge = greedy, 0.0, lookahead
    if leaves is not None and lookahead.error_risk is None:  # what a leaf must gain to be afforded
        judge = judge._replace(ccp_alpha=max(judge.ccp_alpha, best_first_splits(greedy, leaves)[1]))
    # At the last level, the greedy cut already leaves the least impurity.
    is_last_known = lookahead.error_risk is None and not isinstance(
        member.method.criterion, ChiSquared
    )
    for level in range(depth - is_last_known):
        if level > tree.max_depth:
            break
        if tree.impurity[tree.depth == level].any():
            tree = _with_best_cuts(member, judge, layout, tree, level)
        advance(1 / depth)
        done += 1 / depth
    advance(1 - done)
    if leaves is None:
        return tree
    budgeted = (
        without_unused_slots(keep_splits(own, best_first_splits(own, leaves)[0]))
        for own in (greedy, tree)
    )
    return min(budgeted, key=lambda own: _pruned_risks(own, lookahead)[0])


def _with_best_cuts(
    member: _Member, lookahead: Lookahead, layout: Layout, tree: Tree, depth: int
) -> Tree:
    start, stop = np.searchsorted(tree.depth, [depth, depth + 1]).tolist()
    above = without_unused_slots(keep_splits(tree, tree.depth <= depth))
    top = as_top_splits(above, len(_no_cuts(member, stop + 2 * (stop - start))[0]), depth + 1)
    own = _Cuts(
        np.asarray(top.packed)[start:stop] * tree.is_split[start:stop, None],
        above.level_set[start:stop],
    )
    proposed = _proposed(member, layout, top, depth, stop - start)
    rivals = _rivals(proposed, own, lookahead.width - 1)
    if not rivals:
        return tree
    least, chosen = _pruned_risks(tree, lookahead)[start:stop], jax.tree.map(np.copy, own)
    margin = TIE_SHARE * _risks(tree, lookahead)[start:stop]
    for cuts, grown in zip(
        rivals, member.grown([_with_level(top, start, cuts) for cuts in rivals]), strict=True
    ):
        risks = _pruned_risks(grown, lookahead)[start:stop]
        wins = (cuts.packed[:, 0] != NO_CUT) & (risks < least - margin)
        least[wins], chosen.packed[wins], chosen.level_set[wins] = (
            risks[wins],
            cuts.packed[wins],
            cuts.level_set[wins],
        )
    if (chosen.packed == own.packed).all() and (chosen.level_set == own.level_set).all():
        return tree
    (tree,) = member.grown([_with_level(top, start, chosen)])
    return tree


def _proposed(member: _Member, layout: Layout, top: TopSplits, depth: int, width: int) -> _Cuts:
    """[columns, thirds, nodes] in NumPy, with the columns in order."""
    coded, plan = member.coded, _proposing_plan(member.coded, layout, len(top.left), width)
    cells = 3 * plan.feature_count * plan.stage.widest_level * (32 + 4 * plan.set_words)
    require_memory(4 * cells, f"Looking ahead from {width:,} nodes", "Lower max_depth.")
    targets, is_included = weigh_rows(
        plan, coded.targets, member.row_counts, member.method.class_weight
    )
    rules, mesh = member.rules._replace(top_splits=top), coded.placement.mesh
    count = core_count() if plan.tuning.is_scalar and mesh is None else 1
    shares = column_sharer(
        coded, layout._replace(is_few_valued=np.zeros_like(layout.is_few_valued))
    )(count)

    def propose(columns: Columns) -> _Cuts:
        problem = Problem(rules, columns, targets)
        found = steps.propose(problem, is_included, np.int32(depth), plan=plan, mesh=mesh)
        return _Cuts._make(to_host(found))

    columns = np.concatenate([kind for own in shares for kind in (own.numeric, own.categorical)])
    order = np.unique(columns, return_index=True)[1]
    return jax.tree.map(
        lambda *own: np.concatenate(own)[order, :, :width], *in_threads(propose, shares, count)
    )


def _proposing_plan(coded: Coded, layout: Layout, capacity: int, width: int) -> Plan:
    """One column at a time, and on a mesh with the rows spread, where the criterion allows."""
    plan, widest = (
        dataclasses.replace(layout.stages[0], drawn_count=0, few_codes=0),
        bucket(width, 32),
    )
    is_dense = plan.stage.scan.is_dense and (plan.stage.widest_level >= 16 or plan.random_cuts)
    slots = min(
        32, power_below(max(2, plan.tuning.pass_cells // (plan.code_count * plan.sums_per_cut)))
    )
    if is_dense or (coded.placement.mesh and not plan.is_ranked):
        return plan.at(Stage(Scan.DENSE, capacity + widest, widest, slots))
    return dataclasses.replace(plan, axis=None).at(
        Stage(Scan.RESORTED, capacity + widest, widest, slots)
    )


def _rivals(proposed: _Cuts, own: _Cuts, count: int) -> list[_Cuts]:
    """Up to `count` other cuts for each node, with the best first.

    Half of all that a node tries are the best cuts of different columns, so that they differ.
    """
    merit = proposed.packed[..., 0]
    is_useful = is_first_tier(merit)  # not an undrawn column, nor levels that gain less than chance
    merit = np.where(is_useful, merit // (2 * TIE), NO_CUT)
    is_lead = (np.arange(3)[:, None] == merit.argmax(1)[:, None]) & is_useful
    places = np.argsort(np.argsort(-merit.max(1), axis=0, stable=True), axis=0)
    is_lead &= (places < (count + 1) // 2)[:, None]
    is_own = (
        (proposed.packed[..., 1:3] == own.packed[:, 1:3]).all(-1)
        & (proposed.packed[..., 0] & 1 == own.packed[:, 0] & 1)
        & (proposed.level_set == own.level_set).all(-1)
        & (own.packed[:, 0] != NO_CUT)
    )
    width = merit.shape[-1]
    is_tried, is_lead, merit = (
        array.reshape(-1, width) for array in (is_useful & ~is_own, is_lead, merit)
    )
    order = np.lexsort((-merit, ~is_lead, ~is_tried), axis=0)[: min(count, is_tried.sum(0).max())]
    packed, level_set = (array.reshape(len(merit), width, array.shape[-1]) for array in proposed)
    node = np.arange(width)
    return [
        _Cuts(packed[row, node] * is_tried[row, node, None], level_set[row, node]) for row in order
    ]


def _with_level(top: TopSplits, start: int, cuts: _Cuts) -> TopSplits:
    """With other cuts in the level from `start`. A node without one stays a leaf."""
    left, packed, level_set = (np.array(array) for array in top[:3])
    level = slice(start, start + len(cuts.packed))
    left[level] = np.where(cuts.packed[:, 0] != NO_CUT, len(left) - 2, NO_NODE)  # two free slots
    packed[level], level_set[level] = cuts
    return TopSplits(left, packed, level_set, top.whole_levels)


def _no_cuts(member: _Member, node_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size, words = bucket(node_count + 2, 256), set_words(member.coded.category_codes)
    return (
        np.full(size, NO_NODE, np.int32),
        np.zeros((size, 4), np.int64),
        np.zeros((size, words), np.uint32),
    )


def _risks(tree: Tree, lookahead: Lookahead) -> np.ndarray:
    return tree.risk if lookahead.error_risk is None else lookahead.error_risk(tree)


def _pruned_risks(tree: Tree, lookahead: Lookahead) -> np.ndarray:
    """Of each node's subtree as pruning would leave it, with the price of its leaves."""
    least = _risks(tree, lookahead) + lookahead.ccp_alpha
    for nodes in reversed(splits_by_depth(tree)):
        below = least[tree.children_left[nodes]] + least[tree.children_right[nodes]]
        least[nodes] = np.minimum(least[nodes], below)
    return least

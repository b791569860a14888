"""The K + 1 trees of a search as one batch, with what each fold's rows add up to in their nodes."""

import itertools
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from jaxtree.core.criteria import SquaredError
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Rules
from jaxtree.core.tree import Tree, keep_splits, without_unused_slots
from jaxtree.engine.held_out import tally_in_nodes
from jaxtree.engine.layout import Batch, plan_layout
from jaxtree.engine.lookahead import grow_looking_ahead
from jaxtree.engine.steps import stacked
from jaxtree.estimators.pruner import Pruner
from jaxtree.estimators.training import in_data_units
from jaxtree.inputs.memory import require_memory
from jaxtree.inputs.outputs import most_classes
from jaxtree.kernels.blocks import AnyArray
from jaxtree.search.folds import Side
from jaxtree.search.setup import Search


class FoldTree(NamedTuple):
    number: int  # -1 for the tree of all rows, which has no tallies
    tree: Tree
    last_codes: np.ndarray  # thresholds for rows of the coded table
    tallies: dict[Side, np.ndarray]  # shaped as `Tree.value`, or with 3 as in `RegressionTally`
    # Only the sets that are not empty, since with thousands of levels they outweigh all else.
    sets: tuple[np.ndarray, np.ndarray] | None = None

    def slimmed(self) -> "FoldTree":
        nodes, level_set = np.flatnonzero(self.tree.is_categorical), self.tree.level_set
        tree = self.tree.replace(level_set=level_set[:, :0].copy())
        return self._replace(tree=tree, sets=(nodes, level_set[nodes]))

    def cut_back(self, is_kept: np.ndarray) -> "FoldTree":
        """With only some of its splits."""
        tree = keep_splits(self.routable(), is_kept)
        tallies = {side: own[tree.is_used] for side, own in self.tallies.items()}
        last_codes = self.last_codes[tree.is_used]
        return FoldTree(self.number, without_unused_slots(tree), last_codes, tallies).slimmed()

    def by_output(self, value: np.ndarray, side: Side) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each output's part of `value`, whose last axes are those of the tree's, and its tally."""
        tally, counts = self.tallies[side], self.tree.class_counts
        if self.tree.n_outputs == 1:
            return [(value, tally)]
        widths = enumerate(counts or [None] * self.tree.n_outputs)
        return [(value[..., index, :width], tally[:, index, :width]) for index, width in widths]

    def routable(self) -> Tree:
        """The tree with its sets of levels, which `tree` lacks once it is slimmed."""
        if self.sets is None:
            return self.tree
        level_set = np.zeros((len(self.tree.parent), self.sets[1].shape[1]), np.uint32)
        level_set[self.sets[0]] = self.sets[1]
        return self.tree.replace(level_set=level_set)


PrunedFold = tuple[FoldTree, np.ndarray]  # with its collapse alphas


def grow_folds(
    search: Search,
    pruner: Pruner,
    sides: tuple[Side, ...],
    advance: Callable[[float], object],
    keep: bool,
    wanted: range,
    rule_sets: Sequence[Rules] = (),
) -> Generator[PrunedFold, None, None]:
    """The `wanted` folds' trees, with collapse alphas, grown as they are asked for.

    `keep` says that the caller will hold them all, so that there must be memory for that. Given
    `rule_sets`, the same folds are grown under each in turn, in one batch.
    """
    coded, recipe, folds = search.coded, search.recipe, search.folds

    def row_counts(numbers: list[int], members: list[int]) -> AnyArray:
        own = (numbers[member] for member in members)
        return stacked(
            [coded.placement.is_row if n < 0 else folds.row_counts(n, "train") for n in own]
        )

    def tally(plan: Plan, side: Side, grown: list[FoldTree]) -> list[np.ndarray]:
        if side == "train" and _holds_own_tally(search):
            return [_own_tally(search, fold.tree) for fold in grown]
        numbers, trees, last_codes, *_ = map(list, zip(*grown, strict=True))
        counts = [folds.row_counts(number, side) for number in numbers]
        found = tally_in_nodes(coded, plan, trees, last_codes, counts)
        return [
            own if recipe.classes is None else own[..., : most_classes(recipe.classes)]
            for own in found
        ]

    def finish(
        plan: Plan, numbers: list[int], members: range, trees: list[Tree]
    ) -> list[PrunedFold]:
        valued, cuts = in_data_units(coded, recipe, trees), coded.book.last_codes_left(trees)
        grown = [FoldTree(numbers[members[i]], own, cuts[i], {}) for i, own in enumerate(valued)]
        if of_folds := [fold for fold in grown if fold.number >= 0]:
            for side in sides:
                for fold, found in zip(of_folds, tally(plan, side, of_folds), strict=True):
                    if not found[0].any():
                        raise ValueError(
                            f"Fold {fold.number} holds out no row with a weight above zero. "
                            "Use fewer folds."
                        )
                    fold.tallies[side] = found
        if keep and grown[0].number < 0:
            each = sum(
                array.nbytes for array in jax.tree.leaves((trees[0], [trees[0].value] * len(sides)))
            )
            job = f"Keeping {folds.count} folds' trees of about {len(trees[0].parent):,} nodes"
            require_memory(each * folds.count, job, "Lower max_depth, or use fewer folds.")
        return [(fold.slimmed(), pruner.collapse_alphas(fold.tree)) for fold in grown]

    # Beside folds that repeat rows, the tree of all rows would be weighted, and round differently.
    members = [(rules, number) for rules in rule_sets or [recipe.rules] for number in wanted]
    for has_repeats, run in itertools.groupby(
        members, lambda own: folds.has_repeats and own[1] >= 0
    ):
        rules, numbers = map(list, zip(*run, strict=True))
        batch = Batch(rules, partial(row_counts, numbers), has_repeats)
        layout = plan_layout(coded, recipe.method, batch)
        then = partial(finish, layout.stages[0], numbers)
        lookahead = pruner.lookahead(recipe, 0.0 if search.grid is None else search.grid.min())
        yield from grow_looking_ahead(coded, recipe.method, lookahead, batch, layout, advance, then)


def _holds_own_tally(search: Search) -> bool:
    """Whether a tree's own sums are its training rows' plain tally."""
    method, rules = search.recipe.method, search.recipe.rules
    is_plain = search.recipe.classes is not None or method.criterion == SquaredError()
    return is_plain and method.class_weight is None and rules.monotonic_cst is None


def _own_tally(search: Search, tree: Tree) -> np.ndarray:
    weight = tree.weighted_n_node_samples.reshape(-1, *[1] * (tree.value.ndim - 1))
    if search.recipe.classes is None:
        return np.hstack([weight, tree.value, weight * tree.impurity[:, None]])
    tally = np.asarray(tree.value * weight)
    return np.rint(tally, out=tally) if search.dataset.weights is None else tally

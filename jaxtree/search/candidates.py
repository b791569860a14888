"""Cross-validating every combination of a search's parameters, each at every alpha."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from jaxtree.core.growth.problem import Rules
from jaxtree.estimators.pruner import Pruner
from jaxtree.estimators.trees import SingleTree
from jaxtree.search.fold_trees import PrunedFold, grow_folds
from jaxtree.search.folds import SIDES
from jaxtree.search.param_grid import Combination, Family, batch_key, cut_back
from jaxtree.search.reach import grow_as_needed, has_turned, may_stop_early
from jaxtree.search.results import choose, cv_results
from jaxtree.search.setup import Search, fitted_model
from jaxtree.search.validation import Validation, cross_validate


class Validated(NamedTuple):
    combination: Combination
    rules: Rules
    search: Search  # with the combination's parameters
    family_tree: PrunedFold  # of all rows, before it is cut back to `rules`
    found: Validation


class Choice(NamedTuple):
    cv_results: dict[str, Any]
    row: int  # of those
    best: Validated
    alpha_index: int  # in its own grid

    def model(self, pruner: Pruner) -> SingleTree:
        """The tree of all rows, pruned and shrunk as was best."""
        (_, rules, search, family_tree, found), step = self.best, self.alpha_index
        full, alphas = cut_back(family_tree, rules, pruner)
        pruned = pruner.pruned(search.fitted(full.routable()), float(found.grid[step]), alphas)
        return fitted_model(search.model, pruned, float(found.strengths[step]))


def validate_all(
    families: list[Family], pruner: Pruner, advance: Callable[[float], object]
) -> list[Validated]:
    """Families whose depth need not be found first grow in one batch, where their methods agree."""
    batches: dict[object, list[Family]] = {}
    for index, family in enumerate(families):
        is_alone = may_stop_early(family.search, pruner) or family.search.recipe.lookahead > 1
        batches.setdefault(index if is_alone else batch_key(family), []).append(family)
    found = itertools.chain(*(_validate_batch(own, pruner, advance) for own in batches.values()))
    return sorted(found, key=lambda own: own.combination.number)


def choose_among(validated: list[Validated]) -> Choice:
    """Given alphas are crossed with the combinations in `GridSearchCV`'s order."""
    search, name = validated[0].search, next(iter(validated[0].search.scorers))
    sizes = [len(own.found.grid) for own in validated]
    owner, step = np.repeat(np.arange(len(sizes)), sizes), np.concatenate([*map(np.arange, sizes)])
    part, first = np.array(
        [(own.combination.part, own.combination.step or 0) for own in validated]
    )[owner].T
    order = (
        np.arange(len(owner)) if search.grid is None else np.lexsort((owner, first + step, part))
    )

    def joined(arrays: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate(list(arrays))[order]

    grid, strengths, leaves = (joined(own.found[field] for own in validated) for field in range(3))  # type: ignore[misc]
    scores = {
        key: joined(own.found.scores[key][0] for own in validated)
        for key in validated[0].found.scores
    }
    candidates = [
        {"ccp_alpha": alpha} | validated[own].combination.parameters
        for alpha, own in zip(grid.tolist(), owner[order].tolist(), strict=True)
    ]
    results = cv_results(candidates, scores) | {"n_leaves": leaves}
    if any(own.search.model.shrinkage == "auto" for own in validated):
        results["shrinkage"] = strengths
    simplicity = np.argsort(np.lexsort((-np.arange(len(grid)), grid, -leaves)))
    index = int(choose(scores["test", name], simplicity, search.model.selection))
    return Choice(results, index, validated[owner[order[index]]], int(step[order[index]]))


def _validate_batch(
    families: list[Family], pruner: Pruner, advance: Callable[[float], object]
) -> Iterator[Validated]:
    search = families[0].search
    keep = any(len(own.members) > 1 or own.search.model.shrinkage == "auto" for own in families)
    if len(families) == 1:
        yield from grow_as_needed(
            search,
            pruner,
            SIDES,
            advance,
            keep,
            scenarios=[(pruner, [search.recipe.cost_matrix])],
            evaluate=lambda search, trees: _validate(
                families[0]._replace(search=search), pruner, trees
            ),
        )
        return
    everyone, rules = range(-1, search.folds.count), [own.search.recipe.rules for own in families]
    with closing(grow_folds(search, pruner, SIDES, advance, keep, everyone, rules)) as trees:
        for family in families:
            yield from _validate(family, pruner, itertools.islice(trees, len(everyone)))[0]


def _validate(
    family: Family, pruner: Pruner, trees: Iterator[PrunedFold]
) -> tuple[list[Validated], bool]:
    """Also says whether the best combination's curve has turned."""
    search, full = family.search, next(trees)
    folds = trees if len(family.members) == 1 else list(trees)
    scorers = {(side, name): own for name, own in search.scorers.items() for side in SIDES}
    validated = []
    for combination, rules in family.members:
        own = search._replace(model=combination.model)
        cut = (cut_back(fold, rules, pruner) for fold in folds)
        alphas, matrices = cut_back(full, rules, pruner)[1], [search.recipe.cost_matrix]
        found = cross_validate(own, pruner, alphas, cut, scorers, matrices)
        validated.append(Validated(combination, rules, own, full, found))
    curves = [own.found.scores[next(iter(scorers))] for own in validated]
    best = max(curves, key=lambda curve: np.nan_to_num(curve.mean(-1), nan=-np.inf).max())
    return validated, has_turned(best)

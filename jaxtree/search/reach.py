"""Growing a search's trees only as far as the held-out curve can matter.

The tree of all rows and the first fold's are grown whole. The other folds leave out the nodes that
every alpha before that fold's turn would prune, so the scores that remain are exact. If the curve
of all folds has not turned by then, they are grown again in full.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

import numpy as np

from jaxtree.estimators.pruner import Pruner
from jaxtree.kernels.threads import core_count, in_threads
from jaxtree.search.fold_trees import PrunedFold, grow_folds
from jaxtree.search.folds import Side
from jaxtree.search.results import standard_errors
from jaxtree.search.setup import Search
from jaxtree.search.validation import Matrices, Validation, cross_validate

MOST_ROWS_WITH_WHOLE_PATH = 20_000
DEEPEST_WITH_WHOLE_PATH = 12
# One fold's curve has turned where it stays this share worse than its best, and worse by this many
# times the noise of a mean over its rows. The others go on to this many times the leaves there.
LEAST_RISE, LEAST_NOISES, FURTHER_GROWTH = 0.01, 2, 2


def grow_as_needed[Result](
    search: Search,
    pruner: Pruner,
    sides: tuple[Side, ...],
    advance: Callable[[float], object],
    keep: bool,
    *,
    scenarios: Iterable[tuple[Pruner, Matrices]],
    evaluate: Callable[[Search, Iterator[PrunedFold]], tuple[Result, bool]],
) -> Result:
    """`evaluate` takes the trees, that of all rows first, and says whether all curves turned."""
    everyone, placement = range(-1, search.folds.count), search.coded.placement

    def attempt(own: Search, grown: list[PrunedFold]) -> tuple[Result, bool]:
        wanted = everyone[len(grown) :]
        given = (grown.pop(0) for _ in range(len(grown)))  # so that each is let go once scored
        if not wanted:
            return evaluate(own, given)
        with closing(grow_folds(own, pruner, sides, advance, keep, wanted)) as rest:
            return evaluate(own, itertools.chain(given, rest))

    if not may_stop_early(search, pruner):
        return attempt(search, [])[0]
    ahead = everyone[:2] if placement.row_count > placement.tuning.most_unpiloted_rows else everyone
    keeps_all, least_risk = keep or ahead is everyone, np.inf
    whole = list(grow_folds(search, pruner, sides, advance, keeps_all, ahead))

    def risk_at_turn(scenario: tuple[Pruner, Matrices]) -> float:
        return _risk_at_turn(search, *scenario, whole[:2], scenario[0] is pruner)

    with closing(in_threads(risk_at_turn, list(scenarios), 2 * core_count())) as risks:
        for risk in risks:
            if (least_risk := min(least_risk, risk)) == 0:
                break
    of_all_rows = whole[:1]
    result, is_turned = attempt(search.down_to(least_risk), whole)
    return result if is_turned or least_risk == 0 else attempt(search, of_all_rows)[0]


def has_turned(scores: np.ndarray) -> bool:
    """Whether every scenario's lowest alpha is worse than its best by a standard error."""
    with np.errstate(invalid="ignore"):
        best = np.nan_to_num(scores.mean(axis=-1), nan=-np.inf).argmax(axis=-1)
        losses = scores[np.arange(len(scores)), best] - scores[:, 0]
        return bool((losses.mean(axis=-1) > standard_errors(losses)).all())


def may_stop_early(search: Search, pruner: Pruner) -> bool:
    rules, method = search.recipe.rules, search.recipe.method
    # In these two cases a node's impurity does not bound its cost.
    is_unbounded = pruner.on_errors and (rules.monotonic_cst is not None or rules.costs is not None)
    return (
        search.grid is None
        and search.coded.placement.row_count > MOST_ROWS_WITH_WHOLE_PATH
        and search.folds.count > 2
        and int(rules.max_depth) > DEEPEST_WITH_WHOLE_PATH
        and method.max_leaf_nodes is None
        and search.recipe.lookahead == 1
        and not is_unbounded
    )


def _risk_at_turn(
    search: Search, pruner: Pruner, matrices: Matrices, trees: list[PrunedFold], has_alphas: bool
) -> float:
    """The impurity risk below which no node matters to the first fold's curves; or 0."""
    if not has_alphas:
        trees = [(fold, pruner.collapse_alphas(fold.tree)) for fold, _ in trees]
    chooser: tuple[Side, str] = "test", "choice"
    scorers = {chooser: next(iter(search.scorers.values()))}
    found = cross_validate(
        search._replace(probe=None), pruner, trees[0][1], trees[1:], scorers, matrices
    )
    held_out_rows = search.coded.placement.row_count / search.folds.count
    alpha = _alpha_at_turn(found, max(LEAST_RISE, LEAST_NOISES / np.sqrt(held_out_rows)))
    return alpha and alpha * (1 - 1e-9) / pruner.risk_over_impurity()


def _alpha_at_turn(found: Validation, rise: float) -> float:
    scores = found.scores["test", "choice"][..., 0]
    if not np.isfinite(scores).any(axis=1).all():
        return 0.0
    best = np.nanmax(scores, axis=1, keepdims=True)
    last_close = (scores >= best - rise * np.abs(best)).any(axis=0).argmax()
    beyond = np.flatnonzero(found.leaf_counts >= FURTHER_GROWTH * found.leaf_counts[last_close])
    return float(found.grid[beyond[-1]]) if len(beyond) else 0.0

"""From the folds' scores to a choice, and to `cv_results_`."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from jaxtree.estimators.fitted import Fitted, FittedTree
from jaxtree.search.folds import Side

SCORE_TIE = 1e-11
MOST_PARTS_LEFT_OUT = 10


def standard_errors(scores: np.ndarray) -> np.ndarray:
    """Of the mean over the last axis, which holds the folds. One fold gives 0."""
    folds = scores.shape[-1]
    return scores.std(axis=-1, ddof=min(1, folds - 1)) / np.sqrt(folds)


def choose(scores: np.ndarray, simplicity: np.ndarray, selection: str) -> np.ndarray:
    """From [..., candidates, folds]: the simplest candidate that ties with the best.

    Under "one_se", being within the best one's standard error counts as a tie.
    """
    means = np.nan_to_num(scores.mean(axis=-1), nan=-np.inf, neginf=-np.inf)
    best = means.max(axis=-1, keepdims=True)
    if not np.isfinite(best).all():
        raise ValueError(
            "No candidate has a finite score in every fold. The scorer may need a class that a "
            "fold lacks, or values in another range: use fewer folds or another scoring."
        )
    chosen = np.where(means >= best - SCORE_TIE * np.abs(best), simplicity, -np.inf).argmax(axis=-1)
    if selection == "one_se":
        margin = np.take_along_axis(standard_errors(scores), chosen[..., None], axis=-1)
        is_close = means >= best - SCORE_TIE * np.abs(best) - margin
        chosen = np.where(is_close, simplicity, -np.inf).argmax(axis=-1)
    return chosen


def choices_without_each_fold(
    scores: np.ndarray, simplicity: np.ndarray, selection: str
) -> np.ndarray:
    """From [candidates, folds]. A fold's errors are too small at a choice that it shared in."""
    count = scores.shape[1]
    parts = np.arange(count) % MOST_PARTS_LEFT_OUT
    chosen = [
        choose(scores[:, (parts != part) | (count == 1)], simplicity, selection)
        for part in range(parts.max() + 1)
    ]
    return np.array(chosen)[parts]


def parameter_columns(candidates: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    """As in `GridSearchCV`: masked where a candidate lacks the parameter."""
    columns: dict[str, np.ndarray] = {}
    for name in sorted(set().union(*candidates)):
        given = [own[name] for own in candidates if name in own]
        is_number = all(isinstance(value, Real) for value in given)
        values = np.array(given) if is_number else np.fromiter(given, object)
        columns[f"param_{name}"] = column = np.ma.masked_all(len(candidates), values.dtype)
        column[[name in own for own in candidates]] = values
    return columns


def cv_results(
    candidates: list[dict[str, Any]], scores: dict[tuple[Side, str], np.ndarray]
) -> dict[str, Any]:
    """`scores` holds [candidates, folds] by ("test" or "train", the scorer's name)."""
    results: dict[str, Any] = parameter_columns(candidates) | {"params": candidates}
    for (side, name), table in scores.items():
        key, means = f"{side}_{name}", table.mean(axis=1)
        results |= {f"split{fold}_{key}": column for fold, column in enumerate(table.T)}
        results |= {f"mean_{key}": means, f"std_{key}": table.std(axis=1)}
        if side == "test":
            losses = np.nan_to_num(-means, nan=np.inf, posinf=np.inf)
            better = np.searchsorted(np.sort(losses), losses * (1 - SCORE_TIE * np.sign(losses)))
            results |= {
                f"rank_{key}": (1 + better).astype(np.int32),
                f"se_{key}": standard_errors(table),
            }
    return results


class SearchResults(NamedTuple):
    """All that a search learns."""

    cv_results: dict[str, Any]
    scorer_name: str
    best_index: int
    best_estimator: Any

    def give_to(self, search: Any) -> Any:
        """It then has `GridSearchCV`'s attributes, and those of its best model."""
        results, name, index, best = self
        search.cv_results_, search.scorer_name_, search.best_index_, search.best_estimator_ = self
        search.best_params_ = dict(results["params"][index])
        search.best_score_ = float(results[f"mean_test_{name}"][index])
        search.n_splits_ = sum(
            key.startswith("split") and key.endswith(f"_test_{name}") for key in results
        )
        if not isinstance(best, FittedTree):
            search.schema_, search.classes_ = best.schema_, best.classes_
            return search
        search.shrinkage_ = self.best_estimator.shrinkage
        return Fitted.of(best).give_to(search)

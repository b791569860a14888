"""A search's results as curves of its loss, one for each combination in its `param_grid`."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from jaxtree.export.models import output_names
from jaxtree.plots.canvas import shorten


class Measure(NamedTuple):
    """What is shown for a score: `offset - score` for a loss, or else the score itself."""

    name: str
    is_loss: bool = True
    offset: float = 0.0

    def of(self, scores: np.ndarray) -> np.ndarray:
        return self.offset - scores if self.is_loss else scores

    def best_place(self, values: np.ndarray) -> int:
        """Folds that could not be scored leave gaps."""
        return int(np.nan_to_num(values if self.is_loss else -values, nan=np.inf).argmin())


class Curve(NamedTuple):
    """In rising order of the parameter."""

    settings: str  # empty without a `param_grid`
    values: np.ndarray
    means: np.ndarray
    errors: np.ndarray
    training_means: np.ndarray | None
    leaf_counts: np.ndarray | None


class SearchCurves(NamedTuple):
    parameter: str
    measure: Measure
    winner: Curve
    chosen: int  # a place along `winner`
    others: list[Curve]  # best first


def read_curves(model: BaseEstimator) -> SearchCurves:
    search: Any = model[-1] if isinstance(model, Pipeline) else model
    if hasattr(search, "fit"):
        check_is_fitted(search)
    if not hasattr(search, "scorer_name_"):
        raise TypeError(
            "Expected a fitted jaxtree search, such as DecisionTreeClassifierCV, but got a "
            f"{type(search).__name__}."
        )
    results, scorer = search.cv_results_, search.scorer_name_
    parameter = "ccp_alpha" if "param_ccp_alpha" in results else "n_neighbors"
    values = np.array([params[parameter] for params in results["params"]])
    measure = _measure(search, results[f"mean_test_{scorer}"])
    settings = [
        ", ".join(f"{name}={value!r}" for name, value in _plain(params, parameter).items())
        for params in results["params"]
    ]
    rows_of: dict[str, list[int]] = {}
    for row in np.argsort(values, kind="stable").tolist():
        rows_of.setdefault(settings[row], []).append(row)

    def curve(name: str, rows: list[int]) -> Curve:
        training, leaf_counts = results.get(f"mean_train_{scorer}"), results.get("n_leaves")
        return Curve(
            settings=name,
            values=values[rows],
            means=measure.of(results[f"mean_test_{scorer}"][rows]),
            errors=results[f"se_test_{scorer}"][rows],
            training_means=None if training is None else measure.of(training[rows]),
            leaf_counts=None if leaf_counts is None else leaf_counts[rows],
        )

    curves = {name: curve(name, rows) for name, rows in rows_of.items()}
    winner = curves.pop(settings[search.best_index_])
    others = sorted(
        curves.values(),
        key=lambda own: own.means[measure.best_place(own.means)],
        reverse=not measure.is_loss,
    )
    chosen = rows_of[winner.settings].index(search.best_index_)
    return SearchCurves(parameter, measure, winner, chosen, others)


def _plain(params: dict[str, object], left_out: str) -> dict[str, object]:
    return {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in params.items()
        if name != left_out
    }


def _measure(search: Any, scores: np.ndarray) -> Measure:
    name, scoring = search.scorer_name_, search.scoring
    if scoring is None:
        return _default_measure(search)
    scorer = scoring[name] if isinstance(scoring, dict) else scoring if name == "score" else name
    if not isinstance(scorer, str):  # a function whose scores are never positive is minus a loss
        is_loss = not (scores > 0).any()
        return Measure(("Loss" if is_loss else "Score") if name == "score" else name, is_loss)
    if scorer == "accuracy":
        return _error_rate(search)
    if scorer.startswith("neg_"):
        return Measure(scorer.removeprefix("neg_").replace("_", " ").capitalize())
    return Measure(shorten(scorer), is_loss=False)


def _default_measure(search: Any) -> Measure:
    if not hasattr(search, "classes_"):
        if search.criterion == "quantile":
            return Measure(f"Mean pinball loss at {search.quantile:g}")
        is_absolute = search.criterion == "absolute_error"
        return Measure("Mean absolute error" if is_absolute else "Mean squared error")
    if search.costs is not None:
        return Measure("Mean cost a row")
    if getattr(search, "prune_criterion", None) == "error":
        return _error_rate(search)
    return Measure("Mean Brier score" if output_names(search) else "Brier score")


def _error_rate(search: Any) -> Measure:
    return Measure("Rows with any error" if output_names(search) else "Error rate", offset=1.0)

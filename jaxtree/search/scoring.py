"""Scorers that can be added up leaf by leaf, so that one pass scores every pruned tree."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.special import xlogy

from jaxtree.core.criteria.numbers import Pinball, pinball
from jaxtree.core.labelling import best_class, incurred_costs
from jaxtree.core.passes.tallies import RegressionTally
from jaxtree.estimators.training import Recipe
from jaxtree.inputs.outputs import Classes
from jaxtree.metrics import losses, rates
from jaxtree.search.model_scores import by_result_name, model_scorer, read_rate

EPSILON = np.finfo(np.float64).eps


class Summed(NamedTuple):
    """A score made of sums over groups of rows that share a prediction."""

    # From the groups' predicted values and tallies, and the cost matrix: [groups, channels].
    amounts: Callable[[np.ndarray, np.ndarray, Any], np.ndarray]
    # From [..., channels] summed over the groups, and the tally of all the rows.
    finish: Callable[[np.ndarray, np.ndarray], np.ndarray]


class RowLoss(NamedTuple):
    """Minus the mean of a loss that needs each row's own target, over rows and outputs."""

    loss: Callable[[np.ndarray, np.ndarray], np.ndarray]
    predict: Callable[[np.ndarray], np.ndarray] = lambda value: value[..., 0]

    def of_rows(self, y: np.ndarray, value: np.ndarray) -> np.ndarray:
        found = self.loss(y, self.predict(value))
        return found if found.ndim == 1 else found.mean(1)


# Anything else is a scorer of fitted models, which is called on each pruned tree.
Scorer = Any


def read_scorers(
    scoring: Any, default: Scorer, classes: Classes | None, pos_label: Any
) -> dict[str, Scorer]:
    """By the name that `cv_results_` uses. The first one chooses the model."""
    if scoring is None:
        return {"score": default}
    given = by_result_name(scoring)
    return {name: _read_scorer(scorer, classes, pos_label) for name, scorer in given.items()}


def default_scorer(classes: Classes | None, has_costs: bool, prunes_on_errors: bool) -> Scorer:
    if classes is None:
        return REGRESSION_SCORERS["neg_mean_squared_error"]
    if has_costs:
        return COST
    if prunes_on_errors:
        return _read_scorer("accuracy", classes, None)
    return CLASS_SCORERS["neg_brier_score"]


def own_loss(recipe: Recipe) -> RowLoss | None:
    """That of a criterion whose leaves hold a quantile."""
    if not isinstance(criterion := recipe.method.criterion.single, Pinball):
        return None
    share = float(cast(float, recipe.rules.quantile))
    return RowLoss(lambda y, guess: criterion.loss_factor * pinball(y - guess, share))


def _read_scorer(scorer: Any, classes: Classes | None, pos_label: Any) -> Scorer:
    if callable(scorer):
        return scorer
    if classes is None and scorer in REGRESSION_SCORERS:
        return REGRESSION_SCORERS[scorer]
    if isinstance(classes, list):
        return ALL_RIGHT if scorer == "accuracy" else model_scorer(scorer, classes, pos_label)
    if classes is not None and scorer in CLASS_SCORERS:
        return CLASS_SCORERS[scorer]
    if classes is not None and (rate := read_rate(scorer, classes, pos_label)):
        return _from_counts(AVERAGED_RATES[rate.name], average=rate.average, positive=rate.positive)
    return model_scorer(scorer, classes, pos_label)


def _from_counts(rate: Callable[..., np.ndarray], **options: object) -> Summed:
    def amounts(value: np.ndarray, tally: np.ndarray, costs: Any) -> np.ndarray:
        is_predicted = best_class(value, costs)[:, None] == np.arange(value.shape[1])
        # Counting groups tells a class that is never predicted from one that rounding left over.
        weight = tally.sum(1, keepdims=True)
        return np.hstack([is_predicted * tally, is_predicted * weight, is_predicted * (weight > 0)])

    def finish(sums: np.ndarray, actual: np.ndarray) -> np.ndarray:
        right, predicted, groups = np.split(sums, 3, axis=-1)
        actual = np.broadcast_to(actual, right.shape)
        return rate(right * (groups > 0), predicted * (groups > 0), actual, **options)

    return Summed(amounts, finish)


def _right_rows(value: np.ndarray, tally: np.ndarray, costs: Any) -> np.ndarray:
    return np.take_along_axis(tally, best_class(value, costs)[:, None], axis=1)


def _brier(value: np.ndarray, tally: np.ndarray, _: Any) -> np.ndarray:
    others = tally.sum(1, keepdims=True) - tally
    return losses.brier(value, tally, others)[:, None] * losses.brier_scale(value)


def _log_loss(value: np.ndarray, tally: np.ndarray, _: Any) -> np.ndarray:
    return (tally * losses.surprise(value)).sum(-1, keepdims=True)


def _squared_error(value: np.ndarray, tally: np.ndarray, _: Any) -> np.ndarray:
    weight, mean, deviations = RegressionTally.of(tally)
    return (deviations + weight * np.square(mean - value[..., 0]))[..., None]


def _minus_mean(sums: np.ndarray, actual: np.ndarray) -> np.ndarray:
    return -sums[..., 0] / actual.sum()


def _mean_squared_error(sums: np.ndarray, tally: np.ndarray) -> np.ndarray:
    return np.maximum(sums[..., 0], 0) / RegressionTally.of(tally).weight


def _r2(sums: np.ndarray, tally: np.ndarray) -> np.ndarray:
    weight, _, deviations = RegressionTally.of(tally)
    return losses.r2((np.maximum(sums[..., 0], 0), 0, deviations, weight), force_finite=True)[0]


def _matthews(right: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
    total = actual.sum(-1)
    spreads = (total**2 - (predicted**2).sum(-1)) * (total**2 - (actual**2).sum(-1))
    spreads = np.where((predicted > 0).sum(-1) > 1, np.maximum(spreads, 0), 0)
    return rates.divide(right.sum(-1) * total - (predicted * actual).sum(-1), np.sqrt(spreads), 0)


COST = Summed(lambda value, tally, costs: incurred_costs(value, tally, costs)[:, None], _minus_mean)
ALL_RIGHT = RowLoss(lambda y, chosen: -1.0 * (y == chosen).all(1), lambda v: best_class(v, None))
AVERAGED_RATES: dict[str, Any] = {
    "precision": rates.precision,
    "recall": rates.recall,
    "f1": rates.f1,
    "jaccard": rates.jaccard,
}
CLASS_SCORERS = {
    "accuracy": Summed(_right_rows, lambda sums, actual: -_minus_mean(sums, actual)),
    "balanced_accuracy": _from_counts(rates.balanced_accuracy),
    "matthews_corrcoef": _from_counts(_matthews),
    "neg_brier_score": Summed(_brier, _minus_mean),
    "neg_log_loss": Summed(_log_loss, _minus_mean),
}
REGRESSION_SCORERS: dict[str, Any] = {
    "neg_mean_squared_error": Summed(_squared_error, lambda *sums: -_mean_squared_error(*sums)),
    "neg_root_mean_squared_error": Summed(
        _squared_error, lambda *sums: -np.sqrt(_mean_squared_error(*sums))
    ),
    "r2": Summed(_squared_error, _r2),
    "neg_mean_absolute_error": RowLoss(lambda y, predicted: np.abs(y - predicted)),
    "neg_mean_absolute_percentage_error": RowLoss(
        lambda y, predicted: np.abs(y - predicted) / np.maximum(np.abs(y), EPSILON)
    ),
    "neg_mean_squared_log_error": RowLoss(lambda y, guess: (np.log1p(y) - np.log1p(guess)) ** 2),
    "neg_mean_poisson_deviance": RowLoss(
        lambda y, predicted: 2 * (xlogy(y, y / predicted) - y + predicted)
    ),
}

"""Scoring one fitted model on some rows."""

import inspect
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxtree.inputs.labels import encode_labels, find_labels, show_labels
from jaxtree.inputs.targets import check_length, read_numeric_target
from jaxtree.inputs.weights import read_weights
from jaxtree.search.scoring import RowLoss, Summed, read_scorers


def score_as_searched(search: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """By the scorer that chose the model, if the search was given one."""
    model = search.best_estimator_
    if search.scoring is None:
        return model.score(X, y, sample_weight)
    classes, costs = getattr(model, "classes_", None), getattr(model, "costs", None)
    scorer, *_ = read_scorers(search.scoring, None, classes, costs and costs.pos_label).values()
    if not isinstance(scorer, Summed | RowLoss):
        return bind_scorer(scorer, X, y, sample_weight)(model)
    value = np.asarray(model.predict(X) if classes is None else model.predict_proba(X))
    weight = np.asarray(read_weights(1 if sample_weight is None else sample_weight, len(value)))
    if classes is not None:
        return _class_score(scorer, model, value, y, weight)
    with jax.enable_x64(True):
        y = np.asarray(read_numeric_target(y, len(value), "squared_error"), np.float64)
    if isinstance(scorer, RowLoss):
        return -float(np.average(scorer.loss(y, value), weights=weight))
    mean = np.average(y, weights=weight)
    whole = np.array([weight.sum(), mean, weight @ np.square(y - mean)])
    return scorer.of_rows(value[:, None], np.stack([weight, y, 0 * y], axis=1), whole, None)


def bind_scorer(
    scorer: Any, X: Any, y: np.ndarray, weights: np.ndarray | None
) -> Callable[[Any], float]:
    """As in `GridSearchCV`, weights go to the scorers that take them."""
    takes_weights = (
        "sample_weight" in inspect.signature(getattr(scorer, "_score_func", scorer)).parameters
    )
    options = {"sample_weight": weights} if weights is not None and takes_weights else {}

    def score(model: Any) -> float:
        result = scorer(model, X, y, **options)
        if isinstance(result, dict):
            raise ValueError("A scorer must return one number. Pass several as a dict of scorers.")
        return float(result)

    return score


def _class_score(scorer: Any, model: Any, value: np.ndarray, y: Any, weight: np.ndarray) -> float:
    labels, codes = encode_labels(y)
    check_length(codes, "y", len(value))
    places = find_labels(labels, model.classes_)
    is_new = places < 0
    if is_new.all() or (is_new.any() and model.cost_matrix_ is not None):
        raise ValueError(
            f"y holds {show_labels(labels[is_new])}, but the model's classes are "
            f"{show_labels(model.classes_)}."
        )
    places[is_new] = value.shape[1] + np.arange(is_new.sum())  # never predicted, so always wrong
    value = np.pad(value, ((0, 0), (0, is_new.sum())))
    tally = (places[np.asarray(codes), None] == np.arange(value.shape[1])) * weight[:, None]
    return scorer.of_rows(value, tally, tally.sum(axis=0), model.cost_matrix_)

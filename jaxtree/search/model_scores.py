"""Scoring one fitted model on some rows."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import get_scorer, make_scorer

from jaxtree import metrics
from jaxtree.inputs.labels import encode_labels, find_labels, positive_index, show_labels
from jaxtree.inputs.outputs import Classes
from jaxtree.inputs.warning import warn_caller
from jaxtree.metrics.precision import in_64_bits

# Takes a fitted model, X and y, and perhaps `sample_weight`. Higher is better.
ModelScorer = Callable[..., Any]

METRICS: dict[str, Callable[..., Any]] = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "f1": metrics.f1_score,
    "jaccard": metrics.jaccard_score,
    "r2": metrics.r2_score,
    "neg_mean_squared_error": metrics.mean_squared_error,
    "neg_root_mean_squared_error": metrics.root_mean_squared_error,
    "neg_mean_absolute_error": metrics.mean_absolute_error,
}
RATES = ("precision", "recall", "f1", "jaccard")
PROBABILITY_METRICS: dict[str, Callable[..., Any]] = {
    "neg_brier_score": metrics.brier_score_loss,
    "neg_log_loss": metrics.log_loss,
    "roc_auc": metrics.roc_auc_score,
    "roc_auc_ovr": partial(metrics.roc_auc_score, multi_class="ovr"),
    "roc_auc_ovo": partial(metrics.roc_auc_score, multi_class="ovo"),
    "roc_auc_ovr_weighted": partial(metrics.roc_auc_score, multi_class="ovr", average="weighted"),
    "roc_auc_ovo_weighted": partial(metrics.roc_auc_score, multi_class="ovo", average="weighted"),
}


class Rate(NamedTuple):
    name: str
    average: str
    positive: int = 1


@in_64_bits
def score_as_searched(search: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """By the scorer that chose the model, if the search was given one."""
    model = search.best_estimator_
    if search.scoring is None:
        return model.score(X, y, sample_weight)
    scorer, *_ = by_result_name(search.scoring).values()
    if isinstance(scorer, str):
        classes, costs = getattr(model, "classes_", None), getattr(model, "costs", None)
        scorer = model_scorer(scorer, classes, costs and costs.pos_label)
    return bind_scorer(scorer, X, y, sample_weight)(model)


def by_result_name(scoring: Any) -> Mapping[str, str | ModelScorer]:
    """Each scorer in a search's `scoring`, by the name that `cv_results_` gives it."""
    scoring = sorted(scoring) if isinstance(scoring, set) else scoring
    if isinstance(scoring, list | tuple) and all(isinstance(name, str) for name in scoring):
        scoring = {name: name for name in scoring}
    named = scoring if isinstance(scoring, Mapping) and scoring else {"score": scoring}
    for scorer in named.values():
        if not (callable(scorer) or isinstance(scorer, str)):
            raise ValueError(
                "scoring must be a scorer's name, a callable, or a list or dict of those, "
                f"but is {scorer!r}."
            )
    return named


def model_scorer(name: str, classes: Classes | None, pos_label: object) -> ModelScorer:
    """scikit-learn's scorer of that name, computed by `metrics` where it has the score."""
    is_loss = name.startswith("neg_")
    if isinstance(classes, list):
        return _scorer_of_several(name)
    if classes is not None and name in PROBABILITY_METRICS:
        return partial(_score_probabilities, PROBABILITY_METRICS[name], -1 if is_loss else 1)
    if name == "average_precision":
        named = {} if pos_label is None else {"pos_label": pos_label}
        return make_scorer(
            metrics.average_precision_score, response_method="predict_proba", **named
        )
    if classes is not None and (rate := read_rate(name, classes, pos_label)):
        label = classes[rate.positive] if rate.average == "binary" else None
        return make_scorer(
            METRICS[rate.name], average=rate.average, pos_label=label, zero_division=0
        )
    if name in METRICS:
        return make_scorer(METRICS[name], greater_is_better=not is_loss)
    return get_scorer(name)


def _scorer_of_several(name: str) -> ModelScorer:
    """For several outputs of classes. Beyond accuracy, they must be labels that are 0 or 1."""
    rate, _, average = name.partition("_")
    if name == "accuracy":
        return lambda model, X, y, sample_weight=None: model.score(X, y, sample_weight)
    if rate in RATES and average:
        return make_scorer(METRICS[rate], average=average, zero_division=0)
    if name in ("roc_auc", "average_precision"):
        return make_scorer(getattr(metrics, f"{name}_score"), response_method="predict_proba")
    return get_scorer(name)


def read_rate(scoring: str, classes: np.ndarray, pos_label: object) -> Rate | None:
    name, _, average = scoring.partition("_")
    if scoring not in RATES:
        is_rate = name in RATES and average in ("micro", "macro", "weighted")
        return Rate(name, average) if is_rate else None
    if len(classes) != 2:
        raise ValueError(
            f"scoring={name!r} needs two classes, but y has {len(classes)}. Use '{name}_macro'."
        )
    return Rate(name, "binary", positive_index(classes, pos_label))


def bind_scorer(scorer: ModelScorer, X: Any, y: Any, weights: Any) -> Callable[[Any], float]:
    """As in `GridSearchCV`, a scorer that takes no weights goes without, and there is a warning."""
    takes_weights = "sample_weight" in inspect.signature(scorer).parameters
    options = {"sample_weight": weights} if weights is not None and takes_weights else {}

    def score(model: Any) -> float:
        try:
            result = scorer(model, X, y, **options)
        except TypeError as error:  # `make_scorer` takes weights whether or not its metric does
            if not options or "unexpected keyword argument 'sample_weight'" not in str(error):
                raise
            options.clear()
            return score(model)
        if weights is not None and not options:
            message = f"The scoring {scorer} does not support sample_weight, so it is unweighted."
            warn_caller(message)
        if isinstance(result, dict):
            raise ValueError("A scorer must return one number. Pass several as a dict of scorers.")
        return float(result)

    return score


def _score_probabilities(
    metric: Callable[..., Any], sign: int, model: Any, X: Any, y: Any, sample_weight: Any = None
) -> Any:
    labels, codes = encode_labels(y)
    places, known = find_labels(labels, model.classes_), len(model.classes_)
    if (is_new := places < 0).all():
        raise ValueError(
            f"y holds {show_labels(labels)}, but the model's classes are "
            f"{show_labels(model.classes_)}."
        )
    places[is_new] = known + np.arange(is_new.sum())  # each gets a column of zeros
    count = max(2, known + int(is_new.sum()))
    table = np.pad(model.predict_proba(X), ((0, 0), (0, count - known)))
    scores = table[:, 1] if count == 2 else table
    actual = places[np.asarray(codes)]
    return sign * metric(actual, scores, labels=np.arange(count), sample_weight=sample_weight)

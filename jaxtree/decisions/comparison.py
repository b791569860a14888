"""Classifiers side by side, beside the rules that always give one answer."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from typing import Any

import jax
import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from jaxtree.core.labelling import best_class
from jaxtree.decisions.one_output import refuse_several_outputs
from jaxtree.estimators.fitted import FittedColumns
from jaxtree.export.models import output_names
from jaxtree.inputs.cost_columns import costs_in
from jaxtree.inputs.costs import Costs, read_costs
from jaxtree.inputs.labels import (
    encode_labels,
    find_labels,
    positive_index,
    show_labels,
    with_actions,
)
from jaxtree.inputs.outputs import require_one_output
from jaxtree.metrics import rates
from jaxtree.metrics.bootstrap import Values, observed_totals, resample_totals
from jaxtree.metrics.location import Location
from jaxtree.metrics.precision import in_64_bits
from jaxtree.metrics.tally import Tally, encode_with_actions, unite_classes

MOST_CLASSES = 2000
TIED_COSTS = 1e-12


def compare(
    models: Mapping[Any, Any],
    X: Any,
    y: Any,
    costs: Costs | None = None,
    pos_label: Any = None,
    *,
    sample_weight: Any = None,
    n_resamples: int = 2000,
    random_state: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    """A row for each of `models`, then a row "always <label>" for each class.

    `precision`, `recall` and `f1` are
    those of the positive class, or means over more than two classes if none is named. `majority`
    marks the constant rule of the commonest class.

    `costs` adds the total `error_cost`, its 95% bootstrap interval, and `chance_cheapest`: the
    share of resamples that the entry wins, with ties shared. All entries see the same resamples.
    A model with `predict_proba` and no costs of its own also gets a row "<name>, by cost", in which
    it takes the cheapest class. Where the costs hold further actions, a model with costs gets that
    row too, each action has a constant rule, and `share_<action>` is the share of rows given it.

    Args:
        models: By name, fitted classifiers or their predictions for `X`.
        X: The rows. It may be None, if all entries are predictions and the costs name no column.
        y: Their classes.
        costs: One scenario, which may differ by row.
        pos_label: The positive class, if no costs name it.
        sample_weight: A weight for each row.
        n_resamples: How many bootstrap resamples to draw.
        random_state: Their seed.
    """
    if not isinstance(models, Mapping):
        raise TypeError(
            f"models must map names to fitted classifiers or to predictions, as in "
            f"{{'tree': model}}, but is a {type(models).__name__}."
        )
    refuse_several_outputs(y, "compare")
    for name, entry in models.items():
        require_one_output(len(output_names(entry)), f"compare's models[{name!r}]")
    if costs is not None:
        if read_costs(costs).shape:
            raise ValueError(
                f"compare takes one scenario, but the costs have shape {costs.shape}. Choose one "
                "with costs.scenario(i), or price them all with metrics.error_cost."
            )
        costs.require_known_order(y)
        pos_label = costs.resolve_pos_label(pos_label)
        ours = (own.schema_.names for own in models.values() if hasattr(own, "schema_"))
        costs = costs_in(costs, X, next(ours, ()))
    if not isinstance(n_resamples, int | np.integer) or n_resamples < 1:
        raise ValueError(f"n_resamples must be a whole number above 0, but is {n_resamples!r}.")
    if pos_label is None:
        pos_label = _positive_of_models(models)
    entries = dict(_predictions(models, X, y, costs, pos_label))
    classes, codes, weights, table = _rate_table(
        entries, y, pos_label, sample_weight, () if costs is None else costs.actions
    )
    if costs is None:
        return table
    values_of, counts = _cost_patterns(classes, codes, weights, costs, pos_label)
    totals = resample_totals(values_of, counts, n_resamples, np.random.default_rng(random_state))
    low, high = np.quantile(totals, [0.025, 0.975], axis=0)
    cheapest = totals.min(1, keepdims=True)
    wins = totals <= cheapest + TIED_COSTS * abs(totals).max(1, keepdims=True)
    majority = table.pop("majority")
    return table.assign(
        error_cost=observed_totals(values_of, counts),
        error_cost_low=low,
        error_cost_high=high,
        chance_cheapest=(wins / wins.sum(1, keepdims=True)).mean(0),
        majority=majority,
    )


def _own_costs(model: object) -> object:
    """Those of the classifier itself, inside any pipelines and searches."""
    if isinstance(model, Pipeline):
        return _own_costs(model[-1])
    best = getattr(model, "best_estimator_", None)
    return getattr(model, "costs", None) if best is None else _own_costs(best)


def _positive_of_models(models: Mapping[Any, Any]) -> Any:
    """The positive class that the models' own costs agree on, if they name one."""
    own_costs = map(_own_costs, models.values())
    named = {costs.pos_label for costs in own_costs if isinstance(costs, Costs)} - {None}
    return named.pop() if len(named) == 1 else None


def _predictions(
    models: Mapping[Any, Any], X: Any, y: Any, costs: Costs | None, pos_label: Any
) -> Iterator[tuple[Any, Any]]:
    for name, entry in models.items():
        yield name, entry.predict(X) if hasattr(entry, "predict") else entry
        if costs is None or not hasattr(entry, "predict_proba"):
            continue
        if costs.actions or _own_costs(entry) is None:
            if (row := f"{name}, by cost") in models:
                raise ValueError(f"The name {row!r} belongs to an added row. Choose another.")
            yield row, _cheapest_classes(f"models[{name!r}]", entry, X, y, costs, pos_label)


def _cheapest_classes(
    name: str, model: Any, X: Any, y: Any, costs: Costs, pos_label: Any
) -> np.ndarray:
    # Other libraries' models predict in the precision that they would for the caller.
    with jax.enable_x64(True) if isinstance(model, FittedColumns) else nullcontext():
        probabilities = np.asarray(model.predict_proba(X), np.float64)
    actual = encode_labels(y)[0]
    own = np.asarray(getattr(model, "classes_", actual))
    if probabilities.shape[1:] != own.shape or not np.isfinite(probabilities).all():
        raise ValueError(
            f"{name}.predict_proba gave shape {probabilities.shape}, but must give each row a "
            f"finite probability for each of {show_labels(own)}. Pass its predictions instead."
        )
    classes = unite_classes({"y": actual, name: own})
    costs.check_rows(len(probabilities))
    matrices = costs.matrices(classes, pos_label)[..., find_labels(own, classes), :]
    return with_actions(classes, costs.actions)[best_class(probabilities, matrices)]


@in_64_bits
def _rate_table(
    entries: dict[Any, Any], y: Any, pos_label: Any, sample_weight: Any, actions: tuple[Any, ...]
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray | None, pd.DataFrame]:
    host, names = Location(), list(entries)
    labels = {"y": y} | {f"models[{name!r}]": entry for name, entry in entries.items()}
    classes, codes = encode_with_actions(labels, actions)
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"y and the predictions hold {len(classes)} distinct labels, and compare takes at "
            f"most {MOST_CLASSES} classes. Score a numeric target as a regression."
        )
    answers = with_actions(classes, actions)
    rules = [f"always {label}" for label in answers]
    if taken := set(rules) & set(names):
        raise ValueError(f"The name {taken.pop()!r} belongs to a constant rule. Choose another.")
    weights = host.put_weights(sample_weight, len(codes[0]))
    actual, count = np.bincount(codes[0], weights, len(answers)), len(classes)
    by_entry = [Tally(host, answers, codes[0], guess, weights).totals() for guess in codes[1:]]
    by_entry += [(actual * rule, actual.sum() * rule, actual) for rule in np.eye(len(answers))]
    totals = np.stack(by_entry, axis=1)
    shares = totals[1, :, count:].T / actual.sum()
    # The added class stands for a positive class that no row has.
    totals = np.pad(totals[..., :count], [(0, 0), (0, 0), (0, 1)])
    options: dict[str, Any] = {"average": "macro"}
    if len(classes) <= 2 or pos_label is not None:
        options = {"average": "binary", "positive": positive_index(classes, pos_label)}
    columns = {
        "accuracy": rates.accuracy(*totals),
        "precision": rates.precision(*totals, **options),
        "recall": rates.recall(*totals, **options),
        "f1": rates.f1(*totals, **options),
        **{f"share_{action}": own for action, own in zip(actions, shares, strict=True)},
        "majority": np.arange(len(by_entry)) == len(names) + actual.argmax(),
    }
    index = pd.Index(names + rules, tupleize_cols=False)
    return classes, codes, weights, pd.DataFrame(columns, index)


def _cost_patterns(
    classes: np.ndarray,
    codes: list[np.ndarray],
    weights: np.ndarray | None,
    costs: Costs,
    pos_label: Any,
) -> tuple[Values, np.ndarray]:
    """A function from patterns of rows to each entry's cost for one such row, and their counts."""
    costs.check_rows(len(codes[0]))
    if costs.is_per_row or weights is not None:
        counts = np.ones(len(codes[0]), np.int64)
    else:
        rows, counts = _distinct_rows(codes, len(classes) + len(costs.actions))
        codes = [column[rows] for column in codes]
    matrices = costs.matrices(classes, pos_label)
    matrices = np.broadcast_to(matrices, (len(counts), *matrices.shape[-2:]))
    every_pattern = np.arange(len(counts))

    def values_of(patterns: Any) -> np.ndarray:
        constant = matrices[every_pattern[patterns], codes[0][patterns]].T
        places = np.arange(constant.shape[1])
        values = np.vstack([*(constant[guess[patterns], places] for guess in codes[1:]), constant])
        return (values if weights is None else values * weights[patterns]).T

    return values_of, counts


def _distinct_rows(codes: list[np.ndarray], class_count: int) -> tuple[np.ndarray, np.ndarray]:
    """One row of each distinct combination of codes, and how many rows have it."""
    row_count = len(codes[0])
    keys, key_count = np.zeros(row_count, np.int64), 1
    for column in codes:
        keys *= class_count
        keys += column
        key_count *= class_count
        if key_count > row_count:
            keys, distinct = pd.factorize(keys)
            key_count = len(distinct)
    counts = np.bincount(keys)
    rows = np.empty(len(counts), np.intp)
    rows[keys] = np.arange(row_count)
    return rows[counts > 0], counts[counts > 0]

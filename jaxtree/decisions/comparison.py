"""Classifiers side by side, beside the rules that always give one answer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jaxtree.inputs.costs import Costs, read_costs
from jaxtree.inputs.labels import positive_index
from jaxtree.metrics import rates
from jaxtree.metrics.bootstrap import Values, observed_totals, resample_totals
from jaxtree.metrics.costs import decision_costs
from jaxtree.metrics.placement import Placement, in_64_bits
from jaxtree.metrics.tally import Tally, encode_together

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

    An entry is a fitted classifier, or its predictions for `X`. `precision`, `recall` and `f1` are
    those of the positive class, or means over more than two classes if none is named. `majority`
    marks the constant rule of the commonest class.

    `costs` adds the total `error_cost`, its 95% bootstrap interval, and `chance_cheapest`: the
    share of resamples that the entry wins, with ties shared. All entries see the same resamples.
    """
    if not isinstance(models, Mapping):
        raise TypeError(
            f"models must map names to fitted classifiers or to predictions, as in "
            f"{{'tree': model}}, but is a {type(models).__name__}."
        )
    if costs is not None:
        if read_costs(costs).shape:
            raise ValueError(
                f"compare takes one scenario, but the costs have shape {costs.shape}. Choose one "
                "with costs.scenario(i), or price them all with metrics.error_cost."
            )
        costs.require_known_order(y)
        pos_label = costs.resolve_pos_label(pos_label)
    if not isinstance(n_resamples, int | np.integer) or n_resamples < 1:
        raise ValueError(f"n_resamples must be a whole number above 0, but is {n_resamples!r}.")
    if pos_label is None:
        pos_label = _positive_of_models(models)
    # Models predict outside the 64-bit context, as they would for the caller.
    labels = {"y": y} | {
        f"models[{name!r}]": entry.predict(X) if hasattr(entry, "predict") else entry
        for name, entry in models.items()
    }
    classes, codes, weights, table = _rate_table(list(models), labels, pos_label, sample_weight)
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


def _positive_of_models(models: Mapping[Any, Any]) -> Any:
    """The positive class that the models' own costs agree on, if they name one."""
    own_costs = (getattr(entry, "costs", None) for entry in models.values())
    named = {costs.pos_label for costs in own_costs if isinstance(costs, Costs)} - {None}
    return named.pop() if len(named) == 1 else None


@in_64_bits
def _rate_table(
    names: list[Any], labels: dict[str, Any], pos_label: Any, sample_weight: Any
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray | None, pd.DataFrame]:
    host = Placement()
    classes, codes = encode_together(labels, host)
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"y and the predictions hold {len(classes)} distinct labels, and compare takes at "
            f"most {MOST_CLASSES} classes. Score a numeric target as a regression."
        )
    rules = [f"always {label}" for label in classes]
    if taken := set(rules) & set(names):
        raise ValueError(f"The name {taken.pop()!r} belongs to a constant rule. Choose another.")
    weights = host.put_weights(sample_weight, len(codes[0]))
    actual = np.bincount(codes[0], weights, len(classes))
    everyone = np.eye(len(classes))
    by_entry = [Tally(host, classes, codes[0], guess, weights).totals() for guess in codes[1:]]
    by_entry += [(actual * rule, actual.sum() * rule, actual) for rule in everyone]
    # The added class stands for a positive class that no row has.
    totals = np.pad(np.stack(by_entry, axis=1), [(0, 0), (0, 0), (0, 1)])
    options: dict[str, Any] = {"average": "macro"}
    if len(classes) <= 2 or pos_label is not None:
        options = {"average": "binary", "positive": positive_index(classes, pos_label)}
    columns = {
        "accuracy": rates.accuracy(*totals),
        "precision": rates.precision(*totals, **options),
        "recall": rates.recall(*totals, **options),
        "f1": rates.f1(*totals, **options),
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
        rows, counts = _distinct_rows(codes, len(classes))
        codes = [column[rows] for column in codes]
    if not costs.is_matrix:
        positive = positive_index(classes, pos_label)
        outcomes = [
            np.broadcast_to(cost, len(counts)) for cost in costs.outcomes(classes, pos_label)
        ]

        def by_class(patterns: Any) -> np.ndarray:
            is_positive = codes[0][patterns] == positive
            flagged, ignored = decision_costs(is_positive, *(cost[patterns] for cost in outcomes))
            return np.array(
                [flagged if code == positive else ignored for code in range(len(classes))]
            )
    else:
        matrix = costs.matrices(classes)

        def by_class(patterns: Any) -> np.ndarray:
            return matrix.T[:, codes[0][patterns]]

    def values_of(patterns: Any) -> np.ndarray:
        constant = by_class(patterns)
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

"""Costs held against a table: reading the columns that they name."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxtree.inputs.columns import numbers_of, read_column
from jaxtree.inputs.costs import Costs, read_costs
from jaxtree.inputs.labels import reject_non_finite
from jaxtree.inputs.sources import open_source
from jaxtree.kernels.blocks import AnyArray


class ModelCosts(NamedTuple):
    matrix: np.ndarray | None = None  # where costs differ by row, each class's average
    by_row: np.ndarray | None = None  # [rows, actual, predicted]


def costs_in(costs: Costs, X: object, names: Sequence[str] = ()) -> Costs:
    """With a vector for each column that `costs` names. `names` are those of an array's columns."""
    if not read_costs(costs).columns:
        return costs
    source = open_source(X)

    def read(name: str) -> np.ndarray:
        column = source.named_column(name, "The costs name", names)
        numbers = numbers_of(read_column(column, name), name)
        if numbers is None or numbers.kind not in ("number", "integer", "boolean"):
            raise ValueError(f"The costs name the column {name!r}, which does not hold numbers.")
        reject_non_finite(numbers.values, f"The column of costs {name!r}")
        return numbers.values

    return costs.with_columns(read)


def model_costs(
    costs: Costs | None,
    X: object,
    names: Sequence[str],
    classes: np.ndarray,
    y: AnyArray,
    weights: AnyArray | None = None,
) -> ModelCosts:
    """An estimator's own `costs`, on its training rows. `y` holds places in `classes`."""
    if costs is None:
        return ModelCosts()
    costs.refuse_actions("A model")
    if costs.holds_vectors:
        raise ValueError(
            "A model cannot keep costs that differ by row as vectors, since new rows would have "
            "none. Name a column of X, as in Costs.per_row(fn='Amount', fp=20), or pass them to "
            "predict."
        )
    if not costs.columns:
        return ModelCosts(one_scenario(costs).matrices(classes))
    by_row, y = costs_in(costs, X, names).matrices(classes), np.asarray(y)
    weight = np.ones(len(y)) if weights is None else np.asarray(weights)
    shares = [
        own if own.any() else np.ones(len(y))
        for own in weight * (y == np.arange(len(classes))[:, None])
    ]
    means = [np.average(by_row[:, index], 0, own) for index, own in enumerate(shares)]
    return ModelCosts(np.array(means), by_row)


def one_scenario(costs: Costs) -> Costs:
    if costs.shape:
        raise ValueError(
            f"A model takes one scenario of costs, but these hold scenarios of shape "
            f"{costs.shape}. Pass many scenarios to sweep_costs."
        )
    return costs

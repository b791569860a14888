"""What the rows in each cell of a confusion matrix cost."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxtree import metrics
from jaxtree.inputs.costs import Costs, read_costs
from jaxtree.inputs.labels import find_labels, read_array
from jaxtree.inputs.parameters import NONE, check_parameter, one_of
from jaxtree.plots.canvas import show_number

# For each `normalize`: the axes that a cell's divisor sums, and what the cell then means.
DIVISORS: dict[str, tuple[tuple[int, ...], str]] = {
    "true": ((1,), "Cost a row of each actual class"),
    "pred": ((0,), "Cost a row of each prediction"),
    "all": ((0, 1), "Cost a row"),
}


class PricedCells(NamedTuple):
    classes: list[object]
    actions: list[object]
    amounts: np.ndarray  # [classes, classes + actions], as is the next
    captions: list[list[str]]
    title: str


def price_cells(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    costs: Costs,
    labels: ArrayLike | None,
    sample_weight: ArrayLike | None,
    normalize: str | None,
) -> PricedCells:
    check_parameter("normalize", normalize, [NONE, one_of(*DIVISORS)])
    if (count := int(np.prod(read_costs(costs).shape))) > 1:
        raise ValueError(
            f"The costs hold {count:,} scenarios, but a matrix shows one. Pick it with "
            "costs.scenario(i)."
        )
    costs = costs.scenario(0)
    total = float(metrics.error_cost(y_true, y_pred, costs, sample_weight))  # checks all the input
    (actual, actual_labels), (predicted, predicted_labels) = map(_factorize, (y_true, y_pred))
    actions, given = list(costs.actions), [] if labels is None else _listed(labels)
    classes = sorted({*actual_labels, *predicted_labels, *given} - set(actions))
    shown = [label for label in given if label not in actions] or classes
    actual = find_labels(actual_labels, classes)[actual]
    predicted = find_labels(predicted_labels, [*classes, *actions])[predicted]

    weights = np.ones(len(actual)) if sample_weight is None else np.asarray(sample_weight, float)
    matrices = costs.matrices(classes)
    each = (np.arange(len(actual)),) * costs.is_per_row
    counts, amounts = np.zeros((2, len(classes), len(classes) + len(actions)))
    np.add.at(counts, (actual, predicted), weights)
    np.add.at(amounts, (actual, predicted), weights * matrices[(*each, actual, predicted)])
    cells = np.ix_(
        find_labels(shown, classes), find_labels([*shown, *actions], [*classes, *actions])
    )
    counts, amounts = counts[cells], amounts[cells]

    captions = [
        [_caption(*cell, costs.is_per_row) for cell in zip(*row, strict=True)]
        for row in zip(counts, amounts, strict=True)
    ]
    title = f"Total cost {show_number(total)}, or {show_number(total / weights.sum())} a row"
    if normalize is not None:
        axes, meaning = DIVISORS[normalize]
        divisors = counts.sum(axes, keepdims=True)
        amounts, title = amounts / np.where(divisors > 0, divisors, 1), f"{meaning}\n{title}"
    return PricedCells(shown, actions, amounts, captions, title)


def _factorize(labels: ArrayLike) -> tuple[np.ndarray, list[Any]]:
    codes, distinct = pd.factorize(np.asarray(read_array(labels, "labels")).ravel())
    return codes, _listed(distinct)


def _listed(labels: ArrayLike) -> list[Any]:
    """As an Index, dates stay dates, and numbers stay numbers beside text."""
    return pd.Index(labels).tolist()


def _caption(count: float, amount: float, is_per_row: bool) -> str:
    rows = f"{show_number(count)} {'row' if count == 1 else 'rows'}"
    if not amount:
        return rows
    return f"{rows}\nat {show_number(amount / count)} {'on average' if is_per_row else 'each'}"

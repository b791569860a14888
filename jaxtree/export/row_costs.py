"""How a leaf's decision depends on the columns that the costs name."""

import math
from typing import NamedTuple

import numpy as np

from jaxtree.export.models import NamedTree
from jaxtree.export.splits import one_line
from jaxtree.inputs.costs import Costs
from jaxtree.inputs.labels import positive_index

AVERAGE_COSTS_NOTE = "Labels are for the average costs. Each row is decided by its own."
LEAST_DIGITS, LEAST_DECIMALS = 4, 2


class CostCells(NamedTuple):
    """The cost matrix of two classes, [actual, predicted], as `fixed` plus the named columns."""

    fixed: np.ndarray
    by_column: dict[str, np.ndarray]  # 1 in the cells that the column fills, and otherwise 0
    positive: int


def named_columns(model: object) -> list[str]:
    costs: Costs | None = getattr(model, "costs", None)
    return [] if costs is None else list(dict.fromkeys(costs.columns.values()))


def read_cost_cells(named: NamedTree) -> CostCells | None:
    """None where the leaf alone decides."""
    costs: Costs | None = getattr(named.model, "costs", None)
    if costs is None or not costs.columns or named.classes is None or len(named.classes) < 2:
        return None

    def matrix(column: str | None) -> np.ndarray:
        return costs.with_columns(lambda name: [float(name == column)]).matrices(named.classes)[0]

    fixed = matrix(None)
    by_column = {name: matrix(name) - fixed for name in named_columns(named.model)}
    return CostCells(fixed, by_column, positive_index(named.classes, costs.pos_label))


def word_decision(cells: CostCells, shares: np.ndarray, class_names: list[str]) -> str:
    """Such as "bad if Amount > 133.33, else good", for a leaf with these probabilities."""
    yes, no = cells.positive, 1 - cells.positive

    def saving(matrix: np.ndarray) -> float:
        return float(shares @ (matrix[:, no] - matrix[:, yes]))

    flagged, other, needed = (
        one_line(class_names[yes]),
        one_line(class_names[no]),
        -saving(cells.fixed),
    )
    slopes = {one_line(name): own for name, at in cells.by_column.items() if (own := saving(at))}
    wins_ties = yes == 0  # as in `best_class`
    if not slopes:
        return flagged if needed < 0 or (wins_ties and needed == 0) else other
    (first, slope), *rest = slopes.items()
    terms = "".join(
        f" {'+' if own / slope > 0 else '-'} {_show(abs(own / slope))} * {name}"
        for name, own in rest
    )
    sign = (">" if slope > 0 else "<") + "=" * wins_ties
    return f"{flagged} if {first}{terms} {sign} {_show(needed / slope)}, else {other}"


def _show(number: float) -> str:
    if not number:
        return "0"
    decimals = max(LEAST_DECIMALS, LEAST_DIGITS - 1 - math.floor(math.log10(abs(number))))
    return np.format_float_positional(number, decimals, trim="-")

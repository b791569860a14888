"""A leaf's cheapest class in SQL, where the costs name columns."""

from collections.abc import Mapping

import numpy as np

from jaxtree.core.labelling import CLASS_TIE
from jaxtree.export.row_costs import CostCells
from jaxtree.export.sql_terms import literal


def cheapest_class(
    cells: CostCells, shares: np.ndarray, classes: np.ndarray, columns: Mapping[str, str]
) -> str:
    """Does the sums of `best_class` in its order, so that even ties fall the same way."""
    first, second = (
        " + ".join(
            term
            for actual, share in enumerate(shares.tolist())
            if share and (term := _expected_excess(cells, share, actual, predicted, columns))
        )
        or "0"
        for predicted in range(2)
    )
    return (
        f"CASE WHEN {first} <= ({second}) * {literal(1 + CLASS_TIE)} "
        f"THEN {literal(classes[0])} ELSE {literal(classes[1])} END"
    )


def null_without_costs(expression: str, columns: Mapping[str, str]) -> str:
    """`predict` refuses a row whose cost is missing or infinite, so it gets no answer."""
    amounts = map(_as_double, columns.values())
    are_finite = " AND ".join(f"{amount} - {amount} = 0" for amount in amounts)
    return f"CASE WHEN {are_finite} THEN {expression} END"


def _expected_excess(
    cells: CostCells, share: float, actual: int, predicted: int, columns: Mapping[str, str]
) -> str | None:
    """`share` times what this answer costs above the other. None if that is never above 0."""

    def cost(answer: int) -> str | float:
        names = (name for name, at in cells.by_column.items() if at[actual, answer])
        return next((_as_double(columns[name]) for name in names), cells.fixed[actual, answer])

    own, other = cost(predicted), cost(1 - predicted)
    if not (isinstance(own, str) or isinstance(other, str)):
        return literal(share * (own - other)) if own > other else None
    left, right = (side if isinstance(side, str) else literal(side) for side in (own, other))
    gap = left if other == 0 else f"(-{right})" if own == 0 else f"({left} - {right})"
    # The larger of the gap and 0, for which the two databases have no function in common.
    return f"{literal(share)} * (ABS({gap}) + {gap}) / 2"


def _as_double(column: str) -> str:
    return f"CAST({column} AS DOUBLE)"

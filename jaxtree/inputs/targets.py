"""A training target and its weights, checked against the table and the criterion."""

from typing import Any

import numpy as np

from jaxtree.core.criteria import REGRESSION_CRITERIA
from jaxtree.inputs.labels import as_numbers, encode_labels, read_vector, reject_non_finite
from jaxtree.inputs.outputs import Classes, Outputs, side_by_side
from jaxtree.inputs.tables import row_blocks
from jaxtree.inputs.weights import read_weights

MOST_CLASSES = 2048
FEWEST_SUSPECT_CLASSES = 100
LARGEST_NUMBER = 1e100  # a weight times a squared target must stay finite


def own_rows(vector: Any) -> Any:
    """Of a JAX array that spans processes, this process's part."""
    return (
        vector
        if getattr(vector, "is_fully_addressable", True)
        else np.concatenate(row_blocks(vector))
    )


def read_classes(y: Any, row_count: int, name: str = "y") -> tuple[np.ndarray, Any]:
    classes, codes = encode_labels(own_rows(y), name)
    check_length(codes, name, row_count)
    return classes, codes


def read_target(y: Any, row_count: int, regression: str | None) -> tuple[Classes | None, Any]:
    """Any classes, and each row's places in them or its numbers. `y` may be `Outputs`."""

    def read(column: Any, name: str) -> tuple[Any, Any]:
        if regression is None:
            return read_classes(column, row_count, name)
        return None, read_numeric_target(column, row_count, regression, name)

    if not isinstance(y, Outputs):
        return read(y, "y")
    names = (f"y's column {name!r}" for name in y.names)
    classes, columns = zip(*map(read, y.columns, names), strict=True)
    return (list(classes) if regression is None else None), side_by_side(columns)


def check_class_count(class_count: int, row_count: int) -> None:
    if class_count > min(MOST_CLASSES, max(FEWEST_SUSPECT_CLASSES, row_count // 2)):
        raise ValueError(
            f"y has {class_count:,} classes in {row_count:,} rows, which looks like a numeric "
            f"target or an identifier: use a regressor. A classifier takes up to {MOST_CLASSES:,} "
            "classes, with two rows a class on average."
        )


def read_numeric_target(y: Any, row_count: int, criterion: str, name: str = "y") -> Any:
    values = as_numbers(read_vector(own_rows(y), name), name)
    check_length(values, name, row_count)
    lowest, highest = float(values.min()), float(values.max())
    if not (lowest >= -LARGEST_NUMBER and highest <= LARGEST_NUMBER):
        reject_non_finite(values, name)
        raise ValueError(
            f"{name} reaches {max(-lowest, highest):g}, past the limit of 1e100. Rescale it."
        )
    is_rate = REGRESSION_CRITERIA[criterion].is_rate
    if is_rate and lowest < 0:
        row = int((values < 0).argmax())
        raise ValueError(
            f"The criterion {criterion!r} needs y >= 0, but {name} is negative in row {row}."
        )
    if is_rate and highest == 0:
        raise ValueError(
            f"The criterion {criterion!r} needs some y > 0, but {name} is 0 in every row."
        )
    return values


def read_training_weights(sample_weight: Any, row_count: int) -> Any:
    weights = read_weights(own_rows(sample_weight), row_count)
    if weights is not None and (heaviest := float(weights.max())) > LARGEST_NUMBER:
        raise ValueError(
            f"sample_weight reaches {heaviest:g}, past the limit of 1e100. Rescale it."
        )
    return weights


def check_length(vector: Any, name: str, row_count: int) -> None:
    if len(vector) != row_count:
        raise ValueError(f"X has {row_count} rows, but {name} has {len(vector)}. They must match.")

"""From a classifier's probabilities to its predictions."""

from typing import Any

import numpy as np

from jaxtree.core.labelling import best_class
from jaxtree.inputs.costs import Costs, read_costs
from jaxtree.inputs.labels import positive_index, show_labels
from jaxtree.inputs.parameters import check_parameter, number, one_cost_matrix


def decide(
    model: Any, probabilities: Any, threshold: Any = None, pos_label: Any = None, costs: Any = None
) -> Any:
    """Places in `model.classes_`, by the threshold, by these costs, or else by the model's own."""
    classes = model.classes_
    if threshold is None:
        if pos_label is not None:
            raise ValueError("pos_label only says which class a threshold is for. Pass both.")
        matrix = (
            model.cost_matrix_
            if costs is None
            else _matrices(read_costs(costs), classes, probabilities)
        )
        return best_class(probabilities, matrix)
    if costs is not None:
        raise ValueError("Pass threshold or costs, not both: costs imply their own threshold.")
    threshold = np.asarray(threshold)[()]
    if not (isinstance(threshold, np.floating) and np.isinf(threshold)):  # flag all, or none
        check_parameter("threshold", threshold, [number(1)])
    if len(classes) != 2:
        raise ValueError(
            f"A threshold needs two classes, but the model has {show_labels(classes)}."
        )
    if model.costs is not None:
        pos_label = model.costs.resolve_pos_label(pos_label)
    positive = positive_index(classes, pos_label)
    return (probabilities[:, positive] > float(threshold)) * (2 * positive - 1) + (1 - positive)


def differs_by_row(costs: Any) -> bool:
    return costs is not None and read_costs(costs).is_per_row


def _matrices(costs: Costs, classes: np.ndarray, probabilities: Any) -> np.ndarray | None:
    if not costs.is_per_row:
        return one_cost_matrix(costs, classes)
    costs.check_rows(len(probabilities))
    return costs.matrices(classes)

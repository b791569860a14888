"""From a classifier's probabilities to its predictions, and what they are worth."""

from typing import Any

import numpy as np
import pandas as pd
from jax import Array
from sklearn.base import ClassifierMixin

from jaxtree import metrics
from jaxtree.core.labelling import best_class
from jaxtree.engine.prediction import look_up
from jaxtree.inputs.costs import Costs, read_costs
from jaxtree.inputs.labels import positive_index, show_labels
from jaxtree.inputs.parameters import check_parameter, number, one_cost_matrix
from jaxtree.metrics.costs import mean_cost
from jaxtree.metrics.precision import in_64_bits, narrowed


class DecidingClassifier(ClassifierMixin):
    """What follows from `predict_proba`, for the trees and the neighbours alike."""

    classes_: np.ndarray
    cost_matrix_: np.ndarray | None
    class_order_: np.ndarray | None = None  # places in `classes_`, as an ordered target declared

    @in_64_bits
    def predict(
        self,
        X: Any,
        *,
        threshold: float | None = None,
        pos_label: Any = None,
        costs: Costs | None = None,
    ) -> Any:
        """The likeliest class, or the cheapest under the model's costs or under `costs`.

        With `threshold`, the positive class wherever its probability is above that.
        """
        if hasattr(self, "tree_") and not differs_by_row(costs):  # decide once a node, or a row
            leaves, value = self.apply(X), self.tree_.value
            if isinstance(leaves, np.ndarray) and len(leaves) < len(value):  # whichever are fewer
                return self.classes_[decide(self, value[leaves], threshold, pos_label, costs)]
            chosen = decide(self, value, threshold, pos_label, costs)
            return answers(self.classes_[chosen], leaves, exact=True)
        chosen = decide(self, self.predict_proba(X), threshold, pos_label, costs)
        return answers(self.classes_, chosen, exact=True)

    @in_64_bits
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or minus the mean cost a row given `costs`."""
        predicted = self.predict(X)
        if self.costs is None:
            return float(metrics.accuracy_score(y, predicted, sample_weight=sample_weight))
        return -mean_cost(y, predicted, self.costs, known=self.classes_, weights=sample_weight)


def decide(
    model: Any, probabilities: Any, threshold: Any = None, pos_label: Any = None, costs: Any = None
) -> Any:
    """Places in `model.classes_`, by the threshold, by these costs, or else by the model's own."""
    classes = model.classes_
    if threshold is None:
        if pos_label is not None:
            raise ValueError("pos_label only says which class a threshold is for. Pass both.")
        if costs is not None and (order := model.class_order_) is not None:
            declared = pd.Categorical(classes[order], classes[order], ordered=True)
            read_costs(costs).require_known_order(declared)
        if differs_by_row(costs):
            costs.check_rows(len(probabilities))
            return best_class(probabilities, costs.matrices(classes))
        matrix = model.cost_matrix_ if costs is None else one_cost_matrix(costs, classes)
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


def answers(table: np.ndarray, places: np.ndarray | Array, *, exact: bool = False) -> Any:
    """`table[places]`, where the places lie, and in the caller's precision if that is in JAX."""
    is_jax = isinstance(places, Array)
    return look_up(np.asarray(narrowed(table, exact=exact)) if is_jax else table, places)


def differs_by_row(costs: Any) -> bool:
    return costs is not None and read_costs(costs).is_per_row

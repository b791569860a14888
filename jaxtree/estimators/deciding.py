"""From a classifier's probabilities to its predictions, and what they are worth."""

from typing import Any

import numpy as np
import pandas as pd
from jax import Array
from sklearn.base import ClassifierMixin

from jaxtree import metrics
from jaxtree.core.labelling import best_class, expected_costs
from jaxtree.engine.prediction import look_up
from jaxtree.inputs.cost_columns import costs_in, one_scenario
from jaxtree.inputs.costs import Costs, read_costs
from jaxtree.inputs.labels import positive_index, show_labels, with_actions
from jaxtree.inputs.outputs import in_fitted_order, only_classes, several_outputs, side_by_side
from jaxtree.inputs.parameters import NONE, check_parameter, integer, number
from jaxtree.inputs.schema import Schema
from jaxtree.inputs.targets import read_classes
from jaxtree.kernels.blocks import AnyArray
from jaxtree.metrics.costs import mean_cost
from jaxtree.metrics.precision import in_64_bits, narrowed


class DecidingClassifier(ClassifierMixin):
    """What follows from `predict_proba`, for trees, forests and neighbours alike."""

    schema_: Schema
    classes_: Any  # an array, or with several outputs a list of them
    cost_matrix_: np.ndarray | None
    class_order_: np.ndarray | None = None  # places in `classes_`, as an ordered target declared

    @property
    def n_classes_(self) -> int | np.ndarray:
        self._require_fitted()
        classes = self.classes_
        return (
            np.array([*map(len, classes)], np.intp) if isinstance(classes, list) else len(classes)
        )

    @in_64_bits
    def predict(
        self,
        X: Any,
        *,
        threshold: float | None = None,
        pos_label: Any = None,
        costs: Costs | None = None,
        max_flagged: int | None = None,
    ) -> Any:
        """Each row's likeliest class, or its cheapest answer under the model's costs.

        With several outputs the result is [rows, outputs], and the further arguments are refused.

        Args:
            X: The rows, with the columns of training.
            threshold: Flag a row, as the positive class, where its probability is above this.
            pos_label: The positive class, for `threshold` and `max_flagged`, if no costs name it.
            costs: Other costs for this call. They may differ by row, or hold further actions.
            max_flagged: Of the rows that would be flagged, keep so many: those with the largest
                expected saving, or probability. Ties go by row order, and the other rows get their
                next best answer.
        """
        self._require_fitted()
        check_parameter("max_flagged", max_flagged, [NONE, integer(0)])
        if pos_label is not None and threshold is None and max_flagged is None:
            raise ValueError(
                "pos_label only says which class a threshold or max_flagged is for. Pass both."
            )
        if isinstance(self.classes_, list):
            given = {"threshold": threshold, "costs": costs, "max_flagged": max_flagged}
            for name in (name for name, value in given.items() if value is not None):
                only_classes(self.classes_, name)
            return self._predict_several(X)
        if costs is None and threshold is None and differs_by_row(self.costs):
            costs = self.costs
        if costs is not None:
            costs = costs_in(costs, X, self.schema_.names)
        labels = with_actions(self.classes_, () if costs is None else costs.actions)

        def answer(leaves: AnyArray) -> AnyArray:
            value = self.tree_.value  # decide once a node, or a row
            if isinstance(leaves, np.ndarray) and len(leaves) < len(value):  # whichever are fewer
                return labels[decide(self, value[leaves], threshold, pos_label, costs)]
            chosen = decide(self, value, threshold, pos_label, costs)
            return answers(labels[chosen], leaves, exact=True)

        if hasattr(self, "tree_") and not differs_by_row(costs) and max_flagged is None:
            return self._from_leaves(X, answer)
        chosen = decide(self, self.predict_proba(X), threshold, pos_label, costs, max_flagged)
        return answers(labels, chosen, exact=True)

    @in_64_bits
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or minus the mean cost a row given `costs`.

        With several outputs, a row is right if all of them are.

        Args:
            X: The rows.
            y: Their classes.
            sample_weight: A weight for each row.
        """
        predicted = self.predict(X)
        if isinstance(self.classes_, list):
            y = in_fitted_order(y, self.output_names_)
            return _share_all_right(y, np.asarray(predicted), self.classes_, sample_weight)
        if self.costs is None:
            return float(metrics.accuracy_score(y, predicted, sample_weight=sample_weight))
        costs = costs_in(self.costs, X, self.schema_.names)
        return -mean_cost(y, predicted, costs, known=self.classes_, weights=sample_weight)

    def _predict_several(self, X: Any) -> Any:
        if hasattr(self, "tree_"):
            return answers(self.node_predictions(), self.apply(X), exact=True)
        each = zip(self.classes_, self.predict_proba(X), strict=True)
        return side_by_side([answers(own, best_class(p, None), exact=True) for own, p in each])

    def _by_output(self, shares: Any) -> Any:
        """From [rows, outputs, classes] to a list, if there are several outputs."""
        if not isinstance(self.classes_, list):
            return shares
        return [shares[:, index, : len(own)] for index, own in enumerate(self.classes_)]


def _share_all_right(
    y: Any, predicted: np.ndarray, classes: list[np.ndarray], weights: Any
) -> float:
    given = several_outputs(y)
    if given is None or len(given.columns) != len(classes):
        raise ValueError(f"y needs a column for each of the model's {len(classes)} outputs.")
    is_right = np.ones(len(predicted), bool)
    for name, column, own, known in zip(
        given.names, given.columns, predicted.T, classes, strict=True
    ):
        labels, places = read_classes(column, len(predicted), f"y's column {name!r}")
        if isinstance(labels[0], str) != isinstance(known[0], str):
            raise ValueError(
                f"y's column {name!r} holds {show_labels(labels)}, but the model's classes there "
                f"are {show_labels(known)}."
            )
        is_right &= labels[np.asarray(places)] == own
    return float(metrics.accuracy_score(np.ones_like(is_right), is_right, sample_weight=weights))


def decide(
    model: Any,
    probabilities: Any,
    threshold: Any = None,
    pos_label: Any = None,
    costs: Costs | None = None,
    max_flagged: int | None = None,
) -> Any:
    """Places among the classes and actions: by the threshold, these costs, or the model's own."""
    matrix = None
    if threshold is None:
        matrix = (
            model.cost_matrix_ if costs is None else _matrices(model, costs, len(probabilities))
        )
        chosen = best_class(probabilities, matrix)
    else:
        threshold = _checked_threshold(threshold, model.classes_, costs)
        positive = _positive(model, pos_label, None)
        chosen = (probabilities[:, positive] > threshold) * (2 * positive - 1) + (1 - positive)
    if max_flagged is None:
        return chosen
    return _capped(chosen, probabilities, matrix, _positive(model, pos_label, costs), max_flagged)


def answers(table: np.ndarray, places: np.ndarray | Array, *, exact: bool = False) -> Any:
    """`table[places]`, where the places lie, and in the caller's precision if that is in JAX."""
    is_jax = isinstance(places, Array)
    return look_up(np.asarray(narrowed(table, exact=exact)) if is_jax else table, places)


def differs_by_row(costs: Any) -> bool:
    return costs is not None and read_costs(costs).is_per_row


def _matrices(model: Any, costs: Costs, row_count: int) -> np.ndarray:
    if (order := model.class_order_) is not None:
        declared = model.classes_[order]
        costs.require_known_order(pd.Categorical(declared, declared, ordered=True))
    costs.check_rows(row_count)
    return one_scenario(costs).matrices(model.classes_)


def _checked_threshold(threshold: Any, classes: np.ndarray, costs: Costs | None) -> float:
    if costs is not None:
        raise ValueError("Pass threshold or costs, not both: costs imply their own threshold.")
    threshold = np.asarray(threshold)[()]
    if not (isinstance(threshold, np.floating) and np.isinf(threshold)):  # flag all, or none
        check_parameter("threshold", threshold, [number(1)])
    if len(classes) != 2:
        raise ValueError(
            f"A threshold needs two classes, but the model has {show_labels(classes)}."
        )
    return float(threshold)


def _positive(model: Any, pos_label: Any, costs: Costs | None) -> int:
    if costs is not None:
        pos_label = costs.resolve_pos_label(pos_label)
    if model.costs is not None and (costs is None or pos_label is None):
        pos_label = model.costs.resolve_pos_label(pos_label)
    return positive_index(model.classes_, pos_label)


def _capped(
    chosen: Any, probabilities: Any, costs: np.ndarray | None, positive: int, most: int
) -> Any:
    xp, is_flagged = probabilities.__array_namespace__(), chosen == positive
    if int(is_flagged.sum()) <= most:
        return chosen
    losses = -probabilities if costs is None else expected_costs(probabilities, costs)
    if losses.shape[1] == 1:
        raise ValueError("max_flagged needs another answer for the rows, but there is one class.")
    others = xp.where(xp.arange(losses.shape[1]) == positive, np.inf, losses)
    saving = (0 if costs is None else others.min(1)) - losses[:, positive]
    saving = xp.where(is_flagged, saving, -np.inf)
    least = xp.sort(saving)[-most] if most else np.inf
    is_above, is_tied = saving > least, saving == least
    is_kept = is_above | (is_tied & (xp.cumsum(is_tied) <= most - is_above.sum()))
    return xp.where(is_flagged & ~is_kept, others.argmin(1), chosen)

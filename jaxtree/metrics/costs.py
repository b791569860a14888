"""What a set of predictions costs."""

from typing import Any

import numpy as np

from jaxtree.inputs.costs import Costs, read_costs
from jaxtree.inputs.labels import positive_index
from jaxtree.kernels.totals import sum_over_rows, sum_pairs
from jaxtree.metrics.location import Location
from jaxtree.metrics.losses import weighted_sums
from jaxtree.metrics.precision import in_64_bits
from jaxtree.metrics.rates import namespace
from jaxtree.metrics.tally import encode_with_actions, tally_labels, tally_rows


@in_64_bits
def error_cost(y_true: Any, y_pred: Any, costs: Costs, sample_weight: Any = None) -> Any:
    """The total cost, shaped like the scenarios. The rows are read once for all of them.

    Args:
        y_true: Each row's class.
        y_pred: Its predicted class, or one of the costs' further actions.
        costs: One scenario or many. Costs by row must hold vectors: see `Costs.with_columns`.
        sample_weight: A weight for each row.

    Examples:
        >>> error_cost([1, 1, 0], [0, 1, 1], Costs.binary(fn=[400, 100], fp=50)).tolist()
        [450.0, 150.0]
    """
    read_costs(costs).require_known_order(y_true)
    if costs.actions:
        classes, (actual, answer) = encode_with_actions(
            {"y_true": y_true, "y_pred": y_pred}, costs.actions
        )
        matrices, weights = (
            costs.matrices(classes),
            Location().put_weights(sample_weight, len(actual)),
        )
        table = sum_pairs(actual, answer, weights, matrices.shape[-2:])
        location = Location.of(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
        return location.give(np.einsum("...ap,ap->...", matrices, table))
    if not costs.is_per_row:
        tally = tally_labels(y_true, y_pred, sample_weight)
        matrices = costs.matrices(tally.classes)
        return tally.location.give(np.einsum("...ap,ap->...", matrices, tally.confusion()))
    tally = tally_rows(y_true, y_pred, sample_weight)
    costs.check_rows(len(tally.actual))
    outcomes = map(tally.location.put, costs.outcomes(tally.classes))
    rows = (tally.actual, tally.predicted, tally.weights, *outcomes)
    positive = positive_index(tally.classes, costs.pos_label)
    return tally.location.give(sum_over_rows(_total_cost, rows, positive=positive)[0])


@in_64_bits
def mean_cost(y_true: Any, y_pred: Any, costs: Costs, known: np.ndarray, weights: Any) -> float:
    """The cost a row. The `known` classes place a matrix's rows, even where these rows lack one."""
    tally = tally_labels(y_true, y_pred, weights)
    if costs.is_per_row:
        return float(error_cost(y_true, y_pred, costs, weights) / tally.confusion().sum())
    classes, confusion = np.union1d(known, tally.classes), tally.confusion()
    places = np.searchsorted(classes, tally.classes)
    return float(np.vdot(costs.matrices(classes)[places][:, places], confusion) / confusion.sum())


def decision_costs(is_positive: Any, fn: Any, fp: Any, tp: Any, tn: Any) -> tuple[Any, Any]:
    """What each row costs if it is flagged, and if it is not."""
    xp = namespace(is_positive, fn, fp, tp, tn)
    return xp.where(is_positive, tp, fp), xp.where(is_positive, fn, tn)


def _total_cost(actual: Any, predicted: Any, weights: Any, *outcomes: Any, positive: int) -> Any:
    flagged, ignored = decision_costs(actual == positive, *outcomes)
    return weighted_sums(weights, namespace(actual).where(predicted == positive, flagged, ignored))

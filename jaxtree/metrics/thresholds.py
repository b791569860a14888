"""The cheapest cut-off for a score."""

from numbers import Real
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxtree.inputs.costs import Costs, Outcomes, read_costs
from jaxtree.inputs.labels import positive_index
from jaxtree.kernels.curves import Curve, class_curve, hull_corners, is_distinct, summed_curve
from jaxtree.metrics.costs import decision_costs
from jaxtree.metrics.location import evaluate
from jaxtree.metrics.precision import in_64_bits
from jaxtree.metrics.rates import namespace
from jaxtree.metrics.scores import drop_weightless, read_scores_to_sort

# Sums that differ by this many machine epsilons of their terms differ only by rounding.
TIE_EPSILONS = 4


class BestThreshold(NamedTuple):
    """Flagging the rows with `score > threshold` has the total `cost`.

    Attributes:
        threshold: The cut, shaped like the scenarios.
        cost: Its total cost, of the same shape.
    """

    threshold: Any
    cost: Any


@in_64_bits
def best_threshold(
    y_true: Any,
    y_score: Any,
    costs: Costs,
    sample_weight: Any = None,
    max_flagged: float | None = None,
    *,
    pos_label: Any = None,
) -> BestThreshold:
    """The cheapest rule "flag where `y_score > threshold`" for each scenario, from one sort.

    A threshold lies midway between two neighbouring scores. It is infinity for flagging no one and
    minus infinity for flagging everyone. Among equal costs, the fewest rows are flagged.

    Args:
        y_true: Each row's class.
        y_score: Each row's score, higher where the positive class is likelier.
        costs: One scenario or many, for two classes.
        sample_weight: Each row's weight. By default, 1.
        max_flagged: The most rows to flag, each counted with its weight.
        pos_label: The positive class, where `costs` is a matrix.

    Examples:
        >>> best_threshold([0, 1, 0, 1], [0.0, 0.5, 0.75, 1.0], Costs.binary(fn=400, fp=50))
        BestThreshold(threshold=0.25, cost=50.0)
    """
    read_costs(costs).require_known_order(y_true)
    if max_flagged is not None and not (isinstance(max_flagged, Real) and max_flagged >= 0):
        raise ValueError(f"max_flagged must be a number, zero or more, but is {max_flagged!r}.")
    cap = np.inf if max_flagged is None else float(max_flagged)
    rows = read_scores_to_sort(y_true, y_score, sample_weight)
    rows.require_one_column()
    costs.check_rows(len(rows.actual))
    outcomes = costs.outcomes(rows.classes, pos_label)
    is_positive = rows.is_class(positive_index(rows.classes, costs.resolve_pos_label(pos_label)))
    scores = rows.scores if rows.scores.dtype.kind == "f" else rows.scores.astype(np.float64)
    if costs.is_per_row:
        by_row = map(rows.location.put, outcomes)
        kept = drop_weightless(scores, is_positive, *by_row, rows.weights)
        threshold, cost = evaluate(cheapest_cut, *kept, cap)
    else:
        curve = class_curve(*drop_weightless(scores, is_positive, rows.weights))
        points, cost = _cheapest_points(curve, outcomes, cap)
        threshold = evaluate(_threshold_at, curve.scores, points)
    return BestThreshold(rows.location.give(threshold, exact=True), rows.location.give(cost))


def cheapest_cut(
    scores: Any, is_positive: Any, fn: Any, fp: Any, tp: Any, tn: Any, weights: Any, cap: Any
) -> BestThreshold:
    """One scenario, by pricing every cut. A pure function of NumPy or JAX arrays."""
    xp = namespace(scores)
    weights = xp.ones(len(scores), dtype=int) if weights is None else weights
    amounts = [cost.astype(float) * weights for cost in decision_costs(is_positive, fn, fp, tp, tn)]
    curve = summed_curve(scores, (*amounts, weights))
    flagged, ignored, count = curve.sums
    totals = flagged + (ignored[-1] - ignored)
    totals = xp.where(is_distinct(curve) & _is_within(count, cap), totals, np.inf)
    least = totals.argmin()
    rounding = TIE_EPSILONS * xp.finfo(totals.dtype).eps * (abs(flagged[least]) + abs(ignored[-1]))
    point = (totals <= totals[least] + rounding).argmax()
    return BestThreshold(_threshold_at(curve.scores, point), totals[point])


def _cheapest_points(curve: Curve, outcomes: Outcomes, cap: float) -> tuple[np.ndarray, np.ndarray]:
    """Cost is linear in the two counts, so each scenario need only bisect their convex hull."""
    point_count = len(curve.sums[0]) if cap == np.inf else evaluate(_count_within, curve, cap)
    negatives, positives = jax.device_get([sums[-1] for sums in curve.sums])
    points, totals = np.zeros(outcomes.fn.shape, int), np.zeros(outcomes.fn.shape)
    # Where a false alarm is a gain, the worst-ranked side of the hull is the cheap one.
    is_upper = outcomes.fp >= outcomes.tn
    for upper in np.unique(is_upper).tolist():
        is_chosen = is_upper == upper
        fn, fp, tp, tn = (cost[is_chosen] for cost in outcomes)
        places, alarms, catches = hull_corners(curve, int(point_count), upper=upper)
        corner = _last_saving_corner(np.diff(alarms), np.diff(catches), fp - tn, tp - fn)
        alarms, catches = alarms[corner], catches[corner]
        points[is_chosen] = places[corner]
        totals[is_chosen] = (
            fn * (positives - catches) + fp * alarms + tp * catches + tn * (negatives - alarms)
        )
    return points, totals


def _last_saving_corner(
    alarms: np.ndarray, catches: np.ndarray, alarm_cost: np.ndarray, catch_cost: np.ndarray
) -> np.ndarray:
    """Along the hull, the edges that lower a scenario's cost all come before those that do not."""
    corner = np.zeros(len(alarm_cost), int)
    for power in reversed(range(len(alarms).bit_length())):
        further = np.minimum(corner + (1 << power), len(alarms))
        for_alarms, for_catches = (
            alarm_cost * alarms[further - 1],
            catch_cost * catches[further - 1],
        )
        rounding = TIE_EPSILONS * np.finfo(float).eps * (abs(for_alarms) + abs(for_catches))
        corner = np.where(for_alarms + for_catches < -rounding, further, corner)
    return corner


def _is_within(flagged: Any, cap: Any) -> Any:
    """Fractional weights that sum to the cap may round to just above it."""
    return flagged <= cap * (1 + 1e-12)


def _count_within(curve: Curve, cap: Any) -> Any:
    return _is_within(curve.sums[0] + curve.sums[1], cap).sum()


def _threshold_at(scores: Any, points: Any) -> Any:
    """Worked out in the scores' own precision, so that it parts them in any wider one too."""
    xp = namespace(scores)
    upper, lower = scores[xp.maximum(points - 1, 0)], scores[xp.minimum(points, len(scores) - 1)]
    middle = upper / 2 + lower / 2
    between = xp.where((lower <= middle) & (middle < upper), middle, lower).astype(float)
    return xp.where(points == 0, np.inf, xp.where(points == len(scores), -np.inf, between))

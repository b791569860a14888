"""Plots that judge a classifier's scores: what each cut-off costs, and whether they are honest."""

from typing import TYPE_CHECKING, Literal

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxtree import metrics
from jaxtree.inputs.costs import Costs, read_costs
from jaxtree.inputs.labels import positive_index
from jaxtree.inputs.parameters import check_parameter, integer, one_of
from jaxtree.kernels.curves import summed_curve
from jaxtree.metrics.costs import decision_costs
from jaxtree.metrics.scores import drop_weightless, read_scores_to_sort
from jaxtree.plots.canvas import GREY, axes_for, finish_chart, shorten, show_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_SCENARIOS = 10
MOST_STEPS = 4000


def plot_cost_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    costs: Costs,
    sample_weight: ArrayLike | None = None,
    *,
    max_flagged: float | None = None,
    pos_label: object = None,
    label: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the total cost of flagging `y_score > threshold`, with the cheapest cut marked.

    The curve starts at flagging everyone and ends at flagging no one. Each scenario gets its own.

    Args:
        y_true: Each row's class, of two.
        y_score: Each row's score, higher for the positive class.
        costs: Up to 10 scenarios, or costs by row.
        sample_weight: How much each row counts.
        max_flagged: The most rows that the marked cut may flag, as in `best_threshold`.
        pos_label: The positive class, unless the costs name it or it is 1.
        label: The curve's name in the legend.
        ax: The axes to draw on. By default, blank current axes or a new figure.

    Returns:
        The axes.
    """
    if (count := int(np.prod(read_costs(costs).shape))) > MOST_SCENARIOS:
        raise ValueError(
            f"The costs hold {count:,} scenarios, but only {MOST_SCENARIOS} curves can be told "
            "apart. Pick one with costs.scenario(i), or plot a sweep."
        )
    best = jax.device_get(
        metrics.best_threshold(
            y_true, y_score, costs, sample_weight, max_flagged, pos_label=pos_label
        )
    )
    pos_label = costs.resolve_pos_label(pos_label)
    classes, is_positive, scores, weights = _read_rows(y_true, y_score, sample_weight, pos_label)
    margin = 0.04 * (np.ptp(scores) or 1.0)
    ends = scores.min() - margin, scores.max() + margin
    ax, table = axes_for(ax), costs.to_frame()
    varying = table.loc[:, table.nunique() > 1] if count > 1 else table.iloc[:1, :0]
    for index, (threshold, cost) in enumerate(zip(*map(np.ravel, best), strict=True)):
        amounts = decision_costs(is_positive, *costs.scenario(index).outcomes(classes, pos_label))
        kept_scores, *kept, _ = drop_weightless(scores, *(a * weights for a in amounts), weights)
        falling, (flagged, ignored) = summed_curve(kept_scores, tuple(kept))
        totals = flagged + (ignored[-1] - ignored)
        # Point k flags the k highest scores, which is so from the next lower score upwards.
        x, y = np.r_[ends[1], falling, ends[0]][::-1], np.r_[totals[0], totals][::-1]
        shown = np.r_[np.linspace(0, len(x) - 1, MOST_STEPS).round(), 1, len(x) - 2, y.argmin()]
        shown = np.unique(shown.astype(int))
        names = [] if label is None else [label]
        names += [f"{name} = {show_number(value)}" for name, value in varying.iloc[index].items()]
        [line] = ax.step(x[shown], y[shown], where="post")
        name = shorten(", ".join(names) or "Cheapest")
        choice = f"{name}: {show_number(float(cost))} {_show_rule(threshold)}"
        ax.plot(np.clip(threshold, *ends), cost, "o", color=line.get_color(), label=choice)
    if count == 1 and not any(line.get_gid() == "baseline" for line in ax.lines):
        can_flag_all = max_flagged is None or weights.sum() <= max_flagged
        flags_all = can_flag_all and totals[-1] < totals[0]
        cost, rule = (float(totals[-1]), -np.inf) if flags_all else (float(totals[0]), np.inf)
        name = f"No model: {show_number(cost)} {_show_rule(rule)}"
        ax.axhline(cost, color=GREY, linestyle="dashed", linewidth=1, label=name, gid="baseline")
    return finish_chart(ax, "Flag scores above", "Total cost")


def plot_reliability(
    y_true: ArrayLike,
    y_prob: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    n_bins: int = 10,
    strategy: Literal["uniform", "quantile"] = "uniform",
    pos_label: object = None,
    label: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw how often the positive class occurs against its predicted probability, in bins.

    The points are those of scikit-learn's `calibration_curve`. Their areas show their weights.

    Args:
        y_true: Each row's class, of two.
        y_prob: Each row's predicted probability of the positive class.
        sample_weight: How much each row counts.
        n_bins: The number of bins.
        strategy: Bins of equal width (`"uniform"`) or of equally many rows (`"quantile"`).
        pos_label: The positive class, unless it is 1.
        label: The curve's name in the legend.
        ax: The axes to draw on. By default, blank current axes or a new figure.

    Returns:
        The axes.
    """
    check_parameter("n_bins", n_bins, [integer(1)])
    check_parameter("strategy", strategy, [one_of("uniform", "quantile")])
    _, is_positive, scores, weights = _read_rows(y_true, y_prob, sample_weight, pos_label)
    if scores.min() < 0 or scores.max() > 1:
        raise ValueError(
            f"y_prob must hold probabilities, but runs from {scores.min():g} to {scores.max():g}. "
            "Pass the positive class's column of predict_proba."
        )
    edges = np.linspace(0, 1, n_bins + 1)
    if strategy == "quantile":
        edges = np.percentile(scores[weights > 0], edges * 100)
    bins = np.searchsorted(edges[1:-1], scores)
    sums = np.array([np.bincount(bins, weights * values) for values in (1, scores, is_positive)])
    total, predicted, observed = sums[:, sums[0] > 0]
    brier = metrics.brier_score_loss(is_positive, scores, sample_weight=weights)

    ax = axes_for(ax, (4.8, 4.6))
    if not ax.lines:
        ax.plot([0, 1], [0, 1], color=GREY, linestyle="dashed", linewidth=1, label="Calibrated")
    name = f"{shorten(label or 'Model')} (Brier score {brier:.3f})"
    [line] = ax.plot(predicted / total, observed / total, label=name)
    areas = 10 + 190 * total / total.max()
    ax.scatter(*line.get_data(), areas, color=line.get_color(), alpha=0.6, linewidths=0)
    return finish_chart(ax, "Predicted probability", "Observed share of positives")


def _show_rule(threshold: float) -> str:
    if np.isinf(threshold):
        return "by flagging " + ("no one" if threshold > 0 else "everyone")
    return f"at {threshold:.4g}"


def _read_rows(
    y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None, pos_label: object
) -> tuple[np.ndarray, ...]:
    """(classes, whether each row is positive, scores, weights), on the host."""
    with jax.enable_x64(True):
        rows = read_scores_to_sort(y_true, y_score, sample_weight)
        rows.require_one_column()
        is_positive = np.asarray(rows.is_class(positive_index(rows.classes, pos_label)))
    weights = np.ones(len(is_positive)) if rows.weights is None else np.asarray(rows.weights, float)
    return rows.classes, is_positive, np.asarray(rows.scores, np.float64), weights

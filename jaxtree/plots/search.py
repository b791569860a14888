"""The cross-validation curve of a search."""

from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import BaseEstimator

from jaxtree.plots.canvas import (
    BLUE,
    CLASS_COLOURS,
    GREY,
    PALE_GREY,
    RED,
    axes_for,
    finish_chart,
    shorten,
    show_count,
    show_number,
)
from jaxtree.plots.search_curves import Curve, SearchCurves, read_curves

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_MARKERS = 40
LEAF_TICKS = 8
MOST_LETTERS = 60
OTHER_COLOURS = [colour for colour in CLASS_COLOURS[1:] if colour not in (BLUE, RED)][:6]


def plot_search(search: BaseEstimator, ax: "Axes | None" = None) -> "Axes":
    """Draw the held-out loss along the alphas, or along k, with the least value marked.

    With a `param_grid`, the chosen combination's curve is strong and the others are faint. A
    `scoring` that is no loss, such as `"f1"`, is drawn as it is.

    Args:
        search: A fitted jaxtree search, or a pipeline that ends in one.
        ax: The axes to draw on. By default, blank current axes or a new figure.

    Returns:
        The axes.
    """
    curves = read_curves(search)
    ax = axes_for(ax, (7.2, 5.2) if curves.others else (6.4, 4.0))
    curve, measure = curves.winner, curves.measure
    values, means = curve.values, curve.means
    _scale_axis(ax, np.unique(np.concatenate([own.values for own in (curve, *curves.others)])))
    marker = "." if len(values) <= MOST_MARKERS else None
    name = f"{shorten(curve.settings, MOST_LETTERS) or 'Held out'}, ± 1 standard error"
    ax.plot(values, means, color=BLUE, linewidth=2, marker=marker, label=name, zorder=3)
    ax.fill_between(values, means - curve.errors, means + curve.errors, color=BLUE, alpha=0.2, lw=0)
    _draw_others(ax, curves.others)
    if curve.training_means is not None:
        ax.plot(values, curve.training_means, color=GREY, lw=1, ls="dashdot", label="Training")
    if curve.leaf_counts is not None:
        _count_leaves_on_top(ax, values, curve.leaf_counts)
        _write_scores_in_full(ax)
    _mark_choice(ax, curves)
    _frame_the_best(ax, curves)
    direction = "lower" if measure.is_loss else "higher"
    y_label = f"{shorten(measure.name)} ({direction} is better)"
    return finish_chart(ax, curves.parameter, y_label, legend_columns=2 * bool(curves.others))


def _draw_others(ax: "Axes", others: list[Curve]) -> None:
    for rank, curve in enumerate(others):
        if rank < len(OTHER_COLOURS):
            colour, name = OTHER_COLOURS[rank], shorten(curve.settings, MOST_LETTERS)
        else:
            colour, name = PALE_GREY, f"{len(others) - rank:,} more" * (rank == len(OTHER_COLOURS))
        marker = "." if len(curve.values) == 1 else None
        ax.plot(curve.values, curve.means, color=colour, lw=1, alpha=0.6, marker=marker, label=name)


def _mark_choice(ax: "Axes", curves: SearchCurves) -> None:
    """Under the one-standard-error rule, the choice is not the best."""
    curve, chosen, measure = curves.winner, curves.chosen, curves.measure
    contenders = [curve, *curves.others]
    means = np.concatenate([own.means for own in contenders])
    best = means[place := measure.best_place(means)]
    ax.axhline(best, color=RED, linestyle="dotted", linewidth=1)
    word = "least" if measure.is_loss else "highest"
    name = f"Chosen: {curves.parameter} = {show_number(curve.values[chosen])}"
    if curve.leaf_counts is not None:
        name += f", {show_count(curve.leaf_counts[chosen], 'leaf', 'leaves')}"
    if not np.isclose(best, curve.means[chosen], rtol=1e-9, atol=0):
        value = np.concatenate([own.values for own in contenders])[place]
        ax.plot(value, best, "o", color=RED, markerfacecolor="white", zorder=4)
    side = -1 if measure.is_loss else 1
    ax.annotate(
        f"{word}: {show_number(best)}",
        (1, best),
        (0, 3 * side),
        xycoords=ax.get_yaxis_transform(),
        textcoords="offset points",
        ha="right",
        va="top" if measure.is_loss else "bottom",
        color=RED,
    )
    ax.axvline(curve.values[chosen], color=RED, linestyle="dashed", linewidth=1)
    ax.plot(curve.values[chosen], curve.means[chosen], "o", color=RED, zorder=4, label=name)


def _frame_the_best(ax: "Axes", curves: SearchCurves) -> None:
    """A stump's loss, or an overgrown tree's on its training rows, would flatten the valley."""
    curve, sign = curves.winner, 1 if curves.measure.is_loss else -1
    losses = sign * np.concatenate([own.means for own in (curve, *curves.others)])
    losses, error = losses[np.isfinite(losses)], curve.errors[curves.chosen]
    least = losses.min()
    reach = max(
        8 * error, 3 * (np.median(losses) - least), sign * curve.means[curves.chosen] - least
    )
    top = min(least + reach, losses.max()) + error
    if (span := top - least + error) > 0:
        ax.set_ylim(*sorted(sign * np.array([least - error - span / 4, top + span / 10])))


def _scale_axis(ax: "Axes", values: np.ndarray) -> None:
    positive, steps = values[values > 0], np.diff(values)
    is_even = len(steps) > 1 and np.allclose(steps, steps[0], atol=0)
    if is_even or len(positive) < 2 or positive[-1] < 30 * positive[0]:
        ax.locator_params(axis="x", integer=values.dtype.kind == "i")
    elif len(positive) == len(values):
        ax.set_xscale("log")
    else:  # linear below the least positive value, so that 0 has a place
        start = 10 ** np.floor(np.log10(positive[0]))
        decades = np.log10(positive[-1] / start)
        ax.set_xscale("symlog", linthresh=start, linscale=decades / 12)
        ax.set_xlim(-start / 3, positive[-1] * 10 ** (decades / 40))


def _write_scores_in_full(ax: "Axes") -> None:
    """matplotlib would put a common factor or offset above the axis, among the leaf counts."""

    def show(score: float, _: float) -> str:
        reach = np.abs(ax.get_ylim()).max()
        if abs(score) < 1e-12 * reach:  # ticks carry rounding errors
            return "0"
        if 1e-3 <= reach < 1e6:
            return f"{score:.12g}"
        return np.format_float_scientific(score, 11, trim="-", exp_digits=1).replace("+", "")

    ax.yaxis.set_major_formatter(show)


def _count_leaves_on_top(ax: "Axes", values: np.ndarray, leaf_counts: np.ndarray) -> None:
    places = ax.xaxis.get_transform().transform(values.astype(float))
    shown = [0]
    for index, place in enumerate(places):
        is_clear = place - places[shown[-1]] >= np.ptp(places) / LEAF_TICKS
        if is_clear and leaf_counts[index] != leaf_counts[shown[-1]]:
            shown.append(index)
    labels = [
        show_count(leaf_counts[0], "leaf", "leaves"),
        *(f"{count:,}" for count in leaf_counts[shown[1:]]),
    ]
    # Minor ticks, because a secondary axis cannot follow a symmetric log scale.
    ax.xaxis.remove_overlapping_locs = False
    ax.set_xticks(values[shown], labels, minor=True)
    sides = {"top": True, "labeltop": True, "bottom": False, "labelbottom": False}
    ax.tick_params(axis="x", which="minor", labelsize="small", **sides)

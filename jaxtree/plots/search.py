"""The cross-validation curve of a search."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from jaxtree.plots.canvas import BLUE, GREY, RED, axes_for, finish_chart, shorten, show_number

MOST_MARKERS = 40
LEAF_TICKS = 8


class SearchCurve(NamedTuple):
    """In rising order of the parameter."""

    parameter: str
    score_name: str
    values: np.ndarray
    means: np.ndarray
    errors: np.ndarray
    training_means: np.ndarray | None
    leaf_counts: np.ndarray | None
    chosen: int


def read_curve(search: Any) -> SearchCurve:
    search = search[-1] if isinstance(search, Pipeline) else search
    if hasattr(search, "fit"):
        check_is_fitted(search)
    if not hasattr(search, "scorer_name_"):
        raise TypeError(
            "Expected a fitted jaxtree search, such as DecisionTreeClassifierCV, but got a "
            f"{type(search).__name__}."
        )
    results, scorer, [parameter] = search.cv_results_, search.scorer_name_, search.best_params_
    order = np.argsort(np.asarray(results[f"param_{parameter}"]), kind="stable")

    def column(key: str) -> Any:
        return np.asarray(results[key])[order] if key in results else None

    keys = f"mean_test_{scorer}", f"se_test_{scorer}", f"mean_train_{scorer}", "n_leaves"
    means, errors, training_means, leaf_counts = map(column, keys)
    values, chosen = column(f"param_{parameter}"), int((order == search.best_index_).argmax())
    return SearchCurve(
        parameter, _score_name(search), values, means, errors, training_means, leaf_counts, chosen
    )


def plot_search(search: Any, ax: Any = None) -> Any:
    """The mean held-out score with a band of one standard error, and the chosen value."""
    curve, ax = read_curve(search), axes_for(ax)
    values, means, chosen = curve.values, curve.means, curve.chosen
    _scale_axis(ax, curve)
    marker = "." if len(values) <= MOST_MARKERS else None
    ax.plot(values, means, color=BLUE, marker=marker, label="Held out, ± 1 standard error")
    ax.fill_between(values, means - curve.errors, means + curve.errors, color=BLUE, alpha=0.2, lw=0)
    if curve.training_means is not None:
        # An overgrown tree's perfect training score would flatten the curve that matters.
        low, high = ax.get_ylim()
        ax.plot(values, curve.training_means, color=GREY, linewidth=1, label="Training")
        ax.set_ylim(low, min(ax.get_ylim()[1], high + (high - low)))
    name = f"Chosen: {curve.parameter} = {show_number(values[chosen])}"
    if curve.leaf_counts is not None:
        name += f", {show_leaves(curve.leaf_counts[chosen])}"
        _count_leaves_on_top(ax, values, curve.leaf_counts)
        _write_scores_in_full(ax)
    ax.axvline(values[chosen], color=RED, linestyle="dashed", linewidth=1, label=name)
    ax.plot(values[chosen], means[chosen], "o", color=RED)
    return finish_chart(ax, curve.parameter, f"{shorten(curve.score_name)} (higher is better)")


def show_leaves(count: int) -> str:
    return "1 leaf" if count == 1 else f"{count:,} leaves"


def _score_name(search: Any) -> str:
    if search.scorer_name_ != "score":
        return str(search.scorer_name_)
    if search.scoring is not None:
        return search.scoring if isinstance(search.scoring, str) else "Score"
    if not hasattr(search, "classes_"):
        return "Minus the mean squared error"
    if search.costs is not None:
        return "Minus the mean cost"
    prunes_on_errors = getattr(search, "prune_criterion", None) == "error"
    return "Accuracy" if prunes_on_errors else "Minus the Brier score"


def _scale_axis(ax: Any, curve: SearchCurve) -> None:
    positive, steps = curve.values[curve.values > 0], np.diff(curve.values)
    is_even = len(steps) > 1 and np.allclose(steps, steps[0], atol=0)
    if is_even or len(positive) < 2 or positive[-1] < 30 * positive[0]:
        ax.locator_params(axis="x", integer=curve.values.dtype.kind == "i")
    elif len(positive) == len(curve.values):
        ax.set_xscale("log")
    else:  # linear below the least positive value, so that 0 has a place
        start = 10 ** np.floor(np.log10(positive[0]))
        decades = np.log10(positive[-1] / start)
        ax.set_xscale("symlog", linthresh=start, linscale=decades / 12)
        ax.set_xlim(-start / 3, positive[-1] * 10 ** (decades / 40))


def _write_scores_in_full(ax: Any) -> None:
    """matplotlib would put a common factor or offset above the axis, among the leaf counts."""

    def show(score: float, _: Any) -> str:
        reach = np.abs(ax.get_ylim()).max()
        if abs(score) < 1e-12 * reach:  # ticks carry rounding errors
            return "0"
        if 1e-3 <= reach < 1e6:
            return f"{score:.12g}"
        return np.format_float_scientific(score, 11, trim="-", exp_digits=1).replace("+", "")

    ax.yaxis.set_major_formatter(show)


def _count_leaves_on_top(ax: Any, values: np.ndarray, leaf_counts: np.ndarray) -> None:
    places = ax.xaxis.get_transform().transform(values.astype(float))
    shown = [0]
    for index, place in enumerate(places):
        is_clear = place - places[shown[-1]] >= np.ptp(places) / LEAF_TICKS
        if is_clear and leaf_counts[index] != leaf_counts[shown[-1]]:
            shown.append(index)
    labels = [show_leaves(leaf_counts[0]), *(f"{count:,}" for count in leaf_counts[shown[1:]])]
    # Minor ticks, because a secondary axis cannot follow a symmetric log scale.
    ax.xaxis.remove_overlapping_locs = False
    ax.set_xticks(values[shown], labels, minor=True)
    sides = {"top": True, "labeltop": True, "bottom": False, "labelbottom": False}
    ax.tick_params(axis="x", which="minor", labelsize="small", **sides)

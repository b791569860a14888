"""A bar chart of the columns that a tree or a forest relies on."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import BaseEstimator

from jaxtree.export.models import NamedTree, read_model
from jaxtree.inputs.parameters import NONE, check_parameter, integer
from jaxtree.plots.canvas import BLUE, axes_for, finish_chart, name_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_importances(
    model: BaseEstimator,
    *,
    feature_names: Sequence[str] | None = None,
    max_features: int | None = 20,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw each used column's share of the fall in impurity, largest first.

    Args:
        model: A fitted tree, tree search or forest, or a pipeline that ends in one.
        feature_names: A name for each column, in place of those of the fit.
        max_features: How many columns get a bar of their own. The rest share one.
        ax: The axes to draw on. By default, blank current axes or a new figure.

    Returns:
        The axes.
    """
    named = read_model(model, feature_names)
    check_parameter("max_features", max_features, [NONE, integer(1)])
    names, shares = ranked_importances(named, max_features)
    ax = axes_for(ax, (6.4, 1.2 + 0.28 * len(names)))
    bars = ax.barh(np.arange(len(names)), shares, color=BLUE)
    ax.bar_label(bars, [f"{share:.1%}" for share in shares], padding=3, fontsize="small")
    name_ticks(ax.yaxis, names)
    ax.set(xlim=(0, 1.15 * max(shares, default=0.85)), ylim=(max(len(names), 1) - 0.4, -0.6))
    if not names:
        ax.text(0.5, 0.5, "No split lowers the impurity", ha="center", transform=ax.transAxes)
    return finish_chart(ax, "Share of the fall in impurity", "")


def ranked_importances(named: NamedTree, most: int | None) -> tuple[list[str], list[float]]:
    importances = named.model.feature_importances_
    order = np.argsort(-importances, kind="stable")[: np.count_nonzero(importances > 0)]
    top = order[:most]
    names, shares = [named.feature_names[index] for index in top], importances[top].tolist()
    if len(rest := order[len(top) :]):
        names.append(f"({len(rest):,} more)")
        shares.append(float(importances[rest].sum()))
    return names, shares

"""What a sweep found: a curve along one cost, or a map of two."""

from typing import Any

import numpy as np
import pandas as pd

from jaxtree.plots.canvas import BLUE, GREY, ORANGE, axes_for, finish_chart, shorten

NO_SAVING = "No tree beats a constant rule"
NO_SAVING_COLOUR = "#d0d0d0"
MOST_MARKERS = 40
COST_NAMES = {
    "fn": "Cost of a miss (fn)",
    "fp": "Cost of a false alarm (fp)",
    "tp": "Cost of a catch (tp)",
    "tn": "Cost of a true negative (tn)",
}


def plot_sweep(sweep: Any, ax: Any = None) -> Any:
    """Cost a row along one varying cost, or savings over a grid of two.

    Grey marks the scenarios where no tree beats the cheapest constant rule.
    """
    if not (hasattr(sweep, "costs") and hasattr(sweep, "estimator")):
        raise TypeError(f"Expected the result of sweep_costs, but got a {type(sweep).__name__}.")
    table, free = sweep.to_frame(), _free_costs(sweep.costs.to_frame())
    if len(free) > 2:
        raise ValueError(
            f"A plot can show two costs that vary independently, but this sweep has {free}. "
            "Sweep fewer at a time, or slice sweep.to_frame()."
        )
    table = table.drop_duplicates(free).sort_values(free)
    ax = axes_for(ax, (6.4, 4.4))
    return _draw_curve(ax, table, *free) if len(free) == 1 else _draw_map(ax, table, *free)


def _free_costs(costs: pd.DataFrame) -> list[str]:
    """The costs that settle all the others."""
    free: list[str] = []
    scenario_count = 1
    for name in costs.nunique().sort_values(ascending=False, kind="stable").index:
        if (count := len(costs.drop_duplicates([*free, name]))) > scenario_count:
            free, scenario_count = [*free, name], count
    return [name for name in costs if name in free] or [costs.columns[0]]


def _draw_curve(ax: Any, table: pd.DataFrame, name: str) -> Any:
    x, cost, error = (table[key].to_numpy() for key in (name, "cv_cost", "cv_cost_se"))
    marker = "." if len(x) <= MOST_MARKERS else None
    scale, edges = _scale_and_edges(x)
    ax.set_xscale(scale)
    ax.plot(x, cost, color=BLUE, marker=marker, label="Best tree, ± 1 standard error")
    ax.fill_between(x, cost - error, cost + error, color=BLUE, alpha=0.2, lw=0)
    baseline = {"color": ORANGE, "linestyle": "dashed", "label": "Cheapest constant rule"}
    ax.plot(x, table["baseline_cost"], marker=marker, **baseline)
    changes = np.flatnonzero(np.diff(np.r_[False, table["savings"] <= 0, False]))
    for index, (start, stop) in enumerate(edges[changes].reshape(-1, 2)):
        label = None if index else NO_SAVING
        ax.axvspan(start, stop, color=GREY, alpha=0.25, lw=0, zorder=0, label=label)
    return finish_chart(ax, _cost_name(name), "Cross-validated cost a row")


def _draw_map(ax: Any, table: pd.DataFrame, across: str, up: str) -> Any:
    from matplotlib import colormaps
    from matplotlib.colors import Normalize

    savings = table["savings"].where(table["savings"] > 0)
    colours = colormaps["viridis"].with_extremes(bad=NO_SAVING_COLOUR)
    style = {"cmap": colours, "norm": Normalize(0, savings.max() if savings.any() else 1)}
    x, y = np.unique(table[across]), np.unique(table[up])
    (x_scale, x_edges), (y_scale, y_edges) = _scale_and_edges(x), _scale_and_edges(y)
    ax.set(xscale=x_scale, yscale=y_scale)
    if len(x) * len(y) == len(table):
        grid = savings.to_numpy().reshape(len(x), len(y)).T
        drawn = ax.pcolormesh(x_edges, y_edges, grid, rasterized=True, **style)
    else:
        drawn = ax.scatter(table[across], table[up], c=savings, plotnonfinite=True, **style)
    ax.figure.colorbar(drawn, ax=ax, label="Saving a row over the cheapest constant rule")
    finish_chart(ax, _cost_name(across), _cost_name(up))
    if savings.isna().any():
        ax.fill([], [], color=NO_SAVING_COLOUR, label=NO_SAVING)
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), fontsize="small", frameon=False)
    return ax


def _scale_and_edges(values: np.ndarray) -> tuple[str, np.ndarray]:
    """For rising values: the scale on which they lie more evenly, and the cells around them."""
    if len(values) == 1:
        return "linear", values + np.array([-0.5, 0.5])

    def unevenness(places: np.ndarray) -> float:
        return np.diff(places).max() / np.ptp(places)

    is_log = 0 < 20 * values[0] < values[-1] and unevenness(np.log(values)) < unevenness(values)
    places = np.pad(np.log(values) if is_log else values, 1, "reflect", reflect_type="odd")
    edges = (places[1:] + places[:-1]) / 2
    return ("log", np.exp(edges)) if is_log else ("linear", edges)


def _cost_name(name: str) -> str:
    return COST_NAMES.get(name, f"Cost of {shorten(name)}")

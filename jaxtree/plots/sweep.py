"""A sweep in two panels: where the decision changes, and what a wrong guess at the costs costs."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxtree.plots.canvas import (
    BLUE,
    CLASS_COLOURS,
    GREEN,
    GREY,
    ORANGE,
    PALE_GREY,
    RED,
    axes_for,
    finish_chart,
    shorten,
    show_number,
    split_axes,
)
from jaxtree.plots.markup import spread_rows
from jaxtree.plots.scenarios import (
    Regrets,
    SweepResult,
    free_costs,
    read_regrets,
    read_verdicts,
    show_scenario,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import Collection

DECISION_TITLE, REGRET_TITLE = "Where the decision changes", "What a wrong guess costs"
# In the largest sweeps, each drawn decision costs a pruning.
MOST_STEPS, MOST_CELLS_ACROSS = 200, 30
MOST_MARKERS = 40
GUESS_COLOURS = (GREEN, GREY, "#cc79a7")
COST_NAMES = {
    "fn": "Cost of a miss (fn)",
    "fp": "Cost of a false alarm (fp)",
    "tp": "Cost of a catch (tp)",
    "tn": "Cost of a true negative (tn)",
}


def plot_sweep(sweep: SweepResult, ax: "Axes | None" = None) -> "Axes":
    """Draw where the decision changes with the costs, and what a wrong guess at them costs.

    One varying cost gives curves, and two give maps. Costs that vary together count as one. Where
    the sweep has too many scenarios for `regret`, only the decisions are drawn.

    Args:
        sweep: The result of `sweep_costs`.
        ax: The axes whose place the two panels share. By default, blank current axes or a new
            figure.

    Returns:
        The axes of the decisions. The other panel is among its figure's axes.
    """
    if not (hasattr(sweep, "costs") and hasattr(sweep, "estimator")):
        raise TypeError(f"Expected the result of sweep_costs, but got a {type(sweep).__name__}.")
    frame, free = sweep.to_frame(), free_costs(sweep.costs.to_frame())
    if len(free) > 2:
        raise ValueError(
            f"A plot can show two costs that vary independently, but this sweep has {free}. "
            "Sweep fewer at a time, or slice sweep.to_frame()."
        )
    table, regrets = frame.drop_duplicates(free).sort_values(free), read_regrets(sweep)
    is_map = len(free) == 2
    ax = axes_for(ax, (6.4, 4.4) if regrets is None else (11, 4.6) if is_map else (7, 6.4))
    if regrets is not None:
        second = split_axes(ax, *((1, 2) if is_map else (2, 1)))
        second.set_title(REGRET_TITLE, loc="left", fontsize="medium")
        draw = _draw_regret_map if is_map else _draw_regret_curves
        draw(second, regrets, table[free], frame.loc[regrets.safest, free])
    ax.set_title(DECISION_TITLE, loc="left", fontsize="medium")
    (_draw_decision_map if is_map else _draw_decision_bands)(ax, sweep, table, free)
    return ax


def _draw_decision_bands(
    ax: "Axes", sweep: SweepResult, table: pd.DataFrame, free: list[str]
) -> None:
    from matplotlib.ticker import PercentFormatter

    scale, all_edges = _scale_and_edges(table[free[0]].to_numpy())
    shown = table.iloc[spread_rows(len(table), MOST_STEPS)]
    edges = _scale_and_edges(shown[free[0]].to_numpy())[1]
    verdicts, bottom = read_verdicts(sweep, shown.index), np.zeros(len(shown))
    for place in sorted(
        np.flatnonzero(verdicts.shares.any(0)), key=lambda own: own != verdicts.positive
    ):
        top, colour = bottom + verdicts.shares[:, place], verdicts.class_colours[place]
        name = f"Predicted {verdicts.class_names[place]}" * (colour != PALE_GREY)
        ax.stairs(
            top, edges, baseline=bottom, fill=True, color=colour, alpha=0.75, lw=0, label=name
        )
        bottom = top
    changes = np.flatnonzero(np.diff(np.r_[False, table["savings"] <= 0, False]))
    for index, (start, stop) in enumerate(all_edges[changes].reshape(-1, 2)):
        style: dict[str, Any] = {"fill": False, "hatch": "..", "edgecolor": "#555555", "lw": 0}
        ax.axvspan(start, stop, label=verdicts.no_saving * (not index), **style)
    ax.set(xscale=scale, xlim=all_edges[[0, -1]], ylim=(0, 1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    finish_chart(ax, f"{_cost_name(free[0])}, as guessed", "Share of rows")


def _draw_regret_curves(
    ax: "Axes", regrets: Regrets, costs: pd.DataFrame, safest: pd.Series
) -> None:
    """The safest guess, beside the lowest, the middle and the highest."""
    x, worst = costs.iloc[:, 0].to_numpy(), regrets.worst
    guesses = [own for own in costs.index[spread_rows(len(x), 3)] if own != regrets.safest]
    lines = [(regrets.safest, f"Safest guess, {show_scenario(safest)}", RED, 2.5)]
    for guess, colour in zip(guesses, GUESS_COLOURS, strict=False):
        lines.append((guess, f"Guess {show_scenario(costs.loc[guess])}", colour, 1.2))
    for guess, name, colour, width in lines:
        label = f"{name}: at worst {show_number(worst[guess])}"
        style: dict[str, Any] = {"marker": "." if len(x) <= MOST_MARKERS else None, "zorder": width}
        ax.plot(x, regrets.table[guess, costs.index], color=colour, lw=width, label=label, **style)
    # The worst guess can cost a hundred times the safest, whose curve would then lie flat.
    top = min(worst.max(), 4 * worst[regrets.safest] or np.inf) or 1.0
    scale, edges = _scale_and_edges(x)
    ax.set(xscale=scale, xlim=edges[[0, -1]], ylim=(-0.03 * top, 1.05 * top))
    x_label = f"{_cost_name(costs.columns[0])}, in truth"
    finish_chart(ax, x_label, "Extra cost a row", legend_columns=2)


def _draw_decision_map(
    ax: "Axes", sweep: SweepResult, table: pd.DataFrame, free: list[str]
) -> None:
    from matplotlib.colors import LinearSegmentedColormap
    from matplotlib.ticker import PercentFormatter

    shown = table.iloc[spread_rows(len(table), MOST_CELLS_ACROSS**2)]
    if _is_grid(table[free]):
        shown = table
        for name in free:
            values = np.unique(table[name])
            shown = shown[shown[name].isin(values[spread_rows(len(values), MOST_CELLS_ACROSS)])]
    verdicts = read_verdicts(sweep, shown.index)
    meaning, shares = verdicts.flagged()
    colours = LinearSegmentedColormap.from_list(
        "", [BLUE, CLASS_COLOURS[0], "#f4f1e8", ORANGE, RED]
    )
    drawn = _draw_cells(ax, shown[free], shares, cmap=colours, vmin=0, vmax=1)
    bar = ax.figure.colorbar(drawn, ax=ax, format=PercentFormatter(1))
    bar.set_label(f"Share of rows {meaning}", parse_math=False)
    if len(idle := shown.loc[shown["savings"] <= 0, free]):
        ax.plot(*idle.to_numpy().T, ".", color="black", markersize=2, label=verdicts.no_saving)
    _finish_map(ax, *free)


def _draw_regret_map(ax: "Axes", regrets: Regrets, costs: pd.DataFrame, safest: pd.Series) -> None:
    worst = regrets.worst[costs.index]
    norm = "log" if 0 < 20 * worst.min() < worst.max() else "linear"
    drawn = _draw_cells(ax, costs, worst, cmap="Purples", norm=norm)
    ax.figure.colorbar(drawn, ax=ax, label="Extra cost a row of this guess, at worst")
    name = f"Safest guess, {show_scenario(safest)}: at worst {show_number(worst.min())}"
    ax.plot(
        *safest, "*", color=RED, markeredgecolor="white", markersize=15, label=name, clip_on=False
    )
    _finish_map(ax, *costs.columns)


def _finish_map(ax: "Axes", across: str, up: str) -> None:
    finish_chart(ax, _cost_name(across), _cost_name(up), legend_columns=1)


def _draw_cells(ax: "Axes", costs: pd.DataFrame, values: np.ndarray, **style: Any) -> "Collection":
    """`costs` has two columns, and is sorted by them. Scenarios off a grid are dots."""
    x, y = (np.unique(costs[name]) for name in costs)
    (x_scale, x_edges), (y_scale, y_edges) = _scale_and_edges(x), _scale_and_edges(y)
    ax.set(xscale=x_scale, yscale=y_scale)
    if not _is_grid(costs):
        across, up = costs.to_numpy().T
        return ax.scatter(across, up, c=values, edgecolors=GREY, linewidths=0.3, **style)
    grid = values.reshape(len(x), len(y)).T
    return ax.pcolormesh(x_edges, y_edges, grid, rasterized=True, **style)


def _is_grid(costs: pd.DataFrame) -> bool:
    return bool(costs.nunique().prod() == len(costs))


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

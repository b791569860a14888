"""The axes and colours that the plots share."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxtree.export.splits import one_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#808080"
PALE_GREY = "#c8c8c8"
# The second of two classes is usually the one to act on, so it gets the warm colour.
CLASS_COLOURS = (
    *("#56b4e9", ORANGE, GREEN, "#cc79a7", RED, BLUE, "#f0e442"),
    *("#7b4fb5", "#8c5a2b", "#9acd32", "#b01e50", "#40e0d0"),
)
MOST_LETTERS = 40


def axes_for(ax: "Axes | None", size: tuple[float, float] = (6.4, 4.0)) -> "Axes":
    """Without `ax`, pyplot's current axes if nothing is drawn there yet, or else a new figure's."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    if has_blank_axes():
        return pyplot.gca()
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def split_axes(ax: "Axes", rows: int, columns: int) -> "Axes":
    """Shrinks `ax` to the first of two panels in its place, and returns the second."""
    if (place := ax.get_subplotspec()) is None:  # placed by hand, outside any grid
        left, bottom, right, top = ax.get_position().extents
        place = ax.figure.add_gridspec(1, 1, left=left, bottom=bottom, right=right, top=top)[0]
    # A layout engine finds the gaps itself.
    gaps = {} if ax.figure.get_layout_engine() else {"wspace": 0.5, "hspace": 0.25}
    panels = place.subgridspec(rows, columns, **gaps)
    ax.set_subplotspec(panels[0])
    return ax.figure.add_subplot(panels[1])


def has_blank_axes() -> bool:
    from matplotlib import pyplot

    if not pyplot.get_fignums():
        return False
    return not pyplot.gcf().axes or not (pyplot.gca().has_data() or pyplot.gca().texts)


def shorten(text: object, most: int = MOST_LETTERS) -> str:
    """On one line, keeping both ends, as names often differ only in the last letters."""
    line = one_line(str(text))
    return line if len(line) <= most else f"{line[: most * 2 // 3]}…{line[-(most // 3 - 1) :]}"


def show_number(value: float, decimals: int | None = None) -> str:
    """To four digits, unless `decimals` is given."""
    if decimals is not None:
        return repr(round(float(value), decimals)).removesuffix(".0")
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def show_share(share: float, decimals: int = 0) -> str:
    """A percentage, which reads 0% or 100% only if it is."""
    percent, gap = 100 * float(share), 100 * float(min(share, 1 - share))
    if 1e-10 < gap < 1:
        decimals = max(decimals, -math.floor(math.log10(gap)))
    return f"{np.format_float_positional(round(percent, decimals), trim='-')}%"


def show_count(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def name_ticks(axis: "Axis", names: Iterable[object], step: int = 1, **style: Any) -> None:
    """A tick at 0, 1, 2 and so on. A dollar sign in a name starts no formula."""
    labels = [shorten(name) for name in names]
    axis.set_ticks(np.arange(len(labels))[::step], labels[::step], parse_math=False, **style)


def finish_chart(ax: "Axes", x_label: str, y_label: str, legend_columns: int = 0) -> "Axes":
    """With `legend_columns`, the legend goes below the chart, where it hides nothing."""
    ax.set_xlabel(x_label, parse_math=False)
    ax.set_ylabel(y_label, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    if ax.get_legend_handles_labels()[0]:
        # Left to its default, matplotlib warns when finding the best place is slow.
        place: dict[str, Any] = {"loc": "best", "framealpha": 0.8}
        if legend_columns:
            place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4.2}
            place |= {"ncols": legend_columns, "frameon": False}
        for text in ax.legend(fontsize="small", **place).get_texts():
            text.set_parse_math(False)
    return ax

"""The axes and colours that the plots share."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxtree.export.splits import one_line

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#808080"
CLASS_COLOURS = (ORANGE, "#56b4e9", GREEN, "#cc79a7", RED, BLUE, "#f0e442", "#999999")
MOST_LETTERS = 40


def axes_for(ax: Any, size: tuple[float, float] = (6.4, 4.0)) -> Any:
    """Without `ax`, pyplot's current axes if nothing is drawn there yet, or else a new figure's."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    if has_blank_axes():
        return pyplot.gca()
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def has_blank_axes() -> bool:
    from matplotlib import pyplot

    if not pyplot.get_fignums():
        return False
    return not pyplot.gcf().axes or not (pyplot.gca().has_data() or pyplot.gca().texts)


def shorten(text: Any, most: int = MOST_LETTERS) -> str:
    """On one line, keeping both ends, as names often differ only in the last letters."""
    line = one_line(str(text))
    return line if len(line) <= most else f"{line[: most * 2 // 3]}…{line[-(most // 3 - 1) :]}"


def show_number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def name_ticks(axis: Any, names: Iterable[Any], step: int = 1, **style: Any) -> None:
    """A tick at 0, 1, 2 and so on. A dollar sign in a name starts no formula."""
    labels = [shorten(name) for name in names]
    axis.set_ticks(np.arange(len(labels))[::step], labels[::step], parse_math=False, **style)


def finish_chart(ax: Any, x_label: str, y_label: str) -> Any:
    ax.set_xlabel(x_label, parse_math=False)
    ax.set_ylabel(y_label, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    if ax.get_legend_handles_labels()[0]:
        # Left to its default, matplotlib warns when finding the best place is slow.
        for text in ax.legend(loc="best", fontsize="small", framealpha=0.7).get_texts():
            text.set_parse_math(False)
    return ax

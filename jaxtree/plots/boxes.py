"""Drawing a tree of text boxes. This module loads matplotlib, so import it only to draw."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from jaxtree.plots.canvas import GREY, axes_for, has_blank_axes
from jaxtree.plots.layout import place_boxes

# Lengths are in multiples of the font size.
PADDING, LINE_HEIGHT, SIDE_GAP, LEVEL_GAP = 0.4, 1.3, 0.6, 2.0
# Hinting makes small text wider than its outlines.
WIDTH_ALLOWANCE = 1.06
NATURAL_FONT_SIZE, LARGEST_FONT_SIZE, MOST_INCHES = 9.0, 12.0, 40.0


class Box(NamedTuple):
    lines: list[str]
    colour: str = "white"
    strength: float = 0.0
    is_cut_off: bool = False


class FontFitter(Artist):
    """Sizes the text before each draw, since layouts and windows resize the axes afterwards."""

    zorder = -1

    def __init__(self, texts: list[Any], extent: np.ndarray, largest: float) -> None:
        super().__init__()
        self.texts, self.extent, self.largest = texts, extent, largest
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        self.fit()

    def fit(self) -> None:
        ax: Any = self.axes
        corners = ax.transData.transform([(0, 0), self.extent])
        points = np.abs(corners[1] - corners[0]) * 72 / ax.figure.dpi
        size = max(min(self.largest, *(points / self.extent)), 1.0)
        for text in self.texts:
            text.set_fontsize(size)
            if (frame := text.get_bbox_patch()) is not None:
                frame.set_linewidth(min(size / 12, 0.8))


def draw_boxes(
    boxes: list[Box],
    children_left: np.ndarray,
    depth: np.ndarray,
    ax: Any,
    fontsize: float | None,
    rounded: bool,
) -> Any:
    """`fontsize` is an upper limit: the text shrinks where boxes would otherwise overlap."""
    widths = np.array([max(map(_width, box.lines)) for box in boxes]) + 2 * PADDING + SIDE_GAP
    heights = np.array([len(box.lines) for box in boxes]) * LINE_HEIGHT + 2 * PADDING
    level_heights = np.zeros(depth.max() + 1)
    np.maximum.at(level_heights, depth, heights)
    x = place_boxes(children_left, widths)
    y = (np.cumsum(level_heights + LEVEL_GAP) - level_heights / 2 - LEVEL_GAP * 0.75)[depth]
    extent = np.array([(x + widths / 2).max(), (y + heights / 2).max() + LEVEL_GAP / 4])

    if ax is None and not has_blank_axes():
        fontsize = fontsize or NATURAL_FONT_SIZE
    inches = extent * (fontsize or NATURAL_FONT_SIZE) / 72 + 0.1
    ax = axes_for(ax, tuple(inches * min(1, MOST_INCHES / inches.max())))
    ax.clear()
    ax.set(xlim=(0, extent[0]), ylim=(extent[1], 0))
    ax.set_axis_off()

    texts = [_draw_box(ax, *placed, rounded) for placed in zip(boxes, x, y, strict=True)]
    edges = []
    for node in np.flatnonzero(children_left >= 0):
        fork = y[node] + (level_heights[depth[node]] + LEVEL_GAP) / 2
        for child in (children_left[node], children_left[node] + 1):
            edges.append(
                [(x[node], y[node]), (x[node], fork), (x[child], fork), (x[child], y[child])]
            )
    ax.add_collection(LineCollection(edges, colors=GREY, linewidths=0.8, zorder=1), autolim=False)
    for word, edge, side in zip(("True ", " False"), edges, ("right", "left"), strict=False):
        texts.append(ax.text(*edge[2], word, ha=side, va="center", in_layout=False))
    ax.add_artist(FontFitter(texts, extent, fontsize or LARGEST_FONT_SIZE)).fit()
    return ax


def _width(line: str) -> float:
    font = FontProperties(family=rcParams["font.family"], size=10)
    return text_to_path.get_text_width_height_descent(line, font, False)[0] / 10 * WIDTH_ALLOWANCE


def _draw_box(ax: Any, box: Box, x: float, y: float, rounded: bool) -> Any:
    frame = {
        "boxstyle": f"{'round' if rounded else 'square'},pad={PADDING}",
        "facecolor": 1 - (1 - np.array(to_rgb(box.colour))) * box.strength * 0.8,
        "edgecolor": "#444444",
        "linestyle": "dashed" if box.is_cut_off else "solid",
    }
    style = {"ha": "center", "va": "center", "color": "black", "in_layout": False}
    return ax.text(x, y, "\n".join(box.lines), bbox=frame, parse_math=False, usetex=False, **style)

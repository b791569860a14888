"""Drawing a tree of boxes. This module loads matplotlib, so import it only to draw."""

import itertools
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, ScaledTranslation, Transform

from jaxtree.export.colours import towards_white
from jaxtree.plots.geometry import BAR_HEIGHT, BAR_ROOM, LINE_HEIGHT, PADDING, STEM, Box, Geometry

EDGE_COLOUR, FRAME_COLOUR, INK = "#b4bac2", "#8a9099", "#14181f"
# Line widths are in multiples of the font size.
THINNEST_EDGE, THICKEST_EDGE, THIN_FRAME, THICK_FRAME = 0.08, 0.55, 0.06, 0.15
END_TINT, INNER_TINT = 0.5, 0.2
TICK_HEIGHT = 0.9


class Scaler(Artist):
    """Sizes the picture before each draw, since layouts and windows resize the axes afterwards.

    The boxes' centres spread over the axes, and all else is measured from them in font sizes.
    """

    zorder = -1

    def __init__(self, ax: Axes, extent: np.ndarray, largest: float) -> None:
        super().__init__()
        self.ax, self.extent, self.largest = ax, extent, largest
        self.font_to_inches = Affine2D()
        self.texts: list[Text] = []
        self.strokes: list[tuple[FancyBboxPatch | Line2D | LineCollection, Any]] = []
        self.set_in_layout(False)

    def around(self, x: float, y: float) -> Transform:
        place = ScaledTranslation(x, y, self.ax.transData)  # type: ignore[arg-type]
        return self.font_to_inches + self.ax.figure.dpi_scale_trans + place

    def draw(self, renderer: RendererBase) -> None:
        self.fit()

    def fit(self) -> None:
        corners = self.ax.transData.transform(np.array([(0, 0), self.extent]))
        points = np.abs(corners[1] - corners[0]) * 72 / self.ax.figure.dpi
        size = max(min(self.largest, *(points / self.extent)), 1.0)
        self.font_to_inches.clear().scale(size / 72, -size / 72)
        for text in self.texts:
            text.set_fontsize(size)
        for artist, width in self.strokes:
            artist.set_linewidth(width * size)


def draw_boxes(
    ax: Axes,
    boxes: list[Box],
    children_left: np.ndarray,
    geometry: Geometry,
    *,
    largest_font: float,
    rounded: bool,
    mark: float | None,
) -> None:
    """`mark` is a share that gets a tick on every bar."""
    ax.set(xlim=(0, geometry.extent[0]), ylim=(geometry.extent[1], 0))
    ax.set_axis_off()
    scaler = Scaler(ax, geometry.extent, largest_font)
    _draw_edges(scaler, boxes, children_left, geometry)
    for node, box in enumerate(boxes):
        place = scaler.around(geometry.x[node], geometry.y[node])
        width, height = geometry.widths[node], geometry.heights[node]
        _draw_frame(scaler, place, box, (width, height), rounded)
        top = PADDING - height / 2
        _write(scaler, place, box.heading, top, gid=f"heading-{node}", fontweight="bold")
        top += LINE_HEIGHT * len(box.heading)
        if box.bar:
            _draw_bar(scaler, place, box.bar, top + TICK_HEIGHT / 2, width - 2 * PADDING, mark)
            top += BAR_ROOM
        _write(scaler, place, box.body, top, gid=f"body-{node}")

        backing = {"facecolor": ax.figure.get_facecolor(), "edgecolor": "none"}
        label = {"bbox": backing | {"boxstyle": "square,pad=0.1"}, "color": None}
        top = -height / 2 - STEM - LINE_HEIGHT * len(box.test)
        _write(scaler, place, box.test, top, gid=f"test-{node}", **label)
        top = height / 2 + STEM * 0.7
        _write(scaler, place, box.column, top, gid=f"column-{node}", fontweight="bold", **label)
    ax.add_artist(scaler)
    scaler.fit()


def tint(colour: str, strength: float) -> tuple[float, float, float]:
    red, green, blue = towards_white(np.array(to_rgb(colour)), strength)
    return red, green, blue


def _draw_edges(
    scaler: Scaler, boxes: list[Box], children_left: np.ndarray, geometry: Geometry
) -> None:
    x, y, edges, shares = geometry.x, geometry.y, [], []
    for node in np.flatnonzero(children_left >= 0):
        fork = geometry.forks[node]
        for child in (children_left[node], children_left[node] + 1):
            edges.append(
                [(x[node], y[node]), (x[node], fork), (x[child], fork), (x[child], y[child])]
            )
            shares.append(boxes[child].share)
    if edges:
        lines = LineCollection(edges, colors=EDGE_COLOUR, zorder=1, joinstyle="round")
        scaler.ax.add_collection(lines, autolim=False)
        scaler.strokes.append((lines, THINNEST_EDGE + THICKEST_EDGE * np.array(shares)))


def _draw_frame(
    scaler: Scaler, place: Transform, box: Box, size: tuple[float, float], rounded: bool
) -> None:
    """The ends of the tree hold its decisions, so they stand out from the boxes above them."""
    is_end = not box.column
    frame = FancyBboxPatch(
        (-size[0] / 2, -size[1] / 2),
        *size,
        boxstyle="round,pad=0,rounding_size=0.4" if rounded else "square,pad=0",
        facecolor=tint(box.colour, box.strength * (END_TINT if is_end else INNER_TINT)),
        edgecolor=box.colour if is_end else FRAME_COLOUR,
        linestyle=(0, (2.5, 1.5)) if box.is_cut_off else "solid",
        transform=place,
        zorder=2,
        clip_on=False,
        in_layout=False,
    )
    scaler.ax.add_artist(frame)
    scaler.strokes.append((frame, THICK_FRAME if is_end else THIN_FRAME))


def _draw_bar(
    scaler: Scaler,
    place: Transform,
    bar: list[tuple[float, str]],
    middle: float,
    width: float,
    mark: float | None,
) -> None:
    shares, colours = zip(*bar, strict=True)
    ends = (np.cumsum([0, *shares]) - 0.5) * width
    top, bottom = middle - BAR_HEIGHT / 2, middle + BAR_HEIGHT / 2
    pieces = [
        [(start, top), (stop, top), (stop, bottom), (start, bottom)]
        for start, stop in itertools.pairwise(ends)
    ]
    style: dict[str, Any] = {"transform": place, "zorder": 2.5, "in_layout": False}
    drawn = PolyCollection(pieces, facecolors=colours, linewidths=0, **style)
    scaler.ax.add_collection(drawn, autolim=False)
    if mark is not None:
        reach = [middle - TICK_HEIGHT / 2, middle + TICK_HEIGHT / 2]
        tick = Line2D([(mark - 0.5) * width] * 2, reach, color=INK, solid_capstyle="butt", **style)
        scaler.ax.add_artist(tick)
        scaler.strokes.append((tick, THICK_FRAME))


def _write(scaler: Scaler, place: Transform, lines: list[str], top: float, **style: Any) -> None:
    if not lines:
        return
    style = {"color": INK, "ha": "center", "va": "center", "in_layout": False, **style}
    middle, words = top + LINE_HEIGHT * len(lines) / 2, "\n".join(lines)
    scaler.texts.append(
        scaler.ax.text(0, middle, words, transform=place, parse_math=False, usetex=False, **style)
    )

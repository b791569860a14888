"""The sizes and places of a tree's boxes and labels, in multiples of the font size."""

import functools
from typing import NamedTuple

import numpy as np

from jaxtree.plots.layout import place_boxes

PADDING, LINE_HEIGHT, BAR_HEIGHT, BAR_ROOM = 0.3, 1.2, 0.5, 1.0
LEAST_BOX_WIDTH, SIDE_GAP, STEM = 3.0, 0.5, 0.45
# Hinting makes small text wider than its outlines.
WIDTH_ALLOWANCE = 1.06


class Box(NamedTuple):
    """A node, from top to bottom. Any list may be empty."""

    test: list[str]  # on the edge above the box
    heading: list[str]
    bar: list[tuple[float, str]]  # each class's share and colour
    body: list[str]
    column: list[str]  # below the box: the column that its children's tests are about
    colour: str
    strength: float
    share: float
    is_cut_off: bool


class Geometry(NamedTuple):
    """An entry a box, with y growing downwards."""

    x: np.ndarray
    y: np.ndarray  # of the box's centre
    widths: np.ndarray
    heights: np.ndarray
    forks: np.ndarray  # the y at which the edges to the box's children part
    extent: np.ndarray  # the whole picture's width and height


def measure(boxes: list[Box], children_left: np.ndarray, depth: np.ndarray) -> Geometry:
    """No two things overlap, and spreading the centres further apart keeps it so."""
    inner = [max(text_width(box.heading, True), text_width(box.body)) for box in boxes]
    widths = np.maximum(np.array(inner) + 2 * PADDING, LEAST_BOX_WIDTH)
    labels = [max(text_width(box.test), text_width(box.column, True)) for box in boxes]
    reaches = np.maximum(widths, labels) + SIDE_GAP
    heights = np.array(
        [LINE_HEIGHT * len(box.heading + box.body) + BAR_ROOM * bool(box.bar) for box in boxes]
    )
    heights = np.maximum(heights, LINE_HEIGHT) + 2 * PADDING

    def by_level(lengths: np.ndarray) -> np.ndarray:
        longest = np.zeros(depth.max() + 1)
        np.maximum.at(longest, depth, lengths)
        return longest

    above = by_level(heights / 2 + [_label_room(box.test) for box in boxes])
    below = by_level(heights / 2 + [_label_room(box.column) for box in boxes])
    ends = np.cumsum(above + below) + PADDING
    x = place_boxes(children_left, reaches)
    extent = np.array([(x + reaches / 2).max(), ends[-1] + PADDING])
    return Geometry(x, (ends - below)[depth], widths, heights, ends[depth], extent)


def text_width(lines: list[str], is_bold: bool = False) -> float:
    from matplotlib import rcParams

    family = tuple(rcParams["font.family"])
    return max((_line_width(line, family, is_bold) for line in lines), default=0.0)


def _label_room(lines: list[str]) -> float:
    return LINE_HEIGHT * len(lines) + 2 * STEM if lines else 0.0


@functools.lru_cache(maxsize=4096)
def _line_width(line: str, family: tuple[str, ...], is_bold: bool) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(family=list(family), size=10, weight="bold" if is_bold else "normal")
    return text_to_path.get_text_width_height_descent(line, font, False)[0] / 10 * WIDTH_ALLOWANCE

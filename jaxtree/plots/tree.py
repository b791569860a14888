"""A picture of a tree."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
from sklearn.base import BaseEstimator

from jaxtree.core.tree import Tree
from jaxtree.export.colours import Colour, chosen_colours
from jaxtree.export.models import read_tree
from jaxtree.export.shapes import deepest_level_within
from jaxtree.inputs.parameters import NONE, check_parameter, integer, number, one_of
from jaxtree.plots.canvas import axes_for, has_blank_axes
from jaxtree.plots.geometry import measure
from jaxtree.plots.nodes import read_decisions
from jaxtree.plots.tree_words import Contents, write_boxes, write_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LEAVES_DRAWN_WHOLE, MOST_DEPTH_DRAWN_WHOLE = 32, 12
MOST_ENDS_OF_A_TOP, MOST_DEPTH_OF_A_TOP = 16, 7
MOST_ENDS = 512
LEGIBLE_FONT_SIZE, NATURAL_FONT_SIZE, LARGEST_FONT_SIZE = 8.0, 9.0, 12.0
LEAST_INCHES, MOST_INCHES = (5.5, 1.5), 40.0
MARGIN_INCHES = (0.15, 0.9)  # the legend is below the tree


def plot_tree(
    decision_tree: BaseEstimator,
    *,
    max_depth: int | None = None,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | bool | None = None,
    label: Literal["all", "root", "none"] | None = None,
    filled: bool = True,
    impurity: bool = False,
    node_ids: bool = False,
    proportion: bool | None = None,
    rounded: bool = True,
    precision: int | None = None,
    ax: "Axes | None" = None,
    fontsize: float | None = None,
    fill_colors: Sequence[Colour] | None = None,
    target: str | int | None = None,
    pos_label: object = None,
    legend: bool = True,
) -> "Axes":
    """Draw each node's decision, rate and share of rows, with the conditions on the edges.

    Args:
        decision_tree: A fitted tree or tree search, or a pipeline that ends in one.
        max_depth: The deepest level to draw. By default a small tree is drawn whole, and of a big
            one only the top. A dashed box counts the leaves below it.
        feature_names: A name for each column, in place of those of the fit.
        class_names: A name for each class, in the order of `classes_`. `False` leaves out the
            predicted class. A regressor ignores it. Several outputs take a list for each.
        label: Which boxes say what their numbers are: `"all"`, the `"root"` or `"none"`. By
            default all do, unless the text would have to be too small.
        filled: Colours each box by its decision, more strongly where that is clearer.
        impurity: Adds each node's impurity.
        node_ids: Adds each node's number, as `apply` gives it.
        proportion: Replaces the rate and the share of rows with scikit-learn's `samples` and
            `value`: as counts if `False`, and as shares if `True`.
        rounded: Rounds the boxes' corners.
        precision: The decimals of thresholds, values and impurities. By default a threshold has
            four digits, or as many more as keep the training rows on their sides.
        ax: The axes to clear and draw on. By default, blank current axes or a new figure.
        fontsize: The largest size of the text, in points. It shrinks where boxes would overlap.
        fill_colors: A matplotlib colour for each of `classes_`, or a list of one for a regressor.
        target: One of several outputs, by name or position, to draw with its colours and rates. By
            default each box lists the first four.
        pos_label: Of two classes, the one whose rate is shown. By default the positive class of
            the model's costs, or else the second in `classes_`.
        legend: Adds the colours' meanings and the cost threshold below the tree.

    Returns:
        The axes.
    """
    named = read_tree(decision_tree, feature_names).for_target(target)
    check_parameter("max_depth", max_depth, [NONE, integer(0)])
    check_parameter("label", label, [NONE, one_of("all", "root", "none")])
    check_parameter("precision", precision, [NONE, integer(0)])
    check_parameter("fontsize", fontsize, [NONE, number()])
    from jaxtree.plots.boxes import draw_boxes
    from jaxtree.plots.tree_legend import draw_legend

    tree, last_depth = named.tree, _last_depth(named.tree, max_depth)
    nodes = np.flatnonzero(tree.depth <= last_depth)
    depth = tree.depth[nodes]
    children_left = np.where(depth < last_depth, tree.children_left[nodes], -1)
    names = None if isinstance(class_names, bool) else class_names
    decisions = read_decisions(
        named, nodes, names, pos_label, precision, chosen_colours(named, fill_colors)
    )
    shows_class = class_names is not False or not named.is_classifier
    contents = Contents(filled, impurity, node_ids, proportion, precision, shows_class)
    boxes = write_boxes(named, decisions, contents, label or "all")
    geometry = measure(boxes, children_left, depth)

    if ax is None and not has_blank_axes():
        fontsize = fontsize or NATURAL_FONT_SIZE
    inches = geometry.extent * (fontsize or NATURAL_FONT_SIZE) / 72 + MARGIN_INCHES
    width, height = np.maximum(inches * min(1, MOST_INCHES / inches.max()), LEAST_INCHES)
    ax = axes_for(ax, (width, height))
    ax.clear()
    room, largest = _room_in_points(ax), fontsize or LARGEST_FONT_SIZE
    across, down = room / geometry.extent
    # Labels make boxes wider, so leaving them out helps only where the width is what binds.
    if label is None and across < min(largest, LEGIBLE_FONT_SIZE, down):
        label = "root"
        boxes = write_boxes(named, decisions, contents, label)
        geometry = measure(boxes, children_left, depth)
    draw_boxes(
        ax,
        boxes,
        children_left,
        geometry,
        largest_font=largest,
        rounded=rounded,
        mark=decisions.threshold,
    )
    if legend:
        notes = write_notes(decisions, contents, label or "all")
        size = min(largest, *(room / geometry.extent))
        has_colours = filled or named.is_classifier  # bars are coloured in any case
        draw_legend(ax, decisions, notes, width=room[0], font_size=size, has_colours=has_colours)
    return ax


def _room_in_points(ax: "Axes") -> np.ndarray:
    figure, room = ax.figure, np.array(ax.bbox.size)
    if figure.get_layout_engine() is not None:  # which has yet to take back the margins
        margins = figure.subplotpars
        room = room / [margins.right - margins.left, margins.top - margins.bottom]
    return room * 72 / figure.dpi


def _last_depth(tree: Tree, max_depth: int | None) -> int:
    if max_depth is None:
        if tree.n_leaves <= MOST_LEAVES_DRAWN_WHOLE and tree.max_depth <= MOST_DEPTH_DRAWN_WHOLE:
            return int(tree.max_depth)
        return min(deepest_level_within(tree, MOST_ENDS_OF_A_TOP), MOST_DEPTH_OF_A_TOP)
    if min(max_depth, int(tree.max_depth)) > (deepest := deepest_level_within(tree, MOST_ENDS)):
        raise ValueError(
            f"max_depth={max_depth} would draw {(tree.depth <= max_depth).sum():,} boxes, too many "
            f"to read. Use at most {deepest}, or see the whole tree with export_text or to_frame."
        )
    return max_depth

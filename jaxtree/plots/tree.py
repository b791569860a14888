"""A picture of a tree."""

import textwrap
from typing import Any, Literal

import numpy as np

from jaxtree.core.tree import Tree
from jaxtree.export.models import NamedTree, read_tree
from jaxtree.export.shapes import deepest_level_within, leaves_below
from jaxtree.export.splits import describe_split
from jaxtree.inputs.parameters import NONE, check_parameter, integer, number, one_of
from jaxtree.plots.canvas import shorten
from jaxtree.plots.nodes import MOST_LEVELS_SHOWN, node_tints

MOST_LEAVES_DRAWN_WHOLE, MOST_DEPTH_DRAWN_WHOLE = 32, 12
MOST_ENDS_OF_A_TOP, MOST_DEPTH_OF_A_TOP = 16, 7
MOST_ENDS = 512
MOST_CLASSES_SHOWN = 10
LETTERS_IN_A_LINE = 32


def plot_tree(
    decision_tree: Any,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: Literal["all", "root", "none"] = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int = 3,
    ax: Any = None,
    fontsize: float | None = None,
) -> Any:
    """Draw the tree, with scikit-learn's arguments, and return the axes.

    Rows that meet a box's condition go left. Without `max_depth`, only the top of a big tree is
    drawn, and a dashed box counts the leaves below it. `fontsize` is an upper limit, since the
    text shrinks until no boxes overlap. `class_names=False` leaves out the predicted class.
    """
    named = read_tree(decision_tree, feature_names)
    check_parameter("max_depth", max_depth, [NONE, integer(0)])
    check_parameter("label", label, [one_of("all", "root", "none")])
    check_parameter("precision", precision, [integer(0)])
    check_parameter("fontsize", fontsize, [NONE, number()])
    from jaxtree.plots.boxes import Box, draw_boxes

    tree, last_depth = named.tree, _last_depth(named.tree, max_depth)
    nodes = np.flatnonzero(tree.depth <= last_depth)
    depth, leaf_counts = tree.depth[nodes], leaves_below(tree)
    children_left = np.where(depth < last_depth, tree.children_left[nodes], -1)
    names = named.class_names(None if isinstance(class_names, bool) else class_names)
    places = named.predicted_places(nodes) if names and class_names is not False else None
    boxes = []
    for node, (colour, strength) in enumerate(node_tints(named, nodes)):
        facts = _facts(named, node, impurity, proportion, precision)
        if places is not None:
            facts["class"] = shorten(names[places[node]])
        is_labelled = label == "all" or (label == "root" and node == 0)
        lines = [f"{'node ' * is_labelled}#{node}"] * node_ids
        if children_left[node] >= 0:
            lines += _question(named, node, precision)
        for name, fact in facts.items():
            lines += textwrap.wrap(f"{name} = {fact}" if is_labelled else fact, LETTERS_IN_A_LINE)
        if is_cut_off := children_left[node] < 0 and leaf_counts[node] > 1:
            lines.append(f"… {leaf_counts[node]:,} leaves")
        boxes.append(Box(lines or [""], colour, strength * filled, is_cut_off))
    return draw_boxes(boxes, children_left, depth, ax, fontsize, rounded)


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


def _question(named: NamedTree, node: int, precision: int) -> list[str]:
    wording = describe_split(named, node, f".{precision}f", MOST_LEVELS_SHOWN, trims_zeros=True)
    lines = textwrap.wrap(shorten(wording.left, 4 * LETTERS_IN_A_LINE), LETTERS_IN_A_LINE)
    if wording.gaps_go_left is not None:
        lines.append(f"(missing go {'left' if wording.gaps_go_left else 'right'})")
    return lines


def _facts(
    named: NamedTree, node: int, impurity: bool, proportion: bool, precision: int
) -> dict[str, str]:
    def show(value: float) -> str:
        return repr(round(float(value), precision))

    tree, facts = named.tree, {}
    if impurity:
        criterion = named.model.get_params(deep=False)["criterion"]
        facts["gini" if criterion == "chi2" else criterion] = show(tree.impurity[node])
    count = tree.n_node_samples[node]
    facts["samples"] = f"{count / tree.n_node_samples[0]:.1%}" if proportion else str(count)
    if named.classes is None:
        facts["value"] = show(tree.value[node, 0])
    elif len(named.classes) <= MOST_CLASSES_SHOWN:
        weights = tree.observed_value[node] * tree.weighted_n_node_samples[node]
        shown = map(show, tree.value[node] if proportion else weights)
        facts["value"] = f"[{', '.join(text.removesuffix('.0') for text in shown)}]"
    return facts

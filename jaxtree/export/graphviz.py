"""A tree in Graphviz's DOT language."""

import colorsys
import html
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TextIO

import numpy as np
import pandas as pd

from jaxtree.export.colours import Colour, chosen_colours, towards_white
from jaxtree.export.facts import (
    classes_fact,
    hidden_outputs_note,
    impurity_fact,
    samples_fact,
    shown_outputs,
)
from jaxtree.export.models import NamedTree, read_tree
from jaxtree.export.row_costs import AVERAGE_COSTS_NOTE, named_columns
from jaxtree.export.splits import MOST_LISTED_LEVELS, describe_split, one_line
from jaxtree.inputs.parameters import NONE, check_parameter, integer, one_of

FIRST_HUE, CUT_OFF_COLOUR = 0.08, "#c0c0c0"


def export_graphviz(
    decision_tree: Any,
    out_file: str | os.PathLike[str] | TextIO | None = None,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: Literal["all", "root", "none"] = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int = 3,
    fontname: str = "helvetica",
    fill_colors: Sequence[Colour] | None = None,
) -> str | None:
    """The tree as a graph for Graphviz's `dot`, with scikit-learn's arguments.

    Rows that meet a box's condition follow its first edge. Where the costs name a column, classes
    and colours are for the average costs, and a caption says so. Of several outputs, a box
    lists the first four, and its colour is deeper where the impurity is lower.

    Args:
        decision_tree: A fitted tree or tree search, or a pipeline that ends in one.
        out_file: A path, or an open text file, to write to in place of returning the text.
        max_depth: Nodes below this depth are drawn as "(...)". `None` draws them all.
        feature_names: A name for each column. By default, those of the fit.
        class_names: A name for each of `classes_`, in a list for each of several outputs. By
            default, the labels themselves. `False` leaves out the predicted class.
        label: Which boxes name their figures: "all", the "root" or "none".
        filled: Whether to colour each box by its prediction and how sure that is, or by its value.
        leaves_parallel: Whether to draw every leaf in the last row.
        impurity: Whether to show each node's impurity.
        node_ids: Whether to show the numbers that `apply` gives.
        proportion: Whether to show shares of the rows and classes, in place of counts.
        rotate: Whether the tree grows from left to right.
        rounded: Whether the boxes have round corners.
        special_characters: Whether to write labels in Graphviz's HTML, with a true "≤".
        precision: How many decimals the numbers get.
        fontname: The font of all text.
        fill_colors: With `filled`, a matplotlib colour for each of `classes_`, or a list of one for
            a regressor. Several outputs ignore it.

    Returns:
        The DOT text, or `None` given `out_file`.
    """
    named = read_tree(decision_tree, feature_names)
    check_parameter("max_depth", max_depth, [NONE, integer(0)])
    check_parameter("label", label, [one_of("all", "root", "none")])
    check_parameter("precision", precision, [integer(0)])
    if not (isinstance(out_file, str | os.PathLike | None) or hasattr(out_file, "write")):
        raise TypeError(f"out_file must be a path, an open file or None, but is {out_file!r}.")
    tree = named.tree
    last_depth = tree.max_depth if max_depth is None else max_depth
    nodes = np.flatnonzero(tree.depth <= last_depth + 1)
    outputs = {f"[{one_line(name)}]": own for name, own in shown_outputs(named).items()}
    outputs, decisions = outputs or {"": named}, {}
    if named.is_classifier and class_names is not False:
        given = None if class_names is True else class_names
        decisions = {suffix: own.predicted_names(nodes, given) for suffix, own in outputs.items()}
    colours = _colours(named, chosen_colours(named, fill_colors))

    def box(node: int) -> str:
        is_labelled = label == "all" or (label == "root" and node == 0)
        lines = [f"{'node ' * is_labelled}#{node}"] * node_ids
        if tree.children_left[node] >= 0:
            lines.append(_question(named, node, precision, special_characters))
        facts = dict([impurity_fact(named, node, precision)] if impurity else [])
        facts["samples"] = samples_fact(named, node, proportion=proportion)
        for suffix, own in outputs.items():
            facts[f"value{suffix}"] = _value(own, node, proportion, precision)
            if decisions:
                facts[f"class{suffix}"] = one_line(decisions[suffix][node])
        lines += [f"{name} = {fact}" if is_labelled else fact for name, fact in facts.items()]
        return _html(lines) if special_characters else _quoted(lines)

    style = ", ".join(["filled"] * filled + ["rounded"] * rounded)
    font = f"fontname={_quoted([one_line(fontname)])}"
    statements = [f'node [shape=box, style="{style}", color="black", {font}]', f"edge [{font}]"]
    statements += ["graph [ordering=out]"] + ["rankdir=LR"] * rotate
    is_averaged = named_columns(named.model) and (decisions or filled)
    if caption := AVERAGE_COSTS_NOTE if is_averaged else hidden_outputs_note(named):
        statements.append(f"graph [label={_quoted([caption])}, {font}]")
    for node in nodes.tolist():
        is_cut_off = tree.depth[node] > last_depth
        text, colour = ('"(...)"', CUT_OFF_COLOUR) if is_cut_off else (box(node), colours[node])
        fill = f', fillcolor="{colour}"' if filled else ""
        statements.append(f"{node} [label={text}{fill}]")
        if node > 0:
            answer = {1: ' [label="True"]', 2: ' [label="False"]'}.get(node, "")
            statements.append(f"{tree.parent[node]} -> {node}{answer}")
    if leaves_parallel:
        ends = nodes[tree.is_leaf[nodes] | (tree.depth[nodes] > last_depth)]
        statements.append("{rank=same; " + "; ".join(map(str, ends)) + "}")
    dot = "digraph Tree {\n" + "".join(f"{statement} ;\n" for statement in statements) + "}\n"
    if out_file is None:
        return dot
    if isinstance(out_file, str | os.PathLike):
        Path(out_file).write_text(dot, "utf-8")
    else:
        out_file.write(dot)
    return None


def _question(named: NamedTree, node: int, precision: int, special_characters: bool) -> str:
    at_most = "≤" if special_characters else "<="
    wording = describe_split(
        named, node, f".{precision}f", MOST_LISTED_LEVELS, at_most=at_most, trims_zeros=True
    )
    return wording.with_gaps()[0]


def _value(named: NamedTree, node: int, proportion: bool, precision: int) -> str:
    def show(value: float) -> str:
        return repr(round(float(value), precision))

    if named.classes is None:
        return show(named.tree.value[node, 0])
    return classes_fact(
        named, node, lambda amount: show(amount).removesuffix(".0"), proportion=proportion
    )


def _colours(named: NamedTree, chosen: list[str]) -> list[str]:
    """A hue for each prediction, deeper where the node is purer; or one hue, by the value."""
    value, impurity = named.tree.value, named.tree.impurity
    if named.output_names:  # no one prediction can stand for them all
        hues, strengths = np.zeros(len(value)), 1 - impurity / (impurity.max() or 1.0)
    elif named.classes is None:
        halves = value[:, 0] / 2  # whose range cannot overflow
        hues, strengths = np.zeros(len(value)), (halves - halves.min()) / (np.ptp(halves) or 1.0)
    else:
        codes, distinct = pd.factorize(named.model.node_predictions(), sort=True)
        hues, strengths = codes / len(distinct), value.max(axis=1) ** 2
    deepest = np.array([colorsys.hsv_to_rgb((FIRST_HUE + hue) % 1, 0.6, 0.92) for hue in hues])
    if chosen:  # an action that is no class keeps its hue
        places = hues.astype(int) if named.classes is None else named.predicted_places(slice(None))
        given = np.array([[*bytes.fromhex(colour[1:])] for colour in chosen]) / 255
        deepest = np.where(places[:, None] >= 0, given[places], deepest)
    shades = np.rint(255 * towards_white(deepest, strengths[:, None])).astype(np.uint8)
    return ["#" + shade.tobytes().hex() for shade in shades]


def _quoted(lines: list[str]) -> str:
    """Graphviz reads backslashes and HTML's entities even in plain labels."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'


def _html(lines: list[str]) -> str:
    return "<" + "<br/>".join(html.escape(line).replace("\\", "\\\\") for line in lines) + ">"

"""What each box of a drawn tree says."""

import re
import textwrap
from typing import NamedTuple

import numpy as np

from jaxtree.export.facts import classes_fact, impurity_fact, samples_fact
from jaxtree.export.models import NamedTree
from jaxtree.export.shapes import leaves_below
from jaxtree.export.splits import one_line
from jaxtree.plots.canvas import PALE_GREY, shorten, show_number, show_share
from jaxtree.plots.geometry import Box
from jaxtree.plots.nodes import Decisions, condition

MOST_CLASSES_LISTED = 10
LETTERS_IN_A_FACT, LETTERS_IN_A_LABEL, MOST_LETTERS_IN_A_TEST = 32, 20, 120
UNFILLED = "#444444"


class Contents(NamedTuple):
    """`plot_tree`'s arguments of these names."""

    filled: bool
    impurity: bool
    node_ids: bool
    proportion: bool | None
    precision: int | None
    shows_class: bool


def write_boxes(
    named: NamedTree, decisions: Decisions, contents: Contents, label: str
) -> list[Box]:
    """For the first nodes of the tree, which `decisions` describes."""
    tree, leaf_counts, boxes = named.tree, leaves_below(named.tree), []
    for node, decision in enumerate(decisions.nodes):
        is_labelled = label == "all" or (label == "root" and node == 0)
        body = [
            line
            for long, short in _facts(named, decisions, node, contents)
            for line in textwrap.wrap(long if is_labelled else short, LETTERS_IN_A_FACT)
        ]
        is_split = 0 <= tree.children_left[node] < len(decisions.nodes)
        if is_cut_off := bool(not is_split and leaf_counts[node] > 1):
            body.append(f"… {leaf_counts[node]:,} leaves")
        heading = list(decision.by_output) or _wrap(decision.prediction)
        box = Box(
            test=_test(named, node, contents.precision) if node else [],
            heading=heading if contents.shows_class else [],
            bar=_bar(tree.value[node], decisions),
            body=body,
            column=_wrap(shorten(_column(named, node))) if is_split else [],
            colour=decision.colour if contents.filled else UNFILLED,
            strength=decision.strength * contents.filled,
            share=tree.n_node_samples[node] / tree.n_node_samples[0],
            is_cut_off=is_cut_off,
        )
        boxes.append(box)
    return boxes


def write_notes(decisions: Decisions, contents: Contents, label: str) -> list[str]:
    """The legend's sentences."""
    notes = []
    if label == "root" and contents.proportion is None and len(decisions.nodes) > 1:
        parts = ["the prediction"] * contents.shows_class
        if decisions.positive is not None:
            parts.append(f"the rate of {decisions.nodes[0].rated_class}")
        elif decisions.class_names:
            parts.append("the predicted class's rate")
        notes.append(f"Each box gives {', '.join(parts)} and the share of rows.")
    if decisions.note:
        notes.append(decisions.note)
    if decisions.threshold is not None:
        notes.append("The tick on each bar marks that threshold.")
    return notes


def _facts(
    named: NamedTree, decisions: Decisions, node: int, contents: Contents
) -> list[tuple[str, str]]:
    """Each with its label, and without."""

    def equation(name: str, value: str) -> tuple[str, str]:
        return f"{name} = {value}", value

    tree, decision = named.tree, decisions.nodes[node]
    decimals = 3 if contents.precision is None else contents.precision
    facts = [(f"node #{node}", f"#{node}")] if contents.node_ids else []
    share = tree.n_node_samples[node] / tree.n_node_samples[0]
    if contents.proportion is None:
        if decision.rate:
            facts.append((f"{decision.rate} {decision.rated_class}", decision.rate))
        facts.append((f"{show_share(share)} of rows", show_share(share)))
    else:
        proportion = contents.proportion
        facts.append(equation("samples", samples_fact(named, node, proportion=proportion)))
        if 0 < len(decisions.class_names) <= MOST_CLASSES_LISTED:
            listed = classes_fact(
                named, node, lambda amount: show_number(amount, decimals), proportion=proportion
            )
            facts.append(equation("value", listed))
    if contents.impurity:
        facts.append(equation(*impurity_fact(named, node, decimals)))
    return facts


def _bar(shares: np.ndarray, decisions: Decisions) -> list[tuple[float, str]]:
    """The positive class comes first, so that its length can be read against the threshold."""
    if not decisions.class_names:
        return []
    totals: dict[str, float] = {}
    for colour, share in zip(decisions.class_colours, shares.tolist(), strict=True):
        totals[colour] = totals.get(colour, 0.0) + share
    colours = sorted(totals, key=lambda colour: colour == PALE_GREY)
    return [(totals[own], own) for own in colours[:: -1 if decisions.positive == 1 else 1]]


def _column(named: NamedTree, node: int) -> str:
    return one_line(named.feature_names[named.tree.feature[node]])


def _test(named: NamedTree, node: int, precision: int | None) -> list[str]:
    """The condition without its column, which is written once, where the edges part."""
    whole = condition(named, node, decimals=precision)
    test = whole.removeprefix(f"{_column(named, named.tree.parent[node])} ")
    test = re.sub(r"^in \{(.*)\}", r"\1", re.sub("^<= ", "≤ ", test))
    test, gaps = re.subn(" or missing$", "", test)
    return _wrap(shorten(test, MOST_LETTERS_IN_A_TEST)) + ["or missing"] * gaps


def _wrap(text: str) -> list[str]:
    """A number or a name that has no spaces stays on one line."""
    lines = textwrap.wrap(text, LETTERS_IN_A_LABEL, break_long_words=False, break_on_hyphens=False)
    return lines or [" "]

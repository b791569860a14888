"""What a tree's nodes decide, in the words and colours that plots, pages and the terminal share."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxtree.core.tree import Tree
from jaxtree.export.facts import hidden_outputs_note, shown_outputs
from jaxtree.export.models import NamedTree
from jaxtree.export.row_costs import AVERAGE_COSTS_NOTE, named_columns
from jaxtree.export.splits import describe_split
from jaxtree.inputs.labels import positive_index
from jaxtree.plots.canvas import (
    BLUE,
    CLASS_COLOURS,
    PALE_GREY,
    shorten,
    show_number,
    show_share,
)

MOST_LEVELS_SHOWN = 6
LETTERS_IN_AN_OUTPUT = 18
LEAST_DIGITS, MOST_DIGITS = 4, 17


class Decision(NamedTuple):
    prediction: str
    colour: str
    strength: float  # in [0, 1]: how clear the decision is, or how high the number
    rate: str = ""  # empty for a regressor, as is the next
    rated_class: str = ""
    by_output: tuple[str, ...] = ()  # the parts of `prediction`, where there are several outputs


class Decisions(NamedTuple):
    """For some of a tree's nodes."""

    nodes: list[Decision]
    class_names: list[str]
    class_colours: list[str]
    positive: int | None  # with two classes, the one whose rate is shown
    threshold: float | None  # the rate above which costs pick that class, for every row
    note: str  # on costs or several outputs, or else empty


def read_decisions(
    named: NamedTree,
    nodes: np.ndarray,
    class_names: Sequence[str] | None = None,
    pos_label: object = None,
    precision: int | None = None,
    chosen: Sequence[str] = (),
) -> Decisions:
    if named.output_names:
        if pos_label is not None:
            raise ValueError("pos_label is for one output. Choose it with target.")
        return _of_several_outputs(named, nodes, class_names, precision)
    value = named.tree.value[nodes]
    if named.classes is None:
        halves = value[:, 0] / 2  # whose range cannot overflow
        strengths = (halves - halves.min()) / (np.ptp(halves) or 1.0)
        numbers = [
            Decision(show_number(number, precision), chosen[0] if chosen else BLUE, strength)
            for number, strength in zip(value[:, 0].tolist(), strengths.tolist(), strict=True)
        ]
        return Decisions(numbers, [], [], None, None, "")

    names = [shorten(name) for name in named.class_names(class_names)]
    places, positive = named.predicted_places(nodes), positive_place(named, pos_label)
    colours = list(chosen) or class_colours(len(names), places, positive)
    threshold, cost_note = _read_costs(named, names, positive)
    # A decision is faintest where it tips over, which costs move away from even shares.
    tipping = np.full(len(names), 1 / max(len(names), 2))
    if threshold is not None:
        tipping = np.where(np.arange(2) == positive, threshold, 1 - threshold)
    leads = (value[np.arange(len(nodes)), places] - tipping[places]) / (1 - tipping[places])
    decided = []
    for shares, place, lead in zip(value, places, leads.clip(0, 1).tolist(), strict=True):
        rated = place if positive is None else positive
        rate, name = _show_rate(shares[rated], threshold), _as_noun(names[rated])
        decided.append(Decision(names[place], colours[place], 0.3 + 0.7 * lead, rate, name))
    return Decisions(decided, names, colours, positive, threshold, cost_note)


def _of_several_outputs(
    named: NamedTree, nodes: np.ndarray, class_names: Sequence[str] | None, precision: int | None
) -> Decisions:
    """In words alone, since no colour or rate can stand for them all."""

    def words(name: str, own: NamedTree) -> Iterator[str]:
        decided = read_decisions(own, nodes, class_names, precision=precision).nodes
        for decision, value in zip(decided, own.tree.value[nodes], strict=True):
            parts = (shorten(part, LETTERS_IN_AN_OUTPUT) for part in (name, decision.prediction))
            yield ": ".join(parts) + (f" ({show_share(value.max())})" if decision.rate else "")

    by_node = zip(*(words(name, own) for name, own in shown_outputs(named).items()), strict=True)
    decided = [Decision(" · ".join(parts), BLUE, 0.0, by_output=parts) for parts in by_node]
    rates = "Each class is followed by its probability. " * named.is_classifier
    return Decisions(decided, [], [], None, None, (rates + hidden_outputs_note(named)).strip())


def in_reading_order(tree: Tree, last_depth: int) -> Iterator[int]:
    """Each node down to `last_depth`, then its left subtree, then its right."""
    pending = [0]
    while pending:
        yield (node := pending.pop())
        if (child := int(tree.children_left[node])) >= 0 and tree.depth[node] < last_depth:
            pending += [child + 1, child]


def condition(
    named: NamedTree,
    node: int,
    *,
    least_digits: int = LEAST_DIGITS,
    decimals: int | None = None,
    most_levels: int | None = MOST_LEVELS_SHOWN,
    in_words: bool = False,
) -> str:
    """What sends rows from a node's parent to it. `decimals` overrules `least_digits`."""
    tree, parent = named.tree, int(named.tree.parent[node])
    number_format = _format(tree, parent, least_digits) if decimals is None else f".{decimals}f"
    wording = describe_split(
        named, parent, number_format, most_levels, trims_zeros=True, in_words=in_words
    )
    return wording.with_gaps()[node - tree.children_left[parent]]


def _show_rate(rate: float, threshold: float | None) -> str:
    """Next to the threshold, a rounded rate could seem to be on the wrong side."""
    return show_share(rate, 2 * (threshold is not None and abs(rate - threshold) <= 0.005))


def _as_noun(name: str) -> str:
    """After a percentage, a label such as 1 would read as another figure."""
    return f"class {name}" if re.fullmatch(r"[-+.\d]+", name) else name


def _format(tree: Tree, node: int, least_digits: int) -> str:
    """With more digits where rounding would carry the threshold near a training value."""
    threshold = float(tree.threshold[node])
    if threshold == 0 or math.isinf(threshold) or tree.threshold_remainder[node]:
        return ".1f"  # a remainder means an integer past 2^53, or half-way to the next
    margin = 0.0 if tree.threshold_margin is None else float(tree.threshold_margin[node])
    for digits in range(least_digits, MOST_DIGITS + 1):
        if abs(float(f"{threshold:.{digits}g}") - threshold) <= margin / 2:
            break
    exponent = math.floor(math.log10(abs(threshold)))
    return f".{max(digits - 1 - exponent, 0)}f" if -9 <= exponent < 20 else f".{digits}g"


def positive_place(named: NamedTree, pos_label: object) -> int | None:
    if named.classes is None or len(named.classes) != 2:
        return None
    if pos_label is None:
        pos_label = getattr(named.model.get_params(deep=False).get("costs"), "pos_label", None)
    return 1 if pos_label is None else positive_index(named.classes, pos_label)


def class_colours(count: int, predicted: np.ndarray, positive: int | None) -> list[str]:
    """Where colours run short, they go to the classes that are predicted nearest the root."""
    if count <= len(CLASS_COLOURS):
        return list(CLASS_COLOURS[:count])[:: -1 if positive == 0 else 1]
    given = dict(zip(dict.fromkeys(predicted.tolist()), CLASS_COLOURS, strict=False))
    return [given.get(place, PALE_GREY) for place in range(count)]


def _read_costs(
    named: NamedTree, names: list[str], positive: int | None
) -> tuple[float | None, str]:
    """The threshold, if one rate holds for all rows, and a sentence on how costs decide."""
    matrix = getattr(named.model, "cost_matrix_", None)
    if matrix is None:
        return None, ""
    if named_columns(named.model):
        return None, AVERAGE_COSTS_NOTE
    if positive is not None:
        miss = matrix[positive, 1 - positive] - matrix[positive, positive]
        alarm = matrix[1 - positive, positive] - matrix[1 - positive, 1 - positive]
        if miss > 0 and alarm > 0:
            threshold = float(alarm / (alarm + miss))
            return threshold, (
                f"Predicts {names[positive]} above a rate of {show_share(threshold, 2)}: a miss "
                f"costs {show_number(miss)} and a false alarm {show_number(alarm)}."
            )
    return None, "Predicts the cheapest class, which need not be the likeliest."

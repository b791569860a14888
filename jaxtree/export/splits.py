"""A split in the data's own terms and in words, for text, frames, SQL, plots and pages alike."""

import math
import re
from decimal import Context, Decimal
from typing import NamedTuple

import numpy as np

from jaxtree.core.tree import Tree, levels_against_gaps
from jaxtree.export.models import NamedTree
from jaxtree.inputs.columns import show_time
from jaxtree.inputs.levels import Level
from jaxtree.inputs.schema import Feature

MOST_LISTED_LEVELS = 32
TIME_KINDS = ("date", "datetime", "duration")
# The caller's decimal context could round a threshold.
WIDE = Context(prec=60)
# A level with one of these in it would read as part of a sentence.
RULE_WORDS = re.compile(r"\b(?:and|or|nor)\b|^(?:not|neither)\b|^missing$|^['\"]")


class Wording(NamedTuple):
    """What holds for the rows on each side of a split."""

    left: str
    right: str
    gaps_go_left: bool | None = None  # None where that needs no mention
    column: str = ""  # its name, where levels are in words

    def with_gaps(self) -> tuple[str, str]:
        if self.gaps_go_left is None:
            return self.left, self.right
        if self.gaps_go_left:
            return self._or_missing(self.left), self.right
        return self.left, self._or_missing(self.right)

    def _or_missing(self, test: str) -> str:
        """After "is not a", "or missing" would read as denied too."""
        denial = test.removeprefix(f"{self.column} is ")
        if self.column and denial.startswith(("not ", "neither ")):
            return f"{self.column} is missing or {denial}"
        return f"{test} or missing"


def exact_threshold(tree: Tree, node: int) -> Decimal:
    return exact_number(complex(tree.threshold[node], tree.threshold_remainder[node]))


def exact_number(value_and_remainder: complex) -> Decimal:
    return WIDE.add(Decimal(value_and_remainder.real), Decimal(value_and_remainder.imag))


def goes_against_gaps(tree: Tree, node: int, feature: Feature) -> np.ndarray:
    """For each of a category's levels, whether it goes the other way from gaps."""
    codes = np.arange(1, len(feature.levels) + 1)
    goes_left = codes <= tree.threshold[node]
    goes_left[levels_against_gaps(tree, node) - 1] ^= True
    return goes_left != tree.missing_go_to_left[node]


def listed_side(tree: Tree, node: int, feature: Feature) -> tuple[np.ndarray, bool]:
    """The levels that go the other way from new ones, and whether the gaps go with them."""
    is_against = goes_against_gaps(tree, node, feature)
    has_the_gaps = feature.has_others and bool(is_against[-1])
    return is_against != has_the_gaps, has_the_gaps


def describe_split(
    named: NamedTree,
    node: int,
    number_format: str = "",
    most_levels: int | None = None,
    *,
    at_most: str = "<=",
    above: str = ">",
    trims_zeros: bool = False,
    in_words: bool = False,
) -> Wording:
    """Without a `number_format`, thresholds get as many digits as it takes to be exact.

    `in_words` gives "is a or b" for "in {a, b}".
    """
    tree, index = named.tree, named.tree.feature[node]
    feature, name = named.model.schema_.features[index], one_line(named.feature_names[index])
    gaps_go_left = bool(tree.missing_go_to_left[node])
    mention = gaps_go_left if feature.has_gaps else None
    if feature.kind == "category":
        is_listed, has_the_gaps = listed_side(tree, node, feature)
        if is_listed.any():
            own, other = _level_tests(tree, node, feature, is_listed, most_levels, in_words)
            left, right = (own, other) if gaps_go_left == has_the_gaps else (other, own)
            return Wording(f"{name} {left}", f"{name} {right}", mention, name * in_words)
    if math.isinf(tree.threshold[node]):
        left, right = ("is", "is not") if gaps_go_left else ("is not", "is")
        return Wording(f"{name} {left} missing", f"{name} {right} missing")
    threshold = _show_threshold(tree, node, feature, number_format)
    if trims_zeros and not feature.is_coded and re.fullmatch(r"-?\d+\.\d+", threshold):
        threshold = threshold.rstrip("0").removesuffix(".")
    return Wording(f"{name} {at_most} {threshold}", f"{name} {above} {threshold}", mention)


def one_line(text: str) -> str:
    """Line breaks and other control characters are spelt out."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _show_threshold(tree: Tree, node: int, feature: Feature, number_format: str) -> str:
    value, remainder = float(tree.threshold[node]), float(tree.threshold_remainder[node])
    if feature.kind == "ordered":
        return show_level(feature.levels[math.floor(value) - 1])
    if feature.kind in TIME_KINDS:
        return show_time(complex(value, remainder), feature.kind, feature.time_zone)
    return format(exact_threshold(tree, node) if remainder else value, number_format)


def _level_tests(
    tree: Tree, node: int, feature: Feature, is_listed: np.ndarray, most: int | None, in_words: bool
) -> tuple[str, str]:
    """For the listed side, and for the other."""
    listed, unlisted = _membership(feature, is_listed, most, in_words)
    # Version 1 files count rare levels as gaps, so a column with gaps may have more than it lists.
    if not (feature.has_gaps or feature.has_others) and len(feature.levels) <= MOST_LISTED_LEVELS:
        is_other = ~is_listed & _can_reach(tree, node, feature)
        if is_other.any():
            return listed, _membership(feature, is_other, most, in_words)[0]
    return listed, unlisted


def _can_reach(tree: Tree, node: int, feature: Feature) -> np.ndarray:
    """The levels that earlier splits on the same column have not sent elsewhere."""
    index, can_reach = tree.feature[node], np.ones(len(feature.levels), bool)
    while (parent := tree.parent[node]) >= 0:
        if tree.feature[parent] == index:
            has_the_gaps = (tree.children_left[parent] == node) == tree.missing_go_to_left[parent]
            can_reach &= goes_against_gaps(tree, parent, feature) != has_the_gaps
        node = parent
    return can_reach


def _membership(
    feature: Feature, is_chosen: np.ndarray, most: int | None, in_words: bool
) -> tuple[str, str]:
    """Being among the chosen levels, and not."""
    places, show = np.flatnonzero(is_chosen), level_in_words if in_words else show_level
    shown = [show(feature.levels[place]) for place in places[:most]]
    if rest := len(places) - len(shown):
        shown.append(f"{rest:,} more" if in_words else f"... {rest:,} more")
    if in_words:
        return f"is {any_of(shown)}", f"is {none_of(shown)}"
    return f"in {{{', '.join(shown)}}}", f"not in {{{', '.join(shown)}}}"


def any_of(words: list[str], last: str = "or") -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} {last} {words[-1]}"


def none_of(words: list[str]) -> str:
    return f"not {words[0]}" if len(words) == 1 else f"neither {any_of(words, 'nor')}"


def level_in_words(level: Level) -> str:
    return repr(level) if RULE_WORDS.search(str(level)) else show_level(level)


def show_level(level: Level) -> str:
    text = str(level)
    is_clear = text and text == text.strip() and text.isprintable() and not set(text) & set(",{}")
    return text if is_clear else repr(text)

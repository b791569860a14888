"""One column's condition, as a person would write it."""

import math
from typing import NamedTuple

import numpy as np

from jaxtree.core.tree import Tree, numeric_splits
from jaxtree.explanations.paths import Conditions
from jaxtree.export.splits import (
    TIME_KINDS,
    any_of,
    exact_number,
    level_in_words,
    none_of,
    one_line,
)
from jaxtree.inputs.columns import show_time
from jaxtree.inputs.schema import Feature

MOST_TIDY_DIGITS = 12


class Bound(NamedTuple):
    text: str
    is_below: bool = True  # whether the value that `text` names lies on the lower side


def finely_cut_columns(tree: Tree) -> set[int]:
    """Those in which a training value may lie within rounding of a threshold."""
    is_cut = numeric_splits(tree)
    margin = 0 if tree.threshold_margin is None else tree.threshold_margin[is_cut]
    is_fine = margin <= 4 * np.spacing(np.abs(tree.threshold[is_cut]))
    return set(tree.feature[is_cut][is_fine].tolist())


def word_condition(
    conditions: Conditions, node: int, feature: Feature, *, needs_every_digit: bool
) -> str:
    """Gaps are mentioned only where `feature.has_gaps`."""
    name, admits_gaps = one_line(feature.name), bool(conditions.admits_gaps[node])
    if feature.kind == "category":
        bits = np.unpackbits(
            conditions.levels[node].astype("<u4").view(np.uint8), bitorder="little"
        )
        return f"{name} is {_levels(feature, bits[1 : len(feature.levels) + 1] > 0, admits_gaps)}"
    low, high = complex(conditions.low[node]), complex(conditions.high[node])
    if (low.real, low.imag) >= (high.real, high.imag):
        return f"{name} is missing"
    if math.isinf(low.real) and math.isinf(high.real):
        return f"{name} is not missing"
    if (only := _only_value(feature, low, high)) is not None:
        text = f"{name} is {only}"
    else:
        text = _range(name, *(_bound(feature, end, needs_every_digit) for end in (low, high)))
    return text + " or missing" * (admits_gaps and feature.has_gaps)


def _levels(feature: Feature, is_admitted: np.ndarray, admits_gaps: bool) -> str:
    def names(is_chosen: np.ndarray) -> list[str]:
        return [level_in_words(feature.levels[place]) for place in np.flatnonzero(is_chosen)]

    if not is_admitted.any():
        return "missing"
    # Levels that were not learnt have no names, so their side can only be told by the other's.
    is_listed = not is_admitted[-1] if feature.has_others else is_admitted.mean() <= 0.5
    if is_listed:
        return any_of(names(is_admitted) + ["missing"] * (admits_gaps and feature.has_gaps))
    excluded = names(~is_admitted)
    if not admits_gaps and (feature.has_gaps or not excluded):
        excluded.append("missing")
    return "missing or " * (admits_gaps and feature.has_gaps) + none_of(excluded)


def _range(name: str, low: Bound | None, high: Bound | None) -> str:
    if high is not None:
        name = f"{name} {'<=' if high.is_below else '<'} {high.text}"
    if low is None:
        return name
    if high is None:
        return f"{name} {'>' if low.is_below else '>='} {low.text}"
    return f"{low.text} {'<' if low.is_below else '<='} {name}"


def _only_value(feature: Feature, low: complex, high: complex) -> str | None:
    if feature.kind == "boolean":
        return str(math.isinf(high.real))
    if feature.kind == "ordered":
        first = 1 if math.isinf(low.real) else _floor(low) + 1
        last = len(feature.levels) if math.isinf(high.real) else _floor(high)
        return level_in_words(feature.levels[last - 1]) if first == last else None
    if feature.kind == "integer" and math.isfinite(low.real) and math.isfinite(high.real):
        return str(_floor(high)) if _floor(low) + 1 == _floor(high) else None
    return None


def _bound(feature: Feature, threshold: complex, needs_every_digit: bool) -> Bound | None:
    if math.isinf(threshold.real):
        return None
    if feature.kind == "ordered":
        return Bound(level_in_words(feature.levels[_floor(threshold) - 1]))
    if feature.kind == "integer":
        return Bound(str(_floor(threshold)))
    if feature.kind in TIME_KINDS:
        return Bound(show_time(threshold, feature.kind, feature.time_zone))
    if threshold.imag:
        return Bound(str(exact_number(threshold)))
    # The midpoint of 2.4 and 2.5 may be the float next to 2.45. That is shown as 2.45, with the
    # sign that puts 2.45 itself on the side where the tree sends it.
    value = threshold.real
    tidy = float(f"{value:.{MOST_TIDY_DIGITS}g}")
    shown = value if needs_every_digit or abs(tidy - value) > math.ulp(value) else tidy
    return Bound(repr(shown).removesuffix(".0"), shown <= value)


def _floor(threshold: complex) -> int:
    return math.floor(exact_number(threshold) if threshold.imag else threshold.real)

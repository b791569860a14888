"""Finding a model's levels among a column's, by value."""

import re
import unicodedata
from collections.abc import Hashable

import numpy as np
import pandas as pd

from jaxtree.core.growth.category_sets import MOST_LEVELS
from jaxtree.inputs.columns import Levels
from jaxtree.inputs.levels import Level
from jaxtree.inputs.warning import warn_caller

# How `str` writes the values that a model holds as text.
INTERVAL = re.compile(r"([(\[])(.+), (.+)([)\]])")
MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d[\d:.+-]*)?")
DURATION = re.compile(r"(-?\d+ days?,? \+?)?\d\d?:\d\d:\d\d(\.\d+)?")


def find_levels(levels: tuple[Level, ...], distinct: pd.Index) -> np.ndarray:
    """Each value's place in `levels`, or -1. One that is spelt the same comes first."""
    if not levels:
        return np.full(len(distinct), -1)
    place_of: dict[Hashable, int] = {level: place for place, level in enumerate(levels)}
    places = np.array([place_of.get(value, -1) for value in distinct.tolist()], np.intp)
    # Plain text has one spelling, so millions of new names need not be parsed.
    if (is_new := places < 0).any() and not all(isinstance(_value_of(v), str) for v in levels):
        by_value = {_value_of(level): place for place, level in enumerate(levels)} | place_of
        places[is_new] = [by_value.get(_value_of(new), -1) for new in distinct[is_new].tolist()]
    return places


def warn_of_new_levels(
    name: str, levels: tuple[Level, ...], column: Levels, is_new: np.ndarray, expects_new: bool
) -> None:
    """A few new levels are normal. Misspelt ones, or a column full of them, are a mistake."""
    counts = column.row_counts()
    new = np.flatnonzero(is_new & (counts > 0))
    commonest = column.distinct[new[np.argsort(-counts[new], stable=True)[:MOST_LEVELS]]].tolist()
    known = {_look(level): level for level in levels}
    suspects = [value for value in commonest if _look(value) in known]
    if not suspects and (expects_new or 2 * counts[new].sum() <= counts.sum()):
        return
    example = (suspects or commonest)[0]
    warn_caller(
        f"Column {name!r} holds levels that the model does not know in {counts[new].sum():,} of "
        f"{len(column.indices):,} rows, such as {example!r} where it was fitted on "
        f"{known.get(_look(example), levels[0])!r}. Those rows are predicted without their level. "
        "Spell the levels as in training, or fit again."
    )


def _value_of(level: Level) -> Hashable:
    """The same for 0.1 in 32 and 64 bits, a date and its midnight, or one instant in two zones."""
    if not isinstance(level, str):
        is_fraction = isinstance(level, float) and abs(level) < 2**24 and not level.is_integer()
        return float(np.float32(level)) if is_fraction else level
    try:
        if interval := INTERVAL.fullmatch(level):
            opening, *edges, closing = interval.groups()
            return opening, *map(_edge_value, edges), closing
        if MOMENT.fullmatch(level):
            return pd.Timestamp(level)
        return pd.Timedelta(level) if DURATION.fullmatch(level) else level
    except ValueError:  # text that only looks like one of them
        return level


def _edge_value(text: str) -> Hashable:
    if MOMENT.fullmatch(text) or DURATION.fullmatch(text):
        return _value_of(text)
    return int(text) if text.lstrip("-").isdigit() else _value_of(float(text))


def _look(level: Level) -> str:
    return "".join(unicodedata.normalize("NFC", str(level)).casefold().split())

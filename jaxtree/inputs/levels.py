"""Which levels of a column a model learns from, and what each costs it.

A level is worth only what it says of rows still to come. So beyond a few free ones, every level is
charged for what it would fit by chance, and those that merely name their rows are not learnt.
"""

import numpy as np
import pandas as pd

from jaxtree.core.growth.category_sets import MOST_LEVELS

Level = str | int | float

FREE_LEVELS = 20
OTHER = "<any other level>"  # the last level of a column that did not keep them all


def kept_levels(row_counts: pd.Series) -> tuple[Level, ...]:
    """Sorted. A level needs more rows than the odds that a new row brings an unknown level.

    That chance is the share of rows that are alone in their level (Good 1953), and here also of
    those whose level is past the limit.
    """
    counts, odds = row_counts.to_numpy(), 0.0
    if len(counts) > FREE_LEVELS:
        known = np.sort(counts[counts > 1])[1 - MOST_LEVELS :].sum()
        odds = (counts.sum() - known) / known if known else np.inf
    ranked = sorted(row_counts[counts > odds].items(), key=lambda p: (-p[1], _sort_key(p[0])))
    levels = sorted((level for level, _ in ranked[: MOST_LEVELS - 1]), key=_sort_key)
    if len(levels) == len(counts):
        return tuple(levels)
    return (*(level for level in levels if level != OTHER), OTHER)


def is_identifier(row_counts: pd.Series) -> bool:
    return kept_levels(row_counts) == (OTHER,)


def common_order(name: str, orders: set[tuple[Level, ...]]) -> tuple[Level, ...]:
    """Of an ordered category that comes in parts, which may each leave out some levels."""
    longest = max(orders, key=len)
    if any(tuple(filter(set(order).__contains__, longest)) != order for order in orders):
        raise ValueError(
            f"Column {name!r} is ordered, but parts of the table declare different orders. Give "
            "every part the same categories."
        )
    return longest


def _sort_key(level: Level) -> tuple[bool, Level]:
    return isinstance(level, str), level

"""Which levels of a column a model learns from, and what each costs it.

A level is worth only what it says of rows still to come. So beyond a few free ones, every level is
charged for what it would fit by chance, and those that merely name their rows are not learnt.
"""

import numpy as np
import pandas as pd

from jaxtree.core.levels import MOST_LEVELS

Level = str | int | float

FREE_LEVELS = 20
OTHER = "<any other level>"  # the last level of a column that did not keep them all


def kept_levels(row_counts: pd.Series) -> tuple[Level, ...]:
    """In order. The likelier a new row is to bring a new level, the more rows a level needs.

    That chance is the share of rows that are alone in their level (Good 1953), and here also of
    those whose level is past the limit.
    """
    counts, fewest = row_counts.to_numpy(), 0.0
    if len(counts) > FREE_LEVELS:
        known = np.sort(counts[counts > 1])[1 - MOST_LEVELS :].sum()
        fewest = (counts.sum() - known) / known if known else np.inf
    common = row_counts[counts > fewest]
    ranked = sorted(common.items(), key=lambda pair: (-pair[1], _sort_key(pair[0])))
    levels = sorted((level for level, _ in ranked[: MOST_LEVELS - 1]), key=_sort_key)
    if len(levels) == len(counts):
        return tuple(levels)
    return (*(level for level in levels if level != OTHER), OTHER)


def is_identifier(row_counts: pd.Series) -> bool:
    return kept_levels(row_counts) == (OTHER,)


def charged_shares(level_counts: np.ndarray) -> np.ndarray | None:
    """The share of each column's levels that are not free, or None where all are."""
    shares = 1 - FREE_LEVELS / np.maximum(level_counts, FREE_LEVELS)
    return shares if shares.any() else None


def _sort_key(level: Level) -> tuple[bool, Level]:
    return isinstance(level, str), level

"""Which rows are held out, and folds of the rest that leak no more than the hold-out does."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxtree.search.periods import nearest, period_starts

HELD_OUT_SHARE = 0.25


class Holdout(NamedTuple):
    train: np.ndarray  # row numbers
    test: np.ndarray
    description: str  # follows "Held out N rows"
    time: np.ndarray | None = None  # these two of the training rows
    groups: np.ndarray | None = None


def at_random(row_count: int, codes: np.ndarray | None) -> Holdout:
    """The same share of each class, but never a class's only row."""
    strata = np.zeros(row_count, np.int8) if codes is None else codes
    order = np.random.default_rng(0).permutation(row_count)
    order = order[np.argsort(strata[order], stable=True)]
    is_held = np.zeros(row_count, bool)
    for rows in np.split(order, np.cumsum(np.bincount(strata))[:-1]):
        is_held[rows[: round(len(rows) * HELD_OUT_SHARE)]] = True
    if not is_held.any():
        raise ValueError(f"{row_count} rows are too few to hold some out. Give a larger table.")
    how = "at random" if codes is None else "at random within each class"
    return Holdout(np.flatnonzero(~is_held), np.flatnonzero(is_held), how)


def by_time(times: np.ndarray, name: str) -> Holdout:
    """Each fold tests on the period after its training rows. Equal times are never parted."""
    order = np.argsort(times, stable=True)
    ordered = times[order]
    starts = period_starts(ordered)
    if len(starts) < 2:
        raise ValueError(
            f"--time needs at least three different times, to train, choose and test on, but "
            f"{name!r} has {len(starts) + 1}."
        )
    cut = nearest(starts[1:], len(times) * (1 - HELD_OUT_SHARE))
    first = pd.Index(ordered[cut : cut + 1]).astype(str)[0]
    how = (
        f"whose {name!r} is {first} or later. Each fold also tests on later rows than it trains on"
    )
    return Holdout(order[:cut], order[cut:], how, time=ordered[:cut])


def by_group(groups: np.ndarray, name: str) -> Holdout:
    group, distinct = pd.factorize(groups)
    if len(distinct) < 3:
        raise ValueError(
            f"--group needs at least three groups, to train, choose and test on, but {name!r} has "
            f"{len(distinct)}."
        )
    turn = np.random.default_rng(0).permutation(len(distinct))[group]
    held_count = max(1, round(len(distinct) * HELD_OUT_SHARE))
    train, test = np.flatnonzero(turn >= held_count), np.flatnonzero(turn < held_count)
    how = f"in {held_count:,} of the {len(distinct):,} groups of {name!r}. Folds keep groups whole"
    return Holdout(train, test, how, groups=group[train])

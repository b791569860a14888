"""Which rows are held out, and folds of the rest that leak no more than the hold-out does."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

HELD_OUT_SHARE = 0.25
TIME_FOLD_COUNT = 5


class Holdout(NamedTuple):
    train: np.ndarray  # row numbers
    test: np.ndarray
    description: str  # follows "Held out N rows"
    cv: Any = None  # row numbers here count within `train`
    groups: np.ndarray | None = None  # of the training rows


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
    starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    if len(starts) < 2:
        raise ValueError(
            f"--time needs at least three different times, to train, choose and test on, but "
            f"{name!r} has {len(starts) + 1}."
        )
    cut = _nearest(starts[1:], len(times) * (1 - HELD_OUT_SHARE))
    shares = np.arange(1, TIME_FOLD_COUNT + 1) / (TIME_FOLD_COUNT + 1)
    bounds = sorted({_nearest(starts[starts < cut], cut * share) for share in shares} | {cut})
    folds = [(np.arange(start), np.arange(start, stop)) for start, stop in pairwise(bounds)]
    first = pd.Index(ordered[cut : cut + 1]).astype(str)[0]
    how = (
        f"whose {name!r} is {first} or later. Each fold also tests on later rows than it trains on"
    )
    return Holdout(order[:cut], order[cut:], how, cv=folds)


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


def _nearest(candidates: np.ndarray, wanted: float) -> int:
    return int(candidates[np.abs(candidates - wanted).argmin()])

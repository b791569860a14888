"""Folds in time: each is tested on the period after its training rows."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from jaxtree.inputs.columns import Levels, numbers_of, read_column
from jaxtree.inputs.labels import read_vector
from jaxtree.inputs.sources import open_source

DEFAULT_PERIOD_COUNT = 5

Split = tuple[np.ndarray, np.ndarray]  # training rows, held-out rows


def read_times(time: Any, X: Any) -> np.ndarray:
    """From a column's name or a vector: values that sort as the times do."""
    if isinstance(time, str):
        values = open_source(X).named_column(time, "time names")
    else:
        values = (
            time.array
            if isinstance(time, pd.Series | pd.Index)
            else np.asarray(read_vector(time, "time"))
        )
    column = read_column(values, "time")
    if isinstance(column, Levels) and column.is_ordered:
        times = np.where(column.indices < 0, np.nan, column.indices)
    elif (numbers := numbers_of(column, "time")) is None:
        raise ValueError(
            "time holds text, whose order is unclear. Convert it with pandas.to_datetime, or to "
            "numbers or an ordered category."
        )
    else:
        times = (
            numbers.values if numbers.remainder is None else numbers.values + 1j * numbers.remainder
        )
    if (is_gap := np.isnan(times)).any():
        raise ValueError(f"time has a gap in row {is_gap.argmax()}. Give every row a time.")
    return times


def period_starts(ordered: np.ndarray) -> np.ndarray:
    """Where sorted times may be parted: never between two that are equal."""
    return np.flatnonzero(ordered[1:] != ordered[:-1]) + 1


def nearest(candidates: np.ndarray, wanted: float) -> int:
    return int(candidates[np.abs(candidates - wanted).argmin()])


def splits_in_time(times: np.ndarray, count: int | None) -> list[Split]:
    """The rows are cut into `count + 1` periods, as even as their ties allow, or into fewer."""
    order, count = np.argsort(times, stable=True), count or DEFAULT_PERIOD_COUNT
    if not len(starts := period_starts(times[order])):
        raise ValueError("time is the same in every row, so no later rows can be held out.")
    count = min(count, len(starts))
    bounds = {nearest(starts, len(times) * turn / (count + 1)) for turn in range(1, count + 1)}
    return [
        (order[:start], order[start:stop])
        for start, stop in pairwise([*sorted(bounds), len(times)])
    ]

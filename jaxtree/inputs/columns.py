"""One column of any type, as numbers that lose nothing or as levels."""

import datetime
from numbers import Number
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.arrays import IntervalArray, NumpyExtensionArray, PeriodArray, SparseArray

from jaxtree.core.binning import exact_sum
from jaxtree.inputs.levels import common_order

Kind = Literal[
    "number", "integer", "boolean", "date", "datetime", "duration", "category", "ordered"
]
MICROSECONDS = {"W": 6048 * 10**8, "D": 864 * 10**8, "h": 36 * 10**8, "m": 6 * 10**7, "s": 10**6}
MICROSECONDS |= {"ms": 1000, "us": 1}


class Numbers(NamedTuple):
    """A value is `values + remainder`, with NaN at gaps. Times count in microseconds."""

    kind: Kind
    values: np.ndarray
    remainder: np.ndarray | None = None  # only where float64 alone would lose something
    time_zone: str | None = None


class Levels(NamedTuple):
    indices: np.ndarray  # into `distinct`, or -1 at a gap
    distinct: pd.Index
    is_text: bool  # rather than declared as a category
    is_ordered: bool = False

    def row_counts(self, is_counted: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.indices.astype(np.intp) + 1, is_counted, len(self.distinct) + 1)[1:]


def read_column(column: Any, name: str) -> Numbers | Levels:
    """From a NumPy, pandas or Arrow array."""
    if isinstance(column, pd.Categorical):
        return Levels(column.codes, _plain_values(column.categories), False, bool(column.ordered))
    if isinstance(column, SparseArray | NumpyExtensionArray | IntervalArray):
        column = np.asarray(column)
    if isinstance(column, np.ndarray):
        return (_from_objects if column.dtype.kind in "OUST" else _from_numpy)(column, name)
    if isinstance(column, PeriodArray):
        column = column.to_timestamp()
    arrow = column if isinstance(column, pa.Array | pa.ChunkedArray) else pa.array(column)
    return _from_arrow(arrow, name)


def levels_of(column: Numbers | Levels) -> Levels:
    if isinstance(column, Levels):
        return column
    values = column.values if column.remainder is None else column.values + 1j * column.remainder
    indices, distinct = pd.factorize(values)
    levels: Any = distinct.real.tolist()
    if column.kind == "boolean":
        levels = [bool(level) for level in levels]
    elif column.kind in ("date", "datetime", "duration"):
        levels = [show_time(value, column.kind, column.time_zone) for value in distinct]
    elif column.kind == "integer":
        levels = [int(value.real) + int(value.imag) for value in distinct.tolist()]
    return Levels(indices, pd.Index(levels, dtype=object), False)


def numbers_of(column: Numbers | Levels, name: str) -> Numbers | None:
    """None for text."""
    if isinstance(column, Numbers):
        return column
    distinct = read_column(np.append(column.distinct.to_numpy(object), np.array(None)), name)
    if isinstance(distinct, Levels):
        return None
    remainder = None if distinct.remainder is None else distinct.remainder[column.indices]
    return distinct._replace(values=distinct.values[column.indices], remainder=remainder)


def show_time(microseconds: complex, kind: Kind, time_zone: str | None = None) -> str:
    """The last whole microsecond at or before a time, with its nanoseconds if it has any."""
    whole = int(np.floor(microseconds.real))
    nanoseconds = int(np.floor(((microseconds.real - whole) + microseconds.imag) * 1000 + 1e-3))
    whole, nanoseconds = whole + nanoseconds // 1000, nanoseconds % 1000
    if kind == "date":
        return str(np.datetime64(whole // MICROSECONDS["D"], "D"))
    unit, count = ("ns", whole * 1000 + nanoseconds) if nanoseconds else ("us", whole)
    if kind == "duration":
        return str(pd.Timedelta(np.timedelta64(count, unit)))  # type: ignore[call-overload]
    moment = pd.Timestamp(np.datetime64(count, unit))  # type: ignore[call-overload]
    return str(moment if time_zone is None else moment.tz_localize("UTC").tz_convert(time_zone))


def _from_numpy(values: np.ndarray, name: str, is_gap: np.ndarray | None = None) -> Numbers:
    code = values.dtype.kind
    if code == "c":
        raise ValueError(f"Complex data not supported: column {name!r} has dtype {values.dtype}.")
    if code in "mM":
        numbers = _from_times(values)
        is_gap = np.isnat(values)
    elif code in "iu":
        numbers = Numbers("integer", *_from_integers(values))
    elif code == "b":
        numbers = Numbers("boolean", values.astype(np.float32))
    else:
        dtype = np.float32 if values.itemsize <= 4 else np.float64
        numbers = Numbers("number", values.astype(dtype, copy=False))
    if is_gap is not None:
        numbers.values[is_gap] = np.nan
    return numbers


def _from_integers(values: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
    if largest <= 2**53:
        return values.astype(np.float32 if largest <= 2**24 else np.float64), None
    low = values & 0xFFFFFFFF
    return exact_sum((values - low).astype(np.float64), low.astype(np.float64))


def _from_times(times: np.ndarray) -> Numbers:
    unit = np.datetime_data(times.dtype)[0]
    is_date = times.dtype.kind == "M" and unit in ("Y", "M", "W", "D")
    kind: Kind = "date" if is_date else "datetime" if times.dtype.kind == "M" else "duration"
    if unit not in MICROSECONDS:
        unit = "D" if is_date else "ns"
    ticks = np.where(
        np.isnat(times), 0, times.astype(f"{times.dtype.kind}8[{unit}]").view(np.int64)
    )
    whole, nanoseconds = np.divmod(ticks, 1000) if unit == "ns" else (ticks * MICROSECONDS[unit], 0)
    values, remainder = _from_integers(whole)
    values = values.astype(np.float64)
    if np.any(nanoseconds):
        values, remainder = exact_sum(
            values, nanoseconds / 1000 + (0 if remainder is None else remainder)
        )
    return Numbers(kind, values, remainder)


def _from_arrow(column: Any, name: str) -> Numbers | Levels:
    kind, types = column.type, pa.types
    if types.is_null(kind):
        return Numbers("number", np.full(len(column), np.nan, np.float32))
    if types.is_dictionary(kind) or _is_text(kind):
        return _from_arrow_levels(pa.chunked_array(column), name)
    if types.is_decimal(kind):
        reals = column.cast(pa.string()).cast(pa.float64())  # through text, which rounds correctly
        are_whole = kind.scale == 0 and not (np.abs(np.asarray(reals)) >= 2**63).any()
        return _from_arrow(column.cast(pa.int64()) if are_whole else reals, name)
    if types.is_time(kind):
        column = column.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    elif types.is_date(kind):
        column = column.cast(pa.date32())
    elif types.is_integer(kind) or types.is_boolean(kind):
        if column.null_count:
            filled = column.fill_null(False if types.is_boolean(kind) else 0)
            return _from_numpy(np.asarray(filled), name, np.asarray(column.is_null()))
    elif not (types.is_floating(kind) or types.is_timestamp(kind) or types.is_duration(kind)):
        raise TypeError(
            f"Column {name!r} has the type {kind}. Convert it to numbers, text or times."
        )
    return _from_numpy(np.asarray(column), name)._replace(time_zone=getattr(kind, "tz", None))


def _from_arrow_levels(column: pa.ChunkedArray, name: str) -> Levels:
    is_text = _is_text(column.type)
    dictionaries = [] if is_text else [chunk.dictionary for chunk in column.chunks]
    orders = [_arrow_values(d.drop_null()) for d in dictionaries if column.type.ordered]
    if any(dictionary.null_count for dictionary in dictionaries):
        column = column.cast(column.type.value_type)  # so that a null is a gap, not a level
    encoded = column.dictionary_encode().combine_chunks()
    indices = encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    distinct = _arrow_values(encoded.dictionary)
    if not orders:
        return Levels(indices, distinct, is_text)
    # Arrow joins the chunks' levels in the order that it meets them.
    order = pd.Index(common_order(name, set(map(tuple, orders))), dtype=object)
    return Levels(np.append(order.get_indexer(distinct), -1)[indices], order, False, True)


def _arrow_values(distinct: pa.Array) -> pd.Index:
    distinct = distinct.cast(pa.large_string()) if _is_text(distinct.type) else distinct
    return _plain_values(pd.Index(distinct.to_pandas()))


def _is_text(kind: Any) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or kind == pa.string_view()


def _from_objects(values: np.ndarray, name: str) -> Numbers | Levels:
    values = values.astype(str).astype(object) if values.dtype.kind != "O" else values
    is_gap = pd.isna(values)
    present = values[~is_gap]
    inferred = pd.api.types.infer_dtype(present, skipna=False)
    if inferred in ("floating", "mixed-integer-float", "decimal", "empty"):
        return Numbers("number", np.where(is_gap, np.nan, values).astype(np.float64))
    values = np.where(is_gap, np.array(None), values) if is_gap.any() else values
    if inferred == "timedelta":
        return read_column(pd.to_timedelta(values).array, name)
    if inferred == "period":
        return read_column(pd.PeriodIndex(values).array, name)
    if inferred == "datetime64" or (
        "date" in inferred and any(isinstance(value, datetime.datetime) for value in present)
    ):
        return _from_moments(values, name)
    if inferred in ("integer", "boolean", "date", "datetime", "time"):
        fits_int64 = inferred != "integer" or -(2**63) <= present.min() <= present.max() < 2**63
        if not fits_int64 and not 0 <= present.min() <= present.max() < 2**64:
            raise ValueError(f"Column {name!r} holds integers beyond 64 bits. Convert it to text.")
        return _from_arrow(pa.array(values, None if fits_int64 else pa.uint64(), mask=is_gap), name)
    if inferred != "string":
        for value in present:
            if not isinstance(value, str | Number | np.generic | datetime.date | pd.Interval):
                raise TypeError(
                    f"Column {name!r} holds a {type(value).__name__}, but each argument must be a "
                    "string, a number or a time."
                )
        if all(isinstance(value, Number | np.bool_) for value in present):
            return Numbers("number", np.where(is_gap, np.nan, values).astype(np.float64))
    indices, distinct = pd.factorize(values)
    return Levels(indices, _plain_values(pd.Index(distinct, dtype=object)), True)


def _from_moments(values: np.ndarray, name: str) -> Numbers | Levels:
    zones = {getattr(value, "tzinfo", None) for value in values if value is not None}
    if None in zones and len(zones) > 1:
        raise ValueError(
            f"Column {name!r} mixes times with and without a time zone. Give them all a zone."
        )
    return read_column(pd.to_datetime(values, utc=len(zones) > 1).array, name)


def _plain_values(distinct: pd.Index) -> pd.Index:
    """Levels are text, numbers or booleans, so that they can be saved and written into SQL."""
    if distinct.inferred_type in ("string", "integer", "floating", "boolean", "empty"):
        return distinct
    if isinstance(distinct, pd.PeriodIndex):  # as a plain column of periods is read
        distinct = distinct.to_timestamp()
    values = (
        value.item() if isinstance(value, np.number | np.bool_) else value for value in distinct
    )
    plain = [value if isinstance(value, str | int | float) else str(value) for value in values]
    return pd.Index(plain, dtype=object)

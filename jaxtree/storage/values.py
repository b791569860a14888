"""Python values as JSON and back. A file can ask only for the types that are listed here."""

import datetime
import decimal
import math
import re
from collections.abc import Callable, Mapping
from typing import Any
from zoneinfo import ZoneInfo

import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxtree.inputs.costs import Costs
from jaxtree.storage.container import Data
from jaxtree.storage.parameters import SPLITTERS, NotSaved, build_splitter, splitter_arguments

TAG = "$"
BINARY_DTYPE = r"\|[biu]1|<[iuf][248]|<[mM]8\[\d*[A-Za-z]{1,2}\]"
ITEM_DTYPE = r"O|T|[US]\d{1,5}"


class UnstorableError(TypeError):
    """A value has a type that the format lacks."""


def encode(value: Any, data: Data) -> Any:
    """Arrays of numbers and times are added to `data`."""
    if isinstance(value, np.number | np.bool_ | np.str_) and not isinstance(value, np.timedelta64):
        value = float(value) if isinstance(value, np.floating) else value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, list | range):
        return [encode(item, data) for item in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) and key != TAG for key in value):
        return {key: encode(item, data) for key, item in value.items()}
    tag, fields = _take_apart(value, data)
    return {TAG: tag, **encode(fields, data)}


def decode(stored: Any, data: np.ndarray) -> Any:
    if isinstance(stored, list):
        return [decode(item, data) for item in stored]
    if not isinstance(stored, dict):
        return stored
    fields = {key: decode(item, data) for key, item in stored.items() if key != TAG}
    if TAG not in stored:
        return fields
    if stored[TAG] == "array":
        return _binary_array(data, **fields)
    if stored[TAG] not in BUILDERS:
        raise ValueError(f"it holds a value of the unknown type {stored[TAG]!r}")
    return BUILDERS[stored[TAG]](**fields)


def is_storable(value: Any) -> bool:
    try:
        encode(value, Data())
    except UnstorableError:
        return False
    return True


def _take_apart(value: Any, data: Data) -> tuple[str, dict[str, Any]]:
    match value:
        case float():
            return "float", {"text": repr(value)}
        case bytes():
            return "bytes", {"hex": value.hex()}
        case decimal.Decimal():
            return "decimal", {"text": str(value)}
        case tuple():
            return "tuple", {"items": list(value)}
        case Mapping():
            return "dict", {"items": [list(pair) for pair in value.items()]}
        case np.datetime64() | np.timedelta64():
            return "scalar", {"array": np.array([value])}
        case datetime.datetime():
            # A zone that has no portable name is left as its offset.
            zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
            tag = "timestamp" if isinstance(value, pd.Timestamp) else "datetime"
            return tag, {"text": value.isoformat(), "zone": zone}
        case datetime.date():
            return "date", {"text": value.isoformat()}
        case datetime.time():
            return "time", {"text": value.isoformat()}
        case datetime.timedelta():
            return "timedelta", {"length": pd.Timedelta(value).to_timedelta64()}
        case pd.Period():
            return "period", {"ordinal": value.ordinal, "frequency": value.freqstr}
        case pd.Interval():
            return "interval", {"left": value.left, "right": value.right, "closed": value.closed}
        case Costs():
            return "costs", value.state()
        case NotSaved():
            return "not_saved", {"parameter": value.parameter, "was": value.was}
        case np.random.RandomState() if value.get_state(False)["bit_generator"] == "MT19937":
            state = value.get_state(False)
            gauss = state["gauss"] if state["has_gauss"] else None
            twister = state["state"]
            return "random_state", {
                "key": twister["key"],
                "position": twister["pos"],
                "gauss": gauss,
            }
        case _ if type(value) in SPLITTERS.values():
            return "splitter", {
                "name": type(value).__name__,
                "arguments": splitter_arguments(value),
            }
        case _ if hasattr(value, "__array__"):
            return _take_array_apart(np.asarray(value), data)
    raise UnstorableError(
        f"{value!r} is a {type(value).__name__}, which a model file cannot hold. "
        "Use text, numbers or times as labels."
    )


def _take_array_apart(array: np.ndarray, data: Data) -> tuple[str, dict[str, Any]]:
    shape, kind = list(array.shape), array.dtype.kind
    if kind in "OTUS":
        dtype = kind if kind in "OT" else array.dtype.str[1:]
        return "items", {"dtype": dtype, "shape": shape, "items": array.ravel().tolist()}
    dtype = array.dtype.newbyteorder("<").str
    if not re.fullmatch(BINARY_DTYPE, dtype):
        if not jnp.issubdtype(array.dtype, jnp.floating):
            raise UnstorableError(f"A model file cannot hold an array of {array.dtype}.")
        dtype = "<f8"  # bfloat16 and long doubles have no portable form
    offset = data.add(array.astype(dtype, copy=False))
    return "array", {"dtype": dtype, "shape": shape, "offset": offset}


def _binary_array(data: np.ndarray, dtype: str, shape: list[int], offset: int) -> np.ndarray:
    if not re.fullmatch(BINARY_DTYPE, dtype):
        raise ValueError(f"it holds an array of the unknown type {dtype!r}")
    stop = offset + math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    if min([offset, *shape]) < 0 or stop > len(data):
        raise ValueError("an array lies outside the file")
    raw = data[offset:stop]
    array = raw != 0 if dtype == "|b1" else raw.view(dtype)
    return array.astype(array.dtype.newbyteorder("="), copy=False).reshape(shape)


def _item_array(dtype: str, shape: list[int], items: list[Any]) -> np.ndarray:
    if not re.fullmatch(ITEM_DTYPE, dtype):
        raise ValueError(f"it holds an array of the unknown type {dtype!r}")
    return np.fromiter(items, object).astype(dtype).reshape(shape)


def _timestamp(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text).tz_convert(ZoneInfo(zone)) if zone else pd.Timestamp(text)


def _random_state(key: np.ndarray, position: int, gauss: float | None) -> np.random.RandomState:
    if key.shape != (624,) or not 0 <= position <= 624 or not key[1:].any():
        raise ValueError("its random_state is no state of a Mersenne Twister")
    random = np.random.RandomState(0)
    random.set_state(("MT19937", key, position, int(gauss is not None), gauss or 0.0))
    return random


BUILDERS: dict[str, Callable[..., Any]] = {
    "float": lambda text: float(text),
    "bytes": lambda hex: bytes.fromhex(hex),
    "decimal": lambda text: decimal.Decimal(text),
    "tuple": lambda items: tuple(items),
    "dict": lambda items: dict(items),
    "items": _item_array,
    "scalar": lambda array: array[0],
    "timestamp": _timestamp,
    "datetime": lambda text, zone: _timestamp(text, zone).to_pydatetime(),
    "date": lambda text: datetime.date.fromisoformat(text),
    "time": lambda text: datetime.time.fromisoformat(text),
    "timedelta": lambda length: pd.Timedelta(length),
    "period": lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    "interval": lambda left, right, closed: pd.Interval(left, right, closed),
    "costs": lambda **state: Costs.from_state(state),
    "not_saved": NotSaved,
    "random_state": _random_state,
    "splitter": build_splitter,
}

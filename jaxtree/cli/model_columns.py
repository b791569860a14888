"""A file's columns, read as the types that a model was fitted on."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxtree.cli.cells import reject_infinities
from jaxtree.cli.messages import count, show_names
from jaxtree.cli.reading import ReadOptions, read_pieces_with_text
from jaxtree.cli.sources import SKIP_ADVICE
from jaxtree.inputs.schema import Feature, Schema

LEVEL_READINGS = {bool: "boolean", int: "integer", float: "number", str: "text"}


def read_for_model(
    schema: Schema, path: Path, names: list[str], options: ReadOptions, rows: int
) -> Iterator[tuple[pd.DataFrame, pa.Table]]:
    """Pieces of the model's columns, each with all of the file's columns, `names`, as text."""
    features = dict(zip(_names_in_file(schema, names), schema.features, strict=True))
    types = {name: _reading(feature) for name, feature in features.items()}
    rows_before = 0
    for typed, text in read_pieces_with_text(path, options, types, rows):
        reject_infinities(typed, rows_before)
        rows_before += text.num_rows
        columns = {own.name: _as_fitted(own, typed[name]) for name, own in features.items()}
        yield pd.DataFrame(columns, copy=False), text


def _names_in_file(schema: Schema, names: list[str]) -> list[str]:
    present = set(names)
    missing = [name for name in schema.names if name not in present]
    if not missing:
        return schema.names
    if schema.is_named:
        advice = f" It has {show_names(names)}. {SKIP_ADVICE}" * (missing == schema.names)
        raise ValueError(
            f"The table lacks {show_names(missing)}, which the model was fitted on.{advice}"
        )
    if len(names) != len(schema.names):
        raise ValueError(
            f"The model was fitted on {count(len(schema.names), 'unnamed column')}, but the table "
            f"has {len(names)}. Give it just those, in the same order, under a line of names."
        )
    return names


def _reading(feature: Feature) -> str:
    if feature.kind != "category":
        return "text" if feature.kind == "duration" else feature.kind
    readings = {LEVEL_READINGS[type(level)] for level in feature.levels}
    if readings == {"integer", "number"}:
        return "number"
    return readings.pop() if len(readings) == 1 else "text"


def _as_fitted(feature: Feature, column: pa.ChunkedArray) -> Any:
    if feature.kind == "datetime":
        # Both hold UTC where there is a zone, so only the mark differs.
        column = column.cast(pa.timestamp(column.type.unit, feature.time_zone and "UTC"))
    elif feature.kind == "duration":
        return _durations(feature.name, column.to_pandas())
    elif feature.levels and _reading(feature) == "text":
        return _as_levels(feature.levels, column)
    return pd.arrays.ArrowExtensionArray(column)


def _as_levels(levels: tuple[Any, ...], column: pa.ChunkedArray) -> pd.Categorical:
    """Text that is no level exactly is matched to one that looks the same."""
    exact = {str(level): level for level in levels}
    alike = {_look(text): level for text, level in exact.items()}
    codes, distinct = pd.factorize(column.to_pandas())
    found = (exact[text] if text in exact else alike.get(_look(text), text) for text in distinct)
    places, matched = pd.factorize(np.fromiter(found, object))
    return pd.Categorical.from_codes(np.append(places, -1)[codes], pd.Index(matched, object))


def _look(text: str) -> str:
    text = unicodedata.normalize("NFC", text.strip())
    # Python, R and Parquet each spell these in their own way.
    return text.lower() if text.lower() in ("true", "false") else text


def _durations(name: str, text: pd.Series) -> pd.Series:
    # A bare number has no unit, which pandas would take to be nanoseconds.
    has_unit = pd.to_numeric(text, errors="coerce").isna()
    lengths = pd.to_timedelta(text.where(has_unit), errors="coerce")
    if len(wrong := text[lengths.isna() & text.notna()]):
        raise ValueError(
            f"Column {name!r} must hold durations such as '2 days 03:00:00', but holds "
            f"{wrong.iloc[0]!r}. Pass --na {wrong.iloc[0]!r} if that marks a gap."
        )
    return lengths

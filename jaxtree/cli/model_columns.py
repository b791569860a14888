"""A file's columns, read as the types that a model was fitted on."""

import unicodedata
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray

from jaxtree.cli.cells import reject_infinities
from jaxtree.cli.column_kinds import FileColumn, Reading
from jaxtree.cli.header import SKIP_ADVICE, match_name
from jaxtree.cli.messages import count, show_names
from jaxtree.cli.table_file import TableFile
from jaxtree.inputs.levels import OTHER, Level
from jaxtree.inputs.schema import Feature, Schema

LEVEL_READINGS: dict[type, Reading] = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "text",
}


def read_for_model(
    schema: Schema, file: TableFile, piece_rows: int, cost_columns: Collection[str] = ()
) -> Iterator[tuple[pd.DataFrame, list[pa.ChunkedArray]]]:
    """Pieces of the model's columns, each with all of the file's columns as their own text."""
    names = _names_in_file(schema, list(file.columns))
    typed = []
    for own, name in zip(schema.features, names, strict=True):
        cells = FileColumn(file, name)
        if own.name in cost_columns and own.kind != "boolean":
            cells.require_costs()
        typed.append(cells.value if own.kind == "duration" else cells.read_as(_reading(own)))
    text = [f"{column}::VARCHAR" for column in file.columns.values()]
    for batch in file.select(["rowid + 1", *typed, *text]).to_arrow_reader(piece_rows):
        rows, *columns = pa.table(batch).columns
        reject_infinities(pa.table(columns[: len(names)], names), rows)
        pairs = zip(schema.features, columns, strict=False)
        features = {own.name: _as_fitted(own, column) for own, column in pairs}
        yield pd.DataFrame(features, copy=False), columns[len(names) :]


def _names_in_file(schema: Schema, names: list[str]) -> list[str]:
    own = set(schema.names)
    present, spare = set(names), [name for name in names if name not in own]
    found = {name: name if name in present else match_name(name, spare) for name in schema.names}
    missing = [name for name, match in found.items() if match is None]
    if not missing:
        return list(filter(None, found.values()))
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


def _reading(feature: Feature) -> Reading:
    match feature.kind:
        case "number" | "integer" | "boolean" | "date" | "datetime":
            return feature.kind
    readings = {LEVEL_READINGS[type(level)] for level in feature.levels if level != OTHER}
    if readings == {"integer", "number"}:
        return "number"
    return readings.pop() if len(readings) == 1 else "text"


def _as_fitted(feature: Feature, column: pa.ChunkedArray) -> pd.Series | ExtensionArray:
    if feature.kind == "datetime":
        # Both hold UTC where there is a zone, so only the mark differs.
        column = column.cast(pa.timestamp(column.type.unit, feature.time_zone and "UTC"))
    elif feature.kind == "duration":
        return _durations(feature.name, column.to_pandas())
    elif feature.levels and _reading(feature) == "text":
        return _as_levels(feature.levels, column)
    return pd.arrays.ArrowExtensionArray(column)


def _as_levels(levels: tuple[Level, ...], column: pa.ChunkedArray) -> pd.Categorical:
    """Text that is no level exactly is matched to one that looks the same."""
    exact = {str(level): level for level in levels}
    alike = {"": None} | {_look(text): level for text, level in exact.items()}
    codes, distinct = pd.factorize(column.to_pandas())
    found = (exact[text] if text in exact else alike.get(_look(text), text) for text in distinct)
    places, matched = pd.factorize(np.fromiter(found, object))
    return pd.Categorical.from_codes(np.append(places, -1)[codes], pd.Index(matched, object))


def _look(text: str) -> str:
    text = unicodedata.normalize("NFC", text.strip().replace("\r\n", "\n"))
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

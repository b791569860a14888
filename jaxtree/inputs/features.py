"""X as a checked table: learning its schema at fit, and holding it to that schema afterwards."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from jax import Array

from jaxtree.inputs.columns import Kind, Levels, Numbers, levels_of, numbers_of, read_column
from jaxtree.inputs.levels import common_order, kept_levels
from jaxtree.inputs.parameters import find_columns
from jaxtree.inputs.schema import (
    Feature,
    Schema,
    conform,
    default_names,
    reject_misread_dates,
    reject_misread_numbers,
)
from jaxtree.inputs.sources import ParquetSource, Source, open_source
from jaxtree.inputs.tables import ArrayTable, ColumnTable, DeviceTable, Piece, Table, row_blocks
from jaxtree.kernels.threads import map_in_threads

# Runs a function on every process, and returns what each found, in order.
Gather = Callable[[Callable[[], Any]], list[Any]]


class StreamedTable(Table):
    is_sequential = True
    _batch: Table
    _first: int

    def __init__(self, schema: Schema, source: Source, order: list[int], is_training: bool) -> None:
        self.schema, self.row_count, self.dtype = schema, source.shape[0], np.dtype(np.float64)
        self._source, self._order, self._is_training = source, order, is_training
        self._rewind()
        if self._batch.dtype == np.float32 and all(f.kind != "integer" for f in schema.features):
            self.dtype = np.dtype(np.float32)

    def piece(self, start: int, stop: int) -> Piece:
        if start < self._first:
            self._rewind()
        parts = []
        while start < stop:
            while start >= self._first + self._batch.row_count:
                self._first += self._batch.row_count
                self._batch = next(self._batches)
            parts.append(self._batch.piece(start - self._first, stop - self._first))
            start += len(parts[-1].values)
        remainders = {
            index: np.concatenate([part.exact_column(index).imag for part in parts])
            for index in {index for part in parts for index in part.remainders}
        }
        values = np.concatenate([part.values.T for part in parts], axis=1)
        return Piece(values.T, remainders)

    def sample(self, rows: np.ndarray) -> Any:
        return np.concatenate(
            [self.piece(a, b).values[rows[(rows >= a) & (rows < b)] - a] for a, b in self.spans()]
        )

    def _rewind(self) -> None:
        self._batches: Iterator[Table] = (
            _conformed(self.schema, _read_columns(batch, self.schema.names), self._is_training)
            for batch in self._source.batches(self._order)
        )
        self._first, self._batch = 0, next(self._batches)


def learn_table(
    source: Source,
    categorical_features: Any,
    weights: Any = None,
    gather: Gather = lambda find: [find()],
) -> Table:
    labels, order = source.labels, list(range(source.shape[1]))
    names = default_names(len(order)) if labels is None else list(map(str, labels))
    declared = _declared(categorical_features, labels or names)
    is_plain = _is_plain(source) and (not declared or isinstance(source.matrix, Array))
    wanted = sorted(declared) if is_plain else order
    # Levels are judged by their rows, not their weight: a heavy row's identifier is still unique.
    is_counted = np.asarray(weights) > 0 if wanted and weights is not None else None
    columns: list[Numbers | Levels] = []

    def survey_columns() -> tuple[list[str], dict[int, Any]]:
        found: dict[int, Any] = {}
        first = 0
        for batch in source.batches(wanted) if wanted else ():
            columns[:] = _read_columns(batch, [names[index] for index in wanted])
            own = None if is_counted is None else is_counted[first : first + len(batch[0])]
            for index, column in zip(wanted, columns, strict=True):
                seen = _survey(names[index], column, index in declared, categorical_features, own)
                found[index] = _merged(names[index], [found[index], seen]) if first else seen
            first += len(batch[0])
        return names, found

    everyone = gather(survey_columns)
    if any(other_names != names for other_names, _ in everyone):
        raise ValueError("Every process must pass the same columns, in the same order.")
    features = []
    for index, name in enumerate(names):
        findings = [other[index] for _, other in everyone if index in other]
        seen = _merged(name, findings) if findings else Feature(name, _kind_of(source.matrix.dtype))
        if seen is None:  # as a category without levels, it is ignored whatever it holds later
            seen = Feature(name, "category")
        if isinstance(seen, pd.Series):
            if seen.name == "text":
                reject_misread_dates(name, seen.index)
                reject_misread_numbers(name, seen.index)
            seen = Feature(name, "category", kept_levels(seen))
        features.append(seen)
    schema = Schema(tuple(features), source.is_named)
    if is_plain or isinstance(source, ParquetSource):
        return _table_of(schema, source, order, is_training=True)
    return _conformed(schema, columns, is_training=True)


def match_table(X: Any, schema: Schema, model_name: str) -> Table:
    """A frame's columns are matched by name, and the others are ignored."""
    source = open_source(X)
    order = list(range(len(schema.features)))
    place = {str(label): index for index, label in enumerate(source.labels or ())}
    missing = [name for name in schema.names if name not in place]
    # pandas numbers the columns of an array. Those are names only where the other side has them.
    shares_numbers = any(name.isdigit() and name in place for name in schema.names)
    if not missing:
        order = [place[name] for name in schema.names]
    elif shares_numbers or (schema.is_named and source.is_named):
        raise ValueError(f"X lacks the columns {missing}, which {model_name} was fitted on.")
    elif source.shape[1] != len(order):
        raise ValueError(
            f"X has {source.shape[1]} features, but {model_name} is expecting {len(order)} "
            "features as input."
        )
    return _table_of(schema, source, order, is_training=False)


def _table_of(schema: Schema, source: Source, order: list[int], is_training: bool) -> Table:
    if isinstance(source, ParquetSource):
        return StreamedTable(schema, source, order, is_training)
    special = [
        i for i, f in enumerate(schema.features) if f.kind not in ("number", "integer", "boolean")
    ]
    if _is_plain(source) and isinstance(source.matrix, Array):
        columns = {index: read_column(source.column(index), "") for index in special}
        codes = {i: conform(schema.features[i], columns[i], is_training).values for i in special}
        return DeviceTable(schema, source.matrix, codes)
    if _is_plain(source) and not special and order == list(range(source.shape[1])):
        return ArrayTable(schema, source.matrix)
    batch = next(source.batches(order))
    table = _conformed(schema, _read_columns(batch, schema.names), is_training)
    table.source = source.matrix if isinstance(source.matrix, Array) else None
    return table


def _read_columns(batch: list[Any], names: list[str]) -> list[Numbers | Levels]:
    cells = len(batch) * len(batch[0])
    return map_in_threads(lambda pair: read_column(*pair), [*zip(batch, names, strict=True)], cells)


def _conformed(schema: Schema, columns: list[Numbers | Levels], is_training: bool) -> Table:
    pairs = zip(schema.features, columns, strict=True)
    return ColumnTable(schema, [conform(feature, column, is_training) for feature, column in pairs])


def _is_plain(source: Source) -> bool:
    """Whether X is one array of numbers that floats hold exactly."""
    matrix = source.matrix
    if matrix is None or matrix.dtype.kind not in "iu" or matrix.dtype.itemsize < 8:
        return matrix is not None
    blocks = row_blocks(matrix) if isinstance(matrix, Array) else [matrix]
    return all(int(block.min()) >= -(2**53) and int(block.max()) <= 2**53 for block in blocks)


def _kind_of(dtype: np.dtype) -> Kind:
    return "integer" if dtype.kind in "iu" else "boolean" if dtype.kind == "b" else "number"


def _survey(
    name: str,
    column: Numbers | Levels,
    is_declared: bool,
    choice: Any,
    is_counted: np.ndarray | None,
) -> Feature | pd.Series | None:
    """A numeric column's type, a categorical one's count of each level, or None for only gaps."""
    if isinstance(column, Levels) and column.is_ordered and choice is not None:
        return Feature(name, "ordered", tuple(column.distinct.tolist()))
    if is_declared or (isinstance(column, Levels) and choice is not None):
        levels = levels_of(column)
        origin = "text" if levels.is_text and not is_declared else None
        counts = pd.Series(levels.row_counts(is_counted), levels.distinct, name=origin)
        return counts[counts.to_numpy() > 0]
    if (numbers := numbers_of(column, name)) is None:
        raise ValueError(
            f"Column {name!r} holds text, but categorical_features is None. Convert the column to "
            "numbers, or leave categorical_features at its default."
        )
    if numbers.kind == "number" and np.isnan(numbers.values[0]) and np.isnan(numbers.values).all():
        return None
    return Feature(name, numbers.kind, (), numbers.time_zone)


def _merged(name: str, findings: list[Any]) -> Any:
    findings = [found for found in findings if found is not None]
    if len(findings) <= 1:
        return findings[0] if findings else None
    if orders := {f.levels for f in findings if isinstance(f, Feature) and f.kind == "ordered"}:
        return Feature(name, "ordered", common_order(name, orders))
    if counts := [found for found in findings if isinstance(found, pd.Series)]:
        return pd.concat(counts).groupby(level=0, sort=False).sum().rename(counts[0].name)
    kinds = {found.kind for found in findings}
    if len(kinds) > 1 and kinds <= {"number", "integer", "boolean"}:
        return Feature(name, "number")
    return max(findings, key=lambda found: found.kind != "number")


def _declared(choice: Any, labels: list[Any]) -> set[int]:
    if choice is None or (isinstance(choice, str) and choice == "from_dtype"):
        return set()
    entries = choice.tolist() if hasattr(choice, "tolist") else list(choice)
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != len(labels):
            raise ValueError(
                f"categorical_features is a mask of {len(entries)}, for X's {len(labels)} columns."
            )
        return set(np.flatnonzero(entries).tolist())
    return set(find_columns("categorical_features", entries, labels))

"""Whatever is passed as X, opened as named columns that can be read in batches."""

import copy
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from jax import Array
from scipy import sparse

from jaxtree.inputs.labels import read_jax_array, show_labels
from jaxtree.inputs.memory import require_memory
from jaxtree.inputs.tables import row_blocks

PARQUET_BATCH_CELLS = 1 << 23


class Source:
    """An array, or a frame held in memory."""

    def __init__(
        self, shape: tuple[int, ...], labels: list[Any] | None, data: Any, matrix: Any = None
    ) -> None:
        self.shape = shape
        self.labels = labels  # None for an array
        self.matrix = matrix  # all columns as one plain numeric array, where they are one
        self._data = data

    @property
    def is_named(self) -> bool:
        return self.labels not in (None, list(range(self.shape[1])))

    def column(self, index: int) -> Any:
        if isinstance(self.matrix, Array):
            return np.concatenate([block[:, index] for block in row_blocks(self.matrix)])
        return self._data[index] if self.matrix is None else self.matrix[:, index]

    def batches(self, wanted: list[int]) -> Iterator[list[Any]]:
        yield [self.column(index) for index in wanted]

    def place_of(self, name: object, asker: str, names: Sequence[str] = ()) -> int:
        """`names` stand in where the columns have none."""
        own = list(map(str, self.labels or ()))
        if str(name) not in own and not self.is_named and len(names) == self.shape[1]:
            own = list(names)
        if str(name) not in own:
            found = f"X's are {show_labels(own)}" if own else "X's columns have no names"
            raise ValueError(f"{asker} the column {name!r}, but {found}.")
        return own.index(str(name))

    def named_column(self, name: object, asker: str, names: Sequence[str] = ()) -> Any:
        return self.column(self.place_of(name, asker, names))

    def without(self, index: int) -> "Source":
        """Of a frame or a file."""
        rest, kept = copy.copy(self), np.delete(np.arange(self.shape[1]), index).tolist()
        rest.shape, rest.labels = (self.shape[0], len(kept)), [(self.labels or [])[i] for i in kept]
        rest.matrix, rest._data = None, [self._held(i) for i in kept]
        return rest

    def _held(self, index: int) -> Any:
        return self.column(index)


class ParquetSource(Source):
    """A file that is never read whole."""

    def __init__(self, path: str | os.PathLike[str], targets: Sequence[str]) -> None:
        import pyarrow.parquet as pq

        try:
            self._file = pq.ParquetFile(
                pa.OSFile(os.fspath(path)), buffer_size=1 << 20, pre_buffer=False
            )
        except pa.ArrowInvalid as error:
            raise ValueError(
                f"X is the path {os.fspath(path)!r}, which is not a Parquet file. Read other files "
                "into a data frame first."
            ) from error
        stored = self._file.schema_arrow
        index = (stored.pandas_metadata or {}).get("index_columns", [])
        if absent := [name for name in targets if name not in stored.names]:
            raise ValueError(
                f"The target {absent[0]!r} is not among the file's columns {stored.names}."
            )
        labels = [name for name in stored.names if name not in (*targets, *index)]
        super().__init__((self._file.metadata.num_rows, len(labels)), labels, labels)

    def read(self, name: str) -> pa.ChunkedArray:
        return self._file.read([name]).column(0)

    def column(self, index: int) -> pa.ChunkedArray:
        return self.read(self._data[index])

    def _held(self, index: int) -> str:
        return self._data[index]

    def batches(self, wanted: list[int]) -> Iterator[list[Any]]:
        names = [self._data[index] for index in wanted]
        for batch in self._file.iter_batches(
            max(1, PARQUET_BATCH_CELLS // len(names)), columns=names
        ):
            yield [batch.column(name) for name in names]


def open_source(X: Any, targets: Sequence[str] = (), time: str | None = None) -> Source:
    """Some columns are no features: a Parquet file's `targets`, and any table's `time`."""
    source = _open(X, targets)
    if time is not None:
        source = source.without(source.place_of(time, "time names"))
    for size, what in zip(source.shape, ("sample(s)", "feature(s)"), strict=True):
        if size == 0:
            raise ValueError(
                f"X has 0 {what} (shape={source.shape}) while a minimum of 1 is required."
            )
    names = list(map(str, source.labels or ()))
    if len(set(names)) < len(names):
        repeated = next(name for name, count in Counter(names).items() if count > 1)
        raise ValueError(
            f"X has several columns named {repeated!r}. Columns are matched by "
            "name, so rename or drop them."
        )
    return source


def _open(X: Any, targets: Sequence[str]) -> Source:
    if isinstance(X, str | os.PathLike):
        return ParquetSource(X, targets)
    if isinstance(X, pd.DataFrame):
        dtypes = set(X.dtypes)
        if len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype) and dtype.kind == "f":
            return Source(X.shape, list(X.columns), None, X.to_numpy())
        return Source(X.shape, list(X.columns), [column.array for _, column in X.items()])
    if not isinstance(X, np.ndarray | Array):
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError(
                "X is a lazy frame. Collect it first, or pass the path of a Parquet file."
            )
        if isinstance(frame, nw.DataFrame):
            for name, dtype in frame.schema.items():
                if dtype in (nw.Int128, nw.UInt128, nw.Object):  # Arrow has no such types
                    raise TypeError(f"Column {name!r} has the type {dtype}. Cast it to another.")
            return Source(frame.shape, frame.columns, frame.to_arrow().columns)
    array = _as_array(X)
    if array.ndim != 2:
        raise ValueError(
            f"Expected a 2D table of rows and features, but X has shape {array.shape}. Reshape "
            "your data with X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for one row. "
            "From a data frame, select with a list, as in X[['age']] or X.iloc[[0]]."
        )
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: X has dtype {array.dtype}.")
    if isinstance(array, Array) and not array.is_fully_addressable:
        return Source((sum(map(len, row_blocks(array))), array.shape[1]), None, None, array)
    if isinstance(array, Array) or array.dtype.kind in "biuf":
        return Source(array.shape, None, None, array)
    return Source(array.shape, None, array.T)


def _as_array(X: Any) -> Any:
    if isinstance(X, Array):
        return read_jax_array(X, "X")
    if sparse.issparse(X):
        require_memory(
            int(np.prod(X.shape, dtype=object)) * X.dtype.itemsize,
            f"The dense form of this sparse matrix of shape {X.shape}",
            "Keep fewer columns or rows.",
        )
        return X.toarray()
    if np.ma.is_masked(X):
        return np.where(X.mask, np.nan if X.dtype.kind == "f" else np.array(None), X.data)
    if not isinstance(X, list | tuple):
        return np.asarray(X)
    array = np.asarray(X, dtype=object)
    if array.ndim == 1 and len(array) and isinstance(array[0], list | tuple | np.ndarray):
        raise ValueError("The rows of X differ in length. Give every row the same features.")
    return array

"""Checked tables of numbers, which are read a piece at a time."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxtree.inputs.columns import Numbers
from jaxtree.inputs.schema import Schema
from jaxtree.kernels.blocks import AnyArray, take
from jaxtree.kernels.devices import is_one_device
from jaxtree.kernels.programs import program
from jaxtree.kernels.threads import core_count, map_in_threads
from jaxtree.kernels.tuning import tuning_for

PIECE_CELLS = 1 << 21


class Piece(NamedTuple):
    """Some rows as float32 or float64, with NaN at gaps and codes in categorical columns."""

    values: Any  # [rows, columns]: NumPy in either memory order, or JAX
    remainders: Mapping[int, np.ndarray] = {}  # by column: what the floats leave over

    def exact_column(self, index: int) -> np.ndarray:
        return np.asarray(self.values[:, index]) + 1j * self.remainders.get(index, 0)


class Table:
    """A table in host memory, or mapped into it."""

    schema: Schema
    row_count: int
    dtype: np.dtype
    is_sequential = False  # whether pieces must be read in order, by one thread
    is_resident = False  # whether it lies on an accelerator
    source: Array | None = None  # the JAX array that the user gave

    def piece(self, start: int, stop: int) -> Piece:
        return self._rows(slice(start, stop))

    def sample(self, rows: np.ndarray) -> Any:
        """The values of some rows, given in increasing order."""
        return self._rows(rows).values

    def _rows(self, rows: Any) -> Piece:
        raise NotImplementedError

    @property
    def column_count(self) -> int:
        return len(self.schema.features)

    def spans(self, cells: int = PIECE_CELLS) -> Iterator[tuple[int, int]]:
        size = max(1, cells // self.column_count)
        return (
            (first, min(first + size, self.row_count)) for first in range(0, self.row_count, size)
        )

    def aligned_spans(self, size: int) -> Iterator[tuple[int, int]]:
        """Of at most `size` rows. Where they can, they begin where XLA needs no copy."""
        return self.spans(size * self.column_count)


class ArrayTable(Table):
    def __init__(self, schema: Schema, array: np.ndarray) -> None:
        self.schema, self.row_count, self._array = schema, len(array), array
        self.dtype = float_type(array.dtype)

    def _rows(self, rows: Any) -> Piece:
        return Piece(self._array[rows].astype(self.dtype, copy=False))

    def aligned_spans(self, size: int) -> Iterator[tuple[int, int]]:
        starts = self._array.ctypes.data + self._array.strides[0] * np.arange(16)
        first = int((starts % 64 == 0).argmax()) if self.row_count > 4 * size else 0
        return itertools.pairwise(sorted({0, *range(first, self.row_count, size), self.row_count}))

    def sample(self, rows: np.ndarray) -> Any:
        """Column by column in memory. Copying in blocks keeps the transposition in cache."""
        sample = np.empty((len(rows), self.column_count), self.dtype, "F")
        firsts, shares = range(0, len(rows), 1024), min(core_count(), 4)

        def copy(share: int) -> None:
            for first in firsts[share::shares]:
                sample[first : first + 1024] = self._array[rows[first : first + 1024]]

        map_in_threads(copy, range(shares), sample.size)
        return sample


class ColumnTable(Table):
    def __init__(self, schema: Schema, columns: list[Numbers]) -> None:
        self.schema, self.row_count, self._columns = schema, len(columns[0].values), columns
        self.dtype = np.result_type(*{column.values.dtype for column in columns})

    def _rows(self, rows: Any) -> Piece:
        values = np.array([column.values[rows] for column in self._columns], self.dtype)
        remainders = {
            index: column.remainder[rows]
            for index, column in enumerate(self._columns)
            if column.remainder is not None
        }
        return Piece(values.T, remainders)


class DeviceTable(Table):
    """This process's rows of a JAX array. Each piece stays on the device that holds it."""

    source: Array

    def __init__(self, schema: Schema, array: Array, level_codes: dict[int, np.ndarray]) -> None:
        self.schema, self.source, self._level_codes = schema, array, level_codes
        self.dtype = float_type(array.dtype)
        self.blocks = row_blocks(array)
        self.is_resident = isinstance(self.blocks[0], Array)
        self._starts = np.cumsum([0, *map(len, self.blocks)])
        self.row_count = int(self._starts[-1])

    def spans(self, cells: int = 1 << 29) -> Iterator[tuple[int, int]]:
        size = max(1, cells // self.column_count)
        for start, stop in zip(self._starts[:-1].tolist(), self._starts[1:].tolist(), strict=True):
            yield from ((first, min(first + size, stop)) for first in range(start, stop, size))

    def piece(self, start: int, stop: int) -> Piece:
        parts = [
            block if high - low >= len(block) else block[low:high]
            for block, first in zip(self.blocks, self._starts, strict=False)
            if (low := max(start - first, 0)) < (high := min(stop - first, len(block)))
        ]
        return Piece(self._as_values(parts, slice(start, stop)))

    def sample(self, rows: np.ndarray) -> Any:
        by_block = np.split(rows, np.searchsorted(rows, self._starts[1:-1]))
        parts = zip(self.blocks, by_block, self._starts, strict=False)
        return self._as_values([_rows_at(block, at - first) for block, at, first in parts], rows)

    def _as_values(self, parts: list[Any], rows: Any) -> Any:
        if isinstance(parts[0], np.ndarray):
            values = np.concatenate(parts) if len(parts) > 1 or self._level_codes else parts[0]
            values = values.astype(self.dtype, copy=False)
            for index, codes in self._level_codes.items():
                values[:, index] = codes[rows]
            return values
        if len(parts) > 1:
            parts = [jnp.concatenate(jax.device_put(parts, parts[0].sharding))]
        joined = parts[0] if parts[0].dtype == self.dtype else parts[0].astype(self.dtype)
        for index, codes in self._level_codes.items():
            joined = joined.at[:, index].set(codes[rows])
        return joined


def row_blocks(array: Array) -> list[Any]:
    """This process's rows in order, a block for each device. A CPU's block is a NumPy view."""
    if is_one_device(array.sharding):
        return [_viewed_on_a_cpu(array)]
    if array.sharding.shard_shape(array.shape)[1:] != array.shape[1:]:
        mesh = array.sharding.mesh  # type: ignore[attr-defined]
        spec = jax.P(mesh.axis_names if len(array) % mesh.size == 0 else None)
        array = jax.device_put(array, jax.NamedSharding(mesh, spec))
    by_start = {shard.index[0].start or 0: shard.data for shard in array.addressable_shards[::-1]}
    return [_viewed_on_a_cpu(by_start[start]) for start in sorted(by_start)]


def float_type(dtype: Any) -> np.dtype:
    is_narrow = dtype.itemsize <= (4 if jnp.issubdtype(dtype, jnp.floating) else 2)
    return np.dtype(np.float32 if is_narrow else np.float64)


def find_gaps(piece: Piece, start: int, schema: Schema) -> np.ndarray:
    """Which columns have gaps in a piece that begins at row `start`. Infinity is refused."""
    values, is_on_host = piece.values, isinstance(piece.values, np.ndarray)
    if np.isfinite(values).all() if is_on_host else _is_finite(values):
        return np.zeros(values.shape[1], bool)
    has_gaps, has_infinity = np.asarray((odd_columns if is_on_host else _odd_columns)(values))
    if has_infinity.any():
        is_infinite = abs(values) == np.inf
        row = int(is_infinite.any(axis=1).argmax())
        raise ValueError(
            f"Column {schema.names[int(is_infinite[row].argmax())]!r} contains infinity, first in "
            f"row {start + row}. Clip the column to a finite range, or put NaN there for a gap."
        )
    return has_gaps


def odd_columns(values: AnyArray) -> AnyArray:
    """[2, columns]: which have gaps, and which have infinity."""
    xp = values.__array_namespace__()
    is_infinite = xp.isinf(values)
    if xp is np and not is_infinite.any():  # far quicker than by column
        is_infinite = is_infinite[:0]
    return xp.stack([xp.isnan(values).any(axis=0), is_infinite.any(axis=0)])


def _viewed_on_a_cpu(block: Array) -> AnyArray:
    return np.asarray(block) if tuning_for(block.device).is_scalar else block


def _rows_at(block: AnyArray, rows: np.ndarray) -> AnyArray:
    return block[rows] if isinstance(block, np.ndarray) else _taken(block, rows.astype(np.int32))


@program()
def _taken(block: Array, rows: Array) -> Array:
    return take(block, rows)


@program()
def _is_finite(values: Array) -> Array:
    return jnp.isfinite(values).all()


_odd_columns = program()(odd_columns)

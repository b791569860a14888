"""A table as codes on its devices. Only a piece of its values is there at a time when binning."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxtree.core import binning
from jaxtree.core.binning import ColumnBins
from jaxtree.engine.code_book import CodeBook
from jaxtree.engine.pieces import map_pieces, padded_block
from jaxtree.engine.placement import (
    BY_ROW,
    BY_ROW_OF_COLUMNS,
    Placement,
    on_mesh,
    to_host,
    together,
)
from jaxtree.inputs.tables import Piece, Table, find_gaps
from jaxtree.kernels.backend import Backend
from jaxtree.kernels.blocks import block_dividing, bucket, positions, round_up, take
from jaxtree.kernels.coding import code_by_edges, rank_on_device, rank_on_host, smallest_distinct
from jaxtree.kernels.ordering import ordered_bits
from jaxtree.kernels.threads import map_in_threads

STATISTICS_PER_BIN = 16
MOST_ROWS_ALWAYS_SORTED = 4096  # so small tables share one compiled program


class Survey(NamedTuple):
    """What one pass over the table found, on all processes together."""

    has_gaps: np.ndarray  # by column
    wide: list[int]  # the columns that float64 cannot hold
    dtype: np.dtype


class CodedTable(NamedTuple):
    codes: Array  # [columns, slots]
    book: CodeBook
    numeric_codes: int
    level_codes: int
    top_codes: np.ndarray  # by column; an upper bound


def survey_table(table: Table, placement: Placement) -> Survey:
    def check(start: int, piece: Piece) -> tuple[np.ndarray, list[int]]:
        return find_gaps(piece, start, table.schema), list(piece.remainders)

    found = together(placement.mesh, lambda: map_pieces(check, table, table.spans()))
    has_gaps = np.any([gaps for gaps, _ in found], axis=0)
    own = Survey(has_gaps, [index for _, wide in found for index in wide], table.dtype)
    gaps, wide, dtypes = zip(*placement.gather(own), strict=True)
    return Survey(np.any(gaps, axis=0), sorted(set().union(*wide)), np.result_type(*dtypes))


def code_table(
    table: Table, placement: Placement, survey: Survey, max_bins: int | None
) -> CodedTable:
    level_count = max(
        (len(f.levels) for f in table.schema.features if f.kind == "category"), default=-1
    )
    level_codes = 0 if level_count < 0 else bucket(level_count + 1, 4)
    wide = {index: _wide_bins(table, placement, index, max_bins) for index in survey.wide}
    coder = _Coder(table, placement, survey.dtype, wide)
    if max_bins is None:
        codes, book, top_codes = coder.ranked()
    else:
        codes, book, top_codes = coder.binned(max_bins, code_type(max(max_bins + 1, level_codes)))
    top_codes[list(wide)] = [len(bins.upper) for bins in wide.values()]
    top_code = int(top_codes[~table.schema.is_categorical].max(initial=0))
    numeric_codes = min(
        bucket(top_code + 1, 4), round_up(top_code + 1, 8) if top_code < 32 else 2**31
    )
    if max_bins is None and (top_code > 255 or placement.slot_count <= MOST_ROWS_ALWAYS_SORTED):
        numeric_codes = placement.slot_count + 1
    elif max_bins is None:
        codes = codes.astype(code_type(max(numeric_codes, level_codes)))
    if isinstance(codes, np.ndarray):
        blocks = np.split(codes, len(placement.shares), axis=1)
        codes = placement.join(jax.device_put(blocks, [share.device for share in placement.shares]))
    return CodedTable(codes, book, numeric_codes, level_codes, top_codes)


def code_type(code_count: int) -> np.dtype:
    return np.dtype(
        np.uint8 if code_count <= 256 else np.uint16 if code_count <= 65536 else np.int32
    )


def _wide_bins(table: Table, placement: Placement, index: int, max_bins: int | None) -> ColumnBins:
    own = np.concatenate([table.piece(*span).exact_column(index) for span in table.spans()])
    values = np.sort(np.concatenate(placement.gather(own[~np.isnan(own)])))
    distinct = np.unique(values)
    if max_bins is None or len(distinct) <= max_bins:
        return binning.bins_of_values(distinct)
    levels = binning.quantile_levels(max_bins, STATISTICS_PER_BIN)
    return binning.quantile_bins(binning.order_statistics(values[None], levels)[0], max_bins)


class _Coder:
    """Categorical and wide columns get their codes on the host, and then pass through as floats."""

    def __init__(
        self, table: Table, placement: Placement, dtype: np.dtype, wide: dict[int, ColumnBins]
    ) -> None:
        self.table, self.placement, self.dtype, self.wide = table, placement, dtype, wide
        self.is_precoded = table.schema.is_categorical
        self.is_precoded[list(wide)] = True

    def values_of(self, piece: Piece) -> Any:
        values = piece.values.astype(self.dtype, copy=bool(self.wide))
        for index, bins in self.wide.items():
            exact = piece.exact_column(index)
            values[:, index] = np.where(
                np.isnan(exact), np.nan, np.searchsorted(bins.upper, exact) + 1
            )
        return values

    def ranked(self) -> tuple[Any, CodeBook, np.ndarray]:
        table, placement = self.table, self.placement
        if placement.backend is not Backend.CPU or placement.is_shared:
            values, _ = self._fill(_as_values, self.dtype, np.nan, ())
            codes, distinct, top = _rank(placement.mesh, values, self.is_precoded)
            return codes, CodeBook(distinct, distinct, self.wide), np.array(to_host(top))

        values = self.values_of(table.piece(0, table.row_count)).T
        codes = np.zeros((table.column_count, placement.slot_count), np.int32)
        distinct = np.full((table.column_count, table.row_count + 1), np.nan, self.dtype)
        size = max(1, (1 << 16) // table.row_count)
        groups = [slice(first, first + size) for first in range(0, table.column_count, size)]
        tops = map_in_threads(
            lambda g: rank_on_host(values[g], codes[g], distinct[g]), groups, values.size
        )
        codes[self.is_precoded, : table.row_count] = np.nan_to_num(values[self.is_precoded])
        for index, (_, start, stop) in reversed(list(enumerate(placement.shares))[1:]):
            first = index * placement.capacity
            codes[:, first : first + stop - start] = codes[:, start:stop]
        return codes, CodeBook(distinct, distinct, self.wide), np.concatenate(tops)

    def binned(self, max_bins: int, dtype: np.dtype) -> tuple[Any, CodeBook, np.ndarray]:
        columns, is_listed = self._bins_from_sample(max_bins)
        while True:
            edges = binning.edge_table(columns, max_bins, self.dtype)
            is_precoded = self.is_precoded if self.is_precoded.any() else None
            listed = None
            if is_listed.any():
                listed = (
                    is_listed,
                    ordered_bits(CodeBook.of(columns, {}, edges.shape[1]).upper.astype(self.dtype)),
                )
            arguments = edges, is_precoded, listed
            codes, missed = self._fill(_as_codes, dtype, 0, arguments)
            if not is_listed.any() or not self._add_missed_values(columns, missed, max_bins):
                top_codes = np.array([len(bins.upper) for bins in columns])
                return codes, CodeBook.of(columns, self.wide, edges.shape[1]), top_codes
            is_listed[:] = False

    def _bins_from_sample(self, max_bins: int) -> tuple[list[ColumnBins], np.ndarray]:
        """Also says which columns have a bin for each sampled value."""
        placement = self.placement
        rows = binning.sample_rows(placement.row_count, max_bins) - placement.first_row
        sample = self.table.sample(rows[(rows >= 0) & (rows < self.table.row_count)])
        if placement.is_shared:
            sample = np.concatenate(placement.gather(np.asarray(sample)))
        elif placement.backend is not Backend.CPU:
            sample = jax.device_put(sample, placement.device)
        levels = binning.quantile_levels(max_bins, STATISTICS_PER_BIN)
        statistics = (
            None if isinstance(sample, np.ndarray) else np.asarray(_statistics(sample, levels))
        )

        def bin_column(index: int) -> ColumnBins:
            if self.is_precoded[index]:
                return ColumnBins(np.empty(0), np.empty(0))
            if statistics is None:
                own = binning.order_statistics(np.sort(sample[:, index])[None], levels)[0]
            else:
                own = statistics[index]
            if len(smallest_distinct(own, max_bins + 1)) <= max_bins:
                distinct = smallest_distinct(sample[:, index], max_bins + 1)
                if len(distinct) <= max_bins:
                    return binning.bins_of_values(distinct)
            return binning.quantile_bins(own.astype(np.float64), max_bins)

        cells = sample.size if statistics is None else 0
        columns = map_in_threads(bin_column, range(self.table.column_count), cells)
        return columns, np.array([bins.lower is bins.upper for bins in columns])

    def _add_missed_values(
        self, columns: list[ColumnBins], missed: list[Any], max_bins: int
    ) -> bool:
        """Give a bin to each value that the sample missed, while there are bins to spare."""
        found: dict[int, np.ndarray] = {}
        for (start, stop), is_missed in missed:
            indices = np.flatnonzero(is_missed).tolist()
            values = self.table.piece(start, stop).values if indices else None
            for index in indices:
                distinct = smallest_distinct(values[:, index], max_bins + 1)  # type: ignore[index]
                found[index] = np.union1d(found.get(index, distinct), distinct)[: max_bins + 1]
        everyone = self.placement.gather(found)
        for index in set().union(*everyone):
            sampled = columns[index].upper
            distinct = np.unique(np.concatenate([sampled, *(f.get(index, []) for f in everyone)]))
            if len(distinct) <= max_bins:
                columns[index] = binning.bins_of_values(distinct)
            else:
                columns[index] = binning.quantile_bins(sampled, max_bins)
        return any(everyone)

    def _fill(
        self, convert: Callable[..., Any], dtype: np.dtype, fill: Any, arguments: Any
    ) -> tuple[Array, list[Any]]:
        """Write each piece into its device's block. Also returns what `convert` said of each."""
        table, placement = self.table, self.placement
        is_resident = isinstance(table.piece(0, 1).values, Array)
        cells = 1 << 29 if is_resident else 1 << 20 if placement.backend is Backend.CPU else 1 << 23
        size = block_dividing(placement.capacity, max(1024, cells // table.column_count))
        shape = (table.column_count, placement.capacity)
        blocks = [jnp.full(shape, fill, dtype, device=share.device) for share in placement.shares]
        constants = [jax.device_put(arguments, share.device) for share in placement.shares]
        notes = []
        for count, (index, start, stop) in enumerate(placement.pieces(size)):
            device, first, _ = placement.shares[index]
            values, by_column = padded_block(self.values_of(table.piece(start, stop)), size)
            values = jax.device_put(values, device)
            piece, note = convert(values, constants[index], by_column, dtype)
            blocks[index] = _write(blocks[index], piece, np.int32(start - first))
            notes.append(((start, stop), note))
            if count % 8 == 7:  # or uploads would pile up ahead of the device
                blocks[index].block_until_ready()
        return placement.join(blocks), notes


@jax.jit
def _statistics(sample: Array, levels: Any) -> Array:
    return binning.order_statistics(jnp.sort(sample.T, axis=1, stable=False), levels)


@jax.jit(donate_argnums=0)
def _write(block: Array, piece: Array, first: Array) -> Array:
    """Apart from the coding, which XLA would neither vectorise nor thread if the two were fused."""
    return lax.dynamic_update_slice_in_dim(block, piece, first, 1)


@jax.jit(static_argnums=(2, 3))
def _as_values(values: Array, _: Any, by_column: bool, dtype: np.dtype) -> Any:
    return values if by_column else values.T, None


@jax.jit(static_argnums=(2, 3))
def _as_codes(values: Array, bins: Any, by_column: bool, dtype: np.dtype) -> Any:
    edges, is_precoded, listed = bins
    values = values if by_column else values.T
    codes, is_missed = code_by_edges(values, edges), None
    if listed is not None:
        is_listed, value_of_code = listed
        expected = take(value_of_code, positions(0, len(edges))[:, None], codes)
        is_missed = is_listed & ((codes > 0) & (ordered_bits(values) != expected)).any(axis=1)
    if is_precoded is not None:
        codes = jnp.where(is_precoded[:, None], jnp.nan_to_num(values).astype(jnp.int32), codes)
    return codes.astype(dtype), is_missed


@jax.jit(static_argnums=0)
def _rank(mesh: Any, values: Array, is_precoded: Array) -> tuple[Array, Array, Array]:
    """Each device ranks some whole columns, then hands every device its own rows back."""

    def rank(values: Array) -> tuple[Array, Array]:
        if mesh is None:
            return rank_on_device(values)
        padded = jnp.pad(values, ((0, -len(values) % mesh.size), (0, 0)))
        codes, distinct = rank_on_device(lax.all_to_all(padded, mesh.axis_names, 0, 1, tiled=True))
        return lax.all_to_all(codes, mesh.axis_names, 1, 0, tiled=True)[: len(values)], distinct

    codes, distinct = on_mesh(mesh, rank, BY_ROW_OF_COLUMNS, (BY_ROW_OF_COLUMNS, BY_ROW))(values)
    top = codes.max(axis=1)
    return (
        jnp.where(is_precoded[:, None], jnp.nan_to_num(values).astype(jnp.int32), codes),
        distinct,
        top,
    )

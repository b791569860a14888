"""Codes for binned search, from the bins that a sample of the rows suggests."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxtree.core import binning
from jaxtree.core.binning import ColumnBins
from jaxtree.engine.code_book import CodeBook
from jaxtree.engine.loading import Loader
from jaxtree.engine.placement import (
    Placement,
)
from jaxtree.inputs.tables import Table
from jaxtree.kernels.backend import Backend
from jaxtree.kernels.blocks import positions, take
from jaxtree.kernels.coding import code_by_edges, smallest_distinct
from jaxtree.kernels.ordering import ordered_bits
from jaxtree.kernels.threads import map_in_threads

STATISTICS_PER_BIN = 16


def bin_table(loader: Loader, max_bins: int, dtype: np.dtype) -> tuple[Any, CodeBook, np.ndarray]:
    columns, is_listed = _bins_from_sample(loader, max_bins)
    codes, missed = _code(loader, columns, is_listed, dtype)
    if is_listed.any() and _add_missed_values(loader, columns, missed, max_bins):
        del codes
        codes, _ = _code(loader, columns, np.zeros_like(is_listed), dtype)
    book = CodeBook.of(columns, loader.wide, max_bins + 1)
    return codes, book, np.array([len(bins.upper) for bins in columns])


def _code(loader: Loader, columns: list[ColumnBins], is_listed: np.ndarray, dtype: np.dtype) -> Any:
    """Also says, for each piece, which listed columns hold a value that has no bin."""
    bin_count = max(2, *(len(bins.upper) for bins in columns))
    edges = binning.edge_table(columns, bin_count, loader.dtype)
    value_of_code = CodeBook.of(columns, {}, edges.shape[1]).upper.astype(loader.dtype)
    tables = (
        edges,
        loader.is_precoded if loader.is_precoded.any() else None,
        is_listed,
        value_of_code,
    )
    on_device = {
        share.device: jax.device_put(tables, share.device) for share in loader.placement.shares
    }

    def convert(values: Array, by_column: bool) -> tuple[Array, Array | None]:
        own = on_device[values.device]
        codes = _as_codes(values, *own[:2], by_column, dtype)
        missed = _has_missed(values, codes, *own[2:], by_column) if is_listed.any() else None
        return codes, missed

    return loader.load(convert, dtype, 0)


def _bins_from_sample(loader: Loader, max_bins: int) -> tuple[list[ColumnBins], np.ndarray]:
    """Also says which columns have a bin for each sampled value."""
    placement = loader.placement
    rows = binning.sample_rows(placement.row_count, max_bins) - placement.first_row
    sample = loader.table.sample(rows[(rows >= 0) & (rows < loader.table.row_count)])
    if placement.is_shared:
        sample = np.concatenate(placement.gather(np.asarray(sample)))
    elif placement.backend is not Backend.CPU:
        sample = jax.device_put(sample, placement.device)
    levels = binning.quantile_levels(max_bins, STATISTICS_PER_BIN, placement.row_count)
    statistics = None if isinstance(sample, np.ndarray) else np.asarray(_statistics(sample, levels))

    def bin_column(index: int) -> ColumnBins:
        if loader.is_precoded[index]:
            return ColumnBins(np.empty(0), np.empty(0))
        column = None
        if statistics is None:
            column = np.sort(sample[:, index])
            own = binning.order_statistics(column[None], levels)[0]
        else:
            own = statistics[index]
        if len(smallest_distinct(own, max_bins + 1)) <= max_bins:
            distinct = smallest_distinct(
                sample[:, index] if column is None else column, max_bins + 1
            )
            if len(distinct) <= max_bins:
                return binning.bins_of_values(distinct)
        return binning.quantile_bins(own.astype(np.float64), max_bins)

    cells = sample.size if statistics is None else 0
    columns = map_in_threads(bin_column, range(loader.table.column_count), cells)
    return columns, np.array([bins.lower is bins.upper for bins in columns])


def _add_missed_values(
    loader: Loader, columns: list[ColumnBins], missed: list[Any], max_bins: int
) -> bool:
    """Give a bin to each value that the sample missed, while there are bins to spare."""
    found: dict[int, np.ndarray] = {}
    for (start, stop), is_missed in missed:
        indices = np.flatnonzero(is_missed).tolist()
        values = loader.table.piece(start, stop).values if indices else None
        for index in indices:
            distinct = smallest_distinct(values[:, index], max_bins + 1)  # type: ignore[index]
            found[index] = np.union1d(found.get(index, distinct), distinct)[: max_bins + 1]
    everyone = loader.placement.gather(found)
    for index in set().union(*everyone):
        sampled = columns[index].upper
        distinct = np.unique(np.concatenate([sampled, *(f.get(index, []) for f in everyone)]))
        if len(distinct) <= max_bins:
            columns[index] = binning.bins_of_values(distinct)
        else:
            columns[index] = binning.quantile_bins(sampled, max_bins)
    return any(everyone)


def wide_bins(table: Table, placement: Placement, index: int, max_bins: int | None) -> ColumnBins:
    own = np.concatenate([table.piece(*span).exact_column(index) for span in table.spans()])
    values = np.sort(np.concatenate(placement.gather(own[~np.isnan(own)])))
    distinct = np.unique(values)
    if max_bins is None or len(distinct) <= max_bins:
        return binning.bins_of_values(distinct)
    levels = binning.quantile_levels(max_bins, STATISTICS_PER_BIN, len(values))
    return binning.quantile_bins(binning.order_statistics(values[None], levels)[0], max_bins)


@jax.jit
def _statistics(sample: Array, levels: Any) -> Array:
    return binning.order_statistics(jnp.sort(sample.T, axis=1, stable=False), levels)


@jax.jit(static_argnums=(3, 4))
def _as_codes(
    values: Array, edges: Array, is_precoded: Array | None, by_column: bool, dtype: np.dtype
) -> Array:
    values = values if by_column else values.T
    codes = code_by_edges(values, edges)
    if is_precoded is not None:
        codes = jnp.where(is_precoded[:, None], jnp.nan_to_num(values).astype(jnp.int32), codes)
    return codes.astype(dtype)


@jax.jit(static_argnums=4)
def _has_missed(
    values: Array, codes: Array, is_listed: Array, value_of_code: Array, by_column: bool
) -> Array:
    expected = take(value_of_code, positions(0, len(codes))[:, None], codes.astype(jnp.int32))
    differs = ordered_bits(values if by_column else values.T) != ordered_bits(expected)
    return is_listed & (differs & (codes > 0)).any(axis=1)

"""Codes for binned search, from the bins that a sample of the rows suggests."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxtree.core import binning
from jaxtree.core.binning import ColumnBins
from jaxtree.engine.code_book import CodeBook, Coding
from jaxtree.engine.loading import TEMPORARY_CELL_BYTES, Conversion, Loader
from jaxtree.engine.pieces import Span, padded_block
from jaxtree.engine.placement import Placement
from jaxtree.engine.processes import gather
from jaxtree.inputs.tables import Table
from jaxtree.kernels.blocks import block_dividing, for_blocks, positions, take, window
from jaxtree.kernels.coding import Guide, after_gaps, code_by_edges, code_column, guide_for
from jaxtree.kernels.devices import committed_to
from jaxtree.kernels.ordering import ordered_bits
from jaxtree.kernels.programs import MEDIUM, program
from jaxtree.kernels.threads import map_in_threads
from jaxtree.kernels.tuning import Tuning

CACHED_CELLS, FEWEST_BLOCK_ROWS = 1 << 16, 1024


class BinTables(NamedTuple):
    edges: Array
    guide: Guide | None
    is_precoded: Array | None
    value_of_code: Array
    no_codes: Array  # gives the codes' type


def bin_table(loader: Loader, max_bins: int, dtype: np.dtype) -> Coding:
    columns = _bins_from_sample(loader, max_bins)
    # A column with a bin for each sampled value may hold a value that the sample missed.
    is_listed = np.array([bins.lower is bins.upper for bins in columns]) & ~loader.is_precoded
    convert = _as_codes_by_column if loader.placement.tuning.is_scalar else _as_codes
    by_kernel = _by_kernel if _suits_kernel(loader, dtype) else None
    conversion = Conversion(convert, _has_unlisted_value if is_listed.any() else None, by_kernel)
    codes, flagged, has_gaps = loader.load(conversion, _tables(loader, columns, dtype), dtype)
    missed = [(span, own & is_listed) for span, own in jax.device_get(flagged) if own is not None]
    if is_listed.any() and _add_missed_values(loader, columns, missed, max_bins):
        del codes
        codes, *_ = loader.load(
            conversion._replace(flag=None), _tables(loader, columns, dtype), dtype
        )
    book = CodeBook.of(columns, loader.wide, max_bins + 1)
    return Coding(codes, book, np.array([len(bins.upper) for bins in columns]), has_gaps)


def sample_bytes(table: Table, placement: Placement) -> int:
    """An accelerator sorts the whole sample at once. The host sorts it a column at a time."""
    cell_bytes = 2 * table.dtype.itemsize if placement.tuning.is_scalar else TEMPORARY_CELL_BYTES
    return cell_bytes * min(placement.capacity, binning.SAMPLE_ROWS) * table.column_count


def wide_bins(table: Table, placement: Placement, index: int, max_bins: int | None) -> ColumnBins:
    own = np.concatenate([table.piece(*span).exact_column(index) for span in table.spans()])
    ordered = np.sort(np.concatenate(gather(placement.mesh, own[~np.isnan(own)])))
    if max_bins is None:
        return binning.bins_of_values(np.unique(ordered))
    return _bins_of_column(ordered, binning.quantile_levels(max_bins, len(ordered)), max_bins)


def _tables(loader: Loader, columns: list[ColumnBins], dtype: np.dtype) -> BinTables:
    bin_count = max(2, *(len(bins.upper) for bins in columns))
    upper = np.asarray(CodeBook.of(columns, {}, 1 << bin_count.bit_length()).upper)
    edges = np.where(np.isnan(upper[:, 2 : bin_count + 1]), np.inf, upper[:, 1:bin_count])
    edges, is_precoded = binning.edge_table(edges, loader.dtype), loader.is_precoded
    precoded = is_precoded if is_precoded.any() else None
    guide, tuning = None, loader.placement.tuning
    if tuning.always_guides or not _suits_kernel(loader, dtype):
        guide = guide_for(edges, loader.placement.capacity, by_column=tuning.is_scalar)
    return BinTables._make((edges, guide, precoded, upper.astype(loader.dtype), np.empty(0, dtype)))


def _as_codes(values: Array, tables: BinTables) -> Array:
    codes = code_by_edges(values, tables.edges, tables.guide)
    return _or_given(codes, values, tables.is_precoded).astype(tables.no_codes.dtype)


def _as_codes_by_column(values: Array, tables: BinTables) -> Array:
    """In blocks of rows, which stay in cache while they are transposed."""
    size = block_dividing(values.shape[1], max(FEWEST_BLOCK_ROWS, CACHED_CELLS // len(values)))

    def code_block(first: Array, codes: Array) -> Array:
        flat = lax.optimization_barrier(lax.dynamic_slice_in_dim(values, first, size, 1).ravel())

        def code(index: Array) -> Array:
            own = window(flat, index * size, size)
            edges, guide, is_precoded = take(tables[:3], index)
            return _or_given(code_column(own, edges, guide), own, is_precoded).astype(codes.dtype)

        block = lax.map(code, positions(0, len(values)))
        return lax.dynamic_update_slice_in_dim(codes, block, first, 1)

    blank = lax.empty(values.shape, tables.no_codes.dtype)
    return for_blocks(values.shape[1], size, code_block, blank)


def _or_given(codes: Array, values: Array, is_precoded: Array | None) -> Array:
    if is_precoded is None:
        return codes
    return jnp.where(is_precoded[..., None], jnp.nan_to_num(values).astype(jnp.int32), codes)


def _has_unlisted_value(values: Array, tables: BinTables, codes: Array) -> Array:
    column = positions(0, len(codes))[:, None]
    expected = take(tables.value_of_code, column, codes.astype(jnp.int32))
    return ((ordered_bits(values) != ordered_bits(expected)) & (codes > 0)).any(axis=1)


def _suits_kernel(loader: Loader, code_type: np.dtype) -> bool:
    return loader.dtype == np.float32 and code_type == np.uint8 and not loader.is_precoded.any()


def _by_kernel(
    rows: Array, tables: BinTables, tuning: Tuning, is_flagged: bool
) -> tuple[Array, Array | None] | None:
    listed = ordered_bits(tables.value_of_code) if is_flagged else None
    return tuning.coding(rows, after_gaps(tables.edges), listed)


def _bins_from_sample(loader: Loader, max_bins: int) -> list[ColumnBins]:
    placement, is_precoded = loader.placement, loader.is_precoded
    rows = binning.sample_rows(placement.row_count, max_bins)
    if placement.is_shared:
        rows = rows - placement.first_row
        rows = rows[(rows >= 0) & (rows < loader.table.row_count)]
    sample = loader.table.sample(rows)
    if placement.is_shared:
        sample = np.concatenate(gather(placement.mesh, np.asarray(sample)))
    levels, found = binning.quantile_levels(max_bins, placement.row_count), None
    if not placement.tuning.is_scalar:
        block, by_column = padded_block(sample, len(sample))  # or the host would transpose it
        block = committed_to(block, placement.device)
        described = _describe_sample(block, levels, bin_count=max_bins, by_column=by_column)
        found = jax.device_get(described)

    def bin_column(index: int) -> ColumnBins:
        if is_precoded[index]:
            return binning.bins_of_values(np.empty(0))
        if found is None:
            return _bins_of_column(np.sort(sample[:, index]), levels, max_bins)
        distinct, edges = found[0][index].astype(np.float64), found[1][index]
        return (
            binning.bins_of_values(distinct)
            if np.isnan(distinct[-1])
            else binning.bins_between(edges)
        )

    return map_in_threads(bin_column, range(len(is_precoded)), 0 if found else sample.size)


def _bins_of_column(ordered: np.ndarray, levels: np.ndarray, max_bins: int) -> ColumnBins:
    wide_type = np.promote_types(ordered.dtype, np.float64)
    statistics = binning.order_statistics(ordered, levels).astype(wide_type)
    if np.isnan(binning.distinct_values(statistics, max_bins + 1)[-1]):  # a quick first look
        distinct = binning.distinct_values(ordered, max_bins + 1).astype(wide_type)
        if np.isnan(distinct[-1]):
            return binning.bins_of_values(distinct)
    return binning.bins_between(binning.quantile_edges(statistics, max_bins))


def _add_missed_values(
    loader: Loader, columns: list[ColumnBins], missed: list[tuple[Span, np.ndarray]], max_bins: int
) -> bool:
    """Give a bin to each value that the sample missed, while there are bins to spare."""
    found: dict[int, np.ndarray] = {}
    for span, is_missed in missed:
        values = loader.table.piece(*span).values if is_missed.any() else np.empty(0)
        for index in np.flatnonzero(is_missed).tolist():
            if isinstance(values, np.ndarray):
                own = np.unique(values[:, index])
            else:
                own = np.asarray(_smallest_values(values, index, count=max_bins + 1))
            found[index] = np.union1d(found.get(index, []), own[~np.isnan(own)])[: max_bins + 1]
    everyone = gather(loader.placement.mesh, found)
    for index in set().union(*everyone):
        sampled = columns[index].upper
        distinct = np.unique(np.concatenate([sampled, *(f.get(index, []) for f in everyone)]))
        if len(distinct) <= max_bins:
            columns[index] = binning.bins_of_values(distinct)
        else:
            columns[index] = binning.bins_between(binning.midpoint(sampled[:-1], sampled[1:]))
    return any(everyone)


@program(MEDIUM)
def _describe_sample(
    sample: Array, levels: Array, *, bin_count: int, by_column: bool
) -> tuple[Array, Array]:
    return binning.describe_sample(sample if by_column else sample.T, levels, bin_count)


@program()
def _smallest_values(values: Array, column: Array, *, count: int) -> Array:
    return binning.distinct_values(binning.sorted_on_device(values[None, :, column])[0], count)

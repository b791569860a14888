"""Where a column's bins begin and end, and the threshold between two of them."""

from typing import Any, NamedTuple

import numpy as np

from jaxtree.kernels.ordering import bits_at_or_below

SAMPLE_ROWS = 1 << 17
TAIL_SHARE_OF_ROWS = 0.015
FEWEST_TAIL_ROWS = 8
SHARE_OF_BINS_A_DOUBLING = 0.024  # of 255 bins, each tail bin is 12% wider than the one outside it


class ColumnBins(NamedTuple):
    """Bin `i` holds values from `lower[i]` to `upper[i]`, and has the code `i + 1`.

    Values that float64 cannot hold are complex: the nearest float, and as the imaginary part what
    is left over. NumPy orders complex numbers by just those two keys.
    """

    lower: np.ndarray
    upper: np.ndarray


def sample_rows(row_count: int, max_bins: int) -> np.ndarray:
    """One seeded random row from each of many equal stretches of the table."""
    size = max(SAMPLE_ROWS, 64 * max_bins)
    if row_count <= size:
        return np.arange(row_count)
    bounds = np.arange(size + 1) * row_count // size
    return np.random.default_rng(0).integers(bounds[:-1], bounds[1:])


def quantile_levels(bin_count: int, per_bin: int, row_count: int) -> np.ndarray:
    """`per_bin` levels for each bin: even in the middle, and geometric in both tails.

    A small table's tails run out of rows sooner, which leaves more bins for the middle.
    """
    rarest = FEWEST_TAIL_ROWS / np.clip(row_count, 1, SAMPLE_ROWS)
    doublings = np.log2(TAIL_SHARE_OF_ROWS / rarest)
    tail = int(bin_count * SHARE_OF_BINS_A_DOUBLING * doublings) * per_bin
    if bin_count < 64 or tail <= 0:
        return np.linspace(0, 1, bin_count * per_bin)
    low = np.geomspace(rarest, TAIL_SHARE_OF_ROWS, tail, endpoint=False)
    low[0] = 0
    middle = np.linspace(TAIL_SHARE_OF_ROWS, 1 - TAIL_SHARE_OF_ROWS, bin_count * per_bin - 2 * tail)
    return np.concatenate([low, middle, 1 - low[::-1]])


def order_statistics(ordered: Any, levels: np.ndarray) -> Any:
    """From NumPy or JAX columns, [columns, rows], that are sorted with their NaNs last."""
    xp = ordered.__array_namespace__()
    last = xp.maximum(ordered.shape[1] - 1 - xp.isnan(ordered).sum(axis=1, keepdims=True), 0)
    return xp.take_along_axis(ordered, (levels * last + 0.5).astype(np.int32), axis=1)


def bins_of_values(distinct: np.ndarray) -> ColumnBins:
    return ColumnBins(distinct, distinct)


def bins_between(values: np.ndarray, last_in_bin: np.ndarray) -> ColumnBins:
    """Bins that meet halfway between `values[i]` and the next, for each given `i`."""
    edges = midpoint(values[last_in_bin], values[last_in_bin + 1])
    return ColumnBins(np.append(-np.inf, edges), np.append(edges, np.inf))


def quantile_bins(statistics: np.ndarray, bin_count: int) -> ColumnBins:
    """Bins with equal shares of `statistics`. A very common value takes one bin, not many."""
    values, counts = np.unique(statistics, return_counts=True)
    if len(values) <= bin_count:
        return bins_between(values, np.arange(len(values) - 1))
    capped = counts
    for _ in range(4):
        capped = np.minimum(counts, -(-2 * capped.sum() // bin_count))
    ends = np.cumsum(capped)
    wanted = np.arange(1, bin_count) * (ends[-1] / bin_count)
    nearest_end = np.rint(np.interp(wanted, ends[:-1], np.arange(len(ends) - 1))).astype(int)
    return bins_between(values, np.unique(nearest_end))


def edge_table(columns: list[ColumnBins], bin_count: int, dtype: Any) -> np.ndarray:
    """The `edges` that `code_by_edges` takes, for a table of `dtype`."""
    edges = np.full((len(columns), 1 << bin_count.bit_length()), np.inf)
    for row, bins in zip(edges, columns, strict=True):
        row[: len(bins.upper[:-1])] = bins.upper[:-1]
    return bits_at_or_below(edges, dtype)


def midpoint(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Halfway, or `low` where that would round to `high`. Halving first avoids overflow."""
    if np.iscomplexobj(low):
        total, error = exact_sum(low.real / 2, high.real / 2)
        total, error = exact_sum(total, error + (low.imag + high.imag) / 2)
        middle = total + 1j * error
    else:
        middle = low / 2 + high / 2
    return np.where((low <= middle) & (middle < high), middle, low)


def exact_sum(first: np.ndarray, second: Any) -> tuple[np.ndarray, np.ndarray]:
    """The rounded sum, and what rounding lost (Knuth's two-sum)."""
    total = first + second
    second_part = total - first
    return total, (first - (total - second_part)) + (second - second_part)

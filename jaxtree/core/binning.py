"""Where a column's bins begin and end, and the threshold between two of them."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike
from jaxtyping import Float

from jaxtree.kernels.blocks import AnyArray, most_in_batch, padded, positions, put
from jaxtree.kernels.ordering import (
    bits_at_or_below,
    from_ordered_bits,
    is_nan_bits,
    ordered_bits,
)

SAMPLE_ROWS = 1 << 17
LEVELS_A_BIN = 16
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


@functools.lru_cache(4)
def sample_rows(row_count: int, max_bins: int) -> np.ndarray:
    """One seeded random row from each of many equal stretches of the table."""
    size = max(SAMPLE_ROWS, 64 * max_bins)
    if row_count <= size:
        return np.arange(row_count)
    bounds = np.arange(size + 1) * row_count // size
    return np.random.default_rng(0).integers(bounds[:-1], bounds[1:])


@functools.lru_cache(4)
def quantile_levels(bin_count: int, row_count: int) -> np.ndarray:
    """Several levels for each bin: even in the middle, and geometric in both tails.

    A small table's tails run out of rows sooner, which leaves more bins for the middle.
    """
    rarest = FEWEST_TAIL_ROWS / np.clip(row_count, 1, SAMPLE_ROWS)
    doublings = np.log2(TAIL_SHARE_OF_ROWS / rarest)
    tail = int(bin_count * SHARE_OF_BINS_A_DOUBLING * doublings) * LEVELS_A_BIN
    if bin_count < 64 or tail <= 0:
        return np.linspace(0, 1, bin_count * LEVELS_A_BIN)
    low = np.geomspace(rarest, TAIL_SHARE_OF_ROWS, tail, endpoint=False)
    low[0] = 0
    middle = np.linspace(
        TAIL_SHARE_OF_ROWS, 1 - TAIL_SHARE_OF_ROWS, bin_count * LEVELS_A_BIN - 2 * tail
    )
    return np.concatenate([low, middle, 1 - low[::-1]])


def order_statistics[Values: (np.ndarray, Array)](ordered: Values, levels: AnyArray) -> Values:
    """Here and below, `ordered` is a NumPy or JAX column that is sorted with its NaNs last."""
    xp = ordered.__array_namespace__()
    last = xp.maximum(len(ordered) - 1 - xp.isnan(ordered).sum(), 0)
    return ordered[(levels * last + 0.5).astype(np.int32)]


def distinct_values[Values: (np.ndarray, Array)](ordered: Values, count: int) -> Values:
    """The `count` smallest, and NaN after the last."""
    xp = ordered.__array_namespace__()
    return xp.append(ordered, xp.full(1, np.nan, ordered.dtype))[
        _first_marks(_starts_value(ordered), count)
    ]


def quantile_edges[Values: (np.ndarray, Array)](ordered: Values, bin_count: int) -> Values:
    """The edges of bins with equal shares, then infinities. A very common value takes one bin."""
    xp, size, is_new = ordered.__array_namespace__(), len(ordered), _starts_value(ordered)
    if isinstance(is_new, np.ndarray) and is_new.all():
        above = _places_without_ties(size, bin_count)
    else:
        above = _places_above_edges(is_new, bin_count)
    edges = midpoint(ordered[above - 1], ordered[xp.minimum(above, size - 1)])
    return xp.where(above < size, edges, np.inf)


@functools.lru_cache(4)
def _places_without_ties(size: int, bin_count: int) -> np.ndarray:
    return _places_above_edges(np.ones(size, bool), bin_count)


def _places_above_edges[Values: (np.ndarray, Array)](is_new: Values, bin_count: int) -> Values:
    xp, size = is_new.__array_namespace__(), len(is_new)
    starts = _first_marks(is_new, size + 1)
    counts = capped = xp.diff(starts).astype(np.int64)
    for _ in range(4):
        capped = xp.minimum(counts, -(-2 * capped.sum() // bin_count))
    # Each edge follows the value whose end is nearest to its share: in integers, so that every
    # device finds the same one.
    ends, last_but_one = xp.cumsum(capped) * bin_count, (counts > 0).sum() - 2
    wanted = xp.arange(1, bin_count) * capped.sum()
    how = {} if xp is np else {"method": "scan_unrolled"}  # a loop takes four kernels a step
    below = xp.clip(xp.searchsorted(ends, wanted, side="right", **how) - 1, 0, max(size - 2, 0))
    excess = 2 * wanted - ends[below] - ends[xp.minimum(below + 1, size - 1)]
    nearest = xp.minimum(below + (excess + below % 2 > 0), last_but_one)
    nearest = xp.where(last_but_one + 2 <= bin_count, xp.arange(bin_count - 1), nearest)
    is_kept = (xp.diff(nearest, prepend=-1) > 0) & (nearest <= last_but_one)
    nearest = xp.append(nearest, size)[_first_marks(is_kept, bin_count - 1)]
    return starts[xp.minimum(nearest + 1, size)]


def sorted_on_device(values: Float[Array, "columns rows"]) -> Float[Array, "columns rows"]:
    """Sorted by their bits, since XLA would take subnormal values for zero."""
    bits = ordered_bits(values)
    return from_ordered_bits(jnp.sort(jnp.where(is_nan_bits(bits), abs(bits), bits), stable=False))


def describe_sample(
    sample: Float[Array, "columns rows"], levels: AnyArray, bin_count: int
) -> tuple[Array, Array]:
    """Each column's `bin_count + 1` smallest values, and its edges should it have so many."""

    def describe(ordered: Array) -> tuple[Array, Array]:
        statistics = order_statistics(ordered, levels).astype(jnp.float64)
        return distinct_values(ordered, bin_count + 1), quantile_edges(statistics, bin_count)

    return jax.vmap(describe)(sorted_on_device(sample))


def bins_of_values(distinct: np.ndarray) -> ColumnBins:
    distinct = distinct[~np.isnan(distinct)]
    return ColumnBins(distinct, distinct)


def bins_between(edges: np.ndarray) -> ColumnBins:
    edges = edges[edges.real < np.inf]
    return ColumnBins(np.append(-np.inf, edges), np.append(edges, np.inf))


def edge_table[Values: (np.ndarray, Array)](edges: Values, dtype: DTypeLike) -> Values:
    """From float64 [columns, bins - 1], the `edges` that `code_by_edges` takes for `dtype`."""
    spare = (1 << (edges.shape[1] + 1).bit_length()) - edges.shape[1]
    xp = edges.__array_namespace__()
    return bits_at_or_below(xp.pad(edges, ((0, 0), (0, spare)), constant_values=np.inf), dtype)


def last_code_where[Values: (np.ndarray, Array)](
    holds: Callable[[Values], Values], low: Values, high: Values
) -> Values:
    """By bisection: the last code, from `low` to before `high`, for which `holds`."""

    def halve(bounds: tuple[Values, Values]) -> tuple[Values, Values]:
        xp, middle = low.__array_namespace__(), bounds[0] + (bounds[1] - bounds[0] >> 1)
        is_low = holds(middle)
        return xp.where(is_low, middle, bounds[0]), xp.where(is_low, bounds[1], middle)

    bounds = low, high
    if isinstance(low, Array):
        return lax.while_loop(lambda b: most_in_batch((b[1] - b[0] > 1).any()), halve, bounds)[0]
    while (bounds[1] - bounds[0] > 1).any():
        bounds = halve(bounds)
    return bounds[0]


def midpoint[Values: (np.ndarray, Array)](low: Values, high: Values) -> Values:
    """Halfway, or `low` where that would round to `high`. Halving first avoids overflow."""
    if isinstance(low, np.ndarray) and low.dtype.kind == "c":
        total, error = exact_sum(low.real / 2, high.real / 2)
        total, error = exact_sum(total, error + (low.imag + high.imag) / 2)
        middle = total + 1j * error
    else:
        middle = low / 2 + high / 2
    return low.__array_namespace__().where((low <= middle) & (middle < high), middle, low)


def exact_sum(first: np.ndarray, second: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The rounded sum, and what rounding lost (Knuth's two-sum)."""
    total = first + second
    second_part = total - first
    return total, (first - (total - second_part)) + (second - second_part)


def _starts_value[Values: (np.ndarray, Array)](ordered: Values) -> Values:
    xp = ordered.__array_namespace__()
    keys = ordered if isinstance(ordered, np.ndarray) else ordered_bits(ordered)
    return xp.append(True, keys[1:] != keys[:-1]) & ~xp.isnan(ordered)


def _first_marks[Values: (np.ndarray, Array)](is_marked: Values, count: int) -> Values:
    """The positions of the first `count` marks; the length, for those that are not there."""
    if isinstance(is_marked, np.ndarray):
        return padded(np.flatnonzero(is_marked)[:count], count, len(is_marked))
    counts = jnp.cumsum(is_marked, dtype=jnp.int32)
    marks = jnp.full(count, len(is_marked), jnp.int32)
    return put(marks, jnp.where(is_marked, counts - 1, -1), positions(0, len(is_marked)))

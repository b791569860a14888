"""Bootstrap totals of several columns at once, in time that does not multiply rows by resamples."""

from collections.abc import Callable

import numpy as np

Values = Callable[[slice | np.ndarray], np.ndarray]

MOST_DRAWN_PATTERNS = 1024
BLOCK_CELLS = 1 << 16


def observed_totals(values_of: Values, counts: np.ndarray) -> np.ndarray:
    """The totals of the rows as they are. See `resample_totals`."""
    blocks = _blocks(values_of, len(counts))
    return np.sum([counts[block] @ values_of(block) for block in blocks], axis=0)


def resample_totals(
    values_of: Values,
    counts: np.ndarray,
    resample_count: int,
    random: np.random.Generator,
) -> np.ndarray:
    """[resamples, columns] totals of rows drawn with replacement, the same rows for each column.

    Equal rows form a pattern: `counts` has the rows of each, and `values_of(patterns)` their
    [patterns, columns] values. Drawing how often each pattern occurs is the same as drawing rows.
    Where patterns are many, the most unusual are drawn in that way, and the sum of the rest, to
    which none adds much, is drawn from its normal limit.
    """
    row_count = counts.sum()
    if len(counts) <= MOST_DRAWN_PATTERNS:
        drawn = random.multinomial(row_count, counts / row_count, resample_count)
        return drawn @ values_of(slice(None))
    blocks = _blocks(values_of, len(counts))
    mean, axes, spreads = _principal_axes(values_of, counts, blocks)
    whitened = ((values_of(block) - mean) @ (axes / spreads) for block in blocks)
    leverage = np.concatenate([np.einsum("ij,ij->i", part, part) for part in whitened])
    unusual = np.sort(np.argpartition(leverage, -MOST_DRAWN_PATTERNS)[-MOST_DRAWN_PATTERNS:])
    others = counts.copy()
    others[unusual] = 0
    shares = np.append(counts[unusual], others.sum()) / row_count
    drawn = random.multinomial(row_count, shares, resample_count)
    mean, axes, spreads = _principal_axes(values_of, others, blocks)
    noise = random.standard_normal((resample_count, len(spreads))) @ (axes * spreads).T
    rest = drawn[:, -1:]
    return drawn[:, :-1] @ values_of(unusual) + rest * mean + np.sqrt(rest) * noise


def _blocks(values_of: Values, pattern_count: int) -> list[slice]:
    size = max(BLOCK_CELLS // values_of(slice(1)).size, 256)
    return [slice(first, first + size) for first in range(0, pattern_count, size)]


def _principal_axes(
    values_of: Values, counts: np.ndarray, blocks: list[slice]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean row, the directions [columns, axes] in which rows vary, and their spreads."""
    # RegressionTally about one of the rows lose little to cancellation.
    origin = values_of(slice(first := int(counts.argmax()), first + 1))[0]
    total, products = np.zeros(len(origin)), np.zeros((len(origin), len(origin)))
    for block in blocks:
        shifted = values_of(block) - origin
        weighted = shifted.T * counts[block]
        total += weighted.sum(1)
        products += weighted @ shifted
    shift = total / counts.sum()
    variances, axes = np.linalg.eigh(products / counts.sum() - np.outer(shift, shift))
    # Without this cut, rounding would part two columns that are equal.
    is_real = variances > 1e-12 * max(variances.max(), 0)
    return origin + shift, axes[:, is_real], np.sqrt(variances[is_real])

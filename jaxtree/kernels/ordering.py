"""Floats as integers in the same order.

Comparing these is exact on every device, whereas XLA's float comparison flushes subnormal values
to zero.
"""

from typing import Any

import numpy as np


def ordered_bits(values: Any) -> Any:
    """NumPy or JAX floats -> signed integers of the same width. Both zeros give 0."""
    integer = np.dtype(f"i{values.dtype.itemsize}")
    return _fold_negatives(values.view(integer))


def from_ordered_bits(bits: Any) -> Any:
    return _fold_negatives(bits).view(np.dtype(f"f{bits.dtype.itemsize}"))


def is_nan_bits(bits: Any) -> Any:
    return abs(bits) > infinity_bits(bits.dtype)


def infinity_bits(integer: Any) -> Any:
    return np.array(np.inf, f"f{np.dtype(integer).itemsize}").view(integer)[()]


def _fold_negatives(bits: Any) -> Any:
    """Sign and magnitude <-> two's complement, which is its own inverse."""
    sign = bits >> (8 * bits.dtype.itemsize - 1)
    return (bits ^ (sign & np.iinfo(bits.dtype).max)) - sign


def bits_at_or_below(values: np.ndarray, dtype: Any) -> np.ndarray:
    """The ordered bits of the largest float of `dtype` that is no more than each float64."""
    with np.errstate(over="ignore"):
        nearest = values.astype(dtype)
    return ordered_bits(nearest) - (nearest > values)


def keys_with_gaps_first(values: Any) -> Any:
    """Ordered bits, with the smallest integer for every NaN."""
    bits = ordered_bits(values)
    xp = bits.__array_namespace__()
    return xp.where(is_nan_bits(bits), np.iinfo(bits.dtype).min, bits)

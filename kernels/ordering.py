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

"""Floats as integers in the same order.

Comparing these is exact on every device, whereas XLA's float comparison flushes subnormal values
to zero. All of these take NumPy or JAX arrays.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from jaxtree.kernels.tuning import tuning_for

_EXPONENT_STEPS = (512, 256, 128, 64, 32, 16, 8, 4, 2, 1)
_NAN_BITS = 0x7FF8 << 48


def ordered_bits[Values: (np.ndarray, Array)](values: Values) -> Values:
    """Signed integers of the same width. Both zeros give 0."""
    if _needs_arithmetic(values):
        return _bits_by_arithmetic(values)
    return _fold_negatives(values.view(f"i{values.dtype.itemsize}"))


def from_ordered_bits[Values: (np.ndarray, Array)](bits: Values) -> Values:
    if _needs_arithmetic(bits):
        return _floats_by_arithmetic(bits)
    return _fold_negatives(bits).view(f"f{bits.dtype.itemsize}")


def magnitude_bits(values: Array) -> Array:
    """`ordered_bits` for float64 values that are not negative, in fewer steps."""
    return _bits_by_arithmetic(values) if _needs_arithmetic(values) else values.view(jnp.int64)


def power_of_two(exponent: Array) -> Array:
    bits = (exponent + 1023) << 52
    return _floats_by_arithmetic(bits) if _needs_arithmetic(bits) else bits.view(jnp.float64)


def is_nan_bits[Values: (np.ndarray, Array)](bits: Values) -> Values:
    return abs(bits) > np.array(np.inf, f"f{bits.dtype.itemsize}").view(bits.dtype)[()]


def bits_at_or_below[Values: (np.ndarray, Array)](values: Values, dtype: DTypeLike) -> Values:
    """The ordered bits of the largest float of `dtype` that is no more than each float64."""
    with np.errstate(over="ignore"):
        nearest = values.astype(dtype)
    return ordered_bits(nearest) - (nearest > values)


def keys_with_gaps_first[Values: (np.ndarray, Array)](values: Values) -> Values:
    """Ordered bits, with the smallest integer for every NaN."""
    bits = ordered_bits(values)
    return bits.__array_namespace__().where(is_nan_bits(bits), np.iinfo(bits.dtype).min, bits)


def _fold_negatives[Values: (np.ndarray, Array)](bits: Values) -> Values:
    """Sign and magnitude <-> two's complement, which is its own inverse."""
    sign = bits >> (8 * bits.dtype.itemsize - 1)
    return (bits ^ (sign & np.iinfo(bits.dtype).max)) - sign


def _needs_arithmetic(values: object) -> bool:
    """A TPU refuses to read a 64-bit float as an integer."""
    is_wide = isinstance(values, Array) and values.dtype.itemsize == 8
    return is_wide and not tuning_for().reads_float64_bits


def _bits_by_arithmetic[Values: (np.ndarray, Array)](values: Values) -> Values:
    fraction, exponent = jnp.abs(values), jnp.zeros(values.shape, jnp.int64)
    for step in _EXPONENT_STEPS:
        is_large, is_small = fraction >= 2.0**step, fraction < 2.0 ** (1 - step)
        fraction *= jnp.where(is_large, 2.0**-step, jnp.where(is_small, 2.0**step, 1))
        exponent += step * (is_large.astype(jnp.int64) - is_small)
    bits = ((exponent + 1022) << 52) + (fraction * 2.0**52).astype(jnp.int64)
    bits = jnp.where(jnp.isinf(values), 0x7FF << 52, jnp.where(values == 0, 0, bits))
    return jnp.where(jnp.isnan(values), _NAN_BITS, jnp.where(values < 0, -bits, bits))  # type: ignore[return-value]


def _floats_by_arithmetic[Values: (np.ndarray, Array)](bits: Values) -> Values:
    size = jnp.abs(bits)
    exponent, values = (size >> 52) - 1023, 1 + (size & (1 << 52) - 1) * 2.0**-52
    for step in _EXPONENT_STEPS:
        factor = jnp.where(exponent < 0, 2.0**-step, 2.0**step)
        values *= jnp.where(jnp.abs(exponent) & step != 0, factor, 1)
    values = jnp.where(exponent == 1024, jnp.where(is_nan_bits(size), jnp.nan, jnp.inf), values)
    return jnp.where(size >> 52 == 0, 0, jnp.where(bits < 0, -values, values))  # type: ignore[return-value]

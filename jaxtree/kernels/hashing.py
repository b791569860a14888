"""Random numbers that depend only on what they are drawn for, not on the order of the draws."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float64, UInt32


def mix[Values: (np.ndarray, Array)](
    seed: UInt32[Values, "..."], number: Values | int
) -> UInt32[Values, "..."]:
    """MurmurHash3's finaliser. For one seed, different numbers give different results."""
    xp = seed.__array_namespace__()
    bits = seed + (xp.asarray(number).astype(np.uint32) + 1) * np.uint32(0x9E3779B9)
    bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
    return bits ^ bits >> 16


def as_uniform(bits: UInt32[Array, "..."]) -> Float64[Array, "..."]:
    """In [0, 1)."""
    return bits.astype(jnp.float64) * 2.0**-32

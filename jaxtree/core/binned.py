"""A numeric table as codes, in the bins that the estimators would give it."""

import dataclasses
from numbers import Integral

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float64, Integer

from jaxtree.core import binning
from jaxtree.core.transforms import in_64_bits
from jaxtree.kernels.blocks import AnyArray
from jaxtree.kernels.coding import code_by_edges, code_type
from jaxtree.kernels.programs import MEDIUM, program


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class BinnedFeatures:
    """Codes run from 1 in the order of the values, and 0 is a gap."""

    codes: Integer[Array, "features rows"]
    # The least and the greatest value of each code; NaN for gaps and for codes that are not used.
    lower: Float64[Array, "features codes"]
    upper: Float64[Array, "features codes"]

    @property
    def bin_count(self) -> int:
        return self.upper.shape[-1] - 1

    @property
    def edges(self) -> Float64[Array, "features edges"]:
        """The largest new value that gets code `i + 1`; infinite from the last code on."""
        with jax.enable_x64(True):
            below, above = self.upper[..., 1:-1], self.lower[..., 2:]
            return jnp.where(jnp.isnan(above), jnp.inf, binning.midpoint(below, above))


@in_64_bits
def bin_features(X: AnyArray, max_bins: int | None = 255) -> BinnedFeatures:
    """Code a table of rows and features, with NaN for gaps. `max_bins=None` keeps values apart."""
    if max_bins is not None and not (isinstance(max_bins, Integral) and max_bins >= 2):
        raise ValueError(f"max_bins must be None or an integer of at least 2, but is {max_bins!r}.")
    X = _checked_table(X)
    return _bin_features(X, bin_count=min(max_bins or len(X), len(X)))


@in_64_bits
def bin_like(binned: BinnedFeatures, X: AnyArray) -> BinnedFeatures:
    """Code other rows with the same bins."""
    require_binned(binned)
    if (X := _checked_table(X)).shape[1] != len(binned.upper):
        raise ValueError(f"X has {X.shape[1]} features, but the bins have {len(binned.upper)}.")
    return _bin_like(binned, X)


def require_binned(binned: object) -> None:
    if not isinstance(binned, BinnedFeatures):
        raise TypeError(
            f"binned must come from bin_features or bin_like, but is a {type(binned).__name__}."
        )


def _checked_table(X: AnyArray) -> AnyArray:
    X = X if isinstance(X, Array) else np.asarray(X)
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be a table of rows and features, but has shape {X.shape}.")
    if isinstance(X, np.ndarray) and (X.dtype.kind not in "biuf" or np.isinf(X).any()):
        raise ValueError("X must hold finite numbers, with NaN for gaps. The estimators take text.")
    return X.astype(np.float32 if X.dtype == np.float32 else np.float64)


@program(MEDIUM)
def _bin_features(X: Array, *, bin_count: int) -> BinnedFeatures:
    def after(first: float, *parts: Array) -> Array:
        return jnp.hstack([jnp.full((X.shape[1], 1), first), *parts])

    values = X.T
    distinct = jax.vmap(lambda ordered: binning.distinct_values(ordered, bin_count + 1))(
        binning.sorted_on_device(values)
    ).astype(jnp.float64)
    lower = upper = distinct[:, :-1]
    if bin_count < len(X):
        sample = values[:, binning.sample_rows(len(X), bin_count)]
        levels = binning.quantile_levels(bin_count, len(X))
        sampled, edges = binning.describe_sample(sample, levels, bin_count)
        listed = after(np.nan, sampled[:, :-1].astype(jnp.float64))
        edges = jnp.where(
            jnp.isnan(sampled[:, -1:]), BinnedFeatures(X, listed, listed).edges, edges
        )
        has_few, starts = jnp.isnan(distinct[:, -1:]), after(-np.inf, edges)
        starts = jnp.where(starts < np.inf, starts, np.nan)
        stops = jnp.where(
            jnp.isnan(starts), np.nan, jnp.pad(edges, ((0, 0), (0, 1)), constant_values=np.inf)
        )
        lower, upper = jnp.where(has_few, lower, starts), jnp.where(has_few, upper, stops)
    return _bin_like(BinnedFeatures(values, after(np.nan, lower), after(np.nan, upper)), X)


@program()
def _bin_like(binned: BinnedFeatures, X: Array) -> BinnedFeatures:
    codes = code_by_edges(X.T, binning.edge_table(binned.edges, X.dtype))
    return dataclasses.replace(binned, codes=codes.astype(code_type(binned.bin_count + 1)))

"""A numeric table as codes, in the bins that the estimators would give it."""

import dataclasses
from numbers import Integral

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float64, Integer

from jaxtree.core import binning
from jaxtree.core.transforms import needs_x64
from jaxtree.kernels.blocks import AnyArray
from jaxtree.kernels.coding import code_by_edges, code_type
from jaxtree.kernels.programs import MEDIUM, program


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class BinnedFeatures:
    """Codes run from 1 in the order of the values, and 0 is a gap.

    Attributes:
        codes: [features, rows].
        lower: [features, codes]: each code's least value. NaN for gaps and unused codes.
        upper: Each code's greatest value, likewise.
    """

    codes: Integer[Array, "features rows"]
    # The least and the greatest value of each code; NaN for gaps and for codes that are not used.
    lower: Float64[Array, "features codes"]
    upper: Float64[Array, "features codes"]

    @property
    def bin_count(self) -> int:
        return self.upper.shape[-1] - 1


@needs_x64
def bin_features(X: AnyArray, max_bins: int | None = 255) -> BinnedFeatures:
    """Code a numeric table.

    Args:
        X: [rows, features] of numbers, with NaN for gaps.
        max_bins: The most bins in a column. None keeps all values apart.
    """
    if max_bins is not None and not (isinstance(max_bins, Integral) and max_bins >= 2):
        raise ValueError(f"max_bins must be None or an integer of at least 2, but is {max_bins!r}.")
    X = _checked_table(X)
    return _bin_features(X, bin_count=min(max_bins or len(X), len(X)))


@needs_x64
def bin_like(binned: BinnedFeatures, X: AnyArray) -> BinnedFeatures:
    """Code other rows with the same bins.

    Args:
        binned: What `bin_features` returned.
        X: [rows, features] of numbers, with NaN for gaps.
    """
    require_binned(binned)
    if (X := _checked_table(X)).shape[1] != len(binned.upper):
        raise ValueError(f"X has {X.shape[1]} features, but the bins have {len(binned.upper)}.")
    return _binned_by(binned.lower, binned.upper, X)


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
    if isinstance(X, np.ndarray) and X.dtype.kind in "iu" and max(-int(X.min()), X.max()) > 2**53:
        raise ValueError("X holds integers past 2^53, which only the estimators keep apart.")
    return X.astype(np.float32 if X.dtype == np.float32 else np.float64)


@program(MEDIUM, spreads=True)
def _bin_features(X: Array, *, bin_count: int) -> BinnedFeatures:
    def flanked(before: float, values: Array, *after: float) -> Array:
        filled = [jnp.full((X.shape[1], 1), own) for own in (before, *after)]
        return jnp.hstack([filled[0], values, *filled[1:]])

    ordered = binning.sorted_on_device(X.T)
    distinct = jax.vmap(lambda column: binning.distinct_values(column, bin_count + 1))(ordered)
    lower = upper = distinct[:, :-1].astype(jnp.float64)
    if bin_count < len(X):
        sample = X[binning.sample_rows(len(X), bin_count)].T
        levels = binning.quantile_levels(bin_count, len(X))
        sampled, edges = binning.describe_sample(sample, levels, bin_count)
        listed = sampled[:, :-1].astype(jnp.float64)
        edges = jnp.where(jnp.isnan(sampled[:, -1:]), _edges_between(listed, listed), edges)
        bounds, has_few = flanked(-np.inf, edges, np.inf), jnp.isnan(distinct[:, -1:])
        is_used = bounds[:, :-1] < np.inf
        lower = jnp.where(has_few, lower, jnp.where(is_used, bounds[:, :-1], np.nan))
        upper = jnp.where(has_few, upper, jnp.where(is_used, bounds[:, 1:], np.nan))
    return _binned_by(flanked(np.nan, lower), flanked(np.nan, upper), X)


@program(spreads=True)
def _binned_by(lower: Array, upper: Array, X: Array) -> BinnedFeatures:
    edges = binning.edge_table(_edges_between(lower[:, 1:], upper[:, 1:]), X.dtype)
    return BinnedFeatures(code_by_edges(X.T, edges).astype(code_type(upper.shape[1])), lower, upper)


def _edges_between(lower: Array, upper: Array) -> Array:
    """A new value goes to the nearer bin."""
    above = lower[:, 1:]
    return jnp.where(jnp.isnan(above), jnp.inf, binning.midpoint(upper[:, :-1], above))

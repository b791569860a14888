"""Row weights, checked."""

from typing import Any

import jax
import numpy as np
from jax import Array

from jaxtree.inputs.labels import as_numbers, read_array, reject_non_finite


def read_weights(sample_weight: Any, row_count: int) -> np.ndarray | Array | None:
    """float64 weights, or None. A single number weighs every row alike.

    The result may share memory with the input, so it must not be written to.
    """
    if sample_weight is None:
        return None
    given = as_numbers(read_array(sample_weight, "sample_weight"), "sample_weight")
    if given.ndim == 0:
        given = np.full(row_count, given)
    if given.shape != (row_count,):
        raise ValueError(
            f"sample_weight has shape {given.shape}, but there are {row_count} rows. "
            "Pass one weight a row."
        )
    with jax.enable_x64(True):
        weights = given.astype(np.float64, copy=False)
        lightest, heaviest = float(weights.min(initial=np.inf)), float(weights.max(initial=0))
        if not (lightest >= 0 and heaviest < np.inf):
            reject_non_finite(weights, "sample_weight")
            raise ValueError(
                "Negative values in data passed to sample_weight, first in row "
                f"{int((weights < 0).argmax())}. Weights must be zero or more."
            )
    if heaviest == 0:
        raise ValueError("sample_weight is zero in every row. Give some row a non-zero weight.")
    return weights

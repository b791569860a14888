import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

from jaxtree.inputs.weights import read_weights


@pytest.mark.parametrize("container", [list, np.array, pd.Series, jnp.array])
def test_weights_become_float64_where_they_lie(container):
    weights = read_weights(container([1, 0, 3]), 3)
    np.testing.assert_array_equal(np.asarray(weights), np.array([1.0, 0, 3]), strict=True)
    assert isinstance(weights, jax.Array) == (container is jnp.array)


def test_a_number_weighs_every_row():
    assert read_weights(2, 3).tolist() == [2, 2, 2]
    assert read_weights(None, 3) is None


@pytest.mark.parametrize("container", [np.array, jnp.array])
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 2], r"shape \(2,\).*3 rows"),
        ([[1], [2], [3]], "shape"),
        ([1, -1, 1], "Negative.*row 1"),
        ([1, 1, np.nan], "NaN.*row 2"),
        ([np.inf, 1, 1], "infinity.*row 0"),
        ([0, 0, 0], "weight.*zero"),
    ],
)
def test_bad_weights_are_refused(container, weights, message):
    with pytest.raises(ValueError, match=message):
        read_weights(container(weights), 3)

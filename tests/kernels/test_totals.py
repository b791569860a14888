import jax
import numpy as np
import pytest

from jaxtree.kernels.totals import sum_pairs


@pytest.mark.parametrize("row_count", [1, 2**18 + 5])
def test_pieces_add_up_and_their_padding_adds_nothing(row_count):
    random = np.random.default_rng(0)
    first, second = random.integers(3, size=(2, row_count), dtype=np.int8)
    for weights in (None, random.random(row_count)):
        expected = np.bincount(first * 5 + second, weights, 15).reshape(3, 5)
        with jax.enable_x64(True):
            table = sum_pairs(first, second, weights, (3, 5))
        np.testing.assert_allclose(table, expected, rtol=1e-12, strict=True)

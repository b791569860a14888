import numpy as np
import pytest

from jaxtree.metrics.bootstrap import resample_totals


@pytest.mark.parametrize("row_count", [300, 4000])
def test_totals_are_spread_like_those_of_resampled_rows(row_count):
    random = np.random.default_rng(0)
    first = random.lognormal(sigma=2, size=row_count)
    first[0] = first.sum()
    nearly = first + (np.arange(row_count) == 5)
    values = np.column_stack([first, first, nearly, random.normal(size=row_count)])
    rows = (random.integers(row_count, size=row_count) for _ in range(4000))
    expected = np.array([np.bincount(drawn, minlength=row_count) @ values for drawn in rows])
    totals = resample_totals(values.__getitem__, np.ones(row_count, int), 4000, random)
    shares = np.linspace(0.05, 0.95, 19)
    below = (totals[:, None] < np.quantile(expected, shares, axis=0)).mean(0)
    np.testing.assert_allclose(below, np.tile(shares[:, None], 4), atol=0.04)
    np.testing.assert_allclose(totals[:, 0], totals[:, 1], rtol=1e-13)

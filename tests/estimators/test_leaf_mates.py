import numpy as np
import pytest

import jaxtree as jt
from tests.tables import numeric_table


@pytest.mark.parametrize("weighted", [False, True])
def test_quantiles_and_weights_come_from_each_rows_leaf(weighted):
    (X, y), (new, _) = numeric_table(0, class_count=0), numeric_table(1, 40)
    weight = np.random.default_rng(0).integers(4, size=len(y)) if weighted else None
    model = jt.DecisionTreeRegressor(min_samples_leaf=9).fit(X, y, weight)
    found = jt.leaf_quantiles(model, X, y, new, [0, 0.1, 0.5, 1], weight)
    for leaf, quantiles in zip(model.apply(new), found, strict=True):
        own = model.apply(X) == leaf
        mates = np.repeat(y[own], weight[own]) if weighted else y[own]
        method = "inverted_cdf" if weighted else "linear"
        np.testing.assert_allclose(quantiles, np.quantile(mates, [0, 0.1, 0.5, 1], method=method))
    np.testing.assert_allclose(jt.neighbor_weights(model, X, new, weight) @ y, model.predict(new))

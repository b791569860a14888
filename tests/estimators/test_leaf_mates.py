import numpy as np
import pytest

import jaxtree as jt
from tests import several_outputs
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


@pytest.mark.parametrize("row_count", [1, 12])
def test_a_leaf_without_given_rows_uses_its_nearest_ancestor_that_has_some(row_count):
    X, y = numeric_table(0, class_count=0)
    model = jt.DecisionTreeRegressor(min_samples_leaf=9).fit(X, y)
    found = jt.leaf_quantiles(model, X[:row_count], y[:row_count], X, [0, 0.3, 1])
    paths = model.decision_path(X).toarray() > 0
    for path, quantiles in zip(paths, found, strict=True):
        deepest = np.flatnonzero(path & paths[:row_count].any(axis=0))[-1]
        mates = y[:row_count][paths[:row_count, deepest]]
        np.testing.assert_allclose(quantiles, np.quantile(mates, [0, 0.3, 1]))


def test_a_model_of_several_outputs_answers_for_each():
    model, X, y = several_outputs.fitted("numbers"), several_outputs.X, several_outputs.NUMBERS
    np.testing.assert_allclose(jt.neighbor_weights(model, X, X) @ y.to_numpy(), model.predict(X))
    medians = y["price"].groupby(model.apply(X)).transform("median")
    np.testing.assert_allclose(jt.leaf_quantiles(model, X, y["price"], X, 0.5)[:, 0], medians)
    with pytest.raises(ValueError, match="leaf_quantiles takes one output at a time"):
        jt.leaf_quantiles(model, X, y, X, 0.5)

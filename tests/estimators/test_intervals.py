import jax
import numpy as np
import pytest
from sklearn.model_selection import cross_val_predict

import jaxtree as jt
from jaxtree.estimators import intervals
from jaxtree.search import trees
from tests.tables import numeric_table


def noisy_on_the_right(seed, rows):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 4))
    return X, 4 * (X[:, 0] > 0) + X[:, 1] + random.normal(size=rows) * np.where(X[:, 0] > 0, 3, 0.3)


@pytest.mark.parametrize("shrinkage", [0.0, "auto"])
def test_new_rows_are_covered_with_less_width_than_a_constant_needs(shrinkage):
    search = jt.DecisionTreeRegressorCV(shrinkage=shrinkage).fit(*noisy_on_the_right(0, 1000))
    X, y = noisy_on_the_right(1, 20_000)
    for coverage in (0.5, 0.9):
        low, high = search.predict_interval(X, coverage).T
        covered = ((low <= y) & (y <= high)).mean()
        assert covered == pytest.approx(coverage, abs=0.04)
    width = high - low
    assert width[X[:, 0] > 0].mean() > 2 * width[X[:, 0] < 0].mean()
    assert width.mean() < 2 * np.quantile(abs(y - search.predict(X)), covered)


def test_the_errors_are_those_of_each_folds_own_tree(monkeypatch):
    X, y = numeric_table(0, class_count=0)
    seen = []
    monkeypatch.setattr(trees, "intervals_of", lambda *given: seen.append(given))
    search = jt.DecisionTreeRegressorCV([0.01, 0.002, 1], cv=3, shrinkage=4.0).fit(X, y)
    model = jt.DecisionTreeRegressor(ccp_alpha=search.ccp_alpha_, shrinkage=4.0)
    expected = y - cross_val_predict(model, X, y, cv=3)
    ((_, leaves, errors, _),) = seen
    np.testing.assert_allclose(np.sort(errors), np.sort(expected))
    np.testing.assert_array_equal(leaves[errors.argsort()], search.apply(X)[expected.argsort()])


def test_a_rows_own_error_is_left_out_of_the_spread_that_scales_it(monkeypatch):
    X, y = numeric_table(0, 60, class_count=0)
    model = jt.DecisionTreeRegressor(max_depth=3).fit(X, y)
    leaves, errors = model.apply(X), np.random.default_rng(0).exponential(size=60)
    monkeypatch.setattr(intervals.Calibration, "of", lambda _, spreads, weights: spreads)
    unseen = intervals.intervals_of(model.tree_, leaves, errors, np.ones(60)).calibration
    passes, sizes = model.decision_path(X).toarray() == 1, errors / errors.mean()
    for row in range(60):
        spread = 1
        for node in np.flatnonzero(passes[row])[1:]:
            others = sizes[passes[:, node] & (np.arange(60) != row)]
            spread = (others.sum() + 20 * spread) / (len(others) + 20)
        assert unseen[row] == pytest.approx(spread)


def test_rates_jax_rows_saved_files_and_refusals(tmp_path):
    X, y = numeric_table(0, class_count=0)
    search = jt.DecisionTreeRegressorCV(cv=3, criterion="poisson").fit(X, y)
    expected = search.predict_interval(X, 0.99)
    assert expected.min() == 0
    jt.save(search, tmp_path / "model")
    found = jt.load(tmp_path / "model").predict_interval(jax.numpy.asarray(X), 0.99)
    assert isinstance(found, jax.Array)
    np.testing.assert_allclose(found, expected, 1e-6)
    with pytest.raises(ValueError, match=r"give up to 0\.9966"):
        search.predict_interval(X, 0.999)
    with pytest.raises(ValueError, match="coverage must be"):
        search.predict_interval(X, 90)
    search.intervals_ = None
    with pytest.raises(ValueError, match="Fit it again"):
        search.predict_interval(X)

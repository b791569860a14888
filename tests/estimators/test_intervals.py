import jax
import numpy as np
import pytest
from sklearn.model_selection import KFold

import jaxtree as jt
from jaxtree.estimators import intervals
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


def test_errors_come_from_each_folds_tree_at_the_alpha_that_the_other_folds_choose(monkeypatch):
    (X, y), alphas, seen = numeric_table(0, class_count=0), [0.01, 0.002, 0.001, 0.003, 1], []
    monkeypatch.setattr(intervals.Calibration, "of", lambda *given: seen.extend(given))
    results = jt.DecisionTreeRegressorCV(alphas, cv=3, shrinkage=4.0).fit(X, y).cv_results_
    errors, spreads = [], []
    for fold, (train, test) in enumerate(KFold(3).split(X)):
        others = 3 * results["mean_test_score"] - results[f"split{fold}_test_score"]
        model = jt.DecisionTreeRegressor(ccp_alpha=alphas[others.argmax()], shrinkage=4.0)
        errors += list(y[test] - model.fit(X[train], y[train]).predict(X[test]))
        for path in model.decision_path(X[test]).toarray():
            variance = y[train].var()
            for inside in (model.decision_path(X[train]).toarray()[:, path == 1] == 1).T[1:]:
                own = y[train][inside]
                variance = ((len(own) - 1) * own.var() + 20 * variance) / (len(own) + 19)
            spreads.append(np.sqrt(variance / y[train].var()))
    np.testing.assert_allclose(np.sort(seen[0]), np.sort(errors))
    np.testing.assert_allclose(seen[1][seen[0].argsort()], np.array(spreads)[np.argsort(errors)])


@pytest.mark.thorough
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
    search.calibration_ = None
    with pytest.raises(ValueError, match="Fit it again"):
        search.predict_interval(X)

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import tree as sklearn_tree
from sklearn.base import clone
from sklearn.datasets import load_wine

import jaxtree as jt


@pytest.mark.parametrize(
    "model",
    [
        jt.DecisionTreeClassifier(),
        jt.DecisionTreeClassifier(criterion="chi2", shrinkage=5.0),
        jt.DecisionTreeClassifierCV(cv=3),
        jt.DecisionTreeRegressor(monotonic_cst={"a": 1}),
    ],
)
@pytest.mark.thorough
def test_the_export_predicts_the_same_with_gaps(model):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(600, 3)), columns=list("abc"))
    y = np.digitize(X["a"] + X["b"] + random.normal(size=600), [-1, 1]) * 3
    X.loc[random.random(600) < 0.2, "b"] = np.nan
    model = clone(model).fit(X[:300], y[:300])
    exported = pickle.loads(pickle.dumps(model.to_sklearn()))
    X.loc[random.random(600) < 0.1, "c"] = np.nan
    assert type(exported).__module__.startswith("sklearn")
    for method in ("predict", "apply", "predict_proba"):
        if hasattr(model, method):
            np.testing.assert_allclose(getattr(exported, method)(X), getattr(model, method)(X))
    np.testing.assert_allclose(exported.feature_importances_, model.feature_importances_, atol=1e-9)
    assert (exported.decision_path(X) != model.decision_path(X)).nnz == 0
    assert exported.get_n_leaves() == model.get_n_leaves() > 1
    assert sklearn_tree.export_graphviz(exported).count("->") == model.tree_.node_count - 1
    clone(exported).fit(X.fillna(0), y)


def test_a_value_equal_to_a_threshold_goes_left():
    X = np.random.default_rng(0).normal(size=(200, 1))
    model = jt.DecisionTreeRegressor().fit(X, np.arange(200))
    cuts = model.tree_.threshold[model.tree_.is_split, None]
    np.testing.assert_array_equal(model.to_sklearn().apply(cuts), model.apply(cuts))


def test_neighbouring_float32_values_stay_apart():
    X = (1 + np.arange(8) * 2.0**-23).astype(np.float32)[:, None]
    exported = jt.DecisionTreeRegressor().fit(X, np.arange(8)).to_sklearn()
    assert exported.predict(X).tolist() == list(range(8))


def test_large_values_that_float32_keeps_apart_are_exported():
    X = np.array([[1e9], [2e9], [3e9]])
    exported = jt.DecisionTreeRegressor().fit(X, [0, 1, 2]).to_sklearn()
    assert exported.predict(X).tolist() == [0, 1, 2]


def test_present_against_missing():
    X = np.array([[5], [5], [np.nan], [np.nan]])
    exported = jt.DecisionTreeClassifier().fit(X, list("aabb")).to_sklearn()
    assert exported.predict(X).tolist() == list("aabb")


@pytest.mark.thorough
def test_onnx_runs_the_export():
    import onnxruntime
    import skl2onnx

    X, y = load_wine(return_X_y=True)
    model, rows = jt.DecisionTreeClassifier().fit(X[::2], y[::2]), X.astype(np.float32)
    graph = skl2onnx.to_onnx(model.to_sklearn(), rows[:1], options={"zipmap": False})
    labels, chances = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": rows})
    np.testing.assert_array_equal(labels, model.predict(X))
    np.testing.assert_allclose(chances, model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (list("aabb"), "'x' is categorical"),
        (pd.date_range("2024-01-01", periods=4), "'x' holds times"),
        (1.7e9 + np.arange(4), "too coarse for the split x <= 1700000001.5"),
        (1 + np.arange(4) * 1e-9, "float32"),
        (2**60 + np.arange(4), "float32"),
        ([1e300, 2e300, 3e300, 4e300], "float32"),
    ],
)
def test_splits_that_scikit_learn_cannot_make_are_refused(column, cause):
    model = jt.DecisionTreeClassifier().fit(pd.DataFrame({"x": column}), [0, 0, 1, 1])
    with pytest.raises(ValueError, match=cause):
        model.to_sklearn()


def test_costs_are_refused_only_where_they_change_a_leaf():
    model = jt.DecisionTreeClassifier(costs=jt.Costs.binary(fn=10, fp=1))
    assert model.fit([[0], [1]], [0, 1]).to_sklearn().predict([[0], [1]]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="costs overrule that in 1 of 2 leaves"):
        model.fit([[0], [0], [0], [1]], [0, 0, 1, 1]).to_sklearn()

"""Figures from rpart 4.1.19, and from textbook runs of scikit-learn on Boston and Carseats."""

import numpy as np
import pandas as pd
import pytest
from sklearn import tree as sklearn_tree
from sklearn.model_selection import PredefinedSplit, train_test_split

import jaxtree as jt
from tests.reference import left_levels
from tests.tables import boston, carseats

RPART = {"min_samples_split": 20, "min_samples_leaf": 7}
RPART_BOSTON_ALPHAS = [
    0, 0.016510671937, 0.021217202575, 0.027955110107, 0.029024176667, 0.029028176172,
    0.032029105895, 0.043182968248, 0.044585293933, 0.059928853755, 0.071645736894, 0.081323442697,
    0.096006479521, 0.10530195569, 0.10787485947, 0.11510959972, 0.11901552588, 0.12190487102,
    0.14494060308, 0.16323104563, 0.1833672114, 0.18871180064, 0.18960143352, 0.26344382425,
    0.27994545501, 0.33269943799, 0.38503124343, 0.40566296009, 0.51718246934, 0.5851193145,
    0.61334061589, 0.69607709147, 1.3381476746, 2.2466576381, 2.8170155969, 3.0529725358,
    6.0493231255, 14.450301099, 38.220464479,
]  # fmt: skip
CARSEATS_PREDICTIONS = (
    "10111001000001001000001100100000011000010001011000"
    "00010110010000111001000010000010000101001010110010"
)


def test_boston_at_depth_3():
    X, _, y, _ = train_test_split(*boston(), random_state=123)
    text = jt.export_text(jt.DecisionTreeRegressor(max_depth=3).fit(X, y))
    theirs = sklearn_tree.DecisionTreeRegressor(max_depth=3, random_state=123).fit(X, y)
    assert text == sklearn_tree.export_text(theirs, feature_names=list(X))
    assert text.startswith("|--- RM <= 6.98\n|   |--- LSTAT <= 14.39\n")


def test_boston_search():
    X, X_test, y, y_test = train_test_split(*boston(), random_state=123)
    search = jt.DecisionTreeRegressorCV(np.linspace(0, 20, 20), cv=10).fit(X, y)
    assert search.best_params_["ccp_alpha"] == pytest.approx(1.0526, abs=1e-4)
    assert (search.get_depth(), search.get_n_leaves()) == (4, 7)
    error = jt.metrics.root_mean_squared_error(y_test, search.predict(X_test))
    assert error == pytest.approx(5.5222205, abs=1e-7)


@pytest.mark.thorough
def test_carseats_with_one_hot_columns():
    X, y = carseats()
    X = pd.concat(
        [pd.get_dummies(X[["ShelveLoc", "Urban", "US"]]), X.select_dtypes("number")], axis=1
    )
    X, X_test, y, y_test = train_test_split(X, y, random_state=123)
    shallow = jt.DecisionTreeClassifier(max_depth=5).fit(X, y)
    assert (shallow.get_n_leaves(), shallow.score(X_test, y_test)) == (23, 0.71)
    assert "".join(map(str, shallow.predict(X_test))) == CARSEATS_PREDICTIONS
    full = jt.DecisionTreeClassifier().fit(X, y)
    assert (full.get_depth(), full.get_n_leaves(), full.score(X_test, y_test)) == (9, 49, 0.73)


def test_boston_against_rpart():
    X, y = boston()
    path = jt.DecisionTreeRegressor(**RPART).cost_complexity_pruning_path(X, y)
    np.testing.assert_allclose(path.ccp_alphas, RPART_BOSTON_ALPHAS, rtol=1e-9)
    fold = np.arange(len(y)) % 10
    results = jt.DecisionTreeRegressorCV(cv=PredefinedSplit(fold), **RPART).fit(X, y).cv_results_
    pooled = sum(-results[f"split{k}_test_score"] * (fold == k).sum() for k in range(10))
    assert len(pooled) == 39
    assert pooled.min() / (y.var(ddof=0) * len(y)) == pytest.approx(0.234706, abs=1e-6)


def test_carseats_factors_against_rpart():
    X, y = carseats()
    model = jt.DecisionTreeClassifier(prune_criterion="error", **RPART).fit(X, y)
    alphas = [0, 0.0025, 0.005, 0.01, 0.01125, 0.015, 0.01875, 0.045, 0.1175]
    np.testing.assert_allclose(model.cost_complexity_pruning_path(X, y).ccp_alphas, alphas)
    tree = model.tree_
    assert X.columns[tree.feature[0]] == "ShelveLoc" and left_levels(model, 0) == {"Bad", "Medium"}
    splits = {
        (X.columns[tree.feature[node]], tree.threshold[node], tree.n_node_samples[node])
        for node in np.flatnonzero(tree.is_split)[1:]
    }
    assert splits == {
        ("Price", 92.5, 315),
        ("Advertising", 13.5, 269),
        ("CompPrice", 124.5, 224),
        ("Price", 109.5, 128),
        ("Price", 126.5, 107),
        ("Age", 49.5, 42),
        ("CompPrice", 135.5, 20),
        ("Age", 54.5, 45),
        ("Income", 57, 46),
        ("Price", 142.5, 85),
    }

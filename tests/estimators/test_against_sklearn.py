import numpy as np
import pytest
from sklearn import tree as sklearn_tree

import jaxtree as jt
from tests.reference import assert_matches_sklearn
from tests.tables import numeric_table

# Uneven weights and leaves of several rows leave no two splits tied.
SHARED = [
    {},
    {"max_depth": 3},
    {"min_samples_split": 90},
    {"min_samples_split": 0.13},
    {"min_samples_leaf": 0.031},
    {"min_weight_fraction_leaf": 0.06},
    {"min_impurity_decrease": 0.003},
    {"max_leaf_nodes": 11},
    {"max_leaf_nodes": 11, "max_depth": 4, "ccp_alpha": 0.004},
    {"ccp_alpha": 0.003},
    {"monotonic_cst": [1, -1, 0, 0]},
]


def check(name, class_count, parameters, rows=900, gaps=False):
    X, y = numeric_table(3, rows, class_count, gaps)
    weight = np.random.default_rng(0).uniform(0.5, 2, rows)
    parameters = {"min_samples_leaf": 20} | parameters
    ours = getattr(jt, name)(**parameters).fit(X, y, weight)
    theirs = getattr(sklearn_tree, name)(**parameters).fit(X, y, weight)
    assert ours.get_n_leaves() == theirs.get_n_leaves() > 3
    assert ours.get_depth() == theirs.get_depth()
    assert_matches_sklearn(ours.tree_, theirs.tree_)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    assert ours.score(X, y, weight) == pytest.approx(theirs.score(X, y, weight))
    paths, their_paths = ours.decision_path(X), theirs.decision_path(X)
    np.testing.assert_array_equal(paths.sum(1), their_paths.sum(1))
    np.testing.assert_array_equal(np.asarray(paths.sum(0))[0], ours.tree_.n_node_samples)


@pytest.mark.parametrize("parameters", [*SHARED, {"criterion": "poisson"}], ids=str)
@pytest.mark.thorough_after(3)
def test_regressor(parameters):
    check("DecisionTreeRegressor", 0, parameters)


@pytest.mark.parametrize(
    "parameters",
    [
        *SHARED,
        {"criterion": "entropy"},
        {"criterion": "log_loss", "ccp_alpha": 0.01},
        {"class_weight": {0: 3}},
        {"class_weight": "balanced", "min_weight_fraction_leaf": 0.04},
    ],
    ids=str,
)
@pytest.mark.thorough_after(4)
def test_classifier(parameters):
    check("DecisionTreeClassifier", 2, {"min_samples_split": 70} | parameters)


@pytest.mark.thorough
def test_gaps():
    check("DecisionTreeRegressor", 0, {}, gaps=True)


@pytest.mark.thorough
def test_a_leaf_budget_that_stops_growth_early():
    check("DecisionTreeRegressor", 0, {"max_leaf_nodes": 40}, rows=8000)


def test_balanced_weights_on_uneven_classes():
    X, y = numeric_table(0, 900, 5)
    ours, theirs = (
        module.DecisionTreeClassifier(class_weight="balanced", max_depth=2).fit(X, y == 4)
        for module in (jt, sklearn_tree)
    )
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))

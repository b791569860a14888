import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

import jaxtree as jt
from tests.reference import assert_same_tree
from tests.tables import mixed_table, numeric_table
from tests.watching import watching

ALPHAS = [0.02, 0, 0.003]


@pytest.mark.parametrize(
    ("class_count", "grid"),
    [
        (2, {"min_samples_leaf": [1, 9], "max_depth": [2, None], "min_samples_split": [2, 0.2]}),
        (0, [{"criterion": ["poisson"], "max_depth": [1, 3]}, {"shrinkage": [0, 5.0]}]),
        (3, {"max_leaf_nodes": [None, 5], "max_depth": [2, 6]}),
        (2, {"class_weight": [None, {0: 3}], "max_features": [1, 1.0], "max_depth": [3, 5]}),
    ],
    ids=str,
)
@pytest.mark.thorough_after(1)
def test_results_equal_those_of_grid_search_over_our_tree(class_count, grid):
    X, y, weight = mixed_table(0, class_count=class_count)
    name = "DecisionTreeClassifier" if class_count else "DecisionTreeRegressor"
    scoring = "neg_brier_score" if class_count else "r2"
    ours = getattr(jt, name + "CV")(ALPHAS, 3, scoring, param_grid=grid, random_state=0)
    crossed = [own | {"ccp_alpha": ALPHAS} for own in (grid if isinstance(grid, list) else [grid])]
    tree = getattr(jt, name)(random_state=0)
    theirs = GridSearchCV(tree, crossed, scoring=scoring, cv=3, return_train_score=True)
    found = ours.fit(X, y, weight).cv_results_
    for key, expected in theirs.fit(X, y, sample_weight=weight).cv_results_.items():
        if key.startswith("param"):
            assert list(found[key]) == list(expected) or found[key].tolist() == expected.tolist()
        elif "time" not in key and "rank" not in key:
            np.testing.assert_allclose(found[key], expected, 1e-9, 1e-10, err_msg=key)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    refitted = tree.set_params(**ours.best_params_).fit(X, y, weight)
    assert_same_tree(ours.tree_, refitted.tree_)
    assert ours.best_estimator_.get_params() == refitted.get_params()


@pytest.mark.thorough
def test_depths_and_split_minimums_grow_nothing_and_the_rest_is_one_batch(act_as_accelerator):
    act_as_accelerator()
    X, y = numeric_table(0)
    grid = {"max_depth": [2, 3, 4], "min_samples_split": [2, 40], "min_samples_leaf": [1, 5]}
    with watching() as seen:
        jt.DecisionTreeClassifierCV(cv=3, param_grid=grid).fit(X, y)
    ((problem, _),) = seen.arguments("first_stage")
    assert problem.rules.min_samples_leaf.tolist() == [1] * 4 + [5] * 4


@pytest.mark.thorough
def test_each_combination_gets_the_default_alphas_of_its_own_search(tmp_path):
    X, y = numeric_table(1, class_count=0)
    grid = [{"max_depth": [2, None]}, {"max_bins": [4]}]
    search = jt.DecisionTreeRegressorCV(cv=3, param_grid=grid).fit(X, y)
    alone = [
        jt.DecisionTreeRegressorCV(cv=3, **own).fit(X, y)
        for own in ({"max_depth": 2}, {}, {"max_bins": 4})
    ]
    for key in ("param_ccp_alpha", "mean_test_score", "n_leaves"):
        expected = np.concatenate([own.cv_results_[key] for own in alone])
        np.testing.assert_allclose(search.cv_results_[key], expected)
    best = max(alone, key=lambda own: own.best_score_)
    np.testing.assert_allclose(search.predict_interval(X), best.predict_interval(X))
    jt.save(search, tmp_path / "model")
    loaded = jt.load(tmp_path / "model")
    assert loaded.best_params_ == search.best_params_ and loaded.param_grid == grid
    for key in ("param_max_depth", "param_max_bins"):
        assert loaded.cv_results_[key].tolist() == search.cv_results_[key].tolist()


@pytest.mark.thorough
def test_a_large_table_keeps_a_shallow_tree_whole_among_the_candidates():
    X, y = numeric_table(0, 30_000)
    search = jt.DecisionTreeClassifierCV(cv=3, param_grid={"max_depth": [2, None]}).fit(X, y)
    is_shallow = search.cv_results_["param_max_depth"] == 2
    assert search.cv_results_["n_leaves"][is_shallow].max() == 4
    assert search.cv_results_["param_ccp_alpha"].min() > 0
    assert search.best_params_["max_depth"] is None


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"ccp_alpha": [0]}, "alphas go in ccp_alphas"),
        ({"class_weight": [None]}, "cannot hold 'class_weight'"),
        ({"max_depth": 3}, "dict of lists"),
        ({"max_depth": [3, 0]}, "max_depth must be"),
        ({"criterion": ["squared_error", "poisson"]}, "needs y >= 0"),
        ({"max_depth": range(1, 201), "min_samples_leaf": range(1, 201)}, "40,000 combinations"),
    ],
)
def test_a_bad_grid_is_refused(grid, message):
    X, y = numeric_table(0, class_count=0)
    with pytest.raises(ValueError, match=message):
        jt.DecisionTreeRegressorCV(param_grid=grid).fit(X, y - 1)

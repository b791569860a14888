import time

import numpy as np
import pytest
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

import jaxtree as jt
from tests.reference import assert_same_tree
from tests.tables import mixed_table, numeric_table
from tests.watching import watching

GRID = [0.02, 0, 0.004, 1, 0.0015]


def assert_equals_grid_search(
    X, y, cv, scoring, theirs_scoring=None, fit_options=None, **parameters
):
    name = "DecisionTreeRegressor" if y.dtype == float else "DecisionTreeClassifier"
    ours = getattr(jt, name + "CV")(GRID, cv, scoring, **parameters).fit(X, y, **fit_options or {})
    theirs = GridSearchCV(
        getattr(jt, name)(**parameters),
        {"ccp_alpha": GRID},
        scoring=theirs_scoring or scoring,
        cv=cv,
        return_train_score=True,
        refit=False,
        error_score="raise",
    ).fit(X, y, **fit_options or {})
    for key, expected in theirs.cv_results_.items():
        if key == "params":
            assert ours.cv_results_[key] == expected
        elif "time" not in key:
            np.testing.assert_allclose(ours.cv_results_[key], expected, 1e-9, 1e-10, err_msg=key)
    weight = (fit_options or {}).get("sample_weight")
    refitted = getattr(jt, name)(**parameters, **ours.best_params_).fit(X, y, weight)
    assert_same_tree(ours.best_estimator_.tree_, refitted.tree_)
    assert ours.cv_results_["n_leaves"][ours.best_index_] == refitted.get_n_leaves()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize(
    ("class_count", "scoring"),
    [
        (2, ["accuracy", "f1", "precision", "recall", "jaccard", "neg_brier_score", "roc_auc"]),
        (3, ["neg_log_loss", "neg_brier_score", "balanced_accuracy", "matthews_corrcoef"]),
        (3, ["f1_macro", "precision_weighted", "recall_micro", "jaccard_macro"]),
        (0, ["r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "explained_variance"]),
        (0, ["neg_mean_absolute_error", "neg_mean_absolute_percentage_error"]),
        (0, ["neg_mean_squared_log_error", "neg_mean_poisson_deviance"]),
    ],
)
@pytest.mark.thorough_after(1)
def test_every_scoring_with_gaps_levels_and_weights(class_count, scoring):
    X, y, weight = mixed_table(0, class_count=class_count)
    assert_equals_grid_search(X, y, 3, scoring, fit_options={"sample_weight": weight})


@pytest.mark.parametrize(
    "parameters",
    [
        {"min_samples_leaf": 0.03, "min_samples_split": 0.1},
        {"class_weight": "balanced", "min_weight_fraction_leaf": 0.02},
        {"prune_criterion": "error"},
        {"shrinkage": 6.0, "max_leaf_nodes": 20},
        {"max_features": 2, "random_state": 1},
        {"monotonic_cst": [1, 0, -1, 0]},
    ],
    ids=str,
)
@pytest.mark.thorough_after(1)
def test_parameters_are_worked_out_for_each_fold(parameters):
    X, y = numeric_table(1, 299, class_count=3)
    assert_equals_grid_search(X, y == 0, 4, ["neg_brier_score", "accuracy"], **parameters)


@pytest.mark.parametrize("prune_criterion", ["impurity", "error"])
def test_the_default_score_with_costs_is_minus_the_mean_cost(prune_criterion):
    X, y = numeric_table(0, class_count=3)
    matrix = np.array([[0, 0.1, 0.4], [0.7, -0.1, 0.1], [0.2, 1.3, 0]])
    scorer = make_scorer(lambda actual, predicted: -matrix[actual, predicted].mean())
    assert_equals_grid_search(
        X, y, 3, None, scorer, costs=jt.Costs(matrix), prune_criterion=prune_criterion
    )


@pytest.mark.parametrize(
    "cv", [7, TimeSeriesSplit(3), ShuffleSplit(2, train_size=0.5, test_size=0.2, random_state=0)]
)
def test_any_cv_means_what_it_does_in_grid_search(cv):
    assert_equals_grid_search(*numeric_table(2, class_count=0), cv, "neg_mean_squared_error")


@pytest.mark.thorough
def test_groups_and_repeated_rows():
    X, y = numeric_table(2, class_count=0)
    assert_equals_grid_search(X, y, GroupKFold(3), "r2", fit_options={"groups": np.arange(300) % 7})
    resampled = np.random.default_rng(0).integers(200, size=200)
    assert_equals_grid_search(X, y, [(resampled, np.arange(200, 300))], "r2")


def test_held_out_values_that_float64_cannot_hold():
    X, y = numeric_table(0)
    assert_equals_grid_search(2**60 + (X * 50).astype(np.int64), y, 3, "accuracy")


def test_a_class_that_a_fold_lacks_stays_aligned():
    X, y = np.arange(12.0)[:, None], np.array(list("aaaabbbbcccc"))
    search = jt.DecisionTreeClassifierCV([0], KFold(3)).fit(X, y)
    assert search.cv_results_["mean_test_score"] == [-2]
    assert search.predict(X).tolist() == y.tolist()


def test_the_default_grid_lies_inside_the_paths_steps():
    X, y = numeric_table(0)
    path = jt.DecisionTreeClassifier().cost_complexity_pruning_path(X, y)
    results = jt.DecisionTreeClassifierCV().fit(X, y).cv_results_
    grid = results["param_ccp_alpha"]
    np.testing.assert_allclose(grid[:-1], np.sqrt(path.ccp_alphas[:-1] * path.ccp_alphas[1:]))
    np.testing.assert_array_equal(results["n_leaves"], path.n_leaves)
    assert results["mean_train_score"][-1] == pytest.approx(-0.25)  # every fold is at its root


def test_a_long_path_is_thinned_to_200():
    results = jt.DecisionTreeRegressorCV(cv=2).fit(*numeric_table(0, 1000, 0)).cv_results_
    leaves = results["n_leaves"]
    assert len(leaves) == 200 and (leaves[0], leaves[-1]) == (1000, 1)
    assert (np.diff(leaves) < 0).all() and (leaves[:20] / leaves[1:21]).max() < 1.05


def test_ties_and_the_one_standard_error_rule_take_the_smaller_tree():
    X, y = numeric_table(0, 900)
    best, frugal = (jt.DecisionTreeClassifierCV(selection=s).fit(X, y) for s in ("best", "one_se"))
    results = best.cv_results_
    scores = np.array([results[f"split{fold}_test_score"] for fold in range(10)])
    errors = scores.std(axis=0, ddof=1) / np.sqrt(10)
    np.testing.assert_allclose(results["se_test_score"], errors, atol=1e-15)
    bar = best.best_score_ - errors[best.best_index_]
    assert best.best_score_ == pytest.approx(scores.mean(0).max())
    assert (
        frugal.get_n_leaves()
        == results["n_leaves"][scores.mean(0) >= bar].min()
        < best.get_n_leaves()
    )
    X[:, 1:], y = 0, X[:, 0] > 1.5
    y[np.argmax(X[:, 0])] = False  # the split that isolates it changes no held-out label
    tied = jt.DecisionTreeClassifierCV(
        [0, 0.02], scoring="recall", cv=[(np.arange(900), np.arange(5))]
    ).fit(X, y)
    assert tied.cv_results_["n_leaves"].tolist() == [3, 2] and tied.get_n_leaves() == 2


@pytest.mark.parametrize(
    ("class_count", "scoring"), [(2, "neg_log_loss"), (0, "neg_mean_squared_error")]
)
def test_automatic_shrinkage_is_the_best_fixed_one(class_count, scoring):
    X, y = numeric_table(0, 900, class_count)
    search = jt.DecisionTreeClassifierCV if class_count else jt.DecisionTreeRegressorCV
    grid, folds = [0, 0.002], KFold(3)
    auto = search(grid, folds, scoring, shrinkage="auto").fit(X, y)
    for index, strength in enumerate(auto.cv_results_["shrinkage"]):
        fixed = [
            search(grid, folds, scoring, shrinkage=strength * factor)
            .fit(X, y)
            .cv_results_["mean_test_score"][index]
            for factor in (1, 0, 0.9, 1.1, 10)
        ]
        assert auto.cv_results_["mean_test_score"][index] == pytest.approx(fixed[0], rel=1e-12)
        assert np.argmax(fixed) == 0
    assert auto.best_estimator_.shrinkage == auto.shrinkage_ > 0


@pytest.mark.parametrize("groups", [None, np.arange(300) % 23])
def test_default_folds_treat_rows_of_weight_zero_as_dropped(groups):
    X, y = numeric_table(0)
    weight = np.random.default_rng(0).integers(3, size=300)
    kept = weight > 0
    weighted = jt.DecisionTreeClassifierCV().fit(X, y, weight, groups)
    own_groups = None if groups is None else groups[kept]
    dropped = jt.DecisionTreeClassifierCV().fit(X[kept], y[kept], weight[kept], own_groups)
    np.testing.assert_equal(weighted.cv_results_, dropped.cv_results_)


def test_an_error_in_scoring_stops_the_folds_that_are_still_to_grow():
    def fail(*_):
        raise ZeroDivisionError

    search = jt.DecisionTreeClassifierCV(cv=100, scoring=fail)
    with watching() as seen, pytest.raises(ZeroDivisionError) as kept:
        search.fit(*numeric_table(0))
    count = len(seen.calls)
    time.sleep(0.2)
    assert len(seen.calls) == count and kept.traceback


def test_the_last_default_alpha_leaves_roots_even_where_splits_gain_nothing():
    X = np.array([[0, 0, 0, 0], [0, 1, 0, 0], [1, 0, 0, 0], [1, 1, 0, 0]] * 3 + [[0, 0, 0, 0]])
    folds = [
        (np.arange(12), np.array([12])),
        (np.arange(1, 13), np.array([0])),
        (np.arange(3), np.array([3])),
    ]
    search = jt.DecisionTreeClassifierCV(
        cv=folds, max_depth=1, scoring=lambda model, *_: -model.get_n_leaves()
    )
    assert search.fit(X, X[:, 0] ^ X[:, 1]).cv_results_["mean_test_score"][-1] == -1

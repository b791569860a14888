import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_predict

import jaxtree as jt
from tests.reference import assert_same_tree
from tests.tables import mixed_table, numeric_table


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"prune_criterion": "impurity"},
        {"selection": "one_se", "shrinkage": "auto"},
        {"scoring": "f1_macro"},
    ],
    ids=str,
)
@pytest.mark.thorough_after(2)
def test_each_row_equals_the_search_run_alone(class_count, options):
    X, y, weight = mixed_table(0, class_count=class_count)
    matrices = np.random.default_rng(0).uniform(-1, 9, (7, 10, class_count, class_count))
    costs = jt.Costs(matrices * np.where(np.eye(class_count), 0.1, 1))
    search = jt.DecisionTreeClassifierCV(cv=3, **options)
    sweep = jt.sweep_costs(search, X, y, costs, weight)
    for index, row in sweep.to_frame().iloc[::17].iterrows():
        alone = clone(search).set_params(costs=costs.scenario(index)).fit(X, y, weight)
        assert (row.ccp_alpha, row.n_leaves) == (alone.ccp_alpha_, alone.get_n_leaves())
        if "scoring" not in options:
            assert row.cv_cost == pytest.approx(-alone.best_score_)
            assert row.cv_cost_se == pytest.approx(
                alone.cv_results_["se_test_score"][alone.best_index_]
            )
        assert_same_tree(sweep.estimator(index).tree_, alone.tree_)
        np.testing.assert_array_equal(sweep.estimator(index).predict(X), alone.predict(X))
    assert not hasattr(search, "tree_") and search.costs is None


def test_thresholds_baselines_and_savings():
    X, y = numeric_table(0, 900, 3)
    y = np.where(y == 2, "leave", "stay")
    costs = jt.Costs.binary(fn=[[100], [1e6]], fp=[50, 80], tp=10, pos_label="leave")
    frame = jt.sweep_costs(jt.DecisionTreeClassifierCV(), X, y, costs).to_frame()
    assert frame[["fn", "fp"]].to_numpy().tolist() == [[100, 50], [100, 80], [1e6, 50], [1e6, 80]]
    np.testing.assert_allclose(frame.threshold, frame.fp / (frame.fp + frame.fn - 10))
    np.testing.assert_allclose(frame.baseline_cost, np.minimum(frame.fn, 10 + 2 * frame.fp) / 3)
    np.testing.assert_allclose(frame.savings, frame.baseline_cost - frame.cv_cost, atol=1e-9)
    assert (frame.savings[:2] > 0).all() and (frame.savings >= 0).all()


@pytest.mark.parametrize(
    ("options", "costs", "message"),
    [
        ({"criterion": "error"}, jt.Costs.binary(fn=[1, 2], fp=1), "own trees"),
        ({"class_weight": "balanced"}, jt.Costs.binary(fn=[1, 2], fp=1), "twice"),
        ({}, jt.Costs.per_row(fn=np.ones(300), fp=1), "by row"),
        ({}, jt.Costs(np.ones((5, 3, 3))), "2 classes"),
    ],
)
def test_what_cannot_be_swept_is_refused(options, costs, message):
    with pytest.raises(ValueError, match=message):
        jt.sweep_costs(jt.DecisionTreeClassifierCV(**options), *numeric_table(0), costs)


@pytest.mark.parametrize(
    "options", [{}, {"prune_criterion": "impurity", "ccp_alphas": [0.01, 0, 0.003], "shrinkage": 9}]
)
def test_regret_is_what_each_scenarios_fold_trees_cost_under_every_other(options):
    X, y = numeric_table(0)
    costs = jt.Costs.binary(fn=[0.2, 1, 3, 30], fp=1)
    sweep = jt.sweep_costs(jt.DecisionTreeClassifierCV(cv=3, **options), X, y, costs)
    paid = [
        jt.metrics.error_cost(y, cross_val_predict(sweep.estimator(index), X, y, cv=3), costs)
        for index in range(4)
    ]
    expected = (paid - np.min(paid, axis=0)) / len(y)
    np.testing.assert_allclose(sweep.regret(), expected, atol=1e-12)
    assert sweep.safest() == expected.max(axis=1).argmin() > 0


def test_regret_has_a_limit():
    search = jt.DecisionTreeClassifierCV([0.01], cv=2, prune_criterion="impurity")
    sweep = jt.sweep_costs(search, *numeric_table(0), jt.Costs.binary(fn=np.arange(5001), fp=9))
    with pytest.raises(ValueError, match="up to 5,000 scenarios"):
        sweep.safest()

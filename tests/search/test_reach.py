"""A search that stops where its curve has turned, against one that grows every tree whole."""

import numpy as np
import pandas as pd
import pytest

import jaxtree as jt
from jaxtree.core.labelling import error_rate
from jaxtree.estimators.pruner import Pruner
from jaxtree.search import reach
from tests.reference import assert_same_tree
from tests.tables import numeric_table
from tests.watching import watching


@pytest.fixture
def stop_early(monkeypatch):
    return lambda: monkeypatch.setattr(reach, "MOST_ROWS_WITH_WHOLE_PATH", 0)


@pytest.mark.parametrize(
    ("class_count", "options"),
    [
        (2, {}),
        (0, {"selection": "one_se"}),
        (2, {"costs": jt.Costs.binary(fn=3, fp=2), "criterion": "entropy"}),
        (3, {"prune_criterion": "error"}),
    ],
)
@pytest.mark.thorough_after(1)
def test_the_scores_that_remain_are_those_of_whole_trees(stop_early, class_count, options):
    X, y = numeric_table(0, 4000, class_count)
    y = y if class_count else np.log(y)
    kind = jt.DecisionTreeClassifierCV if class_count else jt.DecisionTreeRegressorCV
    whole = kind(cv=4, **options).fit(X, y)
    stop_early()
    with watching() as seen:
        found = kind(cv=4, **options).fit(X, y)
    count = len(found.cv_results_["params"])
    assert count < len(whole.cv_results_["params"])
    assert sum(given[0].rules.least_risk > 0 for given in seen.arguments("first_stage")) == 3
    for key in ("param_ccp_alpha", "n_leaves", "split3_test_score", "mean_train_score"):
        np.testing.assert_allclose(found.cv_results_[key], whole.cv_results_[key][-count:], 1e-12)
    assert_same_tree(found.tree_, whole.tree_)


def test_without_noise_the_whole_path_stays(stop_early):
    X, _ = numeric_table(0, 4000)
    stop_early()
    found = jt.DecisionTreeClassifierCV(cv=4).fit(X, X[:, 0] > X[:, 1])
    assert found.cv_results_["params"][0] == {"ccp_alpha": 0}


def test_a_first_fold_that_turns_too_soon_is_overruled(stop_early, monkeypatch):
    X, y = numeric_table(0, 4000)
    whole = jt.DecisionTreeClassifierCV(cv=4).fit(X, y)
    stop_early()
    monkeypatch.setattr(reach, "_alpha_at_turn", lambda *_: 3 * whole.ccp_alpha_)
    np.testing.assert_equal(
        jt.DecisionTreeClassifierCV(cv=4).fit(X, y).cv_results_, whole.cv_results_
    )


@pytest.mark.parametrize("prune_criterion", ["impurity", "error"])
@pytest.mark.thorough
def test_a_sweep_stops_once_every_scenario_has_turned(stop_early, prune_criterion):
    X, y = numeric_table(0, 4000)
    search = jt.DecisionTreeClassifierCV(cv=4, prune_criterion=prune_criterion)
    costs = jt.Costs.binary(fn=[1, 2, 5], fp=1)
    whole = jt.sweep_costs(search, X, y, costs).to_frame()
    stop_early()
    with watching() as seen:
        found = jt.sweep_costs(search, X, y, costs).to_frame()
    assert sum(given[0].rules.least_risk > 0 for given in seen.arguments("first_stage")) == 3
    pd.testing.assert_frame_equal(found, whole, rtol=1e-12)


@pytest.mark.parametrize("class_count", [2, 3, 6])
def test_a_nodes_cost_is_bounded_by_its_impurity(class_count):
    random = np.random.default_rng(class_count)
    shares = random.dirichlet(np.full(class_count, 0.3), 5000)
    gini = 1 - (shares**2).sum(1)
    for costs in [None, *random.normal(size=(50, class_count, class_count))]:
        bound = Pruner(True, costs).risk_over_impurity() * gini
        assert (error_rate(shares, costs) <= bound + 1e-12).all()

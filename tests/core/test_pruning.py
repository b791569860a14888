import numpy as np
import pytest
from sklearn import tree as sklearn_tree

import jaxtree as jt
from tests import reference
from tests.tables import numeric_table


@pytest.mark.parametrize("accelerator", [False, True])
def test_path_is_scikit_learns(act_as_accelerator, accelerator):
    if accelerator:
        act_as_accelerator()
    X, y = numeric_table(0, 600, 0)
    ours = jt.DecisionTreeRegressor().cost_complexity_pruning_path(X, y)
    theirs = sklearn_tree.DecisionTreeRegressor().cost_complexity_pruning_path(X, y)
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, 1e-8, 1e-14)
    np.testing.assert_allclose(ours.impurities, theirs.impurities, 1e-8, 1e-14)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["impurity", "error", "cost"])
def test_each_pruned_tree_is_the_smallest_best_subtree(seed, kind):
    X, y = numeric_table(seed, class_count=3, distinct=6)
    matrix = np.array([[-1, 1, 4], [3, 0, 1], [9, 2, 0.5]]) if kind == "cost" else 1 - np.eye(3)
    full = jt.DecisionTreeClassifier().fit(X, y).tree_
    risk = (
        full.risk
        if kind == "impurity"
        else (full.value @ matrix).min(1) * full.n_node_samples / 300
    )
    model = jt.DecisionTreeClassifier(
        prune_criterion="impurity" if kind == "impurity" else "error",
        costs=jt.Costs(matrix) if kind == "cost" else None,
    ).fit(X, y)
    path = model.cost_complexity_pruning_path(X, y)
    assert path.ccp_alphas[0] == 0 and (np.diff(path.ccp_alphas) > 1e-9).all()
    assert path.n_leaves[-1] == 1
    for alpha, total, leaves in zip(path.ccp_alphas, path.impurities, path.n_leaves, strict=True):
        cost, fewest = reference.least_penalised_risk(full, risk, alpha)
        fewest = full.n_leaves if kind == "impurity" and alpha == 0 else fewest
        assert model.prune(alpha).get_n_leaves() == leaves == fewest
        assert total + alpha * leaves == pytest.approx(cost)


def test_pruning_a_model_equals_fitting_it_again_and_cannot_go_back():
    X, y = numeric_table(0)
    model = jt.DecisionTreeClassifier(ccp_alpha=0.002, shrinkage=3).fit(X, y)
    leaves = model.get_n_leaves()
    refitted = jt.DecisionTreeClassifier(ccp_alpha=0.01, shrinkage=3).fit(X, y)
    reference.assert_same_tree(model.prune(0.01).tree_, refitted.tree_)
    assert model.get_n_leaves() == leaves > refitted.get_n_leaves()
    with pytest.raises(ValueError, match="are gone"):
        model.prune(0.001)


def test_shrinkage_divides_each_step():
    X, y = numeric_table(0)
    plain = jt.DecisionTreeClassifier().fit(X, y).tree_
    expected = plain.value.copy()
    for node, parent in list(enumerate(plain.parent))[1:]:
        step = plain.value[node] - plain.value[parent]
        expected[node] = expected[parent] + step / (1 + 7 / plain.n_node_samples[parent])
    np.testing.assert_allclose(
        jt.DecisionTreeClassifier(shrinkage=7).fit(X, y).tree_.value, expected
    )

import jax
import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

import jaxtree as jt
from tests import reference
from tests.tables import mixed_table, numeric_table


def candidates(X, y, weight, criterion, class_count, count):
    """The cuts that a node tries, each as (gain, feature, threshold, side, rows on the left)."""
    by_third = {}
    tie = 1e-11 * reference.risk_of(criterion, y, weight, class_count)
    for feature, column in enumerate(X.T):
        for threshold, side in reference.numeric_cuts(column):
            left = (column <= threshold) | (np.isnan(column) & bool(side))
            gain = reference.gain_of(criterion, y, weight, left, class_count)
            key = feature, 3 * weight[left].sum() // weight.sum()
            if key not in by_third or gain > by_third[key][0] + tie:
                by_third[key] = gain, feature, threshold, side, left
    cuts = [by_third[key] for key in sorted(by_third, key=lambda k: (-round(by_third[k][0], 9), k))]
    leads = list({cut[1]: cut for cut in reversed(cuts)}.values())
    leads = [cut for cut in cuts if any(cut is lead for lead in leads)][: count // 2]
    return [*leads, *(cut for cut in cuts if not any(cut is lead for lead in leads))][:count]


def look_ahead(X, y, weight, criterion, class_count, depth, count, price):
    """`price(node)` is what a subtree is judged by."""
    node = reference.grow(X, y, weight, criterion, class_count, depth)
    if node.left is None:
        return node

    def finished(cut, grow):
        _, feature, threshold, side, left = cut
        side = weight[left].sum() > weight[~left].sum() if side is None else side
        children = (
            grow(X[s], y[s], weight[s], criterion, class_count, depth - 1) for s in (left, ~left)
        )
        return reference.Node(node.rows, node.value, node.risk, feature, threshold, side, *children)

    cuts = candidates(X, y, weight, criterion, class_count, count)
    best = min(cuts, key=lambda cut: round(price(finished(cut, reference.grow)), 9))
    return finished(best, lambda *given: look_ahead(*given, count, price))


def pruned_risk(node, own_risk, leaf_price):
    alone = own_risk(node) + leaf_price
    if node.left is None:
        return alone
    return min(
        alone, sum(pruned_risk(own, own_risk, leaf_price) for own in (node.left, node.right))
    )


@pytest.mark.parametrize(
    ("class_count", "scan", "gaps", "weighted"),
    [(0, "sorted", False, False), (3, "dense", True, True), (0, "both", True, True)],
)
@pytest.mark.thorough_after(1)
def test_the_tree_is_that_of_a_plain_recursive_version(use_scan, class_count, scan, gaps, weighted):
    use_scan(scan)
    X, y = numeric_table(1, 300, class_count, gaps, distinct=12)
    weight = np.random.default_rng(0).uniform(0.5, 2, 300) if weighted else np.ones(300)
    kind = jt.DecisionTreeClassifier if class_count else jt.DecisionTreeRegressor
    model = kind(max_depth=3, lookahead=6).fit(X, y, weight if weighted else None)

    def price(node):
        return pruned_risk(node, lambda own: own.risk, 0)

    expected = look_ahead(X, y, weight, model.criterion, class_count, 3, 6, price)
    reference.assert_matches_reference(model.tree_, expected)
    assert price(expected) < 0.99 * price(
        reference.grow(X, y, weight, model.criterion, class_count, 3)
    )


@pytest.mark.parametrize("alpha", [0, 0.02])
@pytest.mark.thorough
def test_with_costs_it_looks_for_the_cheapest_small_tree(alpha):
    X, y = numeric_table(2, 300, distinct=12)
    costs = jt.Costs.binary(fn=3.1, fp=1)
    options = {"max_depth": 3, "costs": costs, "prune_criterion": "error", "ccp_alpha": alpha}

    def price(node):
        return pruned_risk(
            node, lambda own: own.rows / 300 * (own.value @ costs.matrices([0, 1])).min(), alpha
        )

    def paid(model):
        return alpha * model.fit(X, y).get_n_leaves() - model.score(X, y)

    least = price(look_ahead(X, y, np.ones(300), "gini", 2, 3, 8, price))
    assert paid(jt.DecisionTreeClassifier(lookahead=8, **options)) == pytest.approx(least)
    assert least < paid(jt.DecisionTreeClassifier(**options))


@pytest.mark.parametrize(
    "options",
    [
        {"monotonic_cst": {"a": 1}, "min_samples_leaf": 10},
        {"max_features": 2, "random_state": 0},
        {"splitter": "random", "random_state": 0},
        {"max_leaf_nodes": 6, "class_weight": "balanced"},
        {"min_impurity_decrease": 0.005, "max_bins": 8},
    ],
    ids=str,
)
@pytest.mark.thorough
def test_the_training_risk_is_never_above_the_greedy_trees(options):
    risks = []
    for seed in range(4):
        X, y, weight = mixed_table(seed)
        trees = [
            jt.DecisionTreeClassifier(max_depth=4, lookahead=n, **options).fit(X, y, weight)
            for n in (1, 8)
        ]
        risks.append([own.tree_.risk[own.tree_.is_leaf].sum() for own in trees])
        tree = trees[1].tree_
        assert tree.n_node_samples.min() >= options.get("min_samples_leaf", 1)
        assert tree.n_leaves <= options.get("max_leaf_nodes", 16)
        reached = np.bincount(trees[1].apply(X[weight > 0]), minlength=tree.node_count)
        np.testing.assert_array_equal(reached, tree.n_node_samples * tree.is_leaf)
    greedy, ahead = np.transpose(risks)
    assert (ahead <= greedy + 1e-12).all() and (ahead < greedy).any()


@pytest.mark.thorough
def test_an_accelerator_and_a_mesh_grow_the_same_tree(act_as_accelerator):
    X, y, _ = mixed_table(0)
    model = jt.DecisionTreeClassifier(max_depth=3, lookahead=4)
    expected = model.fit(X, y).tree_
    mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")), ("rows",))
    reference.assert_same_tree(model.set_params(mesh=mesh).fit(X, y).tree_, expected)
    act_as_accelerator()
    reference.assert_same_tree(model.set_params(mesh=None).fit(X, y).tree_, expected)


@pytest.mark.thorough
def test_an_accelerators_dense_scan_proposes_the_same_cuts(act_as_accelerator, use_scan):
    X, y, weight = mixed_table(0, class_count=0)
    model = jt.DecisionTreeRegressor(max_depth=3, lookahead=4, max_bins=16)
    expected = model.fit(X, y, weight).tree_
    act_as_accelerator()
    use_scan("dense")
    reference.assert_same_tree(model.fit(X, y, weight).tree_, expected)


@pytest.mark.thorough
def test_a_search_over_given_alphas_equals_grid_search():
    X, y = numeric_table(1, 300, class_count=0, distinct=12)
    grid, alphas = {"max_depth": [2, 3], "lookahead": [1, 4]}, [0.01, 0]
    ours = jt.DecisionTreeRegressorCV(alphas, 2, "r2", param_grid=grid).fit(X, y)
    theirs = GridSearchCV(jt.DecisionTreeRegressor(), grid | {"ccp_alpha": alphas}, cv=2).fit(X, y)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    np.testing.assert_allclose(
        ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"]
    )


def test_it_needs_a_depth_and_copes_with_nothing_to_split():
    with pytest.raises(ValueError, match="give a max_depth"):
        jt.DecisionTreeClassifier(lookahead=2).fit([[0], [1]], [0, 1])
    model = jt.DecisionTreeClassifier(lookahead=2, max_depth=10**6)
    assert (
        model.fit([[0], [1]], [1, 1]).get_n_leaves()
        == model.fit([[0], [0]], [0, 1]).get_n_leaves()
        == 1
    )

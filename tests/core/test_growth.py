import numpy as np
import pandas as pd
import pytest

import jaxtree as jt
from tests import reference
from tests.tables import mixed_table, numeric_table
from tests.watching import watching

COSTS = np.array([[0, 1, 4], [3, 0, 1], [9, 2, 0]], float)


def tree_for(class_count, **parameters):
    return (jt.DecisionTreeClassifier if class_count else jt.DecisionTreeRegressor)(**parameters)


@pytest.mark.parametrize("scan", ["sorted", "both"])
@pytest.mark.parametrize(
    ("criterion", "class_count", "gaps", "weighted"),
    [
        ("gini", 2, False, False),
        ("gini", 3, True, True),
        ("entropy", 3, True, False),
        ("gini", 7, False, False),
        ("entropy", 6, False, False),
        ("error", 3, False, False),
        ("error", 3, False, True),
        ("chi2", 4, False, False),
        ("squared_error", 0, False, False),
        ("squared_error", 0, True, True),
        ("poisson", 0, False, True),
    ],
)
@pytest.mark.thorough_after(10)
def test_tree_is_the_plain_recursive_one(use_scan, scan, criterion, class_count, gaps, weighted):
    use_scan(scan)
    costs = COSTS if criterion == "error" and weighted else None
    options = {} if costs is None else {"costs": jt.Costs(costs)}
    for seed in range(3):
        X, y = numeric_table(seed, 120, class_count, gaps, distinct=12)
        X[:, 3] = X[:, 1] if seed == 1 else X[:, 3]  # every split on it is a tie
        y = np.floor(y * 2) if criterion == "poisson" else y
        weight = np.random.default_rng(seed).integers(1, 9, len(y)) / 4 if weighted else None
        model = tree_for(class_count, criterion=criterion, min_samples_leaf=seed + 1, **options)
        ones = np.ones(len(y)) if weight is None else weight
        expected = reference.grow(X, y, ones, criterion, class_count, None, seed + 1, costs)
        reference.assert_matches_reference(model.fit(X, y, weight).tree_, expected)


@pytest.mark.parametrize(
    ("class_count", "options"),
    [
        (2, {}),
        (4, {}),
        (0, {"monotonic_cst": {"a": 1, "b": -1}, "max_features": 3, "random_state": 0}),
        (2, {"splitter": "random", "random_state": 0}),
    ],
)
@pytest.mark.thorough
def test_every_scan_and_back_end_grows_the_same_tree(
    use_scan, act_as_accelerator, class_count, options
):
    X, y, weight = mixed_table(0, 900, class_count)
    trees = []
    for scan in ("sorted", "dense", "accelerator"):
        if scan == "accelerator":
            act_as_accelerator()
        use_scan("both" if scan == "accelerator" else scan)
        trees.append(tree_for(class_count, **options).fit(X, y, weight).tree_)
    assert trees[0].n_leaves > 20 and trees[0].is_categorical.any()
    reference.assert_same_tree(trees[0], trees[1])
    reference.assert_same_tree(trees[0], trees[2])


def test_exact_search_ignores_row_order():
    X, y, weight = mixed_table(1, class_count=0)
    order = np.random.default_rng(0).permutation(len(y))
    first = jt.DecisionTreeRegressor().fit(X, y, weight)
    second = jt.DecisionTreeRegressor().fit(X.iloc[order], y[order], weight[order])
    reference.assert_same_tree(first.tree_, second.tree_)


def test_an_impure_node_splits_at_zero_gain():
    X, y = np.array([[0, 0, 0, 0], [0, 1, 0, 0], [1, 0, 0, 0], [1, 1, 0, 0]]), [0, 1, 1, 0]
    model = jt.DecisionTreeClassifier().fit(X, y)
    assert model.tree_.feature[0] == 0 and model.predict(X).tolist() == y
    assert jt.DecisionTreeClassifier(max_depth=1).fit(X, y).get_n_leaves() == 2


@pytest.mark.parametrize("scan", ["sorted", "dense"])
@pytest.mark.parametrize("class_count", [0, 2, 4])
@pytest.mark.thorough_after(1)
def test_level_sets_are_the_best_of_all_subsets(use_scan, scan, class_count):
    use_scan(scan)
    criterion = "gini" if class_count else "squared_error"
    for seed in range(6):
        random = np.random.default_rng(seed)
        codes = np.append(np.arange(9), random.integers(9, size=60))
        y = random.integers(class_count, size=69) if class_count else random.normal(size=69)
        weight = random.uniform(0.5, 2, 69)
        X = pd.DataFrame({"level": np.array([None, *"abcdefgh"])[codes]})
        model = tree_for(class_count, max_depth=1).fit(X, y, weight)
        gain = reference.gain_of(criterion, y, weight, model.apply(X) == 1, class_count)
        best = reference.best_subset_gain(criterion, codes, y, weight, class_count)
        assert gain == pytest.approx(best, rel=1e-9)


@pytest.mark.thorough
def test_many_levels_that_settle_the_class_are_separated_in_the_fewest_splits():
    codes = np.arange(600) % 30
    X = pd.DataFrame({"level": pd.Categorical(codes)})
    y = np.random.default_rng(0).permutation(np.arange(30) % 4)[codes]
    model = jt.DecisionTreeClassifier().fit(X, y)
    assert model.get_n_leaves() == 4 and (model.predict(X) == y).all()


@pytest.mark.thorough
def test_random_cuts_are_even_over_the_values_not_the_ranks():
    X, y = np.zeros((40, 4)), np.arange(40) % 2
    X[:, 0] = np.append(np.linspace(0, 1, 39), 4)
    trees = [
        jt.DecisionTreeClassifier(splitter="random", max_depth=1, random_state=s).fit(X, y)
        for s in range(200)
    ]
    assert np.mean([model.tree_.threshold[0] > 1 for model in trees]) == pytest.approx(
        0.75, abs=0.1
    )


@pytest.mark.thorough
def test_random_cuts_lie_midway_between_the_nodes_own_rows():
    X, y = numeric_table(0, gaps=True)
    model = jt.DecisionTreeClassifier(splitter="random", random_state=0).fit(X, y)
    tree, members = model.tree_, model.decision_path(X).toarray().T == 1
    np.testing.assert_array_equal(members.sum(1), tree.n_node_samples)
    assert model.score(X, y) == 1
    for node in np.flatnonzero(tree.is_split & np.isfinite(tree.threshold)):
        values, threshold = X[members[node], tree.feature[node]], tree.threshold[node]
        assert (
            threshold == (values[values <= threshold].max() + values[values > threshold].min()) / 2
        )


@pytest.mark.thorough
def test_drawn_features_are_even_and_others_are_tried_when_they_cannot_split():
    X, y = numeric_table(0)
    models = [
        jt.DecisionTreeClassifier(max_features=1, max_depth=1, random_state=s) for s in range(200)
    ]
    shares = np.bincount([model.fit(X, y).tree_.feature[0] for model in models]) / 200
    np.testing.assert_allclose(shares, 0.25, atol=0.1)
    X[:, 1:] = 0
    assert jt.DecisionTreeClassifier(max_features=1, random_state=0).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("shrinkage", [0, 5])
def test_constrained_predictions_are_monotonic(shrinkage):
    X, y = numeric_table(2, class_count=0)
    model = jt.DecisionTreeRegressor(monotonic_cst=[1, -1, 0, 0], shrinkage=shrinkage).fit(X, y)
    for step in ([0.3, 0, 0, 0], [0, -0.3, 0, 0]):
        change = model.predict(X + step) - model.predict(X)
        assert change.min() >= -1e-12 and change.max() > 0


@pytest.mark.parametrize("class_count", [0, 2])
@pytest.mark.thorough
def test_blocks_and_few_valued_columns_on_a_larger_table(act_as_accelerator, class_count):
    X, y = numeric_table(0, 20_000, class_count, gaps=True)
    flags = np.where(np.isnan(X), np.nan, X > 0.3)
    X, options = (
        np.hstack([flags, X, np.rint(np.tanh(X[:, ::-1]))]),
        {"min_samples_leaf": 2, "max_depth": 40},
    )
    X = pd.DataFrame(X).assign(level=pd.Categorical(np.arange(len(y)) % 5))
    weight = np.random.default_rng(0).uniform(1, 2, len(y)) if class_count else None
    on_cpu = tree_for(class_count, max_bins=64, **options).fit(X, y, weight).tree_
    assert set(on_cpu.feature[on_cpu.is_split]) == set(range(13))
    act_as_accelerator()
    plain = tree_for(class_count, max_bins=64, **options).fit(X, y, weight).tree_
    reference.assert_same_tree(on_cpu, plain)


@pytest.mark.parametrize("scan", ["sorted", "dense"])
@pytest.mark.parametrize(("advantage", "winner"), [(1e-12, 0), (1e-10, 1)])
def test_gains_within_1e_11_of_the_impurity_are_tied(use_scan, scan, advantage, winner):
    use_scan(scan)
    X, y = [[0, 0], [1, 0], [0, 1], [1, 1]], [0, 1, 1 + advantage, 2]
    assert jt.DecisionTreeRegressor(max_depth=1).fit(X, y).tree_.feature[0] == winner


def test_a_tie_sends_gaps_right():
    X, y = [[1], [2], [np.nan], [np.nan]], [0, 1, 0, 1]
    assert jt.DecisionTreeClassifier(max_depth=1).fit(X, y).apply(X).tolist() == [1, 2, 2, 2]


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.thorough
def test_gains_updated_row_by_row_choose_as_the_sums_of_every_class_do(use_scan, criterion):
    """Over many blocks, with nodes that are nearly pure, where rounding would matter most."""
    X, y = numeric_table(0, 20_000, 12, distinct=100)
    y = np.where((X[:, 0] < 60) & (np.arange(len(y)) % 3000 > 0), 0, y)
    trees = []
    for scan in ("sorted", "dense"):
        use_scan(scan)
        trees.append(jt.DecisionTreeClassifier(criterion=criterion, max_depth=9).fit(X, y).tree_)
    reference.assert_same_tree(*trees)


@pytest.mark.parametrize(
    ("class_count", "columns", "gaps", "options"),
    [
        (2, 12, True, {}),
        (6, 70, False, {"min_samples_leaf": 3}),
        (0, 9, True, {"min_samples_leaf": 9, "max_bins": 8}),
        (3, 12, True, {"splitter": "random", "max_features": 4}),
        (0, 100, False, {"max_features": 33, "max_depth": 6}),
        (2, 12, False, {"class_weight": "balanced", "monotonic_cst": [1] + [0] * 13}),
    ],
)
@pytest.mark.thorough_after(1)
def test_reading_only_the_drawn_columns_finds_what_searching_all_does(
    use_scan, tune, class_count, columns, gaps, options
):
    """Tied and constant columns leave many nodes with no cut among those drawn."""
    X, y = numeric_table(0, 3000, class_count, gaps, distinct=20)
    X = pd.DataFrame(np.tile(X, 25)[:, :columns] // (1 + np.arange(columns) % 23))
    X[1] = np.random.default_rng(0).normal(size=len(X))
    X["text"], X["more text"] = X[0].astype(str), X[2].astype(str)
    model = tree_for(class_count, **{"max_features": 2, "random_state": 0} | options)
    tune(reads_drawn_columns=False)
    expected = model.fit(X, y).tree_
    for scan in ("sorted", "dense"):
        use_scan(scan)
        tune(reads_drawn_columns=True, node_block=8)  # so that some blocks sit out a turn
        with watching() as seen:
            reference.assert_same_tree(model.fit(X, y).tree_, expected)
        assert seen.plans()[0].drawn_count


@pytest.mark.thorough_after(2)
@pytest.mark.parametrize(
    ("scan", "class_count", "category_cells", "options"),
    [
        ("sorted", 2, 3 * 2 * 1024, {}),  # groups of three and two, which overlap
        ("dense", 2, 1 << 24, {}),
        ("dense", 0, 2 * 4 * 16 * 2, {}),
        ("both", 4, 1 << 24, {"criterion": "entropy"}),
        ("sorted", 0, 1 << 24, {"max_features": 3, "random_state": 0}),
        ("dense", 2, 1 << 24, {"splitter": "random", "random_state": 0}),
    ],
)
def test_categorical_columns_searched_together_give_the_tree_of_one_at_a_time(
    act_as_accelerator, use_scan, scan, class_count, category_cells, options
):
    X, y, weight = mixed_table(1, 900, class_count)
    X["twin"] = X["shade"]  # which ties with it at every node, and must never win
    X["b"], X["c"] = ((X[name] // 5).astype("category") for name in "bc")
    model = tree_for(class_count, max_bins=32, **options)
    weight = None if class_count == 2 else weight
    expected = model.fit(X, y, weight).tree_
    act_as_accelerator(category_cells=category_cells, category_window=64, fewest_block_rows=256)
    use_scan(scan)
    reference.assert_same_tree(model.fit(X, y, weight).tree_, expected)
    assert {1, 2, 4, 5} <= set(expected.feature)
    assert "random_state" in options or 6 not in expected.feature


@pytest.mark.thorough_after(1)
@pytest.mark.parametrize(("class_count", "one_lane_rows"), [(0, 512), (2, 512), (3, 1 << 21)])
def test_passes_over_one_lane_in_larger_blocks_give_the_same_tree(
    act_as_accelerator, class_count, one_lane_rows
):
    X, y = numeric_table(0, 1900, class_count, gaps=True)
    expected = tree_for(class_count).fit(X, y).tree_
    act_as_accelerator(fewest_block_rows=256, one_lane_rows=one_lane_rows)
    reference.assert_same_tree(tree_for(class_count).fit(X, y).tree_, expected)

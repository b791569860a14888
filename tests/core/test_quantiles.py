"""Trees whose leaves hold a median or another quantile."""

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics, tree
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

import jaxtree as jt
from tests import reference
from tests.tables import mixed_table, numeric_table


def quantile_tree(share, **parameters):
    return jt.DecisionTreeRegressor(criterion="quantile", quantile=share, **parameters)


def median_tree(**parameters):
    return jt.DecisionTreeRegressor(criterion="absolute_error", **parameters)


@pytest.mark.parametrize(("gaps", "weighted"), [(False, False), (True, True)])
def test_the_tree_is_the_plain_recursive_one(gaps, weighted):
    for seed, share in enumerate((0.5, 0.9, 0.25)):
        X, y = numeric_table(seed, 90, 0, gaps, distinct=12)
        y = np.floor(y * 4) if seed == 2 else y  # tied targets
        weight = np.random.default_rng(seed).integers(1, 9, len(y)) / 4
        weight = weight if weighted else np.ones(len(y))
        model = quantile_tree(share, min_samples_leaf=seed + 1)
        model.fit(X, y, weight if weighted else None)
        expected = reference.grow(X, y, weight, share, min_leaf=seed + 1)
        reference.assert_matches_reference(model.tree_, expected)


@pytest.mark.parametrize("options", [{}, {"ccp_alpha": 0.002}, {"monotonic_cst": [1, -1, 0, 0]}])
@pytest.mark.thorough_after(2)
def test_absolute_error_grows_scikit_learns_tree(options):
    """With weights no two cuts tie. Without, those on either side of a middle row often do."""
    X, y = numeric_table(0, 1000, 0)
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    options = {"criterion": "absolute_error", "max_depth": 4, "min_samples_leaf": 20} | options
    ours = jt.DecisionTreeRegressor(**options).fit(X, y, weight)
    theirs = tree.DecisionTreeRegressor(**options, random_state=0).fit(X, y, weight)
    assert ours.get_n_leaves() > 5
    reference.assert_matches_sklearn(ours.tree_, theirs.tree_)


def test_row_order_and_repeats_do_not_matter():
    X, y, _ = mixed_table(0, 300, 0)
    y, counts = np.floor(y * 3), np.random.default_rng(0).integers(0, 4, len(y))
    X = X.drop(columns="shade")  # what luck it is charged follows the rows, and not their weight
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(len(y)), counts))
    weighted = quantile_tree(0.75).fit(X, y, counts)
    repeated = quantile_tree(0.75).fit(X.iloc[rows], y[rows], np.ones(len(rows)))
    assert weighted.tree_.is_categorical.any()
    reference.assert_same_tree(weighted.tree_, repeated.tree_, exactly=False)


def test_levels_are_cut_in_the_order_of_their_medians():
    random = np.random.default_rng(0)
    codes = random.integers(7, size=400)
    y = random.permutation(7)[codes] + random.normal(size=400)
    y[np.flatnonzero(codes == codes[y.argmin()])[:3]] = 1e4  # its mean is now the highest
    X = pd.DataFrame({"level": np.array([None, *"abcdef"])[codes]})
    order = np.argsort([np.median(y[codes == code]) for code in range(7)])
    sides = (np.isin(codes, order[:count]) for count in range(1, 7))
    best = max(reference.gain_of(0.5, y, np.ones(400), left, 0) for left in sides)
    model = median_tree(max_depth=1).fit(X, y)
    assert np.abs(y - model.predict(X)).sum() == pytest.approx(
        np.abs(y - np.median(y)).sum() - 2 * best
    )


@pytest.mark.parametrize("wild", [9999, 1e15, -1e15])
def test_a_wild_target_changes_nothing_for_the_others(wild):
    X, y = numeric_table(0, 1000, 0)
    model = median_tree(max_depth=5, min_samples_leaf=10)
    y[0] = np.sign(wild) * 50
    expected = model.fit(X, y).predict(X)
    y[0] = wild
    errors = np.abs(y - model.fit(X, y).predict(X))
    assert errors[1:].mean() == pytest.approx(np.abs(y - expected)[1:].mean(), rel=1e-3)
    assert model.tree_.impurity[0] == pytest.approx(np.abs(y - np.median(y)).mean(), rel=1e-14)


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_the_targets_unit_does_not_matter(factor):
    X, y = numeric_table(0, 300, 0)
    plain, scaled = (median_tree(max_depth=5).fit(X, own).tree_ for own in (y, y * factor))
    np.testing.assert_array_equal(plain.threshold, scaled.threshold)


@pytest.mark.parametrize("criterion", ["quantile", "absolute_error"])
@pytest.mark.thorough_after(1)
def test_a_search_is_scored_by_the_criterions_own_loss(criterion):
    (X, y), alphas, folds = numeric_table(0, 300, 0), [0, 0.002, 0.01], KFold(3)
    options = {"criterion": criterion, "quantile": 0.9}
    pinball = metrics.make_scorer(metrics.mean_pinball_loss, alpha=0.9, greater_is_better=False)
    scoring = pinball if criterion == "quantile" else "neg_mean_absolute_error"
    ours = jt.DecisionTreeRegressorCV(alphas, folds, **options).fit(X, y)
    theirs = GridSearchCV(
        jt.DecisionTreeRegressor(**options), {"ccp_alpha": alphas}, scoring=scoring, cv=folds
    ).fit(X, y)
    np.testing.assert_allclose(*(own.cv_results_["mean_test_score"] for own in (ours, theirs)))
    low, high = ours.predict_interval(X).T
    assert ((low <= y) & (y <= high)).mean() > 0.85


def test_automatic_shrinkage_lowers_the_criterions_own_loss():
    X, y = numeric_table(0, 300, 0)
    search = jt.DecisionTreeRegressorCV([0], 3, criterion="quantile", quantile=0.9)
    best = search.set_params(shrinkage="auto").fit(X, y).best_score_
    for strength in np.array([0, 0.5, 2]) * search.shrinkage_:
        assert search.set_params(shrinkage=strength).fit(X, y).best_score_ <= best * (1 - 1e-3)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "options",
    [
        {"monotonic_cst": {"a": 1}, "max_features": 2},
        {"splitter": "random", "max_bins": 16},
        {"lookahead": 3, "max_depth": 3},
    ],
    ids=["constrained", "random", "lookahead"],
)
def test_every_way_of_growing_gives_the_same_tree(tune, act_as_accelerator, options):
    X, y, weight = mixed_table(0, 2500, 0)
    model = quantile_tree(0.8, random_state=0, min_samples_leaf=5, n_jobs=1, **options)
    expected = clone(model).fit(X, y, weight).tree_
    assert expected.n_leaves > 6 and expected.is_categorical.any()
    if "monotonic_cst" in options:
        tune(team_cells=1, team_columns=1, part_cells=1, part_rows=1)
        model.set_params(n_jobs=2).fit(X, y, weight)
        assert (model.predict(X.assign(a=X.a + 5)) >= model.predict(X)).all()
    elif "splitter" in options:
        act_as_accelerator()
        model.fit(X, y, weight)
    else:
        mesh = jax.make_mesh((2,), ("x",), devices=jax.devices("cpu")[:2])
        model.set_params(mesh=mesh).fit(X, y, weight)
        greedy = clone(model).set_params(lookahead=1, mesh=None).fit(X, y, weight).tree_
        assert expected.risk[expected.is_leaf].sum() <= greedy.risk[greedy.is_leaf].sum()
    reference.assert_same_tree(model.tree_, expected)


@pytest.mark.thorough
@pytest.mark.parametrize("options", [{}, {"monotonic_cst": {"a": 1}}], ids=["free", "constrained"])
def test_lanes_searched_together_give_the_tree_of_one_at_a_time(act_as_accelerator, options):
    X, y, weight = mixed_table(0, 900, 0)
    X["e"] = -X["c"] * X["b"]
    model = median_tree(min_samples_leaf=5, **options)
    expected = model.fit(X, y, weight).tree_
    act_as_accelerator(ranked_cells=3 * 1024, fewest_block_rows=256)  # two groups, which overlap
    reference.assert_same_tree(model.fit(X, y, weight).tree_, expected)
    assert {0, 1, 2, 3, 6} <= set(expected.feature)


@pytest.mark.thorough
def test_random_cuts_are_those_that_squared_error_draws():
    X, y = numeric_table(0, 300, 0, gaps=True)
    for seed in range(10):
        options = {"splitter": "random", "random_state": seed, "max_features": 1, "max_depth": 1}
        median, mean = median_tree(**options), jt.DecisionTreeRegressor(**options)
        assert median.fit(X, y).tree_.threshold[0] == mean.fit(X, y).tree_.threshold[0]


@pytest.mark.thorough
def test_a_forest_is_the_same_in_one_batch_and_covers_its_quantile(act_as_accelerator):
    X, y = numeric_table(0, 1000, 0)
    forest = jt.RandomForestRegressor(8, criterion="quantile", quantile=0.9, random_state=0)
    expected = forest.fit(X, y).predict(X)
    new, truth = numeric_table(1, 1000, 0)
    assert 0.85 < (truth <= forest.predict(new)).mean() < 0.95
    act_as_accelerator()
    np.testing.assert_array_equal(forest.fit(X, y).predict(X), expected)


@pytest.mark.thorough
def test_the_core_grows_the_estimators_tree():
    X, y = numeric_table(0, 200, 0, distinct=20)
    binned = jt.core.bin_features(X)
    with jax.enable_x64(True):
        grown = jt.core.grow_tree(binned, y, criterion="quantile", quantile=0.3, max_depth=4)
        predicted = jt.core.predict(grown, binned)[:, 0]
    np.testing.assert_array_equal(predicted, quantile_tree(0.3, max_depth=4).fit(X, y).predict(X))

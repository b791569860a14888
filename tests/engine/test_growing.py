"""A batch's trees against the same trees grown alone by an estimator."""

import jax
import numpy as np
import pandas as pd
import pytest

import jaxtree as jt
from jaxtree.core.growth.nodes import as_top_splits
from jaxtree.core.growth.plan import Weighing
from jaxtree.engine.coding import code_dataset
from jaxtree.engine.growing import grow
from jaxtree.engine.layout import Batch, plan_layout
from jaxtree.engine.prediction import Grove, find_leaves
from jaxtree.engine.steps import stacked
from jaxtree.estimators.training import in_data_units, read_training
from jaxtree.inputs.features import match_table
from tests.reference import assert_same_tree
from tests.tables import mixed_table, numeric_table
from tests.watching import watching


def grown(model, X, y, counts, changes, group_size=None):
    """Each tree with coded thresholds, and with values."""
    with jax.enable_x64(True):
        dataset, recipe = read_training(model, X, y, None)
        coded = code_dataset(dataset, recipe.max_bins)
        rules = [recipe.rules._replace(**own) for own in changes]
        batch = Batch(
            rules,
            lambda own: stacked([coded.placement.place(counts[i], counts.dtype) for i in own]),
            counts.dtype != bool,
        )
        layout = plan_layout(coded, recipe.method, batch)
        layout = layout._replace(group_size=group_size or layout.group_size)
        trees = list(grow(coded, recipe.method, batch, layout, lambda _: None, lambda _, own: own))
        return trees, in_data_units(coded, recipe, trees)


@pytest.mark.parametrize("group_size", [None, 2, 3])
@pytest.mark.thorough_after(1)
def test_each_tree_has_its_own_counts_seed_and_rules(act_as_accelerator, group_size):
    X, y = numeric_table(0, 900, 3, gaps=True, distinct=12)
    counts = np.random.default_rng(0).poisson(1, (3, len(y))).astype(np.int32)
    options = [{"max_depth": 1}, {"min_samples_leaf": 9}, {"min_impurity_decrease": 0.002}]
    alone = [
        jt.DecisionTreeClassifier(max_features=2, random_state=seed, **own).fit(X, y, counts[seed])
        for seed, own in enumerate(options)
    ]
    seeds = [np.random.RandomState(seed).randint(2**31) for seed in range(3)]
    changes = [own | {"seed": seed} for own, seed in zip(options, seeds, strict=True)]
    if group_size:
        act_as_accelerator(always_sorted_rows=0, dense_stages=((4, 8),))
    with watching() as seen:
        _, trees = grown(
            jt.DecisionTreeClassifier(max_features=2), X, y, counts, changes, group_size
        )
    assert {plan.weighing for plan in seen.plans()} == {Weighing.COUNTS}
    for tree, model in zip(trees, alone, strict=True):
        assert_same_tree(tree, model.tree_)
    leaves = find_leaves(Grove(trees), match_table(X, alone[0].schema_, "a batch"))
    np.testing.assert_array_equal(leaves.T, [model.apply(X) for model in alone])


@pytest.mark.parametrize("accelerator", [False, True])
@pytest.mark.thorough
def test_below_its_fixed_top_splits_a_tree_grows_as_on_each_side_alone(
    act_as_accelerator, accelerator
):
    X, y, _ = mixed_table(0)
    everyone, model = np.ones((2, len(y)), bool), jt.DecisionTreeClassifier()
    tops = []
    for other in (X["d"] > 20, X["shape"] == "flat"):  # splits that y itself would not choose
        tops += grown(model, X, other, everyone, [{"max_depth": 1}])[0]
    if accelerator:
        act_as_accelerator(always_sorted_rows=0, dense_stages=((4, 4),))
    changes = [{"top_splits": as_top_splits(top, 8)} for top in tops]
    _, trees = grown(model, X, y, everyone, changes)
    assert [tree.feature[0] for tree in trees] == [3, 5]
    for tree in trees:
        model = jt.DecisionTreeClassifier().fit(X, y)
        table = match_table(X, model.schema_, "a batch")
        leaves = find_leaves(tree, table)
        side = leaves.copy()
        while (side > 2).any():
            side = np.where(side > 2, tree.parent[side], side)
        for rows in (side == 1, side == 2):
            alone = model.fit(X, y, rows * 1.0).apply(X[rows])
            np.testing.assert_array_equal(pd.factorize(alone)[0], pd.factorize(leaves[rows])[0])


@pytest.mark.parametrize(
    ("class_count", "weighted", "options", "scans"),
    [
        (2, False, {"max_bins": 32}, ["SUBTRACTING", "SORTED"]),
        (4, False, {"max_bins": 32, "max_leaf_nodes": 9}, ["SUBTRACTING", "SORTED"]),
        (2, True, {"class_weight": "balanced"}, ["SORTED"]),
        (0, False, {"max_bins": 32, "monotonic_cst": {"a": 1}}, ["DENSE", "SORTED"]),
        (2, False, {"splitter": "random", "random_state": 0}, ["DENSE"]),
    ],
)
@pytest.mark.thorough
def test_a_search_grown_as_one_group_is_the_cpus(
    act_as_accelerator, class_count, weighted, options, scans
):
    X, y, weight = mixed_table(0, 900, class_count)
    X["a"] += np.random.default_rng(0).random(900)
    kind = jt.DecisionTreeClassifierCV if class_count else jt.DecisionTreeRegressorCV
    data, costs = (X, y, weight if weighted else None), jt.Costs.binary(fn=[1, 5], fp=1)
    is_swept = class_count == 2 and not weighted
    expected = kind(cv=3, **options).fit(*data)
    swept = is_swept and jt.sweep_costs(expected, X, y, costs).to_frame()
    act_as_accelerator(dense_stages=((4, 4), (32, 32)))
    with watching() as seen:
        found = kind(cv=3, **options).fit(*data)
    assert seen.scans() == scans
    assert seen.names().count("first_stage") == 1
    assert_same_tree(found.tree_, expected.tree_)
    np.testing.assert_equal(found.cv_results_, expected.cv_results_)
    if is_swept:
        pd.testing.assert_frame_equal(
            jt.sweep_costs(found, X, y, costs).to_frame(), swept, check_exact=True
        )

import jax
import numpy as np
import pandas as pd
import pytest

import jaxtree as jt
from tests.reference import assert_same_tree
from tests.tables import mixed_table, numeric_table


def mesh_of(count):
    if len(jax.devices()) < count:
        pytest.skip(f"needs {count} devices")
    return jax.make_mesh((2, 2), ("x", "y")) if count == 4 else jax.make_mesh((count,), ("x",))


@pytest.mark.parametrize("max_bins", [None, 16])
@pytest.mark.parametrize("device_count", [3, 4])
@pytest.mark.thorough
def test_the_tree_the_scores_and_the_sweep_are_identical(device_count, max_bins):
    X, y, weight = mixed_table(0, 1001)
    X["a"] += np.random.default_rng(0).random(1001)
    costs = jt.Costs.binary(fn=[1, 3, 9], fp=2)
    one, many = (
        jt.DecisionTreeClassifierCV(
            max_bins=max_bins, cv=3 if max_bins else None, mesh=mesh_of(count)
        )
        for count in (1, device_count)
    )
    assert_same_tree(one.fit(X, y, weight).tree_, many.fit(X, y, weight).tree_)
    np.testing.assert_equal(one.cv_results_, many.cv_results_)
    frames = (jt.sweep_costs(search, X, y, costs, weight).to_frame() for search in (one, many))
    pd.testing.assert_frame_equal(*frames, check_exact=True)
    full = (
        jt.DecisionTreeClassifier(max_bins=max_bins, mesh=s.mesh).fit(X, y, weight).tree_
        for s in (one, many)
    )
    assert_same_tree(*full)


@pytest.mark.thorough
def test_regression_with_random_and_constrained_splits():
    X, y, weight = mixed_table(1, 1001, 0)
    options = {
        "splitter": "random",
        "max_features": 4,
        "random_state": 0,
        "monotonic_cst": {"a": 1},
    }
    one, many = (
        jt.DecisionTreeRegressorCV(
            [0, 0.01], 2, "neg_mean_absolute_error", max_bins=16, mesh=mesh, **options
        ).fit(X, y, weight)
        for mesh in (None, mesh_of(3))
    )
    assert_same_tree(one.tree_, many.tree_)
    np.testing.assert_equal(one.cv_results_, many.cv_results_)


@pytest.mark.parametrize(("accelerator", "max_bins"), [(False, 255), (True, 255), (True, None)])
@pytest.mark.thorough
def test_sharded_input_is_used_where_it_lies(act_as_accelerator, accelerator, max_bins):
    X, y = numeric_table(0, 1000, gaps=True)
    expected = jt.DecisionTreeClassifier(max_bins=max_bins, class_weight="balanced").fit(X, y)
    if accelerator:
        act_as_accelerator()
    by_row = jax.NamedSharding(mesh_of(4), jax.P(("y", "x")))
    X_sharded, y_sharded = jax.device_put((X.astype(np.float32), y), by_row)
    model = jt.DecisionTreeClassifier(**expected.get_params()).fit(X_sharded, y_sharded)
    assert_same_tree(model.tree_, expected.tree_)
    probabilities = model.predict_proba(X_sharded)
    assert probabilities.sharding.is_equivalent_to(by_row, 2)
    np.testing.assert_array_equal(probabilities, expected.predict_proba(X))


@pytest.mark.thorough
def test_a_group_of_trees_grows_together_on_a_mesh(act_as_accelerator):
    X, y, _ = mixed_table(0, 1001)
    expected = jt.DecisionTreeClassifierCV(max_bins=16, cv=2).fit(X, y)
    act_as_accelerator(dense_stages=((4, 4), (8, 8)))
    found = jt.DecisionTreeClassifierCV(max_bins=16, cv=2, mesh=mesh_of(3)).fit(X, y)
    assert_same_tree(found.tree_, expected.tree_)
    np.testing.assert_equal(found.cv_results_, expected.cv_results_)


def test_a_callers_own_mesh_changes_nothing():
    X, y = numeric_table(0)
    search = jt.DecisionTreeClassifierCV(cv=2)
    expected, rows = search.fit(X, y).prune(0.05).predict_proba(X), jax.numpy.asarray(X)
    with jax.set_mesh(mesh_of(3)):
        found = search.fit(X, y).prune(0.05).predict_proba(rows)
    np.testing.assert_allclose(found, expected, 1e-6)

"""Each kind of model, fitted on an accelerator, is the one that the CPU fits."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.base import clone

import jaxtree as jt
from tests.tables import mixed_table, numeric_table

ROWS = 60_000
COSTS = jt.Costs.binary(fn=5, fp=1)
# A model, its number of classes, and whether its table has text and weights.
CASES = {
    "exact": (jt.DecisionTreeClassifier(), 2, False),
    "binned": (jt.DecisionTreeClassifier(max_bins=255), 2, False),
    "entropy": (jt.DecisionTreeClassifier(criterion="entropy", max_bins=255), 5, True),
    "numbers": (jt.DecisionTreeRegressor(min_samples_leaf=3), 0, False),
    "weighted numbers": (jt.DecisionTreeRegressor(max_bins=255, max_depth=12), 0, True),
    "poisson": (jt.DecisionTreeRegressor(criterion="poisson", max_depth=8), 0, False),
    "absolute error": (jt.DecisionTreeRegressor(criterion="absolute_error", max_depth=6), 0, True),
    "monotonic": (jt.DecisionTreeRegressor(monotonic_cst=[1, 0, 0, 0], max_depth=8), 0, False),
    "best first": (jt.DecisionTreeClassifier(max_leaf_nodes=40, max_bins=64), 3, False),
    "lookahead": (jt.DecisionTreeClassifier(lookahead=4, max_depth=3, max_bins=255), 2, False),
    "search by cost": (jt.DecisionTreeClassifierCV(costs=COSTS, cv=3, max_bins=255), 2, False),
    "search": (jt.DecisionTreeRegressorCV(cv=3), 0, True),
    "forest": (jt.RandomForestClassifier(4, random_state=0), 2, False),
    "extra trees": (jt.ExtraTreesRegressor(3, max_depth=8, random_state=0), 0, False),
}


@pytest.fixture(autouse=True)
def needs_a_card():
    if jax.default_backend() == "cpu":
        pytest.skip("needs an accelerator")


@pytest.mark.parametrize("case", CASES)
def test_the_card_fits_the_cpus_model(case):
    model, class_count, is_mixed = CASES[case]
    if is_mixed:
        X, y, weight = mixed_table(0, ROWS, class_count)
    else:
        (X, y), weight = numeric_table(0, ROWS, class_count, gaps=True), None
        X = np.column_stack([X[:, :3], X[:, 3].round(1)]).astype(np.float32)
    with jax.default_device("cpu"):
        expected = clone(model).fit(X, y, sample_weight=weight)
        predicted = expected.predict(X)
    given = X if is_mixed else jnp.asarray(X)
    found = clone(model).fit(given, y, sample_weight=weight)

    members = (getattr(fitted, "estimators_", [fitted]) for fitted in (found, expected))
    for ours, theirs in zip(*members, strict=True):
        for field in ("children_left", "feature", "threshold", "missing_go_to_left", "level_set"):
            np.testing.assert_array_equal(getattr(ours.tree_, field), getattr(theirs.tree_, field))
        for field in ("value", "impurity", "weighted_n_node_samples"):
            one, other = getattr(ours.tree_, field), getattr(theirs.tree_, field)
            np.testing.assert_allclose(one, other, rtol=1e-9, atol=1e-12, err_msg=field)
    np.testing.assert_allclose(found.predict(given), predicted, rtol=1e-6)
    if hasattr(found, "cv_results_"):
        scores = (fitted.cv_results_["mean_test_score"] for fitted in (found, expected))
        np.testing.assert_allclose(*scores, rtol=1e-9)


def test_a_later_process_loads_the_cards_programs_from_disk(tmp_path):
    script = """
import jax, numpy as np, jaxtree as jt
X = np.random.default_rng(0).random((200_000, 4), np.float32)
with jax.log_compiles():
    jt.DecisionTreeClassifier(max_depth=2).fit(X, X[:, 0] > 0.5)
"""
    environment = os.environ | {"JAXTREE_CACHE_DIR": str(tmp_path), "JAX_COMPILATION_CACHE_DIR": ""}
    command = [sys.executable, "-c", script]
    first, later = (
        subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr
        for _ in range(2)
    )
    assert "first_stage" in first
    assert "first_stage" not in later and "Symbols not found" not in later


@pytest.mark.parametrize("place", [np.asarray, np.asfortranarray, jnp.asarray])
def test_the_card_predicts_as_the_cpu_does_and_refuses_infinity(place):
    X, y = numeric_table(0, 1_100_000, gaps=True)
    X = X.astype(np.float32)
    for model in (jt.DecisionTreeClassifier(), jt.RandomForestClassifier(2, random_state=0)):
        with jax.default_device("cpu"):
            expected = model.fit(X[:3000], y[:3000]).predict(X)
        np.testing.assert_array_equal(model.predict(place(X)), expected)
        spoilt = X.copy()
        spoilt[-2, 1] = np.inf
        with pytest.raises(
            ValueError, match=r"'feature_1' contains infinity, first in row 1099998"
        ):
            model.predict(place(spoilt))

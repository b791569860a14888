import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxtree as jt
from jaxtree.explanations import shapley
from tests.tables import mixed_table, numeric_table


def by_definition(model, X):
    """Shapley's sum over all sets of columns. Only `apply` says which way a row goes."""
    tree, count = model.tree_, X.shape[1]
    weight, goes_left = tree.weighted_n_node_samples, {}
    for node in np.flatnonzero(tree.is_split):
        stump = jax.tree.map(lambda array, node=node: array[[node, node, node]], tree)
        model.tree_ = stump.replace(children_left=np.array([1, -1, -1], np.int32))
        goes_left[node] = model.apply(X)[:, None] == 1
    model.tree_ = tree

    def expected(known, node=0):
        if (left := tree.children_left[node]) < 0:
            return np.tile(tree.value[node], (len(X), 1))
        share = goes_left[node] if tree.feature[node] in known else weight[left] / weight[node]
        return share * expected(known, left) + (1 - share) * expected(known, left + 1)

    sets = [set(s) for size in range(count + 1) for s in itertools.combinations(range(count), size)]
    worth = {frozenset(known): expected(known) for known in sets}
    values = np.zeros((len(X), count, tree.value.shape[1]))
    for known, before in worth.items():
        for column in set(range(count)) - known:
            chance = 1 / (count * math.comb(count - 1, len(known)))
            values[:, column] += chance * (worth[known | {column}] - before)
    return values, worth[frozenset()]


def assert_as_defined(model, X):
    found, (values, base) = jt.shap_values(model, X), by_definition(model, X)
    if not hasattr(model, "classes_"):
        values, base = values[..., 0], base[..., 0]
    np.testing.assert_allclose(found.values, values, atol=1e-12, strict=True)
    np.testing.assert_allclose(found.base_values, base, atol=1e-12, strict=True)


@pytest.mark.thorough_after(1)
@pytest.mark.parametrize(
    ("model", "class_count"),
    [
        (jt.DecisionTreeClassifier(costs=jt.Costs.binary(fn=5, fp=1), shrinkage=10), 2),
        (jt.DecisionTreeClassifier(), 3),
        (jt.DecisionTreeRegressor(shrinkage=3, monotonic_cst={"b": 1}), 0),
        (jt.DecisionTreeRegressorCV(cv=3), 0),
    ],
)
@pytest.mark.filterwarnings("ignore:.*level")
def test_categories_gaps_and_weights_match_the_definition(model, class_count):
    X, y, weights = mixed_table(0, class_count=class_count)
    new = mixed_table(1, 60)[0]
    new.loc[:5, "shade"], new.loc[4:9, "b"] = "unseen", np.nan
    for table in (X, new):
        table["d"] = pd.cut(table["d"], np.arange(-1, 41, 8))
    assert_as_defined(model.set_params(max_depth=6).fit(X, y, weights), new)


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:.*level")
def test_wide_integers_and_many_levels_match_the_definition():
    random = np.random.default_rng(0)
    steps, codes = random.integers(12, size=900), random.integers(70, size=900)
    X = pd.DataFrame({"id": 2**62 + steps, "town": [f"t{code}" for code in codes]})
    X.loc[:30, "town"] = [f"rare{row}" for row in range(31)]
    model = jt.DecisionTreeRegressor(max_depth=5).fit(X, steps % 3 + codes % 4)
    assert_as_defined(model, X[:100])


@pytest.mark.thorough
@pytest.mark.parametrize("class_count", [0, 2, 4])
def test_full_trees_match_the_shap_package(class_count):
    import shap

    X, y = numeric_table(0, 2500, class_count, gaps=True)
    X = np.c_[X, numeric_table(1, 2500)[0]].astype(np.float32)
    model = (jt.DecisionTreeClassifier if class_count else jt.DecisionTreeRegressor)().fit(X, y)
    theirs, ours = shap.TreeExplainer(model.to_sklearn())(X), jt.shap_values(model, X)
    np.testing.assert_allclose(ours.values, theirs.values, atol=1e-10, strict=True)
    np.testing.assert_allclose(ours.base_values, theirs.base_values, atol=1e-10)
    np.testing.assert_array_equal(jt.shap_values(model.set_params(n_jobs=1), X).values, ours.values)


@pytest.mark.thorough
def test_a_path_through_many_columns_stays_accurate():
    X, y = np.eye(120), 1.2 ** -np.arange(120.0) * (-1) ** np.arange(120)
    model = jt.DecisionTreeRegressor().fit(X, y)
    assert model.get_depth() > 100
    found = jt.shap_values(model, X)
    np.testing.assert_allclose(found.base_values + found.values.sum(axis=1), y, atol=1e-12)


@pytest.mark.thorough
def test_a_tree_thousands_of_levels_deep(deep_model):
    X = pd.DataFrame({"x": np.arange(2500)})
    expected = deep_model.predict_proba(X) - 0.5
    np.testing.assert_allclose(jt.shap_values(deep_model, X).values[:, 0], expected, atol=1e-12)


def test_several_trees_give_the_mean_of_their_values(monkeypatch):
    X, y = numeric_table(0, 100)
    models = [jt.DecisionTreeClassifier(max_depth=depth).fit(X, y) for depth in (1, 3)]
    each = [jt.shap_values(model, X).values for model in models]
    ensemble = shapley.Ensemble(models[0], [model.tree_ for model in models])
    monkeypatch.setattr(shapley, "read_ensemble", lambda _: ensemble)
    np.testing.assert_allclose(jt.shap_values(None, X).values, np.mean(each, axis=0), atol=1e-15)


@pytest.mark.thorough
def test_jax_arrays_and_an_accelerators_blocks(act_as_accelerator):
    X, y = numeric_table(0)
    model = jt.DecisionTreeClassifier(max_depth=4).fit(X, y)
    expected = jt.shap_values(model, X).values
    act_as_accelerator(explained_cells=1 << 12)
    found = jt.shap_values(model, jnp.asarray(X))
    assert isinstance(found.values, jax.Array) and found.base_values.dtype == np.float32
    np.testing.assert_allclose(found.values, expected, atol=1e-6)


def test_a_lone_leaf_and_refusals():
    model = jt.DecisionTreeRegressor().fit([[0], [0]], [1, 2])
    found = jt.shap_values(model, [[3]])
    assert (found.values.tolist(), found.base_values.tolist()) == ([[0]], [1.5])
    with pytest.raises(ValueError, match="infinity"):
        jt.shap_values(model, [[np.inf]])
    with pytest.raises(ValueError, match="earlier steps"):
        jt.shap_values(make_pipeline(StandardScaler(), model).fit([[0], [1]], [1, 2]), [[0]])

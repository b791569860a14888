"""Rules and SHAP values of several outputs."""

import copy

import numpy as np
import pytest

import jaxtree as jt
from tests.explanations.test_shapley import by_definition
from tests.several_outputs import AWKWARD, X, fitted


@pytest.mark.parametrize("name", ["numbers", "classes"])
def test_rules_and_explanations_have_columns_for_each_output(name):
    model = fitted(name)
    found = model.explain(X)
    np.testing.assert_array_equal(found.filter(like="prediction_"), model.predict(X))
    shared = found.columns.drop("leaf")
    np.testing.assert_array_equal(model.rules().loc[found.leaf, shared], found[shared])
    assert found.columns[3] == f"prediction_{AWKWARD}"
    if name == "classes":
        np.testing.assert_array_equal(found["probability_size_20"], model.predict_proba(X)[0][:, 2])


@pytest.mark.parametrize("name", ["numbers", "classes"])
def test_each_outputs_shap_values_match_the_definition(name):
    model = fitted(name)
    found, tree = jt.shap_values(model, X), model.tree_
    for place, count in enumerate(tree.n_classes):
        alone = copy.copy(model)
        alone.tree_ = tree.replace(value=tree.value[:, place, :count], class_counts=())
        own = place if name == "classes" else np.s_[..., place : place + 1]
        values, base = by_definition(alone, X)
        np.testing.assert_allclose(found.values[own], values, atol=1e-12, strict=True)
        np.testing.assert_allclose(found.base_values[own], base, atol=1e-12, strict=True)


def test_a_forests_shap_values_add_up_to_each_output():
    forest = fitted("forest of numbers")
    found = jt.shap_values(forest, X)
    np.testing.assert_allclose(found.base_values + found.values.sum(1), forest.predict(X))

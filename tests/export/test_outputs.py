"""Exports of several outputs, and of quantiles."""

import copy

import numpy as np
import pytest
from sklearn import tree as sklearn_tree
from sklearn.base import clone

import jaxtree as jt
from tests.export.test_sql import in_duckdb
from tests.several_outputs import AWKWARD, CLASSES, NAMES, NUMBERS, X, fitted, with_many_outputs


def test_the_text_of_numbers_is_scikit_learns():
    rival = sklearn_tree.DecisionTreeRegressor(max_depth=3, random_state=0).fit(X, NUMBERS)
    assert jt.export_text(fitted("numbers")) == sklearn_tree.export_text(
        rival, feature_names=X.columns
    )


def test_the_text_lists_a_class_and_its_weights_for_each_output():
    model = fitted("classes")
    assert "class: [20, 'yes, <i>']" in jt.export_text(model)
    text = jt.export_text(model, class_names=[list("SML"), ["off", "on"]], show_weights=True)
    leaf = np.flatnonzero(model.tree_.is_leaf)[0]
    weights = model.tree_.value[leaf] * model.tree_.weighted_n_node_samples[leaf]
    assert "weights: [[{:.2f}, {:.2f}, {:.2f}], [{:.2f}, {:.2f}]]".format(*weights.flat) in text
    assert "class: [L, on]" in text
    with pytest.raises(ValueError, match="a list of names for each of the 2 outputs"):
        jt.export_text(model, class_names=["off", "on"])


def test_a_frame_has_columns_for_each_output_in_their_own_types():
    model = fitted("classes")
    rows = model.to_frame().loc[model.apply(X)]
    assert rows["prediction_size"].dtype == CLASSES["size"].dtype
    np.testing.assert_array_equal(rows.filter(like="prediction_"), model.predict(X))
    np.testing.assert_array_equal(
        rows.filter(like="probability_"), np.hstack(model.predict_proba(X))
    )


def test_columns_that_would_share_a_name_are_refused():
    model = copy.copy(fitted("classes"))
    model.output_names_, model.classes_ = ("a_b", "a"), [np.array([*"cde"]), np.array(["b_c", "f"])]
    with pytest.raises(ValueError, match="Two columns would be called 'probability_a_b_c'"):
        model.to_frame()


@pytest.mark.parametrize("name", ["numbers", "classes"])
def test_sql_gives_the_chosen_output(name):
    model = fitted(name)
    for target, place in (0, 0), (AWKWARD, 1), (-1, 1):
        found = in_duckdb(jt.export_sql(model, target=target), X)
        assert found == model.predict(X)[:, place].tolist()
    assert in_duckdb(jt.export_sql(model, output="leaf"), X) == model.apply(X).tolist()
    with pytest.raises(ValueError, match=r"one output.*target="):
        jt.export_sql(model)
    for wrong in "other", 2:
        with pytest.raises(ValueError, match="target must be one of the outputs"):
            jt.export_sql(model, target=wrong)


def test_sql_gives_one_outputs_probability():
    model = fitted("classes")
    expression = jt.export_sql(model, output="probability", target="size", pos_label=10)
    assert in_duckdb(expression, X) == model.predict_proba(X)[0][:, 1].tolist()


def test_graphviz_names_the_first_outputs_and_the_loss():
    dot = jt.export_graphviz(fitted("classes"), filled=True, special_characters=True)
    assert "class[&lt;b&gt;&quot;$x$] = yes, &lt;i&gt;" in dot
    dot = jt.export_graphviz(with_many_outputs(), filled=True)
    assert f"value[day 2] = {NUMBERS['price'].mean():.3f}" in dot
    assert "day 4" not in dot
    assert "The first 4 of 20 outputs are shown." in dot
    assert "pinball_loss = " in jt.export_graphviz(fitted("quantile"))


@pytest.mark.parametrize("name", NAMES)
def test_scikit_learns_twin_predicts_the_same(name):
    model = fitted(name)
    twin = model.to_sklearn()
    assert twin.n_outputs_ == model.n_outputs_
    if "classes" in name:
        np.testing.assert_array_equal(twin.predict(X), model.predict(X), strict=True)
        for found, own in zip(twin.predict_proba(X), model.predict_proba(X), strict=True):
            np.testing.assert_allclose(found, own, strict=True)
    else:
        np.testing.assert_allclose(twin.predict(X), model.predict(X), strict=True)
        clone(twin).set_params(max_depth=1).fit(X, NUMBERS)  # its parameters are valid

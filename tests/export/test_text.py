import numpy as np
import pandas as pd
import pytest
from sklearn import tree as sklearn_tree
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxtree as jt


def rules(model, **options):
    return [line.lstrip("|- ") for line in jt.export_text(model, **options).splitlines()]


def stump(column, y=(0, 0, 1, 1)):
    return jt.DecisionTreeClassifier().fit(pd.DataFrame({"x": column}), list(y))


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_depth": 0},
        {"max_depth": 2, "spacing": 1, "decimals": 4, "show_weights": True},
        {"feature_names": pd.Index(["a", "b", "c"]), "class_names": ["x", "y", "z"], "decimals": 0},
    ],
)
def test_numeric_trees_print_as_in_scikit_learn(name, options):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(400, 3)).astype(np.float32), random.uniform(1, 2, 400)
    y = X[:, 0] + X[:, 1] ** 2 + random.normal(size=400)
    y = np.digitize(y, [0, 2]) if "Classifier" in name else y
    ours, theirs = (
        getattr(library, name)(max_depth=4, min_samples_leaf=20).fit(X, y, weights)
        for library in (jt, sklearn_tree)
    )
    assert jt.export_text(ours, **options) == sklearn_tree.export_text(theirs, **options)


@pytest.mark.parametrize(
    ("column", "left", "right"),
    [
        ([5, 5, np.nan, np.nan], "x is not missing", "x is missing"),
        ([1, np.nan, 2, 3], "x <= 1.50 or missing", "x >  1.50"),
        ([1, 2, 3, np.nan], "x <= 2.50", "x >  2.50 or missing"),
        (pd.Categorical(list("dcaa"), list("dca"), ordered=True), "x <= c", "x >  c"),
        (pd.cut([1, 2, 70, 80], [0, 60, 90]), "x <= '(0, 60]'", "x >  '(0, 60]'"),
        (2**60 + np.arange(4), f"x <= {2**60 + 1}.50", f"x >  {2**60 + 1}.50"),
        (pd.date_range("2024-03-01", periods=4).date, "x <= 2024-03-02", "x >  2024-03-02"),
        (
            pd.date_range("2024-03-01", periods=4, freq="h", tz="Europe/Paris"),
            "x <= 2024-03-01 01:30:00+01:00",
            "x >  2024-03-01 01:30:00+01:00",
        ),
    ],
)
def test_splits_read_in_the_columns_own_terms(column, left, right):
    assert rules(stump(column)) == [left, "class: 0", right, "class: 1"]


def test_levels_are_named_and_cannot_break_the_layout():
    lines = rules(stump(["a", "b, c", "d\ne", ""]))
    assert dict(zip(lines[::2], lines[1::2], strict=True)) == {
        "x in {a, 'b, c'}": "class: 0",
        "x in {'', 'd\\ne'}": "class: 1",
    }


def test_the_side_with_gaps_takes_every_other_level():
    lines = rules(stump(["a", None, "b", "b"]))
    assert dict(zip(lines[::2], lines[1::2], strict=True)) == {
        "x not in {b} or missing": "class: 0",
        "x in {b}": "class: 1",
    }


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ((0, 1, 1), {"x in {guest}": "class: 0", "x not in {guest} or missing": "class: 1"}),
        ((0, 1, 0), {"x in {guest} or missing": "class: 0", "x not in {guest}": "class: 1"}),
        ((0, 0, 1), {"x is not missing": "class: 0", "x is missing": "class: 1"}),
    ],
)
def test_levels_that_were_not_learnt_read_as_the_rest(labels, expected):
    X = pd.DataFrame({"x": ["guest"] * 20 + [f"person {row}" for row in range(40)] + [None] * 9})
    lines = rules(jt.DecisionTreeClassifier().fit(X, np.repeat(labels, [20, 40, 9])))
    assert dict(zip(lines[::2], lines[1::2], strict=True)) == expected


@pytest.mark.thorough
def test_a_long_set_of_levels_is_cut_short_unless_asked_for():
    codes = np.repeat(np.arange(100), 10)
    X = pd.DataFrame({"x": [f"shop {code}" for code in codes]})
    model = jt.DecisionTreeClassifier().fit(X, codes % 2)
    short, whole = rules(model)[0], rules(model, max_levels=None)[0]
    assert short.count(",") == 32 and "... 18 more}" in short
    assert whole.count(",") == 49 and "more" not in whole


@pytest.mark.thorough
def test_levels_sent_elsewhere_are_not_listed_again():
    model = jt.DecisionTreeRegressor().fit(pd.DataFrame({"x": list("aabc")}), [0, 0, 10, 11])
    tests = {line for line in rules(model) if line.startswith("x")}
    assert tests == {"x in {a}", "x in {b, c}", "x in {b}", "x in {c}"}


def test_leaves_show_the_class_that_costs_choose():
    model = jt.DecisionTreeClassifier(costs=jt.Costs.binary(fn=10, fp=1))
    assert rules(model.fit([[0]] * 4, [0, 0, 0, 1])) == ["class: 1"]


def test_a_tree_thousands_of_levels_deep_prints(deep_model):
    lines = rules(deep_model, max_depth=None)
    assert sum(line.startswith("class") for line in lines) == deep_model.get_n_leaves()


def test_the_tree_is_found_in_a_pipeline_and_a_grid_search():
    X = pd.DataFrame({"age": [1.0, 2, 3, 4]})
    pipeline = make_pipeline(StandardScaler(), jt.DecisionTreeClassifier())
    search = GridSearchCV(pipeline, {}, cv=2).fit(X, [0, 0, 1, 1])
    assert rules(search)[0] == "age <= 0.00"


def test_bad_input_is_named():
    model = stump([1, 2, 3, 4])
    with pytest.raises(NotFittedError):
        jt.export_text(jt.DecisionTreeClassifier())
    with pytest.raises(TypeError, match="sklearn DecisionTreeClassifier"):
        jt.export_text(sklearn_tree.DecisionTreeClassifier().fit([[0]], [0]))
    for options in [{"feature_names": ["a", "b"]}, {"class_names": ["a"]}, {"spacing": 0}]:
        with pytest.raises(ValueError, match=next(iter(options))):
            jt.export_text(model, **options)

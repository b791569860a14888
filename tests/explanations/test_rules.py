import operator
import re

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import jaxtree as jt
from tests.tables import mixed_table, numeric_table

SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def selects(rule, frame):
    """Reads a rule as the docs say to, from its text alone."""
    conditions = rule.split(" and ")
    columns, masks = zip(*(meets(condition, frame) for condition in conditions), strict=True)
    assert len(set(columns)) == len(columns)
    return np.all(masks, axis=0)


def meets(condition, frame):
    if match := re.fullmatch(r"(\w+) is (missing or )?(not |neither )?(.*)", condition):
        name, takes_gaps, is_denied, listed = match.groups()
        words = ["missing" if pd.isna(value) else str(value) for value in frame[name]]
        is_listed = np.isin(words, re.split(", | or | nor ", listed))
        if is_denied:
            return name, np.where(frame[name].isna(), bool(takes_gaps), ~is_listed)
        return name, is_listed
    pattern = r"(?:(.+) (<=?) )?([a-z]+) ([<>]=?) (.+?)( or missing)?"
    low, low_sign, name, sign, bound, takes_gaps = re.fullmatch(pattern, condition).groups()
    column = frame[name]
    read = {"f": float, "i": int, "M": pd.Timestamp, "O": str}[column.dtype.kind]
    holds = SIGNS[sign](column, read(bound))
    if low:
        holds &= SIGNS[low_sign](read(low), column)
    return name, np.where(column.isna(), bool(takes_gaps), holds.fillna(False)).astype(bool)


def table_of_every_kind(seed, gap_share, rows=500):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "tenths": random.integers(60, size=rows) / 10,
            "narrow": random.normal(size=rows).astype(np.float32).astype(float),
            "age": pd.array(random.integers(-5, 5, rows), "Int64"),
            "wide": pd.array(2**62 + random.integers(9, size=rows), "Int64"),
            "flag": pd.array(random.random(rows) < 0.5, "boolean"),
            "job": random.choice(list("abcdefg"), rows),
            "grade": pd.Categorical(random.choice(list("CABD"), rows), list("CABD"), ordered=True),
            "when": pd.Timestamp(0, tz="Asia/Tokyo")
            + pd.to_timedelta(random.integers(99, size=rows), "h"),
        }
    )
    return frame.mask(random.random(frame.shape) < gap_share)


@pytest.mark.thorough_after(1)
@pytest.mark.parametrize("gap_share", [0.15, 0])
def test_each_rule_selects_the_rows_of_its_leaf(gap_share):
    X = table_of_every_kind(0, gap_share)
    y = np.random.default_rng(0).normal(size=len(X))
    model = jt.DecisionTreeRegressor(min_samples_leaf=3).fit(X, y)
    assert (model.feature_importances_ > 0).all()
    both = pd.concat([X, table_of_every_kind(1, gap_share)], ignore_index=True)
    leaves = model.apply(both)
    for leaf, rule in model.rules().rule.items():
        np.testing.assert_array_equal(selects(rule, both), leaves == leaf, rule)


@pytest.mark.thorough
def test_a_gap_that_training_lacked_is_in_its_rows_rule():
    X, new = table_of_every_kind(0, 0), table_of_every_kind(1, 0.1, 150)
    model = jt.DecisionTreeRegressor(max_depth=7).fit(X, np.random.default_rng(0).random(len(X)))
    found, listed = model.explain(new), model.rules().rule
    assert not listed.str.contains("missing").any()
    for row, (leaf, rule) in enumerate(zip(found.leaf, found.rule, strict=True)):
        assert selects(rule, new[row : row + 1]).all(), rule
        assert new.iloc[row].isna().any() or rule == listed[leaf]


def test_a_fraction_in_a_column_of_integers_gets_the_threshold_in_full():
    model = jt.DecisionTreeClassifier().fit(np.array([[30], [31], [32]]), [0, 1, 2])
    new = np.array([[30], [30.2], [30.7], [31], [31.6], [-0.5]])
    expected = ["x <= 30", "x <= 30.5", "30.5 < x <= 31.5", "x is 31", "x > 31.5", "x <= 30.5"]
    for rows in (new, jnp.asarray(new)):
        assert [rule.replace("feature_0", "x") for rule in model.explain(rows).rule] == expected


def test_a_row_may_hold_both_a_fraction_and_a_new_gap():
    X = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]})
    model = jt.DecisionTreeClassifier().fit(X, [0, 1, 2, 3])
    found = model.explain(pd.DataFrame({"a": [0.25, 0.25, 0], "b": [np.nan, 1, np.nan]})).rule
    assert found.str.startswith("a <= 0.5 and").tolist() == [True, True, False]
    assert found.str.endswith("or missing").tolist() == [True, False, True]


def rules_of(column, y, **parameters):
    model = jt.DecisionTreeClassifier(**parameters).fit(pd.DataFrame({"x": column}), y)
    return {rule.removeprefix("x ") for rule in model.rules().rule}


@pytest.mark.thorough_after(3)
@pytest.mark.parametrize(
    ("column", "y", "expected"),
    [
        ([30, 31, 45, 46], [0, 1, 1, 0], {"<= 30", "30 < x <= 45", "> 45"}),
        (
            ["a", "b", "c", "d", None],
            [1, 0, 0, 0, 1],
            {"is a or missing", "is neither a nor missing"},
        ),
        ([0.1, 0.7], [0, 1], {"< 0.4", ">= 0.4"}),
        ([0.1, 0.2], [0, 1], {"<= 0.15", "> 0.15"}),
        ([0.3, 0.1 + 0.2], [0, 1], {"<= 0.3", "> 0.3"}),
        ([1, 2, 3], [0, 1, 0], {"<= 1", "is 2", "> 2"}),
        (["a", "b", "c", None], [1, 0, 0, 0], {"is a", "is missing or not a"}),
        (["a", "b", "c"], [1, 0, 0], {"is a", "is not a"}),
        (["a", "a", None], [0, 0, 1], {"is missing", "is not missing"}),
        ([5, 5, np.nan], [0, 0, 1], {"is missing", "is not missing"}),
        ([True, False], [0, 1], {"is True", "is False"}),
        (["missing", "this or that"], [0, 1], {"is 'missing'", "is 'this or that'"}),
        (pd.date_range("2024-03-01", periods=2).date, [0, 1], {"<= 2024-03-01", "> 2024-03-01"}),
        (pd.Categorical(list("CAB"), list("CAB"), True), [0, 1, 1], {"is C", "> C"}),
        (["a"] * 30 + [*map("p{}".format, range(30))], [0] * 30 + [1] * 30, {"is a", "is not a"}),
        ([0, 0], [0, 1], {"all rows"}),
    ],
)
def test_wording(column, y, expected):
    assert rules_of(column, y) == expected


def test_the_figures_are_those_of_each_leafs_rows():
    X, y, _ = mixed_table(0)
    costs = jt.Costs.binary(fn=5, fp=1)
    model = jt.DecisionTreeClassifier(max_depth=4, costs=costs, shrinkage=5).fit(X, y)
    predicted = model.predict(X)
    rows = pd.DataFrame(
        {
            "prediction": predicted,
            "probability_0": model.predict_proba(X)[:, 0],
            "probability_1": model.predict_proba(X)[:, 1],
            "mean_cost": np.array([[0, 1], [5, 0]])[y, predicted],
        }
    ).groupby(model.apply(X))
    found = model.rules()
    assert list(found) == ["rule", "n_samples", "share", *rows.mean()]
    assert found.index.tolist() == list(rows.groups)
    np.testing.assert_allclose(
        found.iloc[:, 1:], np.c_[rows.size(), rows.size() / len(X), rows.mean()]
    )


def test_explain_agrees_with_predict_and_keeps_the_index():
    X, y, _ = mixed_table(0)
    X.index = X.index[::-1] // 2
    model = jt.DecisionTreeClassifier(max_depth=4).fit(X, np.array(["no", "yes"])[y])
    found = model.explain(X)
    assert list(found) == ["leaf", "rule", "prediction", "probability_no", "probability_yes"]
    assert found.index.equals(X.index) and found.rule.dtype == "category"
    assert found.leaf.tolist() == model.apply(X).tolist()
    assert found.rule.tolist() == model.rules().rule[found.leaf].tolist()
    assert found.prediction.tolist() == model.predict(X).tolist()
    np.testing.assert_array_equal(found.iloc[:, 3:], model.predict_proba(X))
    decision = {"threshold": 0.1, "pos_label": "yes"}
    cautious = model.explain(X, **decision).prediction.tolist()
    assert cautious == model.predict(X, **decision).tolist() != found.prediction.tolist()
    model.feature_names_in_ = [name.upper() for name in X]
    assert "SHADE" in model.rules().rule.iloc[0]


@pytest.mark.thorough
def test_a_search_on_jax_arrays():
    X, y = numeric_table(0, class_count=0)
    with pytest.raises(NotFittedError):
        jt.DecisionTreeRegressorCV().explain(X)
    search = jt.DecisionTreeRegressorCV(cv=3).fit(X, y)
    assert list(search.rules()) == ["rule", "n_samples", "share", "prediction"]
    np.testing.assert_array_equal(search.explain(jnp.asarray(X)).prediction, search.predict(X))


@pytest.mark.thorough
def test_a_tree_thousands_of_levels_deep(deep_model):
    rules = deep_model.explain(pd.DataFrame({"x": np.arange(1, 2499)})).rule
    assert rules.tolist() == [f"x is {value}" for value in range(1, 2499)]

"""Inputs that other tree libraries get wrong."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sklearn_metrics
from sklearn import tree as sklearn_tree

import jaxtree as jt
from tests.reference import assert_same_tree, left_levels
from tests.tables import mixed_table, numeric_table

STEPS = np.arange(4)
LARGEST = np.finfo(float).max
CLOSE_VALUES = {
    "1e-9 apart": 1 + STEPS * 1e-9,
    "neighbouring floats": 1 + STEPS * 2.0**-52,
    "neighbouring float32s": (1 + STEPS * 2.0**-23).astype(np.float32),
    "subnormal": (STEPS - 1) * 5e-324,
    "subnormal float32": ((STEPS - 1) * 2.0**-149).astype(np.float32),
    "largest": np.array([-LARGEST, np.nextafter(LARGEST, 0), LARGEST, LARGEST]),
    "unix seconds": 1_700_000_000 + STEPS,
    "unix seconds as floats": 1.7e9 + STEPS,
    "datetimes": (1_700_000_000 + STEPS).astype("M8[s]"),
    "nanoseconds": (1_700_000_000 * 10**9 + STEPS).astype("M8[ns]"),
    "far dates": np.datetime64("9999-12-01") + STEPS.astype("m8[D]"),
    "durations": STEPS.astype("m8[ns]"),
    "above 2^53": 2**62 + 511 + STEPS,
    "least int64": np.iinfo(np.int64).min + STEPS,
    "largest uint64": np.uint64(2**64 - 4) + STEPS.astype(np.uint64),
}


@pytest.mark.parametrize("max_bins", [None, 255])
@pytest.mark.parametrize("name", CLOSE_VALUES)
def test_close_values_are_told_apart(name, max_bins):
    X, y = CLOSE_VALUES[name][:, None], [0, 0, 1, 1]
    model = jt.DecisionTreeClassifier(max_bins=max_bins).fit(X, y)
    assert model.get_n_leaves() == 2 and np.isfinite(model.tree_.threshold[0])
    assert model.predict(X).tolist() == y
    assert [model.predict(row[None])[0] for row in X] == y


@pytest.mark.parametrize("origin", [0, 2**62])
def test_a_value_on_the_threshold_goes_left(origin):
    model = jt.DecisionTreeClassifier().fit([[origin], [origin + 6]], [0, 1])
    X = [[origin + 3], [origin + 4]]
    assert model.predict(X).tolist() == [0, 1] and model.apply(X).tolist() == [1, 2]
    assert model.decision_path(X).toarray().tolist() == [[1, 1, 0], [1, 0, 1]]


def test_a_float32_value_is_compared_with_the_float64_threshold():
    value = np.float32(0.1)
    model = jt.DecisionTreeClassifier().fit(
        [[float(value) - 3e-12], [float(value) + 1e-12]], [0, 1]
    )
    assert model.predict(np.array([[value], [np.nextafter(value, 0)]], np.float32)).tolist() == [
        1,
        0,
    ]


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e9), (1e-170, 0)])
def test_the_targets_units_do_not_change_the_splits(scale, shift):
    X, y = numeric_table(0, class_count=0)
    plain, moved = (
        jt.DecisionTreeRegressor(min_samples_leaf=3).fit(X, t).tree_ for t in (y, y * scale + shift)
    )
    np.testing.assert_array_equal(plain.threshold, moved.threshold)


@pytest.mark.parametrize("outlier", [1e15, -1e15])
def test_one_huge_target_does_not_flatten_the_others(outlier):
    X, y = numeric_table(0, class_count=0)
    X[0, 0], y[0] = 100, outlier
    found = jt.DecisionTreeRegressor(max_depth=5).fit(X, y).predict(X[1:])
    np.testing.assert_allclose(
        found, jt.DecisionTreeRegressor(max_depth=4).fit(X[1:], y[1:]).predict(X[1:])
    )


@pytest.mark.thorough
def test_counts_are_exact_past_2_to_the_24():
    X = np.zeros((2**24 + 4, 1), np.uint8)
    X[-1] = 1
    tree = jt.DecisionTreeClassifier(max_depth=1).fit(X, X[:, 0]).tree_
    assert tree.n_node_samples.tolist() == [2**24 + 4, 2**24 + 3, 1]
    assert tree.weighted_n_node_samples[1] == 2**24 + 3


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.thorough
def test_default_bins_find_a_class_in_a_far_tail(sign):
    X = np.random.default_rng(0).normal(size=(1_000_000, 1))
    y = X[:, 0] > np.quantile(X, 0.9995)
    model = jt.DecisionTreeClassifier(max_depth=3).fit(sign * X, y)
    assert model.max_bins_ == 255 and model.predict(sign * X)[y].mean() > 0.9


def test_missing_splits_from_present():
    model = jt.DecisionTreeClassifier().fit([[5], [5], [np.nan], [np.nan]], [0, 0, 1, 1])
    assert model.predict([[-9], [99], [np.nan]]).tolist() == [0, 0, 1]


@pytest.mark.thorough
def test_empty_and_constant_columns_are_ignored():
    X = pd.DataFrame({"empty": np.nan, "none": None, "constant": 3, "word": "a", "x": STEPS})
    model = jt.DecisionTreeClassifier().fit(X, [0, 0, 1, 1])
    assert model.feature_importances_.tolist() == [0, 0, 0, 0, 1]


@pytest.mark.parametrize(("weight", "heavier"), [([1, 1, 1], 0), ([1, 1, 5], 1)])
@pytest.mark.parametrize(("column", "new"), [([1, 2, 3], [np.nan]), (list("abc"), ["z", None])])
@pytest.mark.filterwarnings("ignore:Column 'x' holds levels")
@pytest.mark.thorough_after(1)
def test_new_gaps_and_levels_follow_the_heavier_child(weight, heavier, column, new):
    model = jt.DecisionTreeClassifier().fit(pd.DataFrame({"x": column}), [0, 0, 1], weight)
    assert (model.predict(pd.DataFrame({"x": new})) == heavier).all()


def test_a_new_level_follows_the_gaps():
    X = pd.DataFrame({"x": ["a", "a", "a", "b", None]})
    model = jt.DecisionTreeClassifier().fit(X, [0, 0, 0, 1, 1])
    assert model.predict(pd.DataFrame({"x": ["z", "a"]})).tolist() == [1, 0]


@pytest.mark.thorough
def test_a_level_that_the_node_never_saw_follows_the_heavier_child():
    X = pd.DataFrame({"side": [0] * 4 + [1] * 4, "x": list("aaab") + list("cccc")})
    model = jt.DecisionTreeRegressor().fit(X, [1, 1, 1, 0, 9, 9, 9, 9])
    assert model.predict(pd.DataFrame({"side": [0], "x": ["c"]})).tolist() == [1]


@pytest.mark.parametrize(
    ("rows", "weight"),
    [(30, None), (200, 10), pytest.param(2_000_000, None, marks=pytest.mark.thorough)],
)
@pytest.mark.thorough
def test_an_identifier_neither_takes_over_nor_is_saved(rows, weight, tmp_path):
    X, y = numeric_table(0, rows)
    X = pd.DataFrame({"name": [f"person {row}" for row in range(rows)], "x": X[:, 0]})
    model = jt.DecisionTreeClassifier(max_depth=3).fit(X, y, weight)
    assert model.feature_importances_.tolist() == [0, 1]
    assert model.schema_.features[0].levels == ()
    jt.save(model, tmp_path / "model")
    assert b"person" not in (tmp_path / "model").read_bytes()


@pytest.mark.thorough
def test_a_model_keeps_no_levels_of_a_column_that_it_does_not_split_on():
    X = pd.DataFrame({"x": np.arange(12) // 6, "name": ["Ada", "Ada", "Bo"] * 4})
    y = 10 * X["x"] + (X["name"] == "Bo")
    whole = jt.DecisionTreeRegressor().fit(X, y)
    search = jt.DecisionTreeRegressorCV([1.0], cv=[(np.arange(1, 12), [0, 1])] * 2).fit(X, y)
    assert whole.schema_.features[1].levels == ("Ada", "Bo")
    for model in (whole.prune(1.0), search, search.best_estimator_):
        assert b"Ada" not in pickle.dumps(model)
        np.testing.assert_allclose(model.predict(X), 10 * X["x"] + 1 / 3)


def shops(level_count, rows, seed=0):
    """Twice the rows, of shops drawn at random, and a column of noise."""
    random = np.random.default_rng(seed)
    codes = random.integers(level_count, size=2 * rows)
    X = pd.DataFrame({"shop": [f"s{code}" for code in codes], "x": random.normal(size=2 * rows)})
    return X, codes, random


@pytest.mark.parametrize(
    ("level_count", "rows", "class_count"),
    [
        (33, 100, 2),
        *(
            pytest.param(*case, marks=pytest.mark.thorough)
            for case in [(300, 2000, 2), (1000, 4000, 2), (1000, 4000, 3)]
        ),
    ],
)
@pytest.mark.thorough
def test_a_deciding_column_does_as_well_as_its_one_hot_form(level_count, rows, class_count):
    X, codes, random = shops(level_count, rows)
    y, one_hot = random.integers(class_count, size=level_count)[codes], pd.get_dummies(X["shop"])
    theirs = sklearn_tree.DecisionTreeClassifier(random_state=0).fit(one_hot[:rows], y[:rows])
    ours = jt.DecisionTreeClassifier().fit(X[:rows], y[:rows])
    assert ours.score(X[rows:], y[rows:]) >= theirs.score(one_hot[rows:], y[rows:]) - 0.03


@pytest.mark.thorough
def test_a_thousand_levels_of_noise_cost_a_search_under_a_point():
    X, _, random = shops(1000, 4000)
    y = X["x"] + random.normal(size=len(X)) > 0
    noisy, clean = (
        jt.DecisionTreeClassifierCV().fit(table[:4000], y[:4000]).score(table[4000:], y[4000:])
        for table in (X, X[["x"]])
    )
    assert noisy > clean - 0.01


@pytest.mark.thorough
def test_a_table_of_counts_is_learnt():
    X = pd.DataFrame({"state": [f"state {row // 2}" for row in range(100)]})
    y, weight = np.tile([0, 1, 1, 0], 25), np.tile([9000, 1000], 50)
    model = jt.DecisionTreeClassifier().fit(X, y, weight)
    assert model.score(X, y, weight) == pytest.approx(0.9)


@pytest.mark.parametrize("rows_a_level", [1, 2])
@pytest.mark.thorough
def test_rare_levels_are_kept_apart_from_gaps(rows_a_level):
    X = pd.DataFrame({"x": [f"rare {row // rows_a_level}" for row in range(90)] + [None] * 10})
    y = X["x"].isna().tolist()
    assert jt.DecisionTreeClassifier().fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("max_bins", [None, 255])
@pytest.mark.parametrize("monotonic_cst", [None, {"grade": 1}])
@pytest.mark.thorough_after(1)
def test_an_ordered_category_is_cut_like_its_ranks(max_bins, monotonic_cst):
    random = np.random.default_rng(0)
    ranks, grades = random.choice([0, 1, 2, 5, 6], 200), list("gbdfeac")
    y = random.random(200) < np.array([0.1, 0.6, 0.3, 0, 0, 0.9, 0.7])[ranks]

    def as_grades(ranks):
        return pd.DataFrame({"grade": pd.Categorical.from_codes(ranks, grades, ordered=True)})

    options = {"max_bins": max_bins, "monotonic_cst": monotonic_cst}
    ours = jt.DecisionTreeClassifier(**options).fit(as_grades(ranks), y)
    theirs = sklearn_tree.DecisionTreeClassifier(monotonic_cst=monotonic_cst and [1])
    expected = theirs.fit(ranks[:, None], y).predict_proba(np.arange(7)[:, None])
    np.testing.assert_allclose(ours.predict_proba(as_grades(np.arange(7))), expected)
    np.testing.assert_allclose(ours.predict_proba(pd.DataFrame({"grade": grades})), expected)


@pytest.mark.thorough
def test_one_split_finds_40_levels_among_2000():
    random = np.random.default_rng(0)
    codes, chosen = random.integers(2000, size=1_000_000), random.choice(2000, 40, replace=False)
    X = pd.DataFrame(
        {"shop": pd.Categorical.from_codes(codes, [f"s{code}" for code in range(2000)])}
    )
    y = np.isin(codes, chosen) & (random.random(len(codes)) < 0.5)
    model = jt.DecisionTreeClassifier(max_depth=1).fit(X, y)
    assert set(X["shop"].cat.categories) - left_levels(model, 0) == {f"s{code}" for code in chosen}


@pytest.mark.parametrize("class_count", [0, 3])
@pytest.mark.thorough
def test_whole_weights_equal_repeated_rows_and_zero_equals_dropped(class_count):
    X, y, _ = mixed_table(0, class_count=class_count)
    weight = np.random.default_rng(0).integers(4, size=len(y))
    model = jt.DecisionTreeClassifier if class_count else jt.DecisionTreeRegressor
    rows = np.repeat(np.arange(len(y)), weight)
    assert_same_tree(
        model().fit(X, y, weight).tree_, model().fit(X.iloc[rows], y[rows]).tree_, exactly=False
    )


@pytest.mark.parametrize("model", [jt.DecisionTreeClassifier, jt.DecisionTreeRegressor])
@pytest.mark.parametrize("lightest", [-9, -320])
@pytest.mark.thorough
def test_no_row_is_too_light_to_count(model, lightest):
    X, y = numeric_table(0)
    weight = 10 ** np.random.default_rng(0).uniform(lightest, 9, len(y))
    assert (model().fit(X, y, weight).predict(X) == y).all()


@pytest.mark.parametrize(
    "labels", [[3, 7, 100], ["b", "a", "c"], [True, False, True], ["one"] * 3, [2.0, -1.0, 2.0]]
)
@pytest.mark.thorough_after(2)
def test_labels_come_back_as_given(labels):
    X = np.arange(3)[:, None]
    model = jt.DecisionTreeClassifier().fit(X, labels)
    np.testing.assert_array_equal(model.predict(X), np.array(labels), strict=True)
    assert model.predict_proba(X).shape == (3, len(set(labels)))


@pytest.mark.parametrize("dtype", [">i8", ">f4", object])
@pytest.mark.parametrize("kind", [jt.DecisionTreeClassifier, jt.DecisionTreeRegressor])
def test_scikit_learn_can_score_the_predictions_for_any_form_of_integers(kind, dtype):
    X, y = np.arange(3, dtype=">f8")[:, None], [3, 700, 100]
    model = kind().fit(X, np.array(y, dtype))
    assert sklearn_metrics.accuracy_score(y, model.predict(X)) == 1
    assert model.score(X, np.array(y, dtype), np.ones(3, dtype)) == 1


def test_tied_classes_go_to_the_first():
    assert jt.DecisionTreeClassifier().fit([[0], [0]], ["b", "a"]).predict([[0]]).tolist() == ["a"]


@pytest.mark.thorough
def test_a_tree_thousands_of_levels_deep(tmp_path):
    X, y = np.arange(3000)[:, None], np.arange(3000) % 2
    model = jt.DecisionTreeClassifier().fit(X, y)
    assert model.get_depth() == 2999 and (model.predict(X) == y).all()
    assert model.decision_path(X[-1:]).sum() == 3000
    assert model.prune(0.1).get_n_leaves() == 1
    assert jt.export_text(model, max_depth=5000).count("class:") == 3000
    jt.save(model, tmp_path / "deep")
    assert (jt.load(tmp_path / "deep").predict(X) == y).all()


@pytest.mark.parametrize("criterion", ["squared_error", "gini", "entropy"])
@pytest.mark.thorough
def test_an_identifier_that_repeats_wins_only_where_it_matters(criterion):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"id": pd.Categorical(np.arange(20_000) % 1000), "x": random.normal(size=20_000)}
    )
    kind = jt.DecisionTreeRegressor if criterion == "squared_error" else jt.DecisionTreeClassifier
    for effect, winner in ((0, "x"), (2, "id")):
        y = 0.2 * X["x"] + effect * (X["id"].cat.codes % 2) + random.normal(size=20_000)
        model = kind(criterion=criterion, max_depth=1).fit(
            X, y if kind is jt.DecisionTreeRegressor else y > 2
        )
        assert X.columns[model.tree_.feature[0]] == winner

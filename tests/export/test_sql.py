import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxtree as jt
from jaxtree.export import sql


def in_duckdb(expression, frame):
    """Through Arrow, so that a float column's NaN stays NaN instead of becoming NULL."""
    columns = {
        name: pa.array(column.to_numpy()) if column.dtype in (np.float32, np.float64) else column
        for name, column in frame.items()
    }
    with duckdb.connect() as database:
        database.register("t", pa.table(columns))
        return [row[0] for row in database.execute(f"SELECT {expression} FROM t").fetchall()]


def in_sqlite(expression, frame):
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("t", database, index=False)
        return [row[0] for row in database.execute(f"SELECT {expression} FROM t")]


ENGINES = {"duckdb": in_duckdb, "sqlite": in_sqlite}
each_engine = pytest.mark.parametrize("engine", ENGINES)


def assert_same_leaves(engine, model, frame, dialect="duckdb"):
    expression = jt.export_sql(model, output="leaf", dialect=dialect)
    assert ENGINES[engine](expression, frame) == model.apply(frame).tolist()


def fit_every_row(frame):
    model = jt.DecisionTreeRegressor().fit(frame, np.arange(len(frame)))
    assert model.get_n_leaves() == len(frame)
    return model


def messy_table(seed, levels, gap_share):
    random, count = np.random.default_rng(seed), 400
    frame = pd.DataFrame(
        {
            'a "b"; --': random.normal(size=count),
            "select": random.normal(size=count).astype(np.float32),
            "line\nbreak $x$": pd.array(random.integers(-5, 5, count), "Int64"),
            "flag": pd.array(random.random(count) < 0.5, "boolean"),
            "it's": random.choice(np.array(levels, object), count),
            "code": pd.Categorical(random.integers(len(levels), size=count)),
            "grade": pd.Categorical(random.choice(levels, count), levels, ordered=True),
            "when": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(99, size=count), "h"),
        }
    )
    return frame.mask(random.random(frame.shape) < gap_share)


@each_engine
@pytest.mark.parametrize("gaps_in_training", [0, 0.2])
@pytest.mark.thorough
def test_a_messy_table_with_gaps_and_new_levels(engine, gaps_in_training):
    levels = ["O'Brien", "'); DROP TABLE t; --", "<b>", "=1+1", "two\nlines", "back\\", "", "é"]
    train, new = messy_table(0, levels, gaps_in_training), messy_table(1, [*levels, "new"], 0.2)
    labels = np.random.default_rng(2).choice(["it's", "no", '"yes"'], len(train))
    model = jt.DecisionTreeClassifier(min_samples_leaf=2).fit(train, labels)
    assert (model.feature_importances_ > 0).all()
    for frame in (train, new):
        assert_same_leaves(engine, model, frame)
    assert ENGINES[engine](jt.export_sql(model, table="t"), new) == model.predict(new).tolist()
    chances = ENGINES[engine](jt.export_sql(model, output="probability", pos_label="no"), new)
    assert chances == model.predict_proba(new)[:, 2].tolist()


@each_engine
@pytest.mark.parametrize(
    "values",
    [
        1 + np.arange(8) * 1e-9,
        0.1 + np.arange(8) * np.spacing(0.1),
        np.float32(0.1) + np.arange(8, dtype=np.float32) * np.spacing(np.float32(0.1)),
        np.array([-1.7e308, -1e300, 0, 1e-300, 1e300, 1.7e308]),
        np.sort(np.random.default_rng(0).lognormal(0, 20, 500)),
        np.arange(-4, 4) * 3,
    ],
)
def test_values_at_and_beside_each_threshold(engine, values):
    model = fit_every_row(pd.DataFrame({"x": values}))
    cuts = model.tree_.threshold[model.tree_.is_split]
    for column in (values, cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)):
        assert_same_leaves(engine, model, pd.DataFrame({"x": column}))
    frame = pd.DataFrame({"x": values})
    assert ENGINES[engine](jt.export_sql(model), frame) == list(range(len(values)))


@each_engine
@pytest.mark.parametrize("start", [1_700_000_000, 2**53 - 4, 2**62, -(2**62)])
def test_huge_integers(engine, start):
    frame = pd.DataFrame({"x": start + np.arange(12)})
    assert_same_leaves(engine, fit_every_row(frame.iloc[[0, 1, 2, 4, 7, 8, 11]]), frame)


@each_engine
@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize(
    ("step", "unit"), [("1s", "s"), ("1ms", "ms"), ("1us", "us"), ("20min", "ns"), ("1D", "us")]
)
def test_times_across_a_change_of_clocks(engine, zone, step, unit):
    times = pd.date_range("2024-11-03 04:30", periods=12, freq=step, tz="UTC", unit=unit)
    frame = pd.DataFrame({"x": times.tz_convert(zone)})
    assert_same_leaves(engine, fit_every_row(frame.iloc[[0, 1, 2, 4, 7, 8, 11]]), frame, engine)


@each_engine
def test_dates(engine):
    frame = pd.DataFrame({"x": pd.date_range("1969-12-26", periods=12).date})
    assert_same_leaves(engine, fit_every_row(frame.iloc[[0, 1, 2, 4, 7, 8, 11]]), frame)


@pytest.mark.parametrize(
    "column",
    [
        pd.date_range("2024-01-01", periods=12, freq="ns"),
        pd.date_range("2024-01-01", periods=12, freq="ns", tz="UTC"),
        pd.to_timedelta(np.arange(-6, 6), "D"),
        np.uint64(2**64 - 12) + np.arange(12, dtype=np.uint64),
    ],
)
def test_types_that_only_duckdb_has(column):
    frame = pd.DataFrame({"x": column})
    assert_same_leaves("duckdb", fit_every_row(frame.iloc[[0, 1, 2, 4, 7, 8, 11]]), frame)


@each_engine
@pytest.mark.parametrize("column", [[5, 5, np.nan, np.nan], ["a", "a", None, None]])
@pytest.mark.thorough
def test_present_against_missing(engine, column):
    frame = pd.DataFrame({"x": column})
    model = jt.DecisionTreeClassifier().fit(frame, [False, False, True, True])
    assert ENGINES[engine](jt.export_sql(model), frame) == [False, False, True, True]


@each_engine
@pytest.mark.parametrize("labels", [(0, 1, 1), (0, 1, 0), (0, 0, 1)])
@pytest.mark.parametrize("name", [float, "person {}".format])
def test_levels_that_were_not_learnt(engine, labels, name):
    def table(numbers):
        return pd.DataFrame({"x": [np.nan if n is None else name(n) for n in numbers]})

    model = jt.DecisionTreeClassifier(categorical_features=["x"])
    model.fit(table([0] * 20 + [*range(1, 41)] + [None] * 9), np.repeat(labels, [20, 40, 9]))
    assert ENGINES[engine](jt.export_sql(model), table([0, 99, None])) == list(labels)


@each_engine
@pytest.mark.thorough
def test_a_tree_deeper_than_the_engines_can_nest(engine, deep_model):
    assert_same_leaves(engine, deep_model, pd.DataFrame({"x": np.arange(0, 2500, 7)}))


@each_engine
@pytest.mark.thorough
def test_a_bushy_tree_nests_no_further_than_the_limit(engine, monkeypatch):
    monkeypatch.setattr(sql, "MOST_NESTED_CASES", 2)
    frame = pd.DataFrame({"x": np.r_[np.arange(127.0), np.nan]})
    model, depth, deepest = fit_every_row(frame), 0, 0
    for word in jt.export_sql(model).split():
        depth += (word == "CASE") - (word == "END")
        deepest = max(depth, deepest)
    assert deepest == 2
    assert_same_leaves(engine, model, frame)


def test_costs_and_a_lone_leaf():
    model = jt.DecisionTreeClassifier(costs=jt.Costs.binary(fn=10, fp=1))
    assert jt.export_sql(model.fit([[0]] * 4, [0, 0, 0, 1])) == "1"


def test_what_sql_cannot_say_is_refused():
    frame, y = pd.DataFrame({"a": [0, 1], "A": [0, 0]}), [0, 1]
    model = jt.DecisionTreeRegressor().fit(frame, y)
    with pytest.raises(ValueError, match="ignores case"):
        jt.export_sql(model)
    with pytest.raises(ValueError, match="NUL"):
        jt.export_sql(model, feature_names=["a\0", "b"])
    with pytest.raises(ValueError, match="no probabilities"):
        jt.export_sql(model, output="probability")
    with pytest.raises(ValueError, match="earlier steps"):
        jt.export_sql(make_pipeline(StandardScaler(), model).fit(frame, y))
    with pytest.raises(ValueError, match="durations in column 'x'"):
        jt.export_sql(fit_every_row(pd.DataFrame({"x": pd.to_timedelta(y, "s")})), dialect="sqlite")


@each_engine
def test_leaves_that_give_the_same_answer_are_merged(engine):
    frame = pd.DataFrame({"x": np.repeat(np.arange(4), 5)})
    y = np.where(np.arange(20) % 5 < np.repeat([0, 1, 3, 5], 5), "bad", "good")
    model = jt.DecisionTreeClassifier().fit(frame, y)
    expression = jt.export_sql(model)
    assert (model.get_n_leaves(), expression.count("WHEN")) == (4, 1)
    assert ENGINES[engine](expression, frame) == model.predict(frame).tolist()
    assert_same_leaves(engine, model, frame)


@each_engine
@pytest.mark.parametrize(
    "costs",
    [
        {"fn": "Amount", "fp": 20, "pos_label": "bad"},
        {"fn": "Amount", "fp": "Fee", "tp": "Fee", "tn": -1, "pos_label": "good"},
    ],
)
def test_each_row_is_decided_by_its_own_costs(engine, costs):
    X = pd.DataFrame({"x": np.repeat([0, 1, 2, 3], 4), "Amount": 100.0, "Fee": 10})
    y = ["bad" if mark == "b" else "good" for mark in "ggggbgggbbggbbbb"]
    model = jt.DecisionTreeClassifier(costs=jt.Costs.per_row(**costs)).fit(X, y)
    # Rates of 1/4 and 1/2 tie at 60 and 20, and within rounding just below them.
    amounts = [*range(-5, 70), 60 - 1e-12, 60 - 1e-9, 20 - 1e-12, 20 - 1e-9]
    rows = pd.MultiIndex.from_product([range(4), amounts, [-3, 0, 10]], names=X.columns)
    rows = rows.to_frame(index=False)
    expression = jt.export_sql(model, table="t")
    assert ENGINES[engine](expression, rows) == model.predict(rows).tolist()
    assert ENGINES[engine](expression, X[:2].assign(Amount=[np.nan, np.inf])) == [None, None]

import datetime
from decimal import Decimal

import jax
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import jaxtree as jt
from tests.reference import assert_same_tree
from tests.tables import mixed_table, numeric_table


def every_type():
    X, y, _ = mixed_table(0)
    X["a"] = X["a"].astype("Int64") + 2**60
    X["b"] = pd.Timestamp("2024-03-01", tz="Europe/Paris") + pd.to_timedelta(X["b"], unit="h")
    X["c"] = pd.to_timedelta(X["c"], unit="s")
    X["d"] = (X["d"] > 20).astype("boolean").mask(X["d"].isna())
    X["shape"] = X["shape"].astype("category")
    return X, y


def as_objects(X):
    return X.astype(object).where(X.notna(), None)


@pytest.mark.parametrize(
    "convert",
    [
        pa.Table.from_pandas,
        pl.from_pandas,
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        as_objects,
        lambda X: as_objects(X).to_numpy().tolist(),
    ],
)
def test_every_kind_of_frame_gives_the_same_model(convert):
    X, y = every_type()
    expected, found = (jt.DecisionTreeClassifier().fit(table, y) for table in (X, convert(X)))
    assert (expected.feature_importances_ > 0).all()
    assert_same_tree(expected.tree_, found.tree_)
    np.testing.assert_array_equal(expected.apply(convert(X)), found.apply(X))


@pytest.mark.parametrize("max_bins", [None, 16])
@pytest.mark.thorough
def test_a_parquet_file_gives_the_frames_model(tmp_path, monkeypatch, max_bins):
    monkeypatch.setattr("jaxtree.inputs.sources.PARQUET_BATCH_CELLS", 500)
    X, y = every_type()
    X.assign(target=y).set_index(X.index.astype(str)).to_parquet(tmp_path / "table")
    expected = jt.DecisionTreeClassifier(max_bins=max_bins).fit(X, y)
    found = jt.DecisionTreeClassifier(max_bins=max_bins).fit(tmp_path / "table", "target")
    assert_same_tree(expected.tree_, found.tree_)
    np.testing.assert_array_equal(found.apply(tmp_path / "table"), expected.apply(X))


@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_array,
        sparse.coo_matrix,
        np.asfortranarray,
        jax.numpy.asarray,
        np.int8,
        np.float16,
    ],
)
def test_every_kind_of_array_gives_the_same_model(convert):
    X, y = numeric_table(0, distinct=9)
    expected, found = (jt.DecisionTreeClassifier().fit(table, y) for table in (X, convert(X)))
    assert_same_tree(expected.tree_, found.tree_)
    predicted = found.predict_proba(convert(X))
    assert isinstance(predicted, jax.Array) == isinstance(convert(X), jax.Array)
    np.testing.assert_array_equal(predicted, expected.predict_proba(X))


@pytest.mark.parametrize(
    "column",
    [
        np.array([1.5, 1.5, None, pd.NA], object),
        np.array(["a", "a", None, np.nan], object),
        np.array([datetime.date(2024, 1, 1)] * 2 + [None, pd.NaT], object),
        pd.to_datetime(["2024-01-01", "2024-01-01", None, None]),
        pd.array([1, 1, None, None], "Int8"),
        pd.array([True, True, None, None], "boolean"),
        pd.cut([1, 1, 9, 9], [0, 2]),
    ],
    ids=lambda column: str(column[0]),
)
def test_every_kind_of_gap_is_a_gap(column):
    X = pd.DataFrame({"x": column})
    model = jt.DecisionTreeClassifier().fit(X, [0, 0, 1, 1])
    assert model.predict(X).tolist() == [0, 0, 1, 1]
    assert model.predict(pd.DataFrame({"x": [np.nan]})).tolist() == [1]


def test_columns_and_levels_are_matched_by_name_and_value():
    X, y = every_type()
    model = jt.DecisionTreeClassifier().fit(X, y)
    rows = (X["shape"] != "flat").to_numpy()
    other = X[rows].iloc[:, ::-1].assign(extra="ignored")
    other["shape"] = other["shape"].cat.set_categories(["tall", "round"])
    other["b"] = other["b"].dt.tz_convert("Asia/Tokyo").dt.as_unit("ns")
    np.testing.assert_array_equal(model.apply(other), model.apply(X)[rows])
    assert model.feature_names_in_.tolist() == list(X)


@pytest.mark.parametrize("convert", [np.asarray, jax.numpy.asarray, pd.DataFrame])
def test_numbers_can_be_declared_categorical(convert):
    X, y = convert(np.array([[10], [20], [30], [40]])), [0, 1, 0, 1]
    model = jt.DecisionTreeClassifier(categorical_features=[0], max_depth=1).fit(X, y)
    assert model.predict(X).tolist() == model.predict(X * 1.0).tolist() == y


@pytest.mark.parametrize(("form", "odd"), [("{}.5", " "), ("{},5", "0,5"), ("$1,{:03}", "$1,000")])
@pytest.mark.thorough
def test_numbers_read_as_text_are_refused_with_both_fixes(form, odd):
    X = pd.DataFrame({"total": [odd] + [form.format(n) for n in range(1, 60)], "word": "a"})
    with pytest.raises(ValueError, match=r"'total'.*to_numeric.*categorical_features") as error:
        jt.DecisionTreeClassifier().fit(X, np.arange(60) % 2)
    assert repr(odd) in str(error.value)
    model = jt.DecisionTreeClassifier(categorical_features=["total"]).fit(X, np.arange(60) % 2)
    assert model.schema_.is_categorical.all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.drop(columns="c"), r"lacks the columns \['c'\]"),
        (lambda X: X.assign(a="text"), "'a' holds text"),
        (lambda X: X.assign(b=1.0), "'b' holds numbers"),
        (lambda X: X.assign(b=X["b"].dt.tz_localize(None)), "with a time zone"),
        (lambda X: X.assign(shade=1), "'shade' holds numbers"),
        (lambda X: X.assign(d=np.inf), "'d' contains infinity, first in row 0"),
        (lambda X: X.to_numpy()[:, :3], "3 features"),
    ],
)
def test_a_table_that_does_not_fit_the_model_is_refused(change, message):
    X, y = every_type()
    with pytest.raises(ValueError, match=message):
        jt.DecisionTreeClassifier().fit(X, y).predict(change(X))


def test_a_sparse_matrix_too_large_to_fill_in_is_refused_with_its_size():
    with pytest.raises(MemoryError, match="8,000,000,000,000,000 bytes"):
        jt.DecisionTreeRegressor().fit(sparse.coo_array((10**6, 10**9)), np.zeros(10**6))


def moments(*texts):
    return [datetime.datetime.fromisoformat(text) for text in texts]


def with_null_level(values):
    return pa.array(values).dictionary_encode(null_encoding="encode")


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"x": moments("2020-01-01T00:00+01:00", "2020-01-01T00:00+02:00")}),
        pd.DataFrame({"x": [datetime.date(2020, 1, 1), *moments("2020-01-01T09:00")]}),
        pd.DataFrame({"x": [Decimal("1.5"), 2]}),
        pa.table({"x": pa.array([Decimal(10**17), Decimal(10**17 + 1)], pa.decimal128(20, 0))}),
        pa.table(
            {"x": pa.chunked_array([with_null_level(["a"]), with_null_level(["b", None])[1:]])}
        ),
    ],
)
def test_awkward_columns_keep_their_two_values_apart(table):
    model = jt.DecisionTreeClassifier().fit(table, [0, 1])
    assert model.predict(table).tolist() == [0, 1]
    assert model.schema_.features[0].levels in ((), ("a",))


@pytest.mark.parametrize("empty", [None, np.nan])
@pytest.mark.thorough
def test_a_column_that_was_empty_may_hold_anything_later(empty):
    X = pd.DataFrame({"x": [1, 2], "note": empty})
    model = jt.DecisionTreeClassifier().fit(X, [0, 1])
    for later in ("text", 3.5, pd.Timestamp("2024-01-01")):
        assert model.predict(X.assign(note=later)).tolist() == [0, 1]
    assert model.to_sklearn().predict(X.astype(float)).tolist() == [0, 1]


def test_a_files_later_integers_are_not_narrowed_like_its_first(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxtree.inputs.sources.PARQUET_BATCH_CELLS", 1)
    model = jt.DecisionTreeClassifier().fit(pd.DataFrame({"x": [2.0**30, 2.0**30 + 1]}), [0, 1])
    pd.DataFrame({"x": [1, 2**30, 2**30 + 1]}).to_parquet(tmp_path / "table")
    assert model.predict(tmp_path / "table").tolist() == [0, 0, 1]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%Y-%m-%dT%H:%M:%SZ"])
def test_dates_read_as_text_are_refused_with_both_fixes(form):
    X = pd.DataFrame({"day": pd.date_range("2020", periods=60).strftime(form)})
    with pytest.raises(ValueError, match=r"'day'.*to_datetime.*categorical_features"):
        jt.DecisionTreeClassifier().fit(X, np.arange(60) > 30)


def test_is_categorical_marks_the_columns_split_by_sets_as_in_scikit_learn():
    X, y = np.arange(120).reshape(-1, 2) % 5, np.arange(60) % 2
    model = jt.DecisionTreeClassifier(max_depth=1)
    assert model.fit(X, y).is_categorical_ is None
    model.set_params(categorical_features=[0])
    assert model.fit(X, y).is_categorical_.tolist() == [True, False]

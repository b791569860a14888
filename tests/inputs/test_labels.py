import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.exceptions import DataConversionWarning

from jaxtree.inputs import labels
from jaxtree.inputs.labels import encode_labels, positive_index, read_vector

POOLS = [
    np.array([0, 1]),
    np.array([5]),
    np.array([-1, 1], np.int8),
    np.array([-128, -100, -3], np.int8),
    np.array([-128, 127], np.int8),
    np.array([3, 7, 100]),
    np.arange(26, dtype=np.uint8),
    np.arange(300) * 7,
    np.array([2**63 + 1, 2**63 + 4, 2**63 + 5], np.uint64),
    np.array([-(2**63), 2**63 - 1]),
    np.array([False, True]),
    np.array([0, 1, 4], np.float32),
    np.array([-1e30, 2.0]),
]
TEXT_POOLS = [
    np.array(["yes", "no", "é", ""]),
    np.array([b"b", b"ab"]),
    np.array(["b", "a"], object),
    np.array(["b", "a"], np.dtypes.StringDType()),
    np.array([-1, 2**63 + 1], object),
    np.array(["2020-01-02", "2020-01-01"], "datetime64[s]"),
]


def assert_encodes(given, values):
    classes, codes = encode_labels(given)
    expected_classes, expected_codes = np.unique(values, return_inverse=True)
    np.testing.assert_array_equal(classes, expected_classes, strict=True)
    np.testing.assert_array_equal(codes, expected_codes)
    assert codes.dtype == (np.int8 if len(classes) < 128 else np.int32)
    assert isinstance(codes, jax.Array) == isinstance(given, jax.Array)


@pytest.mark.parametrize("pool", POOLS + TEXT_POOLS, ids=lambda pool: f"{pool.dtype}-{len(pool)}")
def test_codes_match_numpy(pool):
    values = np.random.default_rng(0).choice(pool, 9000)[::2]
    assert_encodes(values, values)


@pytest.mark.parametrize("pool", POOLS + TEXT_POOLS[::5], ids=lambda pool: str(pool.dtype))
def test_big_endian_labels_come_back_in_the_machines_order(pool):
    swapped = pool.astype(pool.dtype.newbyteorder(">"))
    assert_encodes(swapped, pool)
    if pool.dtype.kind in "iuf":
        assert_encodes(pd.Series(swapped), pool)


@pytest.mark.parametrize("pool", [[3, 7, 100], [True, False], [2.0, -1.0], [1, 2.0]], ids=str)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_numbers_held_as_objects_come_back_as_numbers(pool, dtype):
    assert_encodes(pd.Series(pool, dtype=object).astype(dtype), np.array(pool))


@pytest.mark.parametrize("in_place", [True, False])
@pytest.mark.parametrize("pool", POOLS, ids=lambda pool: f"{pool.dtype}-{len(pool)}")
def test_jax_labels_give_jax_codes(pool, in_place, monkeypatch):
    monkeypatch.setattr(labels, "is_host_memory", lambda array: in_place)
    values = np.random.default_rng(0).choice(pool, 2000)
    with jax.enable_x64(True):
        given = jnp.asarray(values)
    assert_encodes(given, values)


def test_a_class_that_a_sample_would_miss_is_found():
    values = np.arange(100_000) % 2 * 2
    values[12_346] = 1
    assert_encodes(values, values)


@pytest.mark.parametrize(
    "container",
    [
        pd.Series,
        lambda values: pd.Series(values, dtype=object),
        lambda values: pd.Series(pd.Categorical(values, categories=["z", "unused", "b", "a"])),
        pd.Categorical,
        pl.Series,
        lambda values: pl.Series(values, dtype=pl.Categorical),
        lambda values: pl.Series(values, dtype=pl.Enum(["z", "unused", "b", "a"])),
        pa.array,
        lambda values: pa.chunked_array([values[:2], values[2:]]),
        lambda values: pa.chunked_array([values[:2], values[2:]]).dictionary_encode(),
    ],
)
def test_text_series_are_sorted_by_value_and_refuse_gaps(container):
    values = ["z", "a", "b", "a"]
    assert_encodes(container(values), np.array(values, object))
    with pytest.raises(ValueError, match="missing value, first in row 2"):
        encode_labels(container(["z", "a", None, None]))


@pytest.mark.parametrize("dtype", ["Int64", "category", "int64[pyarrow]"])
def test_integer_series_stay_integers(dtype):
    assert_encodes(pd.Series([7, 3, 7], dtype=dtype), np.array([7, 3, 7]))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, np.nan, 1], "NaN.*row 1"),
        (["a", "b", np.nan], "NaN.*row 2"),
        (pd.Series([True, pd.NA], dtype="boolean"), "missing.*row 1"),
        (np.ma.masked_equal([1, 2, 3], 3), "missing.*row 2"),
        ([0, 1, np.inf], "infinity.*row 2"),
        ([1, 0.5], "Unknown label type: continuous.*row 1"),
        (np.array([1, 1, 0.5], object), "Unknown label type: continuous.*row 2"),
        (["a", 1], "mixes int and str"),
        ([1j], "Complex data not supported"),
        ([[0, 1], [1, 0]], "several outputs"),
        ([], "no rows"),
        (None, "requires y to be passed"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        encode_labels(y)


def test_a_column_is_flattened_with_a_warning():
    with pytest.warns(DataConversionWarning, match="A column-vector y was passed"):
        assert read_vector(pd.DataFrame({"y": [1, 2]}), "y").tolist() == [1, 2]


@pytest.mark.parametrize(
    ("classes", "pos_label", "index"),
    [
        ([0, 1], None, 1),
        ([-1.0, 1.0], None, 1),
        ([False, True], None, 1),
        ([1], None, 0),
        ([0], None, 1),
        (["churn", "stay"], "churn", 0),
        (["stay"], "churn", 1),
    ],
)
def test_positive_index(classes, pos_label, index):
    assert positive_index(np.array(classes), pos_label) == index


@pytest.mark.parametrize(
    ("classes", "pos_label"), [([1, 2], None), (["0", "1"], None), ([0, 1], 2), ([0], "yes")]
)
def test_the_positive_class_is_never_guessed(classes, pos_label):
    with pytest.raises(ValueError, match="pos_label"):
        positive_index(np.array(classes), pos_label)


@pytest.mark.parametrize("last", [-1, 1, 5])
def test_a_class_that_only_the_last_of_a_million_rows_has_is_found(last):
    y = np.append(np.zeros(1_100_000, int), last)
    classes, codes = encode_labels(y)
    assert classes.tolist() == sorted([0, last])
    np.testing.assert_array_equal(classes[codes], y)

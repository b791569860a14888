"""Which levels are learnt, and how they are found again. No tree is grown here."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from jaxtree.inputs.features import learn_table, match_table
from jaxtree.inputs.levels import OTHER, kept_levels
from jaxtree.inputs.sources import open_source

pytestmark = pytest.mark.filterwarnings("error")


def learn(X, weights=None):
    return learn_table(open_source(X), "from_dtype", weights).schema


def read(schema, X):
    """The level that the model takes each row of the first column for, or None for a gap."""
    table = match_table(X, schema, "The model")
    codes = table.piece(0, table.row_count).values[:, 0]
    return [None if np.isnan(code) else schema.features[0].levels[int(code) - 1] for code in codes]


def frame(column):
    return pd.DataFrame({"x": column})


@pytest.mark.parametrize(
    ("rows_of_levels", "kept"),
    [
        ([1] * 20, 20),
        ([1] * 21, 0),
        ([2] * 2 + [1] * 28, 0),  # names, two of which happen to be shared
        ([2] * 50, 50),
        ([900] + [1] * 100, 101),
        ([300, 2] + [1] * 700, 1),
        ([12] * 17_000, 16_382),
    ],
)
def test_a_level_needs_more_rows_than_the_odds_of_an_unknown_one(rows_of_levels, kept):
    others = [OTHER] * (kept < len(rows_of_levels))
    assert kept_levels(pd.Series(rows_of_levels)) == (*range(kept), *others)


def test_levels_that_are_not_learnt_are_no_gaps():
    schema = learn(frame(["guest"] * 20 + [f"person {row}" for row in range(40)] + [None]))
    assert read(schema, frame(["guest", "person 1", "new", None])) == ["guest", OTHER, OTHER, None]


def test_rows_of_weight_zero_bring_no_levels_and_no_warning():
    assert learn(frame(list("aAAAb")), np.array([1, 0, 0, 0, 1])).features[0].levels == ("a", "b")


DAYS = pd.date_range("2024-03-30", periods=2)
INSTANTS = DAYS.tz_localize("UTC")
EQUAL_AS_VALUES = {
    "edges": (pd.cut([9, 70], [0, 60, 90]), pd.cut([9, 70], [0.0, 60.0, 90.0])),
    "32-bit edges": tuple(
        pd.IntervalIndex.from_breaks(np.array([0.1, 0.2, np.inf], dtype)).astype("category")
        for dtype in (np.float64, np.float32)
    ),
    "edges in time": tuple(
        pd.cut(times, times.insert(0, times[0] - pd.Timedelta(days=1)))
        for times in (INSTANTS, INSTANTS.tz_convert("Asia/Tokyo"))
    ),
    "midnight": (DAYS.date, DAYS),
    "zones": (INSTANTS, INSTANTS.tz_convert("Europe/Paris").as_unit("ns")),
    "periods": (DAYS.to_period("D"), DAYS.date),
    "durations": ([datetime.timedelta(1), datetime.timedelta(2)], pd.to_timedelta([24, 48], "h")),
    "times of day": ([datetime.time(9), datetime.time(17, 30)],) * 2,
    "bits": (np.array([0.1, 0.2]), np.array([0.1, 0.2], np.float32)),
    "whole numbers": ([1, 2], [1.0, 2.0]),
}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("name", EQUAL_AS_VALUES)
def test_levels_that_are_equal_as_values_match(name, step):
    fitted, given = EQUAL_AS_VALUES[name][::step]
    X, later = frame(pd.Categorical(fitted)), frame(pd.Categorical(given))
    schema = learn(X)
    levels = list(schema.features[0].levels)
    for table in (X, later, frame(np.asarray(given)), later.values, later.astype(object)):
        assert read(schema, table) == levels and len(levels) == 2


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (pd.cut([9], [0, 60]), pd.cut([9], [0, 60], right=False)),
        (DAYS[:1], INSTANTS[:1]),
        (["1.5"], ["1.50"]),
        (["2", 1], [2]),
        ([2**24], [2**24 + 1.0]),
    ],
)
def test_levels_that_only_look_alike_do_not_match(fitted, given):
    with pytest.warns(UserWarning, match="does not know"):
        assert read(learn(frame(pd.Categorical(fitted))), frame(given)) == [None]


def test_a_rows_level_does_not_depend_on_its_batch():
    values = np.arange(3000) / 10
    schema = learn(frame(pd.Categorical(np.repeat(values, 2))))
    for count in (5, 3000):
        assert read(schema, frame(np.float32(values[:count]))) == values[:count].tolist()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["own"] * 7 + ["Rent", "rent ", "Rent"], r"'x'.* 3 of 10 rows.*'Rent'.*'rent'"),
        (["own", "lease", "lease", "free"], r"'x'.* 3 of 4 rows.*'lease'"),
    ],
)
def test_misspelt_levels_and_columns_of_new_ones_get_a_warning(given, message):
    with pytest.warns(UserWarning, match=message):
        read(learn(frame(["own", "rent"])), frame(given))


def test_a_few_new_levels_get_no_warning():
    given = frame(pd.Categorical(["own", "rent", "lease"], ["own", "rent", "lease", "OWN"]))
    assert read(learn(frame(["own", "rent"])), given) == ["own", "rent", None]


SIZES = ["small", "medium", "large"]


def ordered(values, levels=SIZES):
    return pd.Categorical(values, levels, ordered=True)


def in_chunks(*parts):
    return pa.table({"x": pa.chunked_array([pa.array(part) for part in parts])})


@pytest.mark.parametrize(
    "X",
    [
        frame(ordered(["large", None, "small"])),
        pa.Table.from_pandas(frame(ordered(["large", None, "small"]))),
        pl.DataFrame({"x": pl.Series(["large", None, "small"], dtype=pl.Enum(SIZES))}),
        in_chunks(ordered(["large", None], SIZES[1:]), ordered(["small"])),
    ],
    ids=["pandas", "arrow", "polars", "chunks"],
)
def test_an_ordered_category_keeps_every_level_in_its_order(X):
    schema = learn(X)
    assert (schema.features[0].kind, schema.features[0].levels) == ("ordered", tuple(SIZES))
    assert read(schema, X) == ["large", None, "small"]
    assert read(schema, frame(ordered(SIZES, SIZES[::-1]))) == read(schema, frame(SIZES)) == SIZES


def test_a_parquet_file_keeps_the_order(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxtree.inputs.sources.PARQUET_BATCH_CELLS", 1)
    frame(ordered(["large", "small", "large"])).to_parquet(tmp_path / "table", row_group_size=2)
    schema = learn(tmp_path / "table")
    assert (schema.features[0].kind, schema.features[0].levels) == ("ordered", tuple(SIZES))


def test_orders_that_disagree_are_refused():
    with pytest.raises(ValueError, match="'x' is ordered, but parts"):
        learn(in_chunks(ordered(["small"]), ordered(["small"], SIZES[::-1])))

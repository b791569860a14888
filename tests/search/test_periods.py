import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

import jaxtree as jt
from tests.tables import mixed_table


@pytest.fixture
def table():
    X, y, _ = mixed_table(0, rows=400)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        np.random.default_rng(0).permutation(400), "D"
    )
    return X.assign(day=day), y


def test_folds_are_those_of_the_sorted_table_and_time_is_no_feature(table, tmp_path):
    X, y = table
    order = X["day"].argsort()
    expected = jt.DecisionTreeClassifierCV(cv=TimeSeriesSplit(3))
    expected.fit(X.drop(columns="day").iloc[order], y[order])
    X.assign(y=y).to_parquet(path := tmp_path / "rows.parquet")
    ranks = pd.Series(pd.Categorical(X["day"].astype(str), ordered=True))
    for rows, target, time in [
        (X, y, "day"),
        (path, "y", "day"),
        (X.drop(columns="day"), y, X["day"].dt.tz_localize("UTC")),
        (X.drop(columns="day"), y, ranks),
        (X.drop(columns="day"), y, (2**62 + X["day"].rank().astype(int)).tolist()),
    ]:
        search = jt.DecisionTreeClassifierCV(cv=3).fit(rows, target, time=time)
        assert list(search.feature_names_in_) == list(expected.feature_names_in_)
        np.testing.assert_allclose(
            search.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"]
        )
        np.testing.assert_array_equal(search.predict(X), expected.predict(X))


def test_equal_times_stay_together_even_if_that_leaves_fewer_folds(table):
    X, y = table
    search = jt.DecisionTreeClassifierCV(scoring=lambda _, rows, y: len(y))
    search.fit(X, y, time=np.arange(400) % 3)
    assert [search.cv_results_[f"split{n}_train_score"][0] for n in range(2)] == [134, 267]
    assert search.n_splits_ == 2


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({}, {"time": "week"}, "time names the column 'week'"),
        ({}, {"time": ["May"] * 400}, "holds text"),
        ({}, {"time": np.zeros(400)}, "same in every row"),
        ({}, {"time": [1, 2, 3]}, "time has 3"),
        ({}, {"time": "a"}, "gap in row"),
        ({}, {"time": "day", "groups": np.arange(400)}, "without groups"),
        ({"cv": TimeSeriesSplit()}, {"time": "day"}, "a number of folds"),
    ],
)
def test_refusals(table, options, given, message):
    with pytest.raises(ValueError, match=message):
        jt.DecisionTreeClassifierCV(**options).fit(*table, **given)

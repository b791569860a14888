"""Columns are matched by name, whatever type the names have."""

import numpy as np
import pandas as pd
import pytest

from jaxtree.inputs.features import learn_table, match_table
from jaxtree.inputs.parameters import read_directions
from jaxtree.inputs.sources import open_source

NAMES = [["age", 7], [2019, 2020], [1, 0], [("a", 1), ("a", 2)], [0.5, pd.Timestamp("2024")]]
ROWS = [[1.0, 2.0], [3.0, 4.0]]


def learn(names, categorical_features="from_dtype"):
    X = pd.DataFrame(ROWS, columns=pd.Index(names))
    return X, learn_table(open_source(X), categorical_features).schema


def read(schema, X):
    return match_table(X, schema, "The model").piece(0, 2).values.tolist()


@pytest.mark.parametrize("names", [*NAMES, [0, 1]], ids=str)
def test_columns_are_found_in_any_order_and_a_missing_one_is_named(names):
    X, schema = learn(names)
    assert read(schema, X.iloc[:, ::-1]) == read(schema, X.to_numpy()) == ROWS
    with pytest.raises(ValueError, match="lacks the columns") as error:
        read(schema, X.set_axis(["other", names[1]], axis=1))
    assert repr(str(names[0])) in str(error.value)


def test_the_numbers_that_pandas_gives_an_array_are_no_names():
    named, unnamed = learn(["a", "b"]), learn([0, 1])
    assert read(named[1], unnamed[0]) == read(unnamed[1], named[0]) == ROWS


@pytest.mark.parametrize("names", NAMES, ids=str)
def test_parameters_take_such_names_and_a_name_wins_over_a_position(names):
    _, schema = learn(names, categorical_features=names[1:])
    assert schema.is_categorical.tolist() == [False, True]
    directions = read_directions({names[0]: -1}, schema.names, schema.is_categorical, 2)
    assert directions.tolist() == [-1, 0]


def test_a_number_that_is_no_name_is_a_position():
    _, schema = learn(["age", 7], categorical_features=np.array([1]))
    assert schema.is_categorical.tolist() == [False, True]
    assert read_directions({0: 1}, schema.names, schema.is_categorical, 2).tolist() == [1, 0]
    with pytest.raises(ValueError, match="monotonic_cst holds 2, which is neither"):
        read_directions({2: 1}, schema.names, schema.is_categorical, 2)

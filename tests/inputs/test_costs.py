import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone

from jaxtree.inputs.costs import Costs

EXAMPLES = [
    Costs.binary(fn=400, fp=50),
    Costs.binary(fn=400, fp=50, tp=-0.5, pos_label="churn"),
    Costs.binary(fn=[[1], [2]], fp=[3, 4, 5]),
    Costs.per_row(fn=[1, 2, 3], fp=20),
    Costs([[0, 1], [5, 0]]),
    Costs(np.arange(9).reshape(3, 3)),
    Costs(np.arange(8).reshape(2, 2, 2), labels=np.array(["b", "a"])),
]


def test_binary_costs_follow_the_positive_class():
    assert Costs.binary(4, 3, 2, 1).matrices([0, 1]).tolist() == [[1, 3], [4, 2]]
    first = Costs.binary(4, 3, 2, 1, pos_label="churn")
    assert first.matrices(["churn", "stay"]).tolist() == [[2, 4], [3, 1]]
    assert first.matrices(["stay"]).tolist() == [[1]]


def test_a_matrix_aligns_by_label():
    frame = pd.DataFrame([[1, 2, 3], [4, 5, 6], [7, 8, 9]], list("cab"), list("bca"))
    for classes in (["a", "b", "c"], ["a", "c"]):
        np.testing.assert_array_equal(Costs(frame).matrices(classes), frame.loc[classes, classes])
    assert Costs(frame).outcomes(["a", "c"], "a") == (5, 3, 6, 2)


def test_scenarios_count_in_c_order():
    costs = Costs.binary(fn=[[1], [2]], fp=[3, 4, 5])
    assert costs.shape == (2, 3)
    assert costs.matrices([0, 1]).shape == (2, 3, 2, 2)
    assert costs.scenario(4) == Costs.binary(fn=2, fp=4)
    assert costs.to_frame().loc[4].to_dict() == {"fn": 2, "fp": 4, "tp": 0, "tn": 0}
    assert EXAMPLES[-1].scenario(-1) == Costs([[4, 5], [6, 7]], ["b", "a"])
    assert EXAMPLES[-1].to_frame()["b->a"].tolist() == [1, 5]
    with pytest.raises(IndexError, match="have 6"):
        costs.scenario(6)


def test_costs_by_row_are_one_scenario():
    costs = Costs.per_row(fn=pd.Series([7, 8]), fp=20)
    assert costs.is_per_row
    assert costs.shape == ()
    assert costs.matrices([0, 1]).tolist() == [[[0, 20], [7, 0]], [[0, 20], [8, 0]]]


@pytest.mark.parametrize("costs", EXAMPLES, ids=repr)
def test_copies_are_equal_and_others_are_not(costs):
    for copy in [
        pickle.loads(pickle.dumps(costs)),
        clone(costs, safe=False),
        Costs.from_state(costs.state()),
        eval(repr(costs)),
    ]:
        assert [other for other in EXAMPLES if other == copy] == [costs]
        assert hash(copy) == hash(costs)


def test_costs_cannot_be_changed():
    matrix = np.array([[0.0, 1], [5, 0]])
    costs = Costs(matrix)
    matrix[0, 1] = 9
    costs.matrices([0, 1])[0, 1] = 9
    assert costs == Costs([[0, 1], [5, 0]])
    with pytest.raises(AttributeError):
        costs.pos_label = 1


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Costs([[0, 1, 2], [1, 0, 2]]), r"square.*\(2, 3\)"),
        (lambda: Costs([[0, np.nan], [1, 0]]), r"NaN at \[0, 1\]"),
        (lambda: Costs.binary(fn=np.inf, fp=1), "fn is infinite"),
        (lambda: Costs.binary(fn="a", fp=1), "Only Costs.per_row names columns"),
        (lambda: Costs.binary(fn=[1, 2], fp=[1, 2, 3]), "do not broadcast"),
        (lambda: Costs.per_row(fn=1, fp=2), "at least one column or vector"),
        (lambda: Costs(np.eye(2), ["a", "a"]), "2 distinct labels"),
        (lambda: Costs(pd.DataFrame(np.eye(2), ["a", "b"], ["a", "c"])), "both its index"),
        (lambda: Costs(np.eye(2)).matrices([0, 1, 2]), r"shape \(2, 2\).*3 classes"),
        (lambda: Costs(np.eye(2), ["a", "b"]).matrices(["a", "c"]), r"not cover.*\['c'\]"),
        (lambda: Costs.binary(1, 2).matrices(["no", "yes"]), "positive class is unclear"),
        (lambda: Costs.binary(1, 2, pos_label="Yes").matrices(["no", "yes"]), "'Yes' is not"),
        (lambda: Costs.binary(1, 2).matrices([0, 1, 2]), "two classes"),
        (lambda: Costs.binary(1, 2, pos_label=0).outcomes([0, 1], 1), "contradicts"),
    ],
)
def test_bad_costs_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


RISKS = ["low", "mid", "high"]
RISK = pd.Categorical(["mid", "low", "high"], RISKS, ordered=True)


@pytest.mark.parametrize(
    "y",
    [
        RISK,
        pd.Series(RISK),
        pd.CategoricalIndex(RISK),
        pd.DataFrame({"risk": RISK}),
        pd.Series(RISK[:2]),  # predictions may still hold the class that it lacks
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(RISK))),
        pa.array(RISK),
        pa.chunked_array([pa.array(RISK)]),
        pl.Series(list(RISK), dtype=pl.Enum(RISKS)),
    ],
    ids=lambda y: type(y).__name__,
)
def test_a_matrix_without_labels_is_refused_for_a_target_with_its_own_order(y):
    with pytest.raises(ValueError, match=r"\['low', 'mid', 'high'\].*\['high', 'low', 'mid'\]"):
        Costs(1 - np.eye(3)).require_known_order(y)
    Costs(1 - np.eye(3), labels=RISKS).require_known_order(y)
    Costs.binary(fn=1, fp=2).require_known_order(y)


@pytest.mark.parametrize(
    "y",
    [
        RISKS,
        "a column's name",
        RISK.as_unordered(),
        RISK.reorder_categories(sorted(RISKS)),
        pd.cut([1, 15, 150], [0, 5, 100, 200]),
        pd.Categorical(list("abc"), list("zabc"), ordered=True),
        pa.array(RISKS).dictionary_encode(),
        pl.Series(RISKS, dtype=pl.Categorical),
    ],
    ids=lambda y: type(y).__name__,
)
def test_a_target_that_declares_no_other_order_passes(y):
    Costs(1 - np.eye(3)).require_known_order(y)

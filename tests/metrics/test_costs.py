import numpy as np
import pandas as pd
import pytest

from jaxtree import metrics
from jaxtree.inputs.costs import Costs

CHURN = Costs.binary(fn=400, fp=50)


def rows_with(tn, fp, fn, tp):
    return np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [tn, fp, fn, tp], axis=1)


def rates_of(rows):
    options = {"zero_division": 0}
    scores = [
        metrics.accuracy_score(*rows),
        metrics.precision_score(*rows, **options),
        metrics.recall_score(*rows, **options),
    ]
    return [round(score, 3) for score in scores]


@pytest.mark.parametrize(
    ("counts", "rates", "cost"),
    [
        ([214, 0, 86, 0], [0.713, 0, 0], 34_400),
        ([0, 214, 0, 86], [0.287, 0.287, 1], 10_700),
        ([176, 38, 32, 54], [0.767, 0.587, 0.628], 14_700),
        ([189, 25, 26, 60], [0.83, 0.706, 0.698], 11_650),
        ([195, 19, 25, 61], [0.853, 0.762, 0.709], 10_950),
        ([193, 21, 32, 54], [0.823, 0.72, 0.628], 13_850),
    ],
)
def test_the_textbook_churn_table(counts, rates, cost):
    rows = rows_with(*counts)
    assert metrics.confusion_matrix(*rows).ravel().tolist() == counts
    assert rates_of(rows) == rates
    assert metrics.error_cost(*rows, CHURN) == cost


def test_the_textbook_exercises():
    assert round(metrics.f1_score(*rows_with(195, 19, 25, 61)), 3) == 0.735
    assert rates_of(rows_with(980, 0, 20, 0)) == [0.98, 0, 0]
    assert metrics.accuracy_score(*rows_with(352, 0, 48, 0)) == 0.88
    assert metrics.accuracy_score(*rows_with(332, 20, 18, 30)) == 0.905
    assert metrics.confusion_matrix(*rows_with(6, 1, 1, 2)).ravel().tolist() == [6, 1, 1, 2]
    fraud = rows_with(940, 20, 10, 30)
    assert [*rates_of(fraud)[1:], round(metrics.f1_score(*fraud), 3)] == [0.6, 0.75, 0.667]
    fraud_costs = Costs.binary(fn=500, fp=20)
    assert metrics.error_cost(*rows_with(940, 40, 5, 15), fraud_costs) == 3300
    assert metrics.error_cost(*rows_with(980, 0, 20, 0), fraud_costs) == 10_000
    accurate, cheap = rows_with(204, 10, 30, 56), rows_with(154, 60, 12, 74)
    assert (rates_of(accurate)[0], metrics.error_cost(*accurate, CHURN)) == (0.867, 12_500)
    assert (rates_of(cheap)[0], metrics.error_cost(*cheap, CHURN)) == (0.76, 7800)


@pytest.mark.usefixtures("x64")
def test_scenarios_match_a_sum_over_rows(convert, weights):
    random = np.random.default_rng(0)
    actual, predicted = random.integers(3, size=(2, 200))
    matrices, labels = random.normal(size=(2, 5, 3, 3)), np.array([9, 2, 4])
    expected = matrices[..., actual, predicted] @ (np.ones(200) if weights is None else weights)
    rows = convert(labels[actual]), convert(labels[predicted])
    result = metrics.error_cost(*rows, Costs(matrices, labels), convert(weights))
    np.testing.assert_allclose(np.asarray(result), expected, rtol=1e-11, strict=True)


def test_costs_by_row_match_a_sum_over_rows(convert, weights):
    random = np.random.default_rng(0)
    actual, predicted = random.integers(2, size=(2, 200))
    amounts = random.exponential(size=200)
    by_row = np.where(actual == 0, np.where(predicted == 0, -1, amounts), 20 * (predicted == 0))
    costs = Costs.per_row(fn=pd.Series(amounts), fp=20, tp=-1, pos_label=0)
    result = metrics.error_cost(convert(actual), convert(predicted), costs, convert(weights))
    assert float(result) == pytest.approx((by_row * (1 if weights is None else weights)).sum())


def test_a_batch_with_one_label_has_a_cost():
    assert metrics.error_cost([0, 0], [0, 0], Costs.binary(1, 2, tn=3)) == 6
    assert metrics.error_cost(["a"], ["a"], Costs.per_row([1], 2, 3, 4, pos_label="b")) == 4


def test_bad_costs_are_refused():
    with pytest.raises(TypeError, match="must be a Costs"):
        metrics.error_cost([0, 1], [0, 1], [[0, 1], [1, 0]])
    with pytest.raises(ValueError, match="for 3 rows, but the data has 2"):
        metrics.error_cost([0, 1], [0, 1], Costs.per_row([1, 2, 3], 1))
    with pytest.raises(ValueError, match="positive class is unclear"):
        metrics.error_cost(["no", "yes"], ["no", "no"], CHURN)

from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from jaxtree import KNeighborsClassifier
from jaxtree.decisions.comparison import compare
from jaxtree.inputs.costs import Costs

COLUMNS = ["accuracy", "precision", "recall", "f1"]


def draw(class_count=2, row_count=300):
    random = np.random.default_rng(0)
    y = np.maximum(random.integers(-1, class_count, row_count), 0)
    noise = random.integers(class_count, size=(2, row_count))
    return y, np.where(random.random((2, row_count)) < 0.6, y, noise)


@pytest.mark.parametrize(("class_count", "average"), [(2, "binary"), (4, "macro")])
@pytest.mark.parametrize("weights", [None, np.arange(300) % 3])
def test_rates_match_scikit_learn(class_count, average, weights):
    y, guesses = draw(class_count)
    X = guesses.T
    model = LogisticRegression().fit(X, y)
    table = compare(
        {"model": model, "vendor": jnp.asarray(guesses[0])}, X, y, sample_weight=weights
    )
    predictions = {"model": model.predict(X), "vendor": guesses[0]}
    predictions |= {f"always {label}": np.full(300, label) for label in range(class_count)}
    assert list(table.index) == list(predictions)
    assert list(table.columns) == [*COLUMNS, "majority"]
    assert list(table.index[table.majority]) == ["always 0"]
    options = {"average": average, "zero_division": 0, "sample_weight": weights}
    for name, guess in predictions.items():
        accuracy = metrics.accuracy_score(y, guess, sample_weight=weights)
        rates = metrics.precision_recall_fscore_support(y, guess, **options)[:3]
        assert table.loc[name, COLUMNS].tolist() == pytest.approx([accuracy, *rates])


@pytest.mark.parametrize("kind", ["binary", "matrix", "per_row", "weighted"])
def test_costs_match_a_plain_paired_bootstrap(kind):
    class_count, row_count = 3 if kind == "matrix" else 2, 1500
    y, guesses = draw(class_count, row_count)
    random = np.random.default_rng(1)
    amounts = random.exponential(8, row_count)
    costs = {
        "matrix": Costs([[0, 1, 2], [5, 0, 1], [9, 3, -1]]),
        "per_row": Costs.per_row(fn=amounts, fp=2),
    }.get(kind, Costs.binary(fn=8, fp=2))
    weights = amounts if kind == "weighted" else None
    table = compare({"a": guesses[0], "b": guesses[1]}, None, y, costs, sample_weight=weights)
    matrices = np.broadcast_to(costs.matrices(range(class_count)), (row_count, *[class_count] * 2))
    entries = [*guesses, *range(class_count)]
    by_row = np.array([matrices[np.arange(row_count), y, guess] for guess in entries])
    by_row *= 1 if weights is None else weights
    totals = by_row[:, random.integers(row_count, size=(2000, row_count))].sum(-1)
    np.testing.assert_allclose(table.error_cost, by_row.sum(1))
    for column, share in [("error_cost_low", 0.025), ("error_cost_high", 0.975)]:
        assert (abs(table[column] - np.quantile(totals, share, axis=1)) < totals.std(1) / 3).all()
    wins = np.bincount(totals.argmin(0), minlength=len(entries)) / 2000
    np.testing.assert_allclose(table.chance_cheapest, wins, atol=0.05)


@pytest.mark.parametrize("costs", [Costs.binary(3, 2), Costs.per_row(np.linspace(1, 5, 3000), 2)])
def test_equal_entries_share_their_wins_and_runs_repeat(costs):
    y, guesses = draw(row_count=3000)
    arguments = {"a": guesses[0], "b": guesses[0]}, None, y, costs
    table = compare(*arguments)
    assert table.chance_cheapest.tolist() == [0.5, 0.5, 0, 0]
    pd.testing.assert_frame_equal(compare(*arguments), table)
    assert not compare(*arguments, random_state=1).equals(table)


def test_the_positive_class_comes_from_the_call_the_costs_or_a_model():
    y, guess = ["churn", "churn", "stay"], ["churn", "stay", "stay"]
    named = Costs.binary(400, 50, pos_label="churn")
    model = SimpleNamespace(predict=lambda X: guess, costs=named)
    for table in [
        compare({"m": guess}, None, y, Costs.binary(400, 50), pos_label="churn"),
        compare({"m": guess}, None, y, named),
        compare({"m": model}, None, y, Costs.binary(400, 50)),
    ]:
        assert table.loc["m", ["recall", "error_cost"]].tolist() == [0.5, 400]
        assert table.loc["always churn", ["error_cost", "majority"]].tolist() == [50, True]
    with pytest.raises(ValueError, match="positive class is unclear"):
        compare({"m": guess}, None, y)


@pytest.mark.parametrize(
    ("models", "costs", "message"),
    [
        ({"short": [0]}, None, r"y has 2 and models\['short'\] has 1"),
        ({"text": ["0", "1"]}, None, r"models\['text'\] holds strings"),
        ({"always 1": [0, 1]}, None, "belongs to a constant rule"),
        ({}, Costs.binary([1, 2], 1), "one scenario"),
        ({}, Costs.per_row([1, 2, 3], 1), "for 3 rows"),
    ],
)
def test_bad_input_is_refused(models, costs, message):
    with pytest.raises(ValueError, match=message):
        compare(models, None, [0, 1], costs)


@pytest.mark.parametrize("misses", [8.0, np.linspace(1, 20, 300)])
def test_a_model_without_costs_also_takes_the_cheapest_class(misses):
    y, guesses = draw()
    X, labels = guesses.T, np.where(y == 1, "churn", "stay")
    costs = (Costs.per_row if np.ndim(misses) else Costs.binary)(fn=misses, fp=1)
    model = LogisticRegression().fit(X, labels)
    priced = KNeighborsClassifier(costs=Costs.binary(fn=8, fp=1, pos_label="churn"))
    models = {"plain": model, "priced": make_pipeline(StandardScaler(), priced).fit(X, labels)}
    table = compare(models, X, labels, costs)
    assert list(table.index[:-2]) == ["plain", "plain, by cost", "priced"]
    is_flagged = model.predict_proba(X)[:, 0] > 1 / (1 + misses)
    expected = np.where(is_flagged, y == 0, misses * y).sum()
    assert table.error_cost["plain, by cost"] == pytest.approx(expected)
    assert expected < table.error_cost["plain"]
    assert "plain, by cost" not in compare(models, X, labels).index


def test_the_cheapest_class_may_be_one_that_the_model_never_saw():
    model = SimpleNamespace(
        predict=lambda X: [0, 2, 2], predict_proba=lambda X: X, classes_=np.array([0, 2])
    )
    X, costs = [[1, 0], [0.5, 0.5], [0, 1]], Costs([[0, 1, 9], [9, 0, 9], [9, 1, 0]])
    assert compare({"m": model}, X, [0, 1, 2], costs).accuracy["m, by cost"] == 1
    with pytest.raises(ValueError, match="belongs to an added row"):
        compare({"m": model, "m, by cost": [0, 0, 0]}, X, [0, 1, 2], costs)
    with pytest.raises(ValueError, match=r"predict_proba gave shape \(3,\)"):
        compare({"m": model}, [0, 0.5, 1], [0, 1, 2], costs)

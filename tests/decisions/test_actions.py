"""Answers beyond the classes, and a cap on the rows that are flagged."""

import jax
import numpy as np
import pandas as pd
import pytest

import jaxtree as jt
from tests.tables import numeric_table

X, Y = numeric_table(0)


def with_review(no, yes):
    return pd.DataFrame({"review": [1.5, 1.0], yes: [0, 4], no: [9, 0]}, index=[yes, no])


@pytest.mark.parametrize("labels", [(0, 1), ("good", "bad")])
def test_review_runs_through_predict_error_cost_and_compare(labels):
    y, frame = np.array(labels)[Y], with_review(*labels)
    costs, model = jt.Costs(frame), jt.DecisionTreeClassifier(max_depth=4).fit(X, y)
    expected = (model.predict_proba(X) @ frame.loc[model.classes_]).idxmin(axis=1).tolist()
    answers = model.predict(X, costs=costs)
    assert answers.tolist() == expected and set(expected) == {*labels, "review"}
    paid = np.array([frame.loc[pair] for pair in zip(y, expected, strict=True)])
    assert jt.metrics.error_cost(y, answers, costs) == pytest.approx(paid.sum())
    assert jt.metrics.error_cost(y, expected, costs, X[:, 0] ** 2) == pytest.approx(
        paid @ X[:, 0] ** 2
    )
    table = jt.compare({"tree": model, "given": answers}, X, y, costs, labels[1])
    for row in ("tree, by cost", "given"):
        assert table["error_cost"][row] == pytest.approx(paid.sum())
        assert table["share_review"][row] == pytest.approx(expected.count("review") / len(y))
        assert table["accuracy"][row] == pytest.approx((answers == y).mean())
    assert table["error_cost"]["always review"] == pytest.approx(frame["review"][y].sum())
    assert (
        pickled(costs)
        == costs
        == jt.Costs(frame[[*frame.index, "review"]].to_numpy(), frame.index, "review")
    )


def pickled(costs):
    return jt.Costs.from_state(costs.state())


def test_what_cannot_take_actions_says_where_they_go():
    costs = jt.Costs(with_review(0, 1))
    for call in (
        lambda: jt.DecisionTreeClassifier(costs=costs).fit(X, Y),
        lambda: jt.sweep_costs(jt.DecisionTreeClassifierCV(), X, Y, costs),
        lambda: jt.metrics.best_threshold(Y, X[:, 0], costs),
    ):
        with pytest.raises(ValueError, match="Pass those costs to predict"):
            call()


@pytest.mark.parametrize("most", [0, 1, 37, 1000])
@pytest.mark.parametrize("convert", [np.asarray, jax.numpy.asarray])
def test_max_flagged_keeps_the_best_rows_and_breaks_ties_by_order(most, convert):
    model = jt.DecisionTreeClassifier(max_depth=3).fit(X, Y)
    chance, amount = model.predict_proba(X)[:, 1], 1 + abs(X[:, 3])
    for options, worth, bar in [
        ({}, chance, 0.5),
        ({"threshold": 0.2}, chance, 0.2),
        ({"costs": jt.Costs.per_row(fn=amount, fp=1)}, chance * amount - (1 - chance), 0),
    ]:
        kept = [row for row in np.argsort(-worth, stable=True) if worth[row] > bar][:most]
        found = model.predict(convert(X), max_flagged=most, **options)
        assert type(found) is type(convert(X))
        assert np.flatnonzero(found).tolist() == sorted(kept)


def test_a_row_past_the_cap_gets_its_next_best_answer():
    y = np.array(["good", "bad"])[Y]
    model, costs = (
        jt.DecisionTreeClassifier(max_depth=4).fit(X, y),
        jt.Costs(with_review("good", "bad")),
    )
    free = model.predict(X, costs=costs)
    capped = model.predict(X, costs=costs, max_flagged=5, pos_label="bad")
    assert (capped == "bad").sum() == 5 and set(capped[capped != free]) == {"review"}
    with pytest.raises(ValueError, match="positive class is unclear"):
        model.predict(X, max_flagged=5)
    with pytest.raises(ValueError, match="max_flagged must be"):
        model.predict(X, max_flagged=0.1)

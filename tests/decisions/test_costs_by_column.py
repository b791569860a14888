import pickle

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

import jaxtree as jt
from tests.tables import mixed_table

COSTS = jt.Costs.per_row(fn="amount", fp=20, tp=2)


@pytest.fixture
def table():
    X, y, weight = mixed_table(0)
    return X.assign(amount=np.random.default_rng(0).lognormal(3, 1, len(y))), y, weight


def by_hand(X, y, probability):
    flagged = probability * X["amount"] > probability * 2 + (1 - probability) * 20
    return flagged.to_numpy(), np.where(flagged, np.where(y, 2, 20), y * X["amount"])


def test_each_row_is_decided_and_priced_by_its_own_costs(table, tmp_path):
    X, y, weight = table
    model = jt.DecisionTreeClassifier(max_depth=3, costs=COSTS).fit(X, y, weight)
    flagged, paid = by_hand(X, y, model.predict_proba(X)[:, 1])
    assert 1 < len(set(zip(model.apply(X), flagged, strict=True))) > model.get_n_leaves()
    jt.save(model, tmp_path / "model")
    X.to_parquet(tmp_path / "rows.parquet")
    for own in (model, jt.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert own.costs == COSTS
        for rows in (X, X[X.columns[::-1]], X.to_numpy(), tmp_path / "rows.parquet"):
            np.testing.assert_array_equal(own.predict(rows), flagged)
    assert model.score(X, y, weight) == pytest.approx(-np.average(paid, weights=weight))
    assert jt.compare({"tree": model}, X, y, COSTS)["error_cost"]["tree"] == pytest.approx(
        paid.sum()
    )
    assert model.cost_matrix_[1, 0] == pytest.approx(np.average(X["amount"], weights=weight * y))


@pytest.mark.parametrize("scoring", [None, "f1", "roc_auc"])
@pytest.mark.thorough_after(1)
def test_a_search_scores_what_those_decisions_cost(table, scoring):
    X, y, weight = table
    alphas = [0, 0.003, 0.01, 1]
    ours = jt.DecisionTreeClassifierCV(alphas, 3, scoring, costs=COSTS, shrinkage=3.0)
    theirs = GridSearchCV(
        jt.DecisionTreeClassifier(costs=COSTS, shrinkage=3.0),
        {"ccp_alpha": alphas},
        scoring=scoring,
        cv=3,
        return_train_score=True,
    )
    ours.fit(X, y, weight), theirs.fit(X, y, sample_weight=weight)
    for key in ("mean_test_score", "mean_train_score"):
        np.testing.assert_allclose(ours.cv_results_[key], theirs.cv_results_[key])


def test_neighbours_take_them_too(table):
    X, y = table[0][["b", "amount"]], table[1]
    ours = jt.KNeighborsClassifierCV([3, 9], cv=3, costs=COSTS).fit(X, y)
    theirs = GridSearchCV(jt.KNeighborsClassifier(costs=COSTS), {"n_neighbors": [3, 9]}, cv=3)
    expected = theirs.fit(X, y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": jt.Costs.per_row(fn="Amount", fp=1)}, "the column 'Amount', but X's are"),
        ({"costs": jt.Costs.per_row(fn="shade", fp=1)}, "does not hold numbers"),
        ({"costs": jt.Costs.per_row(fn="a", fp=1)}, "'a' contains NaN"),
        ({"costs": jt.Costs.per_row(fn="amount", fp=np.ones(401))}, "Name a column"),
        ({"costs": COSTS, "prune_criterion": "error"}, "no one decision"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(ValueError, match=message):
        jt.DecisionTreeClassifier(**options).fit(*table)


def test_a_metric_has_no_table_to_read_them_from():
    with pytest.raises(ValueError, match="with_columns"):
        jt.metrics.error_cost([1, 1], [0, 1], COSTS)
    assert jt.metrics.error_cost([1, 1], [0, 1], COSTS.with_columns({"amount": [7, 9]}.get)) == 9
    assert repr(COSTS) == "Costs.per_row(fn='amount', fp=20, tp=2)"
    assert jt.Costs.per_row(fn="other", fp=20, tp=2) != COSTS

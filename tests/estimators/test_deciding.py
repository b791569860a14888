import numpy as np
import pandas as pd
import pytest

import jaxtree as jt
from tests.reference import assert_same_tree
from tests.tables import numeric_table


def fitted(class_count=2, names=None, **parameters):
    X, y = numeric_table(0, class_count=class_count)
    y = y if names is None else np.array(names)[y]
    return jt.DecisionTreeClassifier(min_samples_leaf=15, **parameters).fit(X, y), X


def test_a_threshold_flags_only_probabilities_above_it():
    model, X = fitted(names=["stay", "leave"])
    leave = model.predict_proba(X)[:, 0]
    threshold = np.unique(leave)[3]
    flagged = model.predict(X, threshold=threshold, pos_label="leave") == "leave"
    np.testing.assert_array_equal(flagged, leave > threshold)
    with pytest.raises(ValueError, match="pos_label"):
        model.predict(X, threshold=0.5)


def test_costs_name_the_positive_class_for_a_threshold():
    model, X = fitted(names=["stay", "leave"], costs=jt.Costs.binary(fn=4, fp=1, pos_label="leave"))
    flagged = model.predict(X, threshold=0.7) == "leave"
    np.testing.assert_array_equal(flagged, model.predict_proba(X)[:, 0] > 0.7)


def test_rows_of_a_cost_matrix_are_actual_and_costs_change_only_the_labels():
    matrix = np.array([[0, 1.1, 1.3], [7, 0, 1.7], [1.9, 23, 0]])
    (plain, X), (costly, _) = fitted(3), fitted(3, costs=jt.Costs(matrix))
    probabilities = plain.predict_proba(X)
    np.testing.assert_array_equal(costly.predict_proba(X), probabilities)
    cheapest = (probabilities @ matrix).argmin(1)
    assert (cheapest != (probabilities @ matrix.T).argmin(1)).any()
    np.testing.assert_array_equal(costly.predict(X), cheapest)
    np.testing.assert_array_equal(plain.predict(X, costs=jt.Costs(matrix)), cheapest)


def test_costs_by_row():
    model, X = fitted()
    amounts, chance = np.random.default_rng(0).uniform(0, 90, len(X)), model.predict_proba(X)[:, 1]
    flagged = model.predict(X, costs=jt.Costs.per_row(fn=amounts, fp=20))
    np.testing.assert_array_equal(flagged, chance * amounts > (1 - chance) * 20)
    with pytest.raises(ValueError, match="300 rows"):
        model.predict(X[:5], costs=jt.Costs.per_row(fn=amounts, fp=20))


def test_equal_costs_go_to_the_first_class():
    model = jt.DecisionTreeClassifier(costs=jt.Costs.binary(fn=0.6, fp=0.1))
    assert model.fit(np.zeros((7, 1)), [0] * 6 + [1]).predict([[0]]).tolist() == [0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 80}, "from 0 to 1"),
        ({"threshold": 0.5, "costs": jt.Costs.binary(fn=1, fp=1)}, "not both"),
        ({"costs": jt.Costs.binary(fn=[1, 2], fp=1)}, "one scenario"),
        ({"pos_label": 1}, "threshold"),
    ],
)
def test_unclear_requests_are_refused(options, message):
    model, X = fitted()
    with pytest.raises(ValueError, match=message):
        model.predict(X, **options)


@pytest.mark.parametrize(
    ("costs", "meant", "other"),
    [(jt.Costs.binary(fn=4, fp=1), "error", "impurity"), (None, "impurity", "error")],
)
def test_costs_prune_on_error_by_default(costs, meant, other):
    X, y = numeric_table(0)
    options = {"costs": costs, "min_samples_leaf": 15}
    search, same, unlike = (
        jt.DecisionTreeClassifierCV(cv=2, **options, **named).fit(X, y)
        for named in ({}, {"prune_criterion": meant}, {"prune_criterion": other})
    )
    sizes = [list(each.cv_results_["n_leaves"]) for each in (search, same, unlike)]
    assert sizes[0] == sizes[1] != sizes[2]
    assert_same_tree(search.tree_, same.tree_)
    whole = jt.DecisionTreeClassifier(**options).fit(X, y)
    assert_same_tree(whole.tree_, fitted()[0].tree_)
    expected = jt.DecisionTreeClassifier(**options, prune_criterion=meant, ccp_alpha=0.005)
    assert_same_tree(whole.prune(0.005).tree_, expected.fit(X, y).tree_)


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y, costs: jt.DecisionTreeClassifier(costs=costs).fit(X, y),
        lambda X, y, costs: jt.DecisionTreeClassifierCV(costs=costs).fit(X, y),
        lambda X, y, costs: jt.KNeighborsClassifier(costs=costs).fit(X, y),
        lambda X, y, costs: jt.KNeighborsClassifierCV(costs=costs).fit(X, y),
        lambda X, y, costs: jt.sweep_costs(jt.DecisionTreeClassifierCV(), X, y, costs),
        lambda X, y, costs: jt.compare({"perfect": y}, X, y, costs),
        lambda X, y, costs: jt.metrics.error_cost(y, y, costs),
        lambda X, y, costs: jt.metrics.best_threshold(y, X[:, 0], costs, pos_label="high"),
    ],
)
def test_a_matrix_without_labels_is_refused_wherever_it_meets_an_ordered_target(call):
    X, y = numeric_table(0)
    y = pd.Series(pd.Categorical.from_codes(y, ["low", "high"], ordered=True))
    with pytest.raises(ValueError, match=r"\['low', 'high'\].*\['high', 'low'\]"):
        call(X, y, jt.Costs([[0, 1], [5, 0]]))


def test_the_order_of_a_target_in_a_file_is_checked_too(tmp_path):
    risk = pd.Categorical(["high", "low"], ["low", "high"], ordered=True)
    pd.DataFrame({"x": [1, 2], "risk": risk}).to_parquet(path := tmp_path / "rows.parquet")
    with pytest.raises(ValueError, match="sorted order"):
        jt.DecisionTreeClassifier(costs=jt.Costs([[0, 1], [5, 0]])).fit(path, "risk")


@pytest.mark.parametrize("kind", [jt.DecisionTreeClassifierCV, jt.KNeighborsClassifierCV])
def test_a_fitted_or_saved_model_remembers_its_targets_order(kind, tmp_path):
    X, y = numeric_table(0)
    y = pd.Series(pd.Categorical.from_codes(y, ["low", "high", "unused"], ordered=True))
    jt.save(fitted := kind().fit(X, y), tmp_path / "model")
    for model in (fitted, jt.load(tmp_path / "model")):
        with pytest.raises(ValueError, match=r"\['low', 'high'\].*\['high', 'low'\]"):
            model.predict(X, costs=jt.Costs([[0, 1], [5, 0]]))
        even = jt.Costs([[0, 1], [1, 0]], labels=["low", "high"])
        np.testing.assert_array_equal(model.predict(X, costs=even), model.predict(X))

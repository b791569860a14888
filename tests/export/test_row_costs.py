import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import jaxtree as jt

# Leaves of 0, 1, 2 and 4 bad rows in 4, so that whole amounts land exactly on ties.
X = pd.DataFrame({"x": np.repeat([0, 1, 2, 3], 4), "Amount": 100.0, "Fee": 10})
Y = np.array(["bad" if mark == "b" else "good" for mark in "ggggbgggbbggbbbb"])


def fit(pos_label="bad", **costs):
    costs = jt.Costs.per_row(**costs, pos_label=pos_label)
    return jt.DecisionTreeClassifier(costs=costs).fit(X, Y)


@pytest.mark.parametrize(
    ("costs", "second_leaf"),
    [
        ({"fn": "Amount", "fp": 20}, "bad if Amount >= 60, else good"),
        ({"fn": "Amount", "fp": 20, "pos_label": "good"}, "good if Amount > 6.667, else bad"),
        ({"fn": 30, "fp": "Fee"}, "bad if Fee <= 10, else good"),
        ({"fn": "Amount", "fp": "Fee", "tp": 4}, "bad if Amount - 3 * Fee >= 4, else good"),
    ],
)
def test_rules_say_how_the_column_decides(costs, second_leaf):
    model = fit(**costs)
    rules = model.rules()
    assert rules.loc[model.apply(X)[4], "decision"] == second_leaf
    assert "mean_cost" not in rules


def test_labels_for_average_costs_are_marked():
    model = fit(fn="Amount", fp=20)
    plain = clone(model).set_params(costs=None).fit(X, Y)
    for export in jt.export_text, jt.export_graphviz, lambda own: str(own.to_frame().attrs):
        assert "average costs" in export(model)
        assert "average costs" not in export(plain)

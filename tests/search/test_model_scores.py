import numpy as np
import pytest
from sklearn.metrics import get_scorer, recall_score

import jaxtree as jt
from tests.tables import numeric_table


@pytest.mark.parametrize(
    ("class_count", "scoring"),
    [
        (0, "r2"),
        (0, "neg_mean_absolute_error"),
        (2, "neg_log_loss"),
        (2, "roc_auc"),
        (3, "f1_macro"),
    ],
)
def test_a_search_scores_by_its_scoring(class_count, scoring):
    kind = jt.DecisionTreeClassifierCV if class_count else jt.DecisionTreeRegressorCV
    search = kind([0.01], 2, scoring).fit(*numeric_table(0, class_count=class_count))
    X, y = numeric_table(1, class_count=class_count + (class_count == 3))  # with a new class
    weight = np.linspace(1, 2, len(y))
    expected = get_scorer(scoring)(search.best_estimator_, X, y, sample_weight=weight)
    assert search.score(X, y, weight) == pytest.approx(expected)


@pytest.mark.parametrize("kind", [jt.DecisionTreeClassifierCV, jt.KNeighborsClassifierCV])
def test_the_costs_name_the_positive_class(kind):
    X, y = numeric_table(0)
    search = kind(scoring="recall", costs=jt.Costs.binary(fn=9, fp=1, pos_label=2)).fit(X, y + 1)
    assert search.score(X, y + 1) == pytest.approx(
        recall_score(y + 1, search.predict(X), pos_label=2)
    )

import copy
import functools

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.metrics import get_scorer, log_loss, make_scorer, recall_score
from sklearn.model_selection import GridSearchCV

import jaxtree as jt
from jaxtree.search.model_scores import METRICS, PROBABILITY_METRICS, model_scorer
from jaxtree.search.setup import take_rows
from tests.tables import numeric_table

WEIGHTS = np.linspace(1, 2, 300)


@functools.cache
def fitted_search(class_count):
    kind = jt.DecisionTreeClassifierCV if class_count else jt.DecisionTreeRegressorCV
    return kind([0.01], 2).fit(*numeric_table(0, class_count=class_count))


def rescored(class_count, scoring):
    return copy.copy(fitted_search(class_count)).set_params(scoring=scoring)


@pytest.mark.parametrize(
    "scoring",
    [*METRICS, *PROBABILITY_METRICS, "average_precision", "f1_macro", "matthews_corrcoef"],
)
def test_a_search_scores_by_its_scoring(scoring):
    is_numeric = scoring == "r2" or scoring.endswith("error")
    class_count = 0 if is_numeric else 3 if "_ov" in scoring or "macro" in scoring else 2
    search, (X, y) = rescored(class_count, scoring), numeric_table(1, class_count=class_count)
    weights = None if "ovo" in scoring else WEIGHTS
    expected = get_scorer(scoring)(search.best_estimator_, X, y, sample_weight=weights)
    assert search.score(X, y, weights) == pytest.approx(expected, rel=1e-12)


def test_a_class_that_the_model_never_saw_has_probability_zero():
    search, (X, y) = rescored(2, "neg_log_loss"), numeric_table(1, class_count=3)
    padded = np.pad(search.predict_proba(X), [(0, 0), (0, 1)])
    assert search.score(X, y) == pytest.approx(-log_loss(y, padded))
    with pytest.raises(ValueError, match=r"y holds \[5, 6, 7\]"):
        search.score(X, y + 5)


def test_roc_auc_is_computed_here():
    assert jt.metrics.roc_auc_score in model_scorer("roc_auc", np.arange(2), None).args


@pytest.mark.parametrize(
    "scoring",
    [
        lambda model, X, y: np.mean(model.predict(X) == y),
        make_scorer(lambda y, predicted: np.mean(predicted == y)),
    ],
)
def test_a_scorer_that_takes_no_weights_warns(scoring):
    X, y = numeric_table(0)
    search = rescored(2, scoring)
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        assert search.score(X, y, WEIGHTS) == np.mean(search.predict(X) == y)
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        search.fit(X, y, WEIGHTS)


@pytest.mark.parametrize(
    "kind",
    [
        functools.partial(jt.DecisionTreeClassifier, max_depth=3),
        functools.partial(jt.DecisionTreeClassifierCV, cv=2),
        jt.KNeighborsClassifier,
        functools.partial(jt.KNeighborsClassifierCV, cv=2),
    ],
)
def test_costs_make_the_score_minus_the_mean_cost(kind):
    matrix = np.array([[0, 1, 2], [5, 0, 1], [9, 3, -1]])
    model = kind(costs=jt.Costs(matrix)).fit(*numeric_table(0, class_count=3))
    X, y = numeric_table(1, class_count=3)
    predicted = model.predict(X)
    expected = -np.average(matrix[y, predicted], weights=WEIGHTS)
    assert model.score(X, y, WEIGHTS) == pytest.approx(expected)
    lacking = (y > 0) & (predicted > 0)
    expected = -matrix[y, predicted][lacking].mean()
    assert model.score(X[lacking], y[lacking]) == pytest.approx(expected)


def test_grid_search_chooses_by_cost():
    X, y = numeric_table(0)
    model, grid = jt.KNeighborsClassifier(costs=jt.Costs.binary(fn=9, fp=1)), [1, 51]
    by_default, by_accuracy = (
        GridSearchCV(model, {"n_neighbors": grid}, cv=2, scoring=scoring).fit(X, y).best_params_
        for scoring in (None, "accuracy")
    )
    assert (by_default["n_neighbors"], by_accuracy["n_neighbors"]) == (51, 1)


@pytest.mark.parametrize("kind", [jt.DecisionTreeClassifierCV, jt.KNeighborsClassifierCV])
def test_the_costs_name_the_positive_class(kind):
    X, y = numeric_table(0)
    search = kind(scoring="recall", costs=jt.Costs.binary(fn=9, fp=1, pos_label=2)).fit(X, y + 1)
    assert search.score(X, y + 1) == pytest.approx(
        recall_score(y + 1, search.predict(X), pos_label=2)
    )


@pytest.mark.parametrize(
    "convert",
    [
        np.array,
        np.ndarray.tolist,
        pd.DataFrame,
        pl.DataFrame,
        sparse.coo_array,
        jnp.asarray,
        lambda X: pa.table(list(X.T), list("ab")),
    ],
)
def test_a_scorer_gets_its_folds_rows_from_any_table(convert):
    taken = take_rows(convert(np.arange(6.0).reshape(3, 2)), np.array([2, 0]))
    dense = taken.toarray() if sparse.issparse(taken) else np.asarray(taken)
    assert dense.tolist() == [[4, 5], [0, 1]]

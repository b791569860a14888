import jax
import numpy as np
import pandas as pd
import pytest
from sklearn import neighbors
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxtree as jt
from tests.tables import numeric_table


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_votes_are_scikit_learns_after_a_scaler(weights):
    (X, y), (new, _) = numeric_table(0, class_count=3), numeric_table(1)
    new[:5] = X[:5]
    ours, theirs = (
        make_pipeline(StandardScaler(), module.KNeighborsClassifier(7, weights=weights)).fit(X, y)
        for module in (jt, neighbors)
    )
    np.testing.assert_allclose(ours.predict_proba(new), theirs.predict_proba(new))
    np.testing.assert_array_equal(ours.predict(new), theirs.predict(new))
    for found, expected in zip(ours[-1].kneighbors(), theirs[-1].kneighbors(), strict=True):
        np.testing.assert_allclose(found, expected)


def test_data_far_from_the_origin_and_jax_arrays():
    X, y = numeric_table(0)
    near = jt.KNeighborsClassifier().fit(X, y)
    far = jt.KNeighborsClassifier().fit(X + 1e8, y)
    np.testing.assert_array_equal(far.kneighbors(X + 1e8)[1], near.kneighbors(X)[1])
    predicted = near.predict(jax.numpy.asarray(X))
    assert isinstance(predicted, jax.Array) and (np.asarray(predicted) == near.predict(X)).all()


def test_costs_move_the_cut_off():
    X, y = numeric_table(0)
    model = jt.KNeighborsClassifier(11, costs=jt.Costs.binary(fn=400, fp=50)).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), model.predict_proba(X)[:, 1] > 1 / 9)


@pytest.mark.parametrize("scoring", ["accuracy", "f1", "neg_brier_score", "roc_auc"])
def test_search_equals_grid_search(scoring):
    X, y = numeric_table(0)
    options = {"cv": 4, "scoring": scoring, "return_train_score": True}
    ours = jt.KNeighborsClassifierCV((11, 1, 4, 21), **options).fit(X, y)
    grid = {"n_neighbors": (11, 1, 4, 21)}
    theirs = GridSearchCV(neighbors.KNeighborsClassifier(), grid, **options).fit(X, y)
    for key in ("split2_test_score", "mean_test_score", "std_test_score", "mean_train_score"):
        np.testing.assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=1e-12)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    best = neighbors.KNeighborsClassifier(**ours.best_params_).fit(X, y)
    np.testing.assert_array_equal(ours.predict(X), best.predict(X))


@pytest.mark.parametrize(
    ("column", "message"), [([1, None], "'x' contains NaN"), (["a", "b"], "'x' is categorical")]
)
def test_columns_without_a_distance_are_refused(column, message):
    with pytest.raises(ValueError, match=message):
        jt.KNeighborsClassifier(1).fit(pd.DataFrame({"x": column}), [0, 1])


def test_integers_that_a_distance_would_round_are_refused():
    small, large = pd.DataFrame({"id": [0, 1]}), pd.DataFrame({"id": [2**60, 2**60 + 1]})
    with pytest.raises(ValueError, match=r"'id' holds integers past 2\^53"):
        jt.KNeighborsClassifier(1).fit(large, [0, 1])
    with pytest.raises(ValueError, match=r"'id' holds integers past 2\^53"):
        jt.KNeighborsClassifier(1).fit(small, [0, 1]).predict(large.to_numpy())

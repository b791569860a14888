import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxtree as jt
from jaxtree import metrics
from tests.tables import numeric_table

pytestmark = pytest.mark.filterwarnings("error")
COSTS = jt.Costs.binary(fn=4, fp=1)


def assert_follows_the_caller(call, *arrays):
    """JAX input gives NumPy's results, in the widest types that the caller has on."""
    expected = jax.tree.leaves(call(*arrays))
    for is_wide in (False, True):
        with jax.enable_x64(is_wide):
            found = jax.tree.leaves(call(*map(jnp.asarray, arrays)))
            for ours, plain in zip(found, map(np.asarray, expected), strict=True):
                assert isinstance(ours, jax.Array)
                assert ours.dtype == jax.dtypes.canonicalize_dtype(plain.dtype)
                np.testing.assert_allclose(ours, plain, rtol=1e-12 if is_wide else 1e-6)


def test_models_follow_the_callers_precision():
    (X, y), amounts = numeric_table(0), numeric_table(0, class_count=0)[1]
    tree = jt.DecisionTreeClassifier(min_samples_leaf=15).fit(X, y)
    regressor = jt.DecisionTreeRegressor(min_samples_leaf=9).fit(X, amounts)
    neighbours = jt.KNeighborsClassifier().fit(X, y)
    by_row = jt.Costs.per_row(fn=amounts, fp=1)
    for call in (
        tree.predict,
        tree.predict_proba,
        tree.predict_log_proba,
        lambda rows: tree.predict(rows, costs=by_row),
        regressor.predict,
        lambda rows: jt.leaf_quantiles(regressor, X, amounts, rows, [0.5]),
        neighbours.predict,
        neighbours.predict_proba,
        neighbours.kneighbors,
    ):
        assert_follows_the_caller(call, X)
    rows = jnp.asarray(X)
    np.testing.assert_array_equal(tree.predict_proba(rows).argmax(1), tree.predict(X))
    assert regressor.score(rows, amounts) == pytest.approx(regressor.score(X, amounts), rel=1e-13)


@pytest.mark.parametrize(
    "call",
    [
        lambda y, score: metrics.confusion_matrix(y, score > 0.5),
        lambda y, score: metrics.f1_score(y, score > 0.5, average=None),
        lambda y, score: metrics.error_cost(y, score > 0.5, COSTS),
        lambda y, score: metrics.best_threshold(y, score, COSTS),
        metrics.roc_curve,
        metrics.roc_auc_score,
        metrics.brier_score_loss,
        metrics.r2_score,
    ],
)
def test_metrics_follow_the_callers_precision(call):
    assert_follows_the_caller(call, np.array([0, 1, 0, 1]), np.array([0.125, 0.25, 0.75, 0.875]))


def test_labels_counts_and_thresholds_are_never_rounded():
    X, y = numeric_table(0)
    model = jt.DecisionTreeClassifier(min_samples_leaf=15).fit(X, y + 2**40)
    assert model.predict(jnp.asarray(X)).tolist() == model.predict(X).tolist()
    labels = jnp.array([0, 1])
    table = metrics.confusion_matrix(labels, labels, sample_weight=[2**40 + 1, 1])
    assert table.tolist() == [[2**40 + 1, 0], [0, 1]]
    scores = np.array([1 + 1e-9, 1 + 2e-9])
    assert scores[0] < float(metrics.best_threshold(labels, scores, COSTS).threshold) < scores[1]

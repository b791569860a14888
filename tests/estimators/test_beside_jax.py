"""Models among a user's own JAX code: transforms, offloaded arrays and freed memory."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxtree as jt
from jaxtree import metrics
from jaxtree.kernels.programs import Store
from tests.tables import numeric_table
from tests.watching import using

X, y = numeric_table(0)
X, y = X.astype(np.float32), y.astype(np.int32)


@pytest.fixture(params=["CPU", "accelerator"])
def either_tuning(request, act_as_accelerator):
    if request.param == "accelerator":
        act_as_accelerator(fewest_cells_to_upload=0)


def fitted(X=X, y=y):
    return jt.DecisionTreeClassifier(max_depth=2, max_bins=16).fit(X, y)


def test_a_first_prediction_inside_jit_leaves_the_model_whole(either_tuning):
    model, expected = fitted(), fitted().predict_proba(X)
    doubled = jax.jit(lambda factor: factor * model.predict_proba(X))(2.0)
    np.testing.assert_allclose(doubled, 2 * expected, rtol=1e-6)
    np.testing.assert_array_equal(model.predict_proba(X), expected)


def test_traced_rows_are_refused_with_the_way_out():
    model = fitted()
    for call in (jax.jit(model.predict), jax.vmap(model.predict_proba), jax.jit(fitted)):
        with pytest.raises(TypeError, match=r"X cannot be checked inside jax\.jit.*jaxtree\.core"):
            call(X)


def test_models_work_after_live_arrays_were_deleted(either_tuning):
    others = {id(array): array for array in jax.live_arrays()}
    with using(Store()):
        model = fitted()
        expected = model.predict_proba(X)
        for _ in range(3):
            for array in jax.live_arrays():
                if id(array) not in others:
                    array.delete()
            np.testing.assert_array_equal(model.predict_proba(X), expected)
            np.testing.assert_array_equal(fitted().predict_proba(X), expected)


def test_offloaded_arrays_give_the_results_of_numpy(either_tuning):
    pinned = jnp.zeros(1).sharding.with_memory_kind("pinned_host")
    rows, labels = jax.device_put((X, y), pinned)
    expected = fitted().predict(X)
    np.testing.assert_array_equal(fitted(rows, labels).predict(rows), expected)
    found = metrics.confusion_matrix(labels, jax.device_put(expected, pinned))
    np.testing.assert_array_equal(found, metrics.confusion_matrix(y, expected))


def test_a_confusion_matrix_stays_on_its_device_whatever_the_labels(either_tuning):
    labels = jnp.asarray(y)
    for predicted in (labels, 2 * labels):
        assert metrics.confusion_matrix(labels, predicted).committed

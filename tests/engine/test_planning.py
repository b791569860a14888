import jax
import numpy as np
import pytest

import jaxtree as jt
from jaxtree.core.dense_scan import DenseShape
from jaxtree.engine import planning, stages
from jaxtree.inputs import memory
from tests.reference import assert_same_tree
from tests.tables import mixed_table, numeric_table


def with_free_memory(monkeypatch, free):
    monkeypatch.setattr(memory, "free_bytes", lambda *_: free)


def test_a_job_that_cannot_fit_is_refused_with_the_bytes_and_the_fix(monkeypatch):
    with_free_memory(monkeypatch, 10**7)
    monkeypatch.setattr(stages, "start", None)
    X = np.broadcast_to(np.float32(0), (10**6, 100))
    with pytest.raises(MemoryError, match=r"needs about [\d,]+ bytes.*mesh="):
        jt.DecisionTreeClassifier().fit(X, np.arange(10**6) % 2)


@pytest.mark.parametrize("device_count", [1, 3])
def test_sorting_afresh_gives_the_same_tree(monkeypatch, device_count):
    X, y, weight = mixed_table(0, 1001)
    expected = jt.DecisionTreeClassifier(max_depth=12).fit(X, y, weight)
    monkeypatch.setattr(planning, "MOST_SHALLOW_ORDER_BYTES", 0)
    monkeypatch.setattr(stages, "grow_sorted", None)
    mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")[:device_count]), ("rows",))
    found = jt.DecisionTreeClassifier(max_depth=12, mesh=mesh).fit(X, y, weight)
    assert_same_tree(found.tree_, expected.tree_)


def test_without_room_for_the_sorted_scan_the_dense_scan_goes_on(monkeypatch):
    X, y = numeric_table(0, 200_000)
    model = jt.DecisionTreeClassifier(min_samples_leaf=40)
    with jax.default_device("cpu"):
        expected = model.fit(X, y).tree_
        with_free_memory(monkeypatch, 6 * 10**7)
        monkeypatch.setattr(stages, "begin_sorted", None)
        monkeypatch.setattr(planning, "_dense_shape", lambda *_: DenseShape(32, 64, 2048))
        assert_same_tree(model.fit(X, y).tree_, expected)

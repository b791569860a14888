import numpy as np
import pytest

import jaxtree as jt
from jaxtree.engine import stages
from jaxtree.inputs import memory
from tests.reference import assert_same_tree


def with_free_memory(monkeypatch, free):
    monkeypatch.setattr(memory, "free_bytes", lambda *_: free)


def wide_table():
    X = np.random.default_rng(0).integers(3, size=(30_000, 120), dtype=np.int8)
    return X, X[:, :7].sum(1) % 2


def test_a_job_that_cannot_fit_is_refused_with_the_bytes_and_the_fix(monkeypatch):
    with_free_memory(monkeypatch, 10**7)
    monkeypatch.setattr(stages, "start", None)
    X = np.broadcast_to(np.float32(0), (10**6, 100))
    with pytest.raises(MemoryError, match=r"needs about [\d,]+ bytes.*mesh="):
        jt.DecisionTreeClassifier().fit(X, np.arange(10**6) % 2)


def test_without_room_for_the_sorted_scan_the_dense_scan_goes_on(monkeypatch):
    X, y = wide_table()
    expected = jt.DecisionTreeClassifier(min_samples_leaf=2).fit(X, y)
    with_free_memory(monkeypatch, 7 * 10**7)
    monkeypatch.setattr(stages, "begin_sorted", None)
    assert_same_tree(jt.DecisionTreeClassifier(min_samples_leaf=2).fit(X, y).tree_, expected.tree_)

import jax
import numpy as np
import pytest

import jaxtree as jt
from jaxtree.engine import coding, placement
from jaxtree.estimators.training import read_training
from jaxtree.inputs import memory
from jaxtree.kernels.tuning import ACCELERATOR, tuned
from tests.reference import assert_same_tree
from tests.tables import mixed_table, numeric_table
from tests.watching import watching


def with_free_memory(monkeypatch, free):
    monkeypatch.setattr(memory, "free_bytes", lambda *_: free)


def test_a_job_that_cannot_fit_is_refused_with_the_bytes_and_the_fix(monkeypatch):
    with_free_memory(monkeypatch, 10**7)
    X = np.broadcast_to(np.float32(0), (10**6, 100))
    with watching() as seen, pytest.raises(MemoryError, match=r"needs about [\d,]+ bytes.*mesh="):
        jt.DecisionTreeClassifier().fit(X, np.arange(10**6) % 2)
    assert not seen.calls


@pytest.mark.parametrize(("max_bins", "free"), [(None, 14e9), (255, 8e9)])
def test_a_wide_table_of_2_gb_is_not_refused_on_a_laptop(monkeypatch, max_bins, free):
    def stop(*_, **__):
        raise InterruptedError

    with_free_memory(monkeypatch, int(free))
    monkeypatch.setattr(coding, "survey_table", stop)  # the step after the check of memory
    X = np.broadcast_to(np.float32(0), (100_000, 5000))
    with jax.default_device("cpu"), pytest.raises(InterruptedError):
        jt.DecisionTreeClassifier(max_bins=max_bins).fit(X, np.arange(100_000) % 2)


@pytest.mark.parametrize("device_count", [1, 3])
@pytest.mark.thorough
def test_sorting_afresh_gives_the_same_tree(tune, device_count):
    X, y, weight = mixed_table(0, 1001)
    expected = jt.DecisionTreeClassifier(max_depth=12).fit(X, y, weight)
    tune(shallow_order_bytes=0)
    mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")[:device_count]), ("rows",))
    with watching() as seen:
        found = jt.DecisionTreeClassifier(max_depth=12, mesh=mesh).fit(X, y, weight)
    assert seen.scans() == ["RESORTED"]
    assert_same_tree(found.tree_, expected.tree_)


@pytest.mark.thorough
def test_without_room_for_the_sorted_scan_the_dense_scan_goes_on(monkeypatch, tune):
    X, y = numeric_table(0, 200_000)
    model, plans = jt.DecisionTreeClassifier(min_samples_leaf=40), []
    with jax.default_device("cpu"):
        expected = model.fit(X, y).tree_
        tune(dense_stages=((32, 64),))
        for free in (50_000_000, 51_234_567):
            with_free_memory(monkeypatch, free)
            with watching() as seen:
                assert_same_tree(model.fit(X, y).tree_, expected)
            plans.append(set(seen.plans()))
    assert seen.scans() == ["DENSE"] and plans[0] == plans[1]


def test_a_sweep_that_cannot_keep_its_folds_is_refused(monkeypatch):
    X, y = numeric_table(0)
    monkeypatch.setattr(memory, "free_bytes", lambda device=None: 10**9 if device else 10**4)
    with pytest.raises(MemoryError, match="Keeping 10 folds"):
        jt.sweep_costs(jt.DecisionTreeClassifierCV(), X, y, jt.Costs.binary(fn=[1, 2], fp=1))


@pytest.mark.parametrize(("rows", "is_uploaded"), [(500, False), (40_000, True)])
def test_a_small_table_in_host_memory_is_fitted_there(monkeypatch, rows, is_uploaded):
    host, card = jax.devices("cpu")[:2]
    monkeypatch.setattr(placement, "default_device", lambda: card)
    with tuned(ACCELERATOR), jax.enable_x64(True):
        dataset, _ = read_training(jt.DecisionTreeClassifier(), *numeric_table(0, rows), None)
        assert dataset.placement.device == (card if is_uploaded else host)
        with jax.default_device(card):
            dataset, _ = read_training(jt.DecisionTreeClassifier(), *numeric_table(0, rows), None)
        assert dataset.placement.device == card

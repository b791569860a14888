"""One tree grown by several threads, against the same tree grown by one."""

import threading

import jax
import joblib
import numpy as np
import pytest
from sklearn.base import clone

import jaxtree as jt
from jaxtree.engine.coding import code_dataset
from jaxtree.engine.layout import Batch, plan_layout
from jaxtree.estimators.training import read_training
from jaxtree.inputs import memory
from jaxtree.kernels import threads
from tests.reference import assert_same_tree
from tests.tables import mixed_table, numeric_table
from tests.watching import watching


@pytest.mark.parametrize(
    ("class_count", "scan", "options"),
    [
        (2, "both", {"max_bins": 32}),
        (0, "both", {"max_bins": 32, "monotonic_cst": {"a": 1}, "min_samples_leaf": 2}),
        (3, "sorted", {"max_features": 2, "random_state": 0, "min_impurity_decrease": 1e-3}),
        (2, "sorted", {"class_weight": "balanced", "max_leaf_nodes": 20}),
        (2, "dense", {"splitter": "random", "random_state": 0}),
    ],
)
@pytest.mark.thorough_after(1)
def test_a_team_grows_the_same_tree(tune, use_scan, class_count, scan, options):
    X, y, _ = mixed_table(0, 4200, class_count)
    X["twin"] = X["b"]  # ties between two threads' columns
    use_scan(scan)
    tune(team_cells=1, team_columns=1, reads_drawn_columns=False)  # those need no team
    model = (jt.DecisionTreeClassifier if class_count else jt.DecisionTreeRegressor)(**options)
    with watching() as seen:
        alone = clone(model).set_params(n_jobs=1).fit(X, y)
        assert "_search" not in seen.names()
        together = model.set_params(n_jobs=3).fit(X, y)
        assert seen.names().count("_new_member") % 3 == 0 and "_search" in seen.names()
    assert_same_tree(together.tree_, alone.tree_)


@pytest.mark.parametrize(
    ("class_count", "scan", "options"),
    [
        (3, "both", {"max_bins": 32}),
        (0, "sorted", {"monotonic_cst": {"a": 1}, "min_samples_leaf": 0.004}),
        (2, "both", {"max_bins": 32, "max_features": 2, "min_impurity_decrease": 2e-4}),
        (2, "sorted", {"class_weight": "balanced", "max_depth": 12, "ccp_alpha": 3e-4}),
        (0, "dense", {"splitter": "random"}),
    ],
)
@pytest.mark.parametrize("n_jobs", [2, 5])
@pytest.mark.thorough_after(1)
def test_subtrees_grown_apart_join_into_the_same_tree(
    tune, use_scan, class_count, scan, options, n_jobs
):
    X, y, _ = mixed_table(0, 3000, class_count)
    use_scan(scan)
    tune(part_cells=1, part_rows=1, team_cells=1 if n_jobs == 5 else 10**9)
    kind = jt.DecisionTreeClassifier if class_count else jt.DecisionTreeRegressor
    with watching() as seen:
        together = kind(n_jobs=n_jobs, random_state=0, **options).fit(X, y)
    assert seen.names().count("_part") == n_jobs
    assert_same_tree(together.tree_, kind(n_jobs=1, random_state=0, **options).fit(X, y).tree_)


def test_parts_hold_no_more_nodes_than_the_whole_tree_and_need_room(monkeypatch):
    X, y = np.random.default_rng(0).random((100_000, 4)), np.arange(100_000) % 300
    with jax.enable_x64(True), threads.using_cores(2):
        dataset, recipe = read_training(jt.DecisionTreeClassifier(max_depth=12), X, y, None)
        job = code_dataset(dataset, recipe.max_bins), recipe.method, Batch([recipe.rules], None)
        layout = plan_layout(*job)
        assert layout.part_count == 2
        assert layout.part_stages[-1].stage.node_capacity == layout.stages[-1].stage.node_capacity
        monkeypatch.setattr(memory, "free_bytes", lambda *_: 250_000_000)
        assert plan_layout(*job).part_count == 1


@pytest.mark.thorough
def test_a_search_with_more_cores_than_trees_gives_each_a_team(tune):
    X, y = numeric_table(0)
    tune(team_cells=1, team_columns=1)
    with watching() as seen:
        found = jt.DecisionTreeClassifierCV(cv=2, n_jobs=6).fit(X, y)
    assert seen.names().count("_new_member") == 6
    expected = jt.DecisionTreeClassifierCV(cv=2, n_jobs=1).fit(X, y)
    np.testing.assert_equal(found.cv_results_, expected.cv_results_)


@pytest.mark.parametrize(
    ("n_jobs", "cores"), [(None, 3), (1, 1), (5, 5), (-1, 8), (-2, 7), (-9, 1)]
)
def test_n_jobs_counts_as_in_scikit_learn(monkeypatch, n_jobs, cores):
    monkeypatch.setattr(threads, "_all_cores", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    with threads.using_cores(n_jobs):
        assert threads.core_count() == cores
        workers = threads.map_in_threads(lambda _: threading.get_ident(), range(50), 10**9)
        shares = threads.map_in_threads(lambda _: threads.core_count(), range(2), 10**9)
    assert len(set(workers)) <= cores and shares == [max(1, cores // 2)] * 2


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_other_counts_are_refused(n_jobs):
    with pytest.raises(ValueError, match="n_jobs must be None, or an integer other than 0"):
        jt.DecisionTreeClassifier(n_jobs=n_jobs).fit([[0], [1]], [0, 1])


@pytest.mark.thorough
def test_a_joblib_worker_takes_only_its_share(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    found = joblib.Parallel(2)(joblib.delayed(threads.core_count)() for _ in range(2))
    assert found == [max(1, joblib.cpu_count() // 2)] * 2

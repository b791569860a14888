"""Two real processes, joined by `jax.distributed` on loopback."""

import pickle
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jaxtree as jt
from tests.reference import assert_same_tree
from tests.tables import mixed_table

HEARTBEAT_SECONDS = 10


def table():
    """Sorted so that the second process has fewer rows, one class, and a level of its own."""
    X, y, weight = mixed_table(0, 1001, 3)
    X["a"] += np.random.default_rng(0).random(1001)
    order = np.argsort(y, stable=True)
    X, y, weight = X.iloc[order].copy(), np.array(["low", "mid", "top"])[y[order]], weight[order]
    X.iloc[-40:, X.columns.get_loc("shape")] = "odd"
    return X, y, weight


def models(mesh):
    return [
        jt.DecisionTreeClassifier(max_bins=16, mesh=mesh),
        jt.DecisionTreeClassifierCV(max_bins=16, mesh=mesh),
        jt.DecisionTreeClassifier(mesh=mesh),
        jt.RandomForestClassifier(2, max_depth=4, max_bins=16, random_state=0, mesh=mesh),
    ]


def work(process, port, folder):
    import jax

    jax.distributed.initialize(
        f"127.0.0.1:{port}",
        2,
        process,
        heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
        coordinator_bind_address=f"127.0.0.1:{port}",
    )
    mesh = jax.make_mesh((jax.device_count(),), ("rows",))
    own = slice(None, 800) if process == 0 else slice(800, None)
    X, y, weight = (part[own] for part in table())
    fitted = [model.fit(X, y, weight) for model in models(mesh)]
    with pytest.raises(ValueError, match="infinity"):
        models(mesh)[0].fit(X.assign(b=np.inf) if process else X, y)
    Path(folder, str(process)).write_bytes(pickle.dumps(fitted))
    print("fitted", flush=True)
    for _ in range(100_000):  # until the other process is killed
        models(mesh)[0].fit(X, y, weight)


@pytest.mark.thorough
def test_two_processes_grow_the_one_process_tree_and_fail_together(tmp_path, monkeypatch):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    program = "from tests.engine.test_processes import work; work({}, {}, {!r})"
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", program.format(process, port, str(tmp_path))],
            cwd=Path(__file__).parents[2],
            stdout=subprocess.PIPE,
            text=True,
        )
        for process in (0, 1)
    ]
    try:
        assert all("fitted\n" in worker.stdout for worker in workers)
        workers[1].kill()
        assert workers[0].wait(timeout=6 * HEARTBEAT_SECONDS) != 0
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()
    expected = [model.fit(*table()) for model in models(None)]
    for process in "01":
        found = pickle.loads((tmp_path / process).read_bytes())
        for one, other in zip(expected, found, strict=True):
            members = (getattr(model, "estimators_", [model]) for model in (one, other))
            for ours, theirs in zip(*members, strict=True):
                assert_same_tree(ours.tree_, theirs.tree_)
            assert one.schema_ == other.schema_ and one.classes_.tolist() == other.classes_.tolist()
        np.testing.assert_equal(expected[1].cv_results_, found[1].cv_results_)

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxtree as jt
from jaxtree.kernels.programs import SMALL, Store, program
from tests.tables import numeric_table
from tests.watching import using

traced = []


@program()
def scaled(values, *, factor):
    traced.append((len(values), factor))
    return jnp.cumsum(values * factor)


def test_the_programs_used_longest_ago_are_let_go():
    traced.clear()
    with using(Store(2 * SMALL)):
        for length, factor in [(1, 2), (2, 2), (1, 2), (1, 3), (1, 2), (2, 2)]:
            assert scaled(np.ones(length), factor=factor)[-1] == length * factor
    assert traced == [(1, 2), (2, 2), (1, 3), (2, 2)]


def test_threads_share_a_full_store():
    store = Store(3 * SMALL)

    def run(index):
        with using(store):
            return scaled(np.ones(2), factor=index % 5)[-1]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(40))) == [2 * (index % 5) for index in range(40)]
    assert len(store._entries) == 3 and store._free_maps == 0


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.thorough
def test_code_that_was_let_go_frees_its_memory_maps():
    def maps_after(lengths):
        for length in lengths:
            scaled(np.ones(length), factor=1)
        gc.collect()
        return Path("/proc/self/maps").read_bytes().count(b"\n")

    with using(Store(2 * SMALL)):
        before = maps_after(range(1, 5))
        assert maps_after(range(5, 35)) < before + 30


def test_jax_tables_of_near_lengths_share_their_programs(caplog):
    X, y = numeric_table(0)
    model = jt.DecisionTreeClassifier().fit(X, y)
    with jax.default_device("cpu"):
        tables = [jax.device_put(X[:length].astype(np.float32)) for length in range(100, 120)]
        model.predict_proba(tables[0]), model.predict(tables[0])
        with jax.log_compiles():
            found = [(model.predict_proba(table), model.predict(table)) for table in tables]
    assert not caplog.records
    np.testing.assert_array_equal(found[-1][1], y[:119])


FORKING = """
import multiprocessing, numpy as np, jax, jaxtree as jt
X, y = np.arange(9.0)[:, None], np.arange(9) > 3
model = jt.DecisionTreeClassifier().fit(X, y)
def work(method):
    try:
        getattr(model, method)(*((X, y) if method == "fit" else (X,)))
    except RuntimeError as error:
        return str(error)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map_async(work, ["fit", "predict"]).get(30), sep="\\n")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.thorough
def test_a_forked_child_is_told_to_spawn():
    run = subprocess.run(
        [sys.executable, "-c", FORKING], capture_output=True, text=True, check=True
    )
    assert ["spawn" in line for line in run.stdout.splitlines()] == [True, True]

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxtree as jt
from jaxtree.engine.loading import _applied
from jaxtree.engine.placement import _is_below
from jaxtree.kernels import program_files, programs
from jaxtree.kernels.programs import Program, Store
from tests.tables import numeric_table
from tests.watching import using

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sets modes")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXTREE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiles(monkeypatch):
    """Whether a store that has just been made must compile a program, which must then be right."""
    made, jitted = [], Program.jitted
    monkeypatch.setattr(Program, "jitted", lambda self: made.append(self) or jitted(self))
    # JAX's own cache would answer for a program that an earlier run compiled.
    first_size = int(np.random.default_rng().integers(10, 10**6))

    def run(more=0):
        made.clear()
        with using(Store(uses_disk=True)):
            found = np.asarray(_is_below(3, capacity=first_size + more))
        assert (len(found), found.sum()) == (first_size + more, 3)
        return bool(made)

    return run


def test_a_program_is_compiled_once_for_its_constants_and_settings(folder, compiles, monkeypatch):
    assert [compiles(), compiles(), compiles(1), compiles(1)] == [True, False, True, False]
    assert folder.stat().st_mode & 0o077 == 0
    with jax.enable_x64(True):
        assert compiles()
    with jax.default_device(jax.devices("cpu")[1]):
        assert compiles()
    with jax.default_matmul_precision("highest"):
        assert compiles()
    for name, value in {"_SOURCE_DIGEST": "edited", "_machine": lambda _: "another"}.items():
        with monkeypatch.context() as changed:
            changed.setattr(program_files, name, value)
            assert compiles()
    assert not compiles()
    monkeypatch.setenv("XLA_FLAGS", "--xla_cpu_enable_fast_math=true")
    assert compiles()


def test_a_loaded_program_gives_the_types_that_a_compiled_one_gives(folder):
    size = int(np.random.default_rng().integers(10, 10**6))
    for _ in ("compiled", "loaded"):
        with using(Store(uses_disk=True)):
            found = _is_below(3, capacity=size)
        assert jax.typeof(found) == jax.typeof(jnp.zeros(size, bool))
        jax.eval_shape(lambda x: jax.lax.while_loop(jnp.any, jnp.logical_not, x), found)


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:-9], lambda b: b[:99] + bytes([b[99] ^ 1]) + b[100:]],
    ids=["empty", "cut short", "one bit"],
)
def test_a_damaged_file_costs_a_compile(folder, compiles, damage):
    compiles()
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert compiles()


def test_a_file_under_another_name_is_not_run(folder, compiles):
    compiles(), compiles(1)
    first, second = folder.iterdir()
    first.replace(second)
    assert compiles() and compiles(1)


@pytest.mark.parametrize("opened", ["folder", "file", "owner"])
def test_what_others_could_write_is_not_read(folder, compiles, monkeypatch, opened):
    compiles()
    if opened == "owner":
        monkeypatch.setattr(os, "getuid", lambda: folder.stat().st_uid + 1)
    else:
        (folder if opened == "folder" else next(folder.iterdir())).chmod(0o770)
    assert compiles()


def test_what_is_compiled_under_a_callers_mesh_is_not_kept(folder, compiles):
    with jax.set_mesh(jax.sharding.Mesh(np.array(jax.devices("cpu")[:2]), ("rows",))):
        assert compiles() and compiles()
    assert [compiles(), compiles()] == [True, False]


def test_a_file_that_jax_cannot_load_costs_a_compile(folder, compiles, monkeypatch):
    compiles()
    monkeypatch.setattr(program_files.serialize_executable, "deserialize_and_load", {}.pop)
    assert compiles()


def test_no_place_to_write_costs_a_compile(folder, compiles, monkeypatch):
    folder.write_text("a file, so no folder can be made")
    monkeypatch.setenv("JAXTREE_CACHE_DIR", str(folder / "within"))
    assert compiles() and compiles()


def test_it_can_be_switched_off(folder, compiles, monkeypatch, request):
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    with monkeypatch.context() as changed:
        changed.setenv("JAXTREE_CACHE_DIR", "")
        assert compiles() and compiles()
    request.addfinalizer(lambda: jax.config.update("jax_enable_compilation_cache", True))
    jax.config.update("jax_enable_compilation_cache", False)
    assert compiles() and compiles()
    assert not folder.exists()


def test_the_longest_unused_files_go_and_no_others(folder, compiles, monkeypatch):
    compiles(), compiles(1)
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    monkeypatch.setattr(program_files, "MOST_BYTES", 2.5 * path.stat().st_size)
    (folder / "notes.txt").write_bytes(bytes(100_000))
    assert [compiles(), compiles(2), compiles(), compiles(1)] == [False, True, False, True]
    assert len(list(folder.iterdir())) == 3 and (folder / "notes.txt").exists()


def test_code_that_is_not_ours_is_not_kept(folder):
    with using(Store(uses_disk=True)):
        assert _applied(np.ones(2), function=jnp.sum, by_column=True) == 2
        assert _applied(np.ones(2), function=lambda own: own.max(), by_column=True) == 1
    assert not list(folder.iterdir())


def test_every_program_of_a_fit_on_several_cores_can_be_kept(tune, monkeypatch):
    keys = []
    monkeypatch.setattr(programs, "kept_on_disk", lambda key, _, made: keys.append(key) or made())
    tune(team_cells=1, team_columns=1)
    X, y = numeric_table(0, 4200)
    with using(Store(uses_disk=True)), jax.default_device("cpu"):
        jt.DecisionTreeClassifier(max_depth=3, n_jobs=2).fit(X, y).predict(X)
    assert "_search" in [key[0].function.__name__ for key in keys]
    assert all(map(program_files._described, keys))


SEARCH = """
import sys, numpy as np, jaxtree as jt
from jaxtree.kernels.programs import Program
if sys.argv[1] == "loads":
    Program.jitted = None
X = np.random.default_rng(0).random((200, 3))
print(jt.DecisionTreeClassifierCV().fit(X, X[:, 0] > X[:, 1]).predict_proba(X).sum(0))
"""


@pytest.mark.thorough
def test_processes_share_a_search_beside_the_cache_of_jax(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "jax"))
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")

    def printed(*modes):
        command = [sys.executable, "-c", SEARCH]
        runs = [subprocess.Popen([*command, mode], stdout=subprocess.PIPE) for mode in modes]
        found = [run.communicate()[0] for run in runs]
        assert [run.returncode for run in runs] == [0] * len(modes)
        return found

    found = printed("compiles", "compiles") + printed("loads")
    for path in folder.iterdir():
        path.unlink()
    found += printed("compiles") + printed("compiles")  # now from JAX's cache
    assert len(set(found)) == 1

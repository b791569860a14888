"""Each kernel against NumPy, on each back end that can run here."""

import jax
import numpy as np
import pytest

from jaxtree.kernels.backend import Backend, choose_backend
from jaxtree.kernels.histogram import histogram
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.segments import identity, reduce_by_key
from jaxtree.kernels.sorting import compact, entry_code, entry_row, entry_sorter


@pytest.fixture(params=Backend)
def backend(request):
    if request.param is Backend.HOPPER and choose_backend() is not Backend.HOPPER:
        pytest.skip("needs a Hopper GPU")
    with jax.enable_x64(True):
        yield request.param


@pytest.mark.parametrize("summing", [False, True])
def test_histogram(backend, summing):
    random, key_count = np.random.default_rng(0), 150
    codes = random.integers(200, size=(3, 32768), dtype=np.uint8)
    keys = random.integers(key_count + 1, size=32768, dtype=np.int32)
    addends = random.integers(-(2**50), 2**50, 32768) if summing else None
    expected = np.zeros((2, key_count + 1, 200), np.int64)
    for table, column in zip(expected, (2, 0), strict=True):
        np.add.at(table, (keys, codes[column]), addends if summing else 1)
    sizes = {"key_count": key_count, "code_count": 200, "used_keys": key_count, "used_rows": 32768}
    count = jax.jit(lambda *arrays: histogram(*arrays, **sizes, backend=backend))
    np.testing.assert_array_equal(count(codes, np.int32([2, 0]), keys, addends), expected[:, :-1])


def test_running_sums_restart_and_carry(backend):
    random = np.random.default_rng(0)
    values, starts = random.integers(2**59, size=(2, 99, 3)), np.arange(99) % 7 == 4
    total = carried = random.integers(9, size=(2, 3))
    expected = [total := values[:, i] + (0 if starts[i] else total) for i in range(99)]
    found = jax.jit(lambda: running_sums(values, backend, axis=1, starts=starts, carried=carried))()
    np.testing.assert_array_equal(found, np.stack(expected, axis=1))


@pytest.mark.parametrize(("reduction", "plain"), [("add", np.add), ("max", np.maximum)])
@pytest.mark.parametrize("live", [(5, 9), (0, 70_000)])
def test_reduce_by_key_skips_negative_keys(backend, reduction, plain, live):
    random = np.random.default_rng(0)
    keys, values = random.integers(*live, 5000, np.int32), random.integers(-99, 99, (5000, 2))
    table = np.full((70_000, 2), identity(reduction, np.int64))
    keys[::3] = -1
    found = jax.jit(lambda *given: reduce_by_key(reduction, *given, backend, live))(
        table, keys, values
    )
    expected = table.copy()
    plain.at(expected, keys[keys >= 0], values[keys >= 0])
    np.testing.assert_array_equal(found, expected)


def test_entries_are_in_order_of_group_then_code(backend):
    random = np.random.default_rng(0)
    codes, groups = random.integers([[9], [4]], size=(2, 500), dtype=np.int32)
    for given, keys in ((groups, (codes, groups)), (None, (codes,))):
        entries = jax.jit(lambda c, g: entry_sorter(g, 9, 4, backend)(c))(codes, given)
        np.testing.assert_array_equal(entry_row(entries), np.lexsort(keys))
        np.testing.assert_array_equal(entry_code(entries), codes[entry_row(entries)])


def test_compact(backend):
    listed, count = compact(jax.numpy.array([False, True, True, False, True]), backend)
    assert (listed.tolist(), count) == ([1, 2, 4, -1, -1], 3)

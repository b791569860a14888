"""Each kernel against NumPy, on each back end that can run here."""

import functools

import jax
import numpy as np
import pytest

from jaxtree.kernels.blocks import take_or
from jaxtree.kernels.histogram import KeyedRows
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.segments import identity, reduce_by_key
from jaxtree.kernels.sorting import compact, entry_code, entry_row, entry_sorter, ranks_among_equals
from jaxtree.kernels.tuning import ACCELERATOR, CPU, HOPPER, tuning_for
from tests.tunings import HOPPER_WITHOUT_A_CARD


@pytest.fixture(params=[CPU, ACCELERATOR], ids=["CPU", "accelerator"])
def tuning(request):
    with jax.enable_x64(True):
        yield request.param


@pytest.mark.parametrize("form", ["CPU", "accelerator", "Hopper's wrapper", "Hopper"])
@pytest.mark.parametrize(
    ("summing", "key_count", "used"), [(False, 150, 150), (True, 1100, 70), (True, 1100, 1100)]
)
def test_histogram(form, summing, key_count, used):
    if form == "Hopper" and tuning_for() is not HOPPER:
        pytest.skip("needs a Hopper GPU")
    forms = {"CPU": CPU, "accelerator": ACCELERATOR, "Hopper": HOPPER}
    histogram, random = forms.get(form, HOPPER_WITHOUT_A_CARD).histogram, np.random.default_rng(0)
    codes = random.integers(200, size=(3, 32768), dtype=np.uint8)
    keys = random.integers(used + 1, size=32768, dtype=np.int32)
    keys[keys == used] = key_count
    addends = random.integers(-(2**50), 2**50, 32768) if summing else None
    expected = np.zeros((2, key_count + 1, 200), np.int64)
    for table, column in zip(expected, (2, 0), strict=True):
        np.add.at(table, (keys, codes[column]), addends if summing else 1)

    @jax.jit
    def count(codes, columns, keys, addends):
        return histogram(codes, columns, KeyedRows(keys, addends, key_count, used, 32768), 200)

    with jax.enable_x64(True):
        found = count(codes, np.int32([2, 0]), keys, addends)
    np.testing.assert_array_equal(found, expected[:, :-1])


def test_running_sums_restart_and_carry(tuning):
    random = np.random.default_rng(0)
    values, starts = random.integers(2**59, size=(2, 99, 3)), np.arange(99) % 7 == 4
    total = carried = random.integers(9, size=(2, 3))
    expected = [total := values[:, i] + (0 if starts[i] else total) for i in range(99)]
    found = jax.jit(lambda: running_sums(values, tuning, axis=1, starts=starts, carried=carried))()
    np.testing.assert_array_equal(found, np.stack(expected, axis=1))


@pytest.mark.parametrize(("reduction", "plain"), [("add", np.add), ("max", np.maximum)])
@pytest.mark.parametrize("live", [(5, 9), (0, 70_000)])
def test_reduce_by_key_skips_negative_keys(tuning, reduction, plain, live):
    random = np.random.default_rng(0)
    keys, values = random.integers(*live, 5000, np.int32), random.integers(-99, 99, (5000, 2))
    table = np.full((70_000, 2), identity(reduction, np.int64))
    keys[::3] = -1
    found = jax.jit(lambda *given: reduce_by_key(reduction, *given, tuning, live))(
        table, keys, values
    )
    expected = table.copy()
    plain.at(expected, keys[keys >= 0], values[keys >= 0])
    np.testing.assert_array_equal(found, expected)


def test_take_or_gives_the_other_value_past_the_end_alone_and_in_a_batch():
    tables, index = np.int32([[4, 5, 6], [7, 8, 9]]), np.int32([[3, 0, 2], [1, 3, 3]])
    read = functools.partial(take_or, other=-1)
    assert jax.jit(read)(tables[0], index[0]).tolist() == [-1, 4, 6]
    assert jax.vmap(read)(tables, index).tolist() == [[-1, 4, 6], [8, -1, -1]]
    assert jax.vmap(read, (0, None))(tables, index[0]).tolist() == [[-1, 4, 6], [-1, 7, 9]]


def test_a_batch_of_scatters_skips_keys_too_large_for_its_narrow_type():
    random = np.random.default_rng(0)
    codes = random.integers(4, size=(2, 1024), dtype=np.uint8)
    keys = random.choice(np.int32([0, 1, 2, 3, 256, 257, 2**31 - 1]), (3, 1024))

    def count(own):
        return ACCELERATOR.histogram(codes, None, KeyedRows(own, None, 3, 3, 1024), 4)

    expected = np.zeros((3, 2, 4, 4), int)
    np.add.at(expected, (*np.ogrid[:3, :2, :1][:2], np.minimum(keys, 3)[:, None], codes), 1)
    np.testing.assert_array_equal(jax.jit(jax.vmap(count))(keys), expected[:, :, :3])


def test_entries_are_in_order_of_group_then_code(tuning):
    random = np.random.default_rng(0)
    codes, groups = random.integers([[9], [4]], size=(2, 500), dtype=np.int32)
    for given, keys in ((groups, (codes, groups)), (None, (codes,))):
        entries = jax.jit(lambda c, g: entry_sorter(g, 9, 4, tuning)(c))(codes, given)
        np.testing.assert_array_equal(entry_row(entries), np.lexsort(keys))
        np.testing.assert_array_equal(entry_code(entries), codes[entry_row(entries)])


def test_ranks_among_equals_restart_with_each_run_and_go_on_across_blocks():
    keys = np.random.default_rng(0).integers(4, size=90, dtype=np.int32)
    starts = np.repeat(np.int32([0, 1, 20, 70]), [1, 19, 50, 20])
    expected = [(keys[start:index] == keys[index]).sum() for index, start in enumerate(starts)]
    first, marks = jax.jit(ranks_among_equals)(keys[:45], starts[:45], np.zeros(4, np.int32))
    second, _ = jax.jit(ranks_among_equals)(keys[45:], starts[45:], marks)
    np.testing.assert_array_equal([*first, *second], expected)


def test_many_short_running_sums(tuning):
    values, carried = np.split(np.random.default_rng(0).integers(2**59, size=(5, 8, 6)), [7], 1)
    found = jax.jit(lambda: running_sums(values, tuning, axis=1, carried=carried[:, 0]))()
    np.testing.assert_array_equal(found, values.cumsum(1) + carried)


def test_compact(tuning):
    listed, count = compact(jax.numpy.array([False, True, True, False, True]), tuning)
    assert (listed.tolist(), count) == ([1, 2, 4, -1, -1], 3)

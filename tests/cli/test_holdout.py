import numpy as np
import pytest

from jaxtree.cli import holdout
from jaxtree.search.periods import splits_in_time

RANDOM = np.random.default_rng(0)


def test_a_quarter_of_each_class_is_held_out_but_never_its_only_row():
    codes = np.repeat([0, 1, 2], [400, 8, 1])
    held = holdout.at_random(len(codes), codes)
    assert np.bincount(codes[held.test]).tolist() == [100, 2]
    assert sorted([*held.train, *held.test]) == list(range(len(codes)))


@pytest.mark.parametrize(
    "times",
    [
        RANDOM.integers(40, size=500).astype("M8[D]"),
        RANDOM.permutation(np.repeat([1, 2, 3], [1, 1, 90])),
        RANDOM.permutation(np.repeat([1, 2, 3], [90, 1, 1])),
        2**62 + RANDOM.permutation(50),
    ],
)
def test_every_tested_row_is_later_than_every_row_it_was_trained_on(times):
    held = holdout.by_time(times, "day")
    assert times[held.train].max() < times[held.test].min()
    assert sorted([*held.train, *held.test]) == list(range(len(times)))
    for train, test in splits_in_time(held.time, None):
        assert times[held.train[train]].max() < times[held.train[test]].min()


def test_no_group_is_on_both_sides():
    groups = RANDOM.integers(40, size=500).astype(str)
    held = holdout.by_group(groups, "shop")
    assert len(set(groups[held.test])) == 10
    assert not set(groups[held.train]) & set(groups[held.test])

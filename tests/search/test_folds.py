import jax
import numpy as np
import pytest
from sklearn.model_selection import KFold, StratifiedKFold

import jaxtree as jt
from jaxtree.estimators.training import read_training
from jaxtree.search.folds import Folds


def splits(cv, y, groups=None):
    model = jt.DecisionTreeRegressor() if y.dtype == float else jt.DecisionTreeClassifier()
    X = np.zeros((len(y), 1))
    with jax.enable_x64(True):
        data, _ = read_training(model, X, y, None)
        folds = Folds(cv, X, groups, data)
        return [
            [folds.row_numbers(fold, side) for side in ("train", "test")]
            for fold in range(folds.count)
        ]


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("seed", range(12))
def test_an_integer_gives_scikit_learns_folds(seed):
    random = np.random.default_rng(seed)
    y = random.permutation(np.repeat(range(4), [40 + seed, *random.integers(1, 25, 3)]))
    count = int(random.integers(2, 12))
    for target, splitter in ((y, StratifiedKFold(count)), (y * 1.0, KFold(count))):
        for ours, theirs in zip(splits(count, target), splitter.split(y, y), strict=True):
            np.testing.assert_array_equal(np.concatenate(ours), np.concatenate(theirs))


def test_default_folds_are_stratified_and_shuffled():
    y = np.repeat(range(4), [500, 13, 290, 7])
    tests = [test for _, test in splits(None, y)]
    assert sorted(np.concatenate(tests)) == list(range(len(y))) and len(tests) == 10
    assert np.ptp([np.bincount(y[test], minlength=4) for test in tests], axis=0).max() <= 1
    assert len(set(np.diff(tests[0]))) > 8 and np.diff(tests[0]).max() < 30


def test_default_folds_keep_groups_together_and_spread_a_rare_class():
    groups = np.random.default_rng(0).integers(80, size=900)
    y = (groups < 10).astype(int)
    for train, test in splits(None, y, np.char.add("g", groups.astype(str))):
        assert not set(groups[train]) & set(groups[test]) and len(train) + len(test) == 900
        assert y[test].any() and 60 < len(test) < 120


def test_a_number_of_folds_keeps_groups_together():
    groups = np.arange(300) % 30
    found = splits(5, np.arange(300) % 2, groups)
    assert sorted(np.concatenate([test for _, test in found])) == list(range(300))
    assert [len(set(groups[test]) - set(groups[train])) for train, test in found] == [6] * 5
    with pytest.raises(ValueError, match="5 folds from 3 groups"):
        splits(5, np.arange(300) % 2, groups % 3)


def test_noise_that_repeats_within_groups_scores_as_noise():
    random, groups = np.random.default_rng(0), np.arange(300) % 60
    X, y = random.normal(size=(60, 4))[groups], random.integers(2, size=60)[groups]
    search = jt.DecisionTreeClassifierCV(cv=5, scoring="accuracy").fit(X, y, groups=groups)
    assert search.best_score_ < 0.75

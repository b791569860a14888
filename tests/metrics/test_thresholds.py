import numpy as np
import pytest

from jaxtree.inputs.costs import Costs
from jaxtree.metrics import best_threshold


def brute_force(y, scores, weights, cap, fn, fp, tp, tn):
    """The least cost, and the flags of the highest cut that has it."""
    flags = scores > np.append(np.unique(scores)[::-1], -np.inf)[:, None]
    flags = flags[flags @ weights <= (np.inf if cap is None else cap)]
    totals = np.where(y, np.where(flags, tp, fn), np.where(flags, fp, tn)) @ weights
    return totals.min(), flags[totals.argmin()]


def draw(seed, is_weighted):
    random = np.random.default_rng(seed)
    y = random.random(60) < random.choice([0.1, 0.5, 0.9])
    scores = (random.normal(size=60) + y * random.choice([-1, 0, 2])).round(seed % 3)
    weights = random.integers(1, 5, 60) / 2 * (np.arange(60) > 4) if is_weighted else np.ones(60)
    return random, y, scores, weights


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("cap", [None, 0, 7, 30])
def test_scenarios_match_brute_force(convert, is_weighted, cap):
    for seed in range(12):
        random, y, scores, weights = draw(seed, is_weighted)
        # Small whole costs of either sign make ties common.
        outcomes = random.integers(-2, 6, size=(4, 5, 8))
        given = convert(weights) if is_weighted else None
        best = best_threshold(convert(y), convert(scores), Costs.binary(*outcomes), given, cap)
        thresholds, totals = np.asarray(best.threshold), np.asarray(best.cost)
        for index in np.ndindex(5, 8):
            cost, flags = brute_force(y, scores, weights, cap, *outcomes[:, *index])
            assert totals[index] == cost
            np.testing.assert_array_equal((scores > thresholds[index]) * weights, flags * weights)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("cap", [None, 7])
def test_costs_by_row_match_brute_force(convert, is_weighted, cap):
    for seed in range(12):
        random, y, scores, weights = draw(seed, is_weighted)
        outcomes = random.integers(9, size=60), 2, -1, 0
        given = convert(weights) if is_weighted else None
        best = best_threshold(convert(y), convert(scores), Costs.per_row(*outcomes), given, cap)
        cost, flags = brute_force(y, scores, weights, cap, *outcomes)
        assert float(best.cost) == cost
        np.testing.assert_array_equal((scores > float(best.threshold)) * weights, flags * weights)


@pytest.mark.usefixtures("x64")
def test_weights_that_vanish_in_the_sums_lose_no_corner(convert):
    for seed in range(12):
        random, y, scores, _ = draw(3 * seed + 2, False)
        weights = 10.0 ** random.choice([-9, 9], 60)
        misses = np.geomspace(0.05, 20, 15)
        best = best_threshold(y, convert(scores), Costs.binary(misses, 1), weights)
        expected = [brute_force(y, scores, weights, None, fn, 1, 0, 0)[0] for fn in misses]
        np.testing.assert_allclose(np.asarray(best.cost), expected, rtol=1e-12, atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_neighbouring_and_huge_scores_are_parted(convert, dtype):
    for high in (dtype(1), np.nextafter(dtype(1), 2), np.finfo(dtype).max):
        scores = np.array([np.nextafter(high, 0), high], dtype)
        best = best_threshold([0, 1], convert(scores), Costs.binary(1, 1))
        assert (scores > float(best.threshold)).tolist() == [False, True]


def test_the_constant_rules_have_infinite_thresholds():
    best = best_threshold([1, 0], [0.0, 1.0], Costs.binary(fn=[1, 9], fp=3))
    assert (best.threshold.tolist(), best.cost.tolist()) == ([np.inf, -np.inf], [1, 3])
    assert best_threshold([0, 0], [0.2, 0.4], Costs.binary(9, 1)) == (np.inf, 0)


def test_a_matrix_takes_its_positive_class_from_pos_label():
    costs = Costs([[0, 400], [50, 0]], labels=["churn", "stay"])
    arguments = ["stay", "churn", "stay", "churn"], [0, 2, 3, 4], costs
    assert best_threshold(*arguments, pos_label="churn") == (1, 50)
    with pytest.raises(ValueError, match="positive class is unclear"):
        best_threshold(*arguments)
    with pytest.raises(ValueError, match="max_flagged"):
        best_threshold(*arguments, max_flagged=-1)

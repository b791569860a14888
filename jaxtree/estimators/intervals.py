"""Prediction intervals from held-out errors, wider where a leaf's errors are larger.

This is split conformal prediction with scaled errors (Papadopoulos et al. 2008), on the errors of
cross-validation. Each width is a multiple of a power of its leaf's spread. The power is the one
that gives the narrowest intervals on average, and may be 0, which is one width for all.
"""

from typing import NamedTuple

import numpy as np

from jaxtree.core.tree import Tree, splits_by_depth
from jaxtree.inputs.parameters import check_parameter, fraction

POWERS = np.linspace(0, 1, 5)
PRIOR_ROWS = 20  # a node's spread is drawn towards its parent's, as if by so many rows
MOST_LEVELS = 2000
LEAST_SPREAD = 1e-3  # as a share of the mean error


class Calibration(NamedTuple):
    levels: np.ndarray  # the coverages that are on offer, rising
    multiples: np.ndarray  # [powers, levels]
    mean_factors: np.ndarray  # the mean of each power of the spreads

    @classmethod
    def of(cls, errors: np.ndarray, spreads: np.ndarray, weights: np.ndarray) -> "Calibration":
        """Each spread must have been found without its own row's error."""
        factors, count = spreads ** POWERS[:, None], len(errors)
        tail = 1 - np.geomspace(0.05, 1 / (count + 1), MOST_LEVELS // 10)
        even = np.linspace(0, 1, MOST_LEVELS + 1)[1:-1]
        every = np.arange(1, count + 1) / (count + 1)
        levels = every if count <= MOST_LEVELS else np.union1d(even, tail)
        shares = np.minimum(levels * (count + 1) / count * (1 - 1e-12), 1)
        multiples = [
            np.quantile(abs(errors) / own, shares, weights=weights, method="inverted_cdf")
            for own in factors
        ]
        return cls(levels, np.array(multiples), np.average(factors, 1, weights))

    def half_widths(self, spreads: np.ndarray, coverage: float) -> np.ndarray:
        check_parameter("coverage", coverage, [fraction(up_to_one=False)])
        if (place := np.searchsorted(self.levels, coverage * (1 - 1e-12))) == len(self.levels):
            raise ValueError(
                f"coverage={coverage} needs more held-out errors than this model has. They give "
                f"up to {np.floor(self.levels[-1] * 1e6) / 1e6:g}."
            )
        best = (self.multiples[:, place] * self.mean_factors).argmin()
        return self.multiples[best, place] * spreads ** POWERS[best]


class Intervals(NamedTuple):
    spread: np.ndarray  # by node: its mean absolute error, over that of all rows
    calibration: Calibration


def intervals_of(
    tree: Tree, leaves: np.ndarray, errors: np.ndarray, weights: np.ndarray
) -> Intervals:
    """From some rows' leaves in `tree`, and their errors in trees that did not see them."""
    sizes, levels = relative_sizes(errors), splits_by_depth(tree)
    count, total = (np.bincount(leaves, own, len(tree.parent)) for own in (None, sizes))
    for nodes in reversed(levels):
        for sums in (count, total):
            sums[nodes] = sums[tree.children_left[nodes]] + sums[tree.children_right[nodes]]
    # Without a row of size s, its nodes' spreads are `others - s * share`.
    spread, others, share = np.ones(len(count)), np.ones(len(count)), np.zeros(len(count))
    for nodes in levels:
        for child in (tree.children_left[nodes], tree.children_right[nodes]):
            rows = count[child] + PRIOR_ROWS
            spread[child] = (total[child] + PRIOR_ROWS * spread[nodes]) / rows
            others[child] = (total[child] + PRIOR_ROWS * others[nodes]) / (rows - 1)
            share[child] = (1 + PRIOR_ROWS * share[nodes]) / (rows - 1)
    unseen = np.maximum(others[leaves] - sizes * share[leaves], LEAST_SPREAD)
    return Intervals(np.maximum(spread, LEAST_SPREAD), Calibration.of(errors, unseen, weights))


def relative_sizes(errors: np.ndarray) -> np.ndarray:
    return abs(errors) / (abs(errors).mean() or 1)


def bounds(predicted: np.ndarray, half_widths: np.ndarray, is_rate: bool) -> np.ndarray:
    lowest = predicted - half_widths
    return np.stack([lowest.clip(0) if is_rate else lowest, predicted + half_widths], axis=1)

"""Prediction intervals from held-out errors, wider where a leaf is noisier.

This is split conformal prediction with scaled errors (Papadopoulos et al. 2008), on the errors of
cross-validation. Each width is a multiple of a power of its leaf's spread. The power is the one
that gives the narrowest intervals on average, and may be 0, which is one width for all.
"""

from typing import NamedTuple

import numpy as np

from jaxtree.core.criteria import REGRESSION_CRITERIA
from jaxtree.core.tree import Tree, splits_by_depth
from jaxtree.inputs.parameters import check_parameter, fraction
from jaxtree.kernels.blocks import AnyArray

POWERS = np.linspace(0, 1, 5)
PRIOR_ROWS = 20  # a node's spread is drawn towards its parent's, as if by so many rows
MOST_LEVELS = 2000
LEAST_SPREAD = 1e-3  # as a share of the root's


class Calibration(NamedTuple):
    levels: np.ndarray  # the coverages that are on offer, rising
    multiples: np.ndarray  # [powers, levels]
    mean_factors: np.ndarray  # the mean of each power of the spreads

    @classmethod
    def of(cls, errors: np.ndarray, spreads: np.ndarray, weights: np.ndarray) -> "Calibration":
        """Each row's error and spread must come from trees that did not see it."""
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

    def half_widths(self, spreads: AnyArray, coverage: float) -> AnyArray:
        check_parameter("coverage", coverage, [fraction(up_to_one=False)])
        if (place := np.searchsorted(self.levels, coverage * (1 - 1e-12))) == len(self.levels):
            raise ValueError(
                f"coverage={coverage} needs more held-out errors than this model has. They give "
                f"up to {np.floor(self.levels[-1] * 1e6) / 1e6:g}."
            )
        best = (self.multiples[:, place] * self.mean_factors).argmin()
        return spreads ** float(POWERS[best]) * float(self.multiples[best, place])


def spreads_of(tree: Tree, criterion: str) -> np.ndarray:
    """Each node's standard deviation over the root's. A small node's own says little."""
    variance = REGRESSION_CRITERIA[criterion].variance(tree.impurity, tree.observed_value[:, 0])
    variance = variance / variance[0] if variance[0] > 0 else np.ones(len(variance))
    for nodes in splits_by_depth(tree):
        for child in (tree.children_left[nodes], tree.children_right[nodes]):
            rows = tree.n_node_samples[child] - 1
            variance[child] += (
                (variance[nodes] - variance[child]) * PRIOR_ROWS / (rows + PRIOR_ROWS)
            )
    return np.maximum(np.sqrt(variance), LEAST_SPREAD)


def bounds(predicted: AnyArray, half_widths: AnyArray, criterion: str) -> AnyArray:
    lowest, is_rate = predicted - half_widths, REGRESSION_CRITERIA[criterion].is_rate
    return predicted.__array_namespace__().stack(
        [lowest.clip(0) if is_rate else lowest, predicted + half_widths], axis=1
    )

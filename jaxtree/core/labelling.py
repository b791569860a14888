"""Which class a node predicts, and what its errors cost. For NumPy or JAX arrays."""

import functools
import operator

import numpy as np
from jax import Array
from jaxtyping import Float64, Integer

from jaxtree.kernels.blocks import AnyArray

CLASS_TIE = 1e-12
PIECE_CELLS = 1 << 16


def best_class[Values: (np.ndarray, Array)](
    probabilities: Float64[Values, "... classes"],
    costs: Float64[AnyArray, "... classes classes"] | None,
) -> Integer[Values, "..."]:
    """The likeliest class, or the cheapest. Tied classes go to the first."""
    if costs is None:
        if probabilities.shape[-1] == 2:  # a reduction over so short an axis is ten times slower
            return (probabilities[..., 0] < probabilities[..., 1] - CLASS_TIE).astype(np.int32)
        return (probabilities >= probabilities.max(-1, keepdims=True) - CLASS_TIE).argmax(-1)
    xp = probabilities.__array_namespace__()
    expected = _excess_by_class(probabilities, costs)
    bar = functools.reduce(xp.minimum, expected) * (1 + CLASS_TIE)
    chosen = xp.zeros(bar.shape, np.int32)
    for index in reversed(range(len(expected))):
        chosen = xp.where(expected[index] <= bar, index, chosen)
    return chosen


def expected_costs[Values: (np.ndarray, Array)](
    amounts: Float64[Values, "... classes"], costs: Float64[AnyArray, "... classes classes"]
) -> Float64[Values, "... classes"]:
    """The cost of predicting each class for these amounts of each actual class."""
    if costs.ndim == 2:
        return operator.matmul(amounts, costs)
    terms = (amounts[..., own, None] * costs[..., own, :] for own in range(costs.shape[-2]))
    return functools.reduce(operator.add, terms)


def excess_costs(costs: AnyArray) -> AnyArray:
    """Costs above each actual class's cheapest outcome: the same choices, and never negative."""
    return costs - costs.min(-1, keepdims=True)


def error_rate[Values: (np.ndarray, Array)](
    probabilities: Float64[Values, "... classes"],
    costs: Float64[AnyArray, "... classes classes"] | None,
) -> Float64[Values, "..."]:
    """The share of errors, or the mean excess cost, of predicting the best class."""
    if costs is None:  # summed, since one minus the largest would lose a rare class to rounding
        classes = np.arange(probabilities.shape[-1])
        return (probabilities * (probabilities.argmax(-1)[..., None] != classes)).sum(-1)
    xp = probabilities.__array_namespace__()
    return functools.reduce(xp.minimum, _excess_by_class(probabilities, costs))


def _excess_by_class[Values: (np.ndarray, Array)](
    probabilities: Values, costs: AnyArray
) -> tuple[Values, ...]:
    """Apart, since a reduction over so short an axis is ten times slower."""
    xp = probabilities.__array_namespace__()
    return xp.unstack(expected_costs(probabilities, excess_costs(costs)), axis=-1)


def incurred_costs[Values: (np.ndarray, Array)](
    probabilities: Float64[Values, "... classes"],
    actual: Float64[Values, "... classes"],
    costs: Float64[AnyArray, "... classes classes"],
) -> Float64[Values, "..."]:
    """What the `actual` amounts of each class cost when `probabilities` pick the prediction."""
    chosen, incurred = best_class(probabilities, costs), expected_costs(actual, costs)
    terms = ((chosen == index) * incurred[..., index] for index in range(costs.shape[-1]))
    return functools.reduce(operator.add, terms)


def confusions_by_scenario(
    probabilities: Float64[np.ndarray, "groups classes"],
    actual: Float64[np.ndarray, "groups classes"],
    costs: Float64[np.ndarray, "scenarios classes classes"],
) -> Float64[np.ndarray, "scenarios classes classes"]:
    """How the `actual` amounts of each class are predicted, when each scenario's costs decide."""
    found, size = np.empty(costs.shape), max(1, PIECE_CELLS // max(actual.size, 1))
    for first in range(0, len(costs), size):
        chosen = best_class(probabilities, costs[first : first + size, None])
        for index in range(costs.shape[-1]):
            found[first : first + size, :, index] = (chosen == index) @ actual
    return found

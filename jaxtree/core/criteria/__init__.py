"""What makes one cut better than another. Each criterion says all that growth needs of it."""

from jax import Array

from jaxtree.core.criteria.base import Criterion
from jaxtree.core.criteria.classes import ChiSquared, ClassCriterion, Entropy, ErrorRate, Gini
from jaxtree.core.criteria.numbers import AbsoluteError, Pinball, Poisson, SquaredError
from jaxtree.core.criteria.several import SeveralOutputs

CLASSIFICATION_CRITERIA: dict[str, type[ClassCriterion]] = {
    "gini": Gini,
    "entropy": Entropy,
    "log_loss": Entropy,
    "error": ErrorRate,
    "chi2": ChiSquared,
}
REGRESSION_CRITERIA: dict[str, type[SquaredError]] = {
    "squared_error": SquaredError,
    "poisson": Poisson,
    "absolute_error": AbsoluteError,
    "quantile": Pinball,
}


def criterion_named(name: str, class_count: int | None, output_count: int = 1) -> Criterion:
    """With several outputs, `class_count` is the most that any has."""
    single: Criterion = (
        REGRESSION_CRITERIA[name]()
        if class_count is None
        else CLASSIFICATION_CRITERIA[name](max(class_count, 2))
    )
    return single if output_count == 1 else SeveralOutputs(single, output_count)


def quantile_of(name: str, quantile: float | Array) -> float | Array | None:
    """The one that the criterion's leaves hold, if any."""
    kind = REGRESSION_CRITERIA.get(name, SquaredError)
    if not issubclass(kind, Pinball):
        return None
    return kind.own_quantile or quantile

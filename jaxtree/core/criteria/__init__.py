"""What makes one cut better than another. Each criterion says all that growth needs of it."""

from jaxtree.core.criteria.base import Criterion
from jaxtree.core.criteria.classes import ChiSquared, ClassCriterion, Entropy, ErrorRate, Gini
from jaxtree.core.criteria.numbers import Poisson, SquaredError

CLASSIFICATION_CRITERIA: dict[str, type[ClassCriterion]] = {
    "gini": Gini,
    "entropy": Entropy,
    "log_loss": Entropy,
    "error": ErrorRate,
    "chi2": ChiSquared,
}
REGRESSION_CRITERIA = {"squared_error": SquaredError, "poisson": Poisson}


def criterion_named(name: str, class_count: int | None) -> Criterion:
    if class_count is None:
        return REGRESSION_CRITERIA[name]()
    return CLASSIFICATION_CRITERIA[name](max(class_count, 2))

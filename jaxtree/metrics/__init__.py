"""Scores for classifiers and regressors, and the cost of their errors.

NumPy arrays, lists and series give NumPy results, and JAX arrays give JAX results. `arrays` has
the forms that work inside `jax.jit` and `jax.vmap`.
"""

from jaxtree.metrics import arrays, rates
from jaxtree.metrics.accuracy import (
    accuracy_score,
    balanced_accuracy_score,
    hamming_loss,
    zero_one_loss,
)
from jaxtree.metrics.classification import (
    f1_score,
    fbeta_score,
    jaccard_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from jaxtree.metrics.confusion import confusion_matrix, multilabel_confusion_matrix
from jaxtree.metrics.costs import error_cost
from jaxtree.metrics.curves import precision_recall_curve, roc_curve
from jaxtree.metrics.probabilities import brier_score_loss, log_loss
from jaxtree.metrics.ranking import average_precision_score, roc_auc_score
from jaxtree.metrics.regression import (
    mean_absolute_error,
    mean_pinball_loss,
    mean_squared_error,
    r2_score,
    root_mean_squared_error,
)
from jaxtree.metrics.report import classification_report
from jaxtree.metrics.thresholds import BestThreshold, best_threshold

__all__ = [
    "BestThreshold",
    "accuracy_score",
    "arrays",
    "average_precision_score",
    "balanced_accuracy_score",
    "best_threshold",
    "brier_score_loss",
    "classification_report",
    "confusion_matrix",
    "error_cost",
    "f1_score",
    "fbeta_score",
    "hamming_loss",
    "jaccard_score",
    "log_loss",
    "mean_absolute_error",
    "mean_pinball_loss",
    "mean_squared_error",
    "multilabel_confusion_matrix",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "r2_score",
    "rates",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "root_mean_squared_error",
    "zero_one_loss",
]

"""Rates of chosen classes, with scikit-learn's `labels`, `average` and `zero_division`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning

from jaxtree.inputs.labels import find_labels, show_labels
from jaxtree.inputs.warning import warn_caller
from jaxtree.kernels.blocks import AnyArray
from jaxtree.kernels.totals import Sums, sum_over_rows
from jaxtree.metrics import rates
from jaxtree.metrics.losses import weighted_sums
from jaxtree.metrics.multilabel import MultilabelTally
from jaxtree.metrics.tally import Tally, Totals, read_label_list


class Rate(NamedTuple):
    """It is undefined where the F-score of the same `beta` is."""

    name: str
    beta: float

    def of(self, totals: tuple[AnyArray, ...], average: str | None, zero_division: float) -> Any:
        options: dict[str, Any] = {"average": average, "zero_division": zero_division}
        if self == JACCARD:
            return rates.jaccard(*totals, count_absent=True, positive=0, **options)
        return rates.fbeta(*totals, beta=self.beta, count_absent=True, positive=0, **options)

    def is_undefined(self, totals: tuple[AnyArray, ...]) -> AnyArray:
        return rates.fbeta_denominator(totals[1], totals[2], self.beta) == 0


PRECISION = Rate("Precision", 0)
RECALL = Rate("Recall", np.inf)
F1 = Rate("F-score", 1)
JACCARD = Rate("Jaccard", 1)


def f_score(beta: float) -> Rate:
    if not beta >= 0:
        raise ValueError(f"beta must be zero or more, but is {beta!r}.")
    return F1._replace(beta=float(beta))


@dataclass(frozen=True)
class ChosenClasses:
    """`totals` is (true positives, predicted, actual). A multilabel tally has no other columns."""

    tally: Tally | MultilabelTally
    totals: Totals

    def score(self, rate: Rate, average: str | None, zero_division: float | str) -> Any:
        should_warn = zero_division == "warn"
        if not should_warn and zero_division not in (0, 1) and zero_division == zero_division:
            raise ValueError(
                f'zero_division must be "warn", 0, 1 or NaN, but is {zero_division!r}.'
            )
        otherwise = 0.0 if should_warn else float(zero_division)
        if average == "samples":
            score, is_undefined = self._mean_over_rows(rate, otherwise)
        else:
            score = rate.of(self.totals, average, otherwise)
            is_undefined = should_warn and self._has_undefined(rate, average)
        if should_warn and is_undefined:
            kind = {0: "predicted", np.inf: "true"}.get(rate.beta, "true or predicted")
            whole, parts = ("row", "labels") if average == "samples" else ("label", "rows")
            warn_caller(
                f"{rate.name} is ill-defined for a {whole} with no {kind} {parts}, and is taken as "
                "0. Pass zero_division to choose the value and silence this warning.",
                UndefinedMetricWarning,
            )
        return score

    def _has_undefined(self, rate: Rate, average: str | None) -> bool:
        is_undefined = rate.is_undefined(self.totals)
        return bool(is_undefined.all() if average == "micro" else is_undefined.any())

    def _mean_over_rows(self, rate: Rate, zero_division: float) -> tuple[float, bool]:
        """The mean, and whether any row's rate is undefined."""
        if not isinstance(self.tally, MultilabelTally):
            raise ValueError(
                "average='samples' needs multilabel indicator matrices, but y_true has one label "
                "a row. Use accuracy_score, or another average."
            )
        rows = (*self.tally.row_totals, self.tally.weights)
        undefined_rows, total, weight, _ = sum_over_rows(_sum_rates, rows, zero_division, rate=rate)
        return rates.divide(total, weight, np.nan), undefined_rows > 0


def choose_classes(tally: Tally | MultilabelTally, labels: ArrayLike | None) -> ChosenClasses:
    """With a class a row, a label that does not occur has totals of zero."""
    if labels is None:
        return ChosenClasses(tally, tally.totals())
    if isinstance(tally, MultilabelTally):
        return choose_classes(tally.with_labels(labels), None)
    return _choose_by_value(tally, read_label_list(labels))


def choose_for_average(
    tally: Tally | MultilabelTally, labels: ArrayLike | None, pos_label: object, average: str | None
) -> ChosenClasses:
    """`pos_label` for "binary", and otherwise `labels`."""
    if average not in (averages := (*rates.AVERAGES, "samples")):
        raise ValueError(f"average must be one of {averages}, but is {average!r}.")
    if average != "binary":
        if pos_label not in (None, 1):
            warn_caller(
                f"pos_label={pos_label!r} is ignored under average={average!r}. To score one "
                "class, pass it as labels."
            )
        return choose_classes(tally, labels)
    if isinstance(tally, MultilabelTally):
        raise ValueError(
            "Target is multilabel-indicator but average='binary'. Choose average='micro', "
            "'macro', 'weighted', 'samples' or None."
        )
    classes = tally.classes
    if len(classes) > 2:
        raise ValueError(
            f"Target is multiclass but average='binary': the labels are {show_labels(classes)}."
            " Choose average='micro', 'macro', 'weighted' or None."
        )
    if len(classes) == 2 and find_labels([pos_label], classes)[0] < 0:
        raise ValueError(
            f"pos_label={pos_label!r} is not a valid label. It should be one of "
            f"{show_labels(classes)}."
        )
    return _choose_by_value(tally, [pos_label])


def _choose_by_value(tally: Tally, labels: np.ndarray | list[object]) -> ChosenClasses:
    places = find_labels(labels, tally.classes)
    true_positives, predicted, actual = (np.append(total, 0)[places] for total in tally.totals())
    return ChosenClasses(tally, (true_positives, predicted, actual))


def _sum_rates(
    true_positives: AnyArray,
    predicted: AnyArray,
    actual: AnyArray,
    weights: AnyArray | None,
    zero_division: float,
    *,
    rate: Rate,
) -> Sums:
    """The undefined rows, then weighted sums of the rates that are not NaN and of their rows."""
    totals, xp = (true_positives, predicted, actual), rates.namespace(actual)
    scores = rate.of(totals, None, zero_division)
    is_counted = ~xp.isnan(scores)
    sums = weighted_sums(weights, xp.where(is_counted, scores, 0), is_counted.astype(float))
    return rate.is_undefined(totals).sum(), *sums

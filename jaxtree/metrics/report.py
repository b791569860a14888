"""Precision, recall and F1 for every class, as text or a dict."""

from typing import Any

import numpy as np

from jaxtree.inputs.labels import find_labels
from jaxtree.inputs.warning import warn_caller
from jaxtree.metrics.averaging import F1, PRECISION, RECALL, choose_classes
from jaxtree.metrics.multilabel import MultilabelTally, tally_target
from jaxtree.metrics.precision import in_64_bits
from jaxtree.metrics.tally import read_label_list

COLUMNS = ("precision", "recall", "f1-score", "support")
RATES = (PRECISION, RECALL, F1)

Line = tuple[str, tuple[Any, ...]]


@in_64_bits
def classification_report(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Any = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: Any = "warn",
) -> Any:
    """scikit-learn's report, from one pass over the rows.

    Where `labels` leaves out a class that occurs, a micro average takes the place of accuracy. So
    it does for a multilabel target, whose report ends with the mean over rows.

    Args:
        y_true: Each row's class, or an indicator matrix, [rows, labels].
        y_pred: The predictions, in the same form.
        labels: The classes, or positions of columns, to score, in order. By default, all, sorted.
        target_names: A name to show for each of `labels`.
        sample_weight: Each row's weight. By default, 1.
        digits: How many decimals to print.
        output_dict: Whether to return a dict, and not text.
        zero_division: What 0/0 becomes: 0, 1, NaN (left out of means) or "warn", which is 0 with a
            warning.
    """
    if not isinstance(digits, int | np.integer) or digits < 0:
        raise ValueError(f"digits must be a whole number, zero or more, but is {digits!r}.")
    tally = tally_target(y_true, y_pred, sample_weight)
    shown = tally.classes if labels is None else read_label_list(labels)
    names = [str(name) for name in (shown if target_names is None else target_names)]
    if len(names) != len(shown):
        mismatch = f"There are {len(shown)} labels, but {len(names)} target_names."
        if labels is None:
            raise ValueError(f"{mismatch} Name each class, or choose some with labels.")
        warn_caller(mismatch)
    chosen = choose_classes(tally, labels)
    support = chosen.totals[2]
    scores = [chosen.score(rate, None, zero_division) for rate in RATES]
    lines = list(zip(names, zip(*scores, support, strict=True), strict=False))
    # The scores of the classes have already given any warning that their averages would.
    quiet = 0 if zero_division == "warn" else zero_division
    zero_divisions = dict.fromkeys(("micro", "macro", "weighted"), quiet)
    if is_multilabel := isinstance(tally, MultilabelTally):
        zero_divisions["samples"] = zero_division
    has_accuracy = not is_multilabel and (find_labels(tally.classes, shown) >= 0).all()
    averages = []
    for average, otherwise in zero_divisions.items():
        name = "accuracy" if average == "micro" and has_accuracy else f"{average} avg"
        means = [chosen.score(rate, average, otherwise) for rate in RATES]
        averages.append((name, (*means, support.sum())))
    return _as_dict(lines, averages) if output_dict else _as_text(lines, averages, digits)


def _as_dict(lines: list[Line], averages: list[Line]) -> dict[str, Any]:
    report: dict[str, Any] = {
        name: dict(zip(COLUMNS, map(float, values), strict=True))
        for name, values in lines + averages
    }
    if averages[0][0] == "accuracy":
        report["accuracy"] = report["accuracy"]["precision"]
    return report


def _as_text(lines: list[Line], averages: list[Line], digits: int) -> str:
    def cells(values: tuple[Any, ...]) -> list[str]:
        return [f"{score:.{digits}f}" for score in values[:3]] + [f"{values[3]}"]

    classes = [(name, cells(values)) for name, values in lines]
    summary = [(name, cells(values)) for name, values in averages]
    if summary[0][0] == "accuracy":
        summary[0][1][:2] = "", ""
    width = max(digits, *(len(name) for name, _ in classes + summary))
    return "\n".join(
        "".join(
            f"{name:>{width}} {''.join(f' {cell:>9}' for cell in row)}\n" for name, row in section
        )
        for section in ([("", list(COLUMNS))], classes, summary)
    )

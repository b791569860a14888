"""What the target column and the flags about it ask for: classes or numbers, and at what cost."""

from argparse import Namespace
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxtree.cli.column_kinds import kind_of
from jaxtree.cli.messages import show_names
from jaxtree.inputs.costs import Costs
from jaxtree.inputs.labels import encode_labels, has_usual_positive
from jaxtree.inputs.schema import reject_misread_numbers
from jaxtree.inputs.targets import check_class_count

MOST_WHOLE_NUMBER_CLASSES = 10


class Target(NamedTuple):
    name: str
    values: np.ndarray
    classes: np.ndarray | None = None  # None for regression
    codes: np.ndarray | None = None  # each row's place in `classes`
    positive: Any = None
    costs: Costs | None = None


def check_target_flags(arguments: Namespace) -> None:
    if (arguments.cost_fn is None) != (arguments.cost_fp is None):
        raise ValueError("Pass both --cost-fn and --cost-fp: the tree depends on their ratio.")
    if arguments.task == "regression" and (flag := _flag_for_classes(arguments)):
        raise ValueError(f"{flag} is for classes, so it cannot go with --task regression.")


def cost_columns(arguments: Namespace) -> dict[str, str]:
    """The column that each cost flag names, for those that do."""
    given = {"--cost-fn": arguments.cost_fn, "--cost-fp": arguments.cost_fp}
    return {flag: cost for flag, cost in given.items() if isinstance(cost, str)}


def read_target(column: pa.ChunkedArray, arguments: Namespace) -> tuple[Target, list[str]]:
    """The target, and sentences that say how it was understood."""
    name, kind = arguments.target, kind_of(column.type)
    if kind not in ("number", "integer", "boolean", "text"):
        raise ValueError(f"The target {name!r} is a {kind} column. It must hold numbers or labels.")
    if kind == "text":  # a stray space must not make a class of its own
        column = pc.utf8_trim_whitespace(column)
    distinct = column.unique().to_numpy(zero_copy_only=False)
    if len(distinct) == 1:
        raise ValueError(f"The target {name!r} is {column[0].as_py()!r} in every row.")
    is_whole = kind != "number" or bool(((distinct % 1 == 0) & (abs(distinct) <= 2**53)).all())
    task, reason = _task(arguments, kind, distinct, is_whole)
    if task == "regression":
        return Target(name, column.to_numpy().astype(np.float64)), [
            f"Regression of {name!r}{reason}."
        ]
    if not is_whole:
        raise ValueError(
            f"The target {name!r} holds fractions, which cannot be classes. Leave out "
            f"{_flag_for_classes(arguments) or '--task'} for a regression, or make them labels."
        )
    check_class_count(len(distinct), len(column))
    column = column.cast(pa.int64()) if kind == "number" else column
    classes, codes = encode_labels(column)
    codes = np.asarray(codes)
    positive, notes = _positive(arguments, classes, codes)
    costs = None
    if arguments.cost_fn is not None:
        build = Costs.per_row if cost_columns(arguments) else Costs.binary
        costs = build(fn=arguments.cost_fn, fp=arguments.cost_fp, pos_label=positive)
    said = f"Classification of {name!r} into {len(classes):,} classes{reason}."
    return Target(name, classes[codes], classes, codes, positive, costs), [said, *notes]


def _flag_for_classes(arguments: Namespace) -> str | None:
    given = {
        "--cost-fn": arguments.cost_fn is not None,
        "--positive": arguments.positive is not None,
        "--categorical": arguments.target in arguments.categorical,
    }
    return next((flag for flag, is_given in given.items() if is_given), None)


def _task(arguments: Namespace, kind: str, distinct: np.ndarray, is_whole: bool) -> tuple[str, str]:
    if arguments.task or _flag_for_classes(arguments):
        return arguments.task or "classification", ""
    if kind in ("text", "boolean"):
        try:
            reject_misread_numbers(arguments.target, pd.Index(distinct))
        except ValueError:
            raise ValueError(
                f"The target {arguments.target!r} is text that looks like numbers, such as "
                f"{distinct[0]!r}. Save it as plain numbers, or pass --task classification."
            ) from None
        return "classification", ", since it holds labels"
    if not is_whole:
        return "regression", ", since it holds fractions"
    is_few = len(distinct) <= MOST_WHOLE_NUMBER_CLASSES
    task, other = ("classification", "regression")[:: 1 if is_few else -1]
    return task, f", since it holds {len(distinct):,} whole numbers (--task {other} overrides)"


def _positive(
    arguments: Namespace, classes: np.ndarray, codes: np.ndarray
) -> tuple[Any, list[str]]:
    labels, has_costs = classes.tolist(), arguments.cost_fn is not None
    if has_costs and len(labels) > 2:
        raise ValueError(
            f"--cost-fn and --cost-fp are for two classes, but the target has {show_names(labels)}."
        )
    if arguments.positive is not None:
        label = find_label(arguments.positive, labels)
    elif len(labels) > 2:
        return None, ["Precision, recall and F1 are means over the classes."]
    elif has_usual_positive(classes):
        label = labels[-1]
    elif has_costs:
        raise ValueError(
            f"Pass --positive with the class that --cost-fn is for, one of {show_names(labels)}. "
            "A guess could swap the two costs."
        )
    else:
        label = labels[-1 - int(np.bincount(codes)[::-1].argmin())]
        return label, [f"The positive class is the rarer one, {label!r} (--positive overrides)."]
    return label, [f"The positive class is {label!r}."]


def find_label(text: str, labels: list[Any]) -> Any:
    text = text.strip()
    wanted: Any = text
    if not isinstance(labels[0], str):
        wanted = {"true": True, "false": False}.get(text.lower(), text)
        with suppress(ValueError):
            wanted = int(text) if text.lstrip("+-").isdecimal() else float(text)
    if wanted not in labels:
        raise ValueError(f"--positive {text!r} is not among the classes {show_names(labels)}.")
    return labels[labels.index(wanted)]

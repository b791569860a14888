"""An outcome in words and small tables, which the terminal and the report share."""

import numpy as np
import pandas as pd

from jaxtree import metrics
from jaxtree.cli.messages import count, show_names
from jaxtree.cli.outcome import Outcome
from jaxtree.cli.target import Target
from jaxtree.cli.task import Task
from jaxtree.estimators.forests import Forest
from jaxtree.export.models import read_tree
from jaxtree.export.shapes import deepest_level_within
from jaxtree.inputs.levels import is_identifier
from jaxtree.plots.rules import rules_text

MOST_CLASSES_SHOWN = 12
RATES = {"accuracy": "accuracy", "precision": "precision", "recall": "recall", "f1": "F1"}
ERRORS = {"pinball": "pinball loss", "rmse": "RMSE", "mae": "MAE"}
MEASURES = {
    "error_cost": "a cost",
    "accuracy": "an accuracy",
    "rmse": "an RMSE",
    "mae": "an MAE",
    "pinball": "a pinball loss",
}


def setting(task: Task) -> list[str]:
    holdout, lines = task.holdout, list(task.notes)
    if task.target.costs is not None or task.loss.criterion != "squared_error":
        lines.append(stakes(task))
    lines.append(f"Held out {count(len(holdout.test), 'row')} {holdout.description}.")
    classes, codes = task.target.classes, task.target.codes
    if classes is not None and codes is not None:
        for side, rows in ("held-out", holdout.test), ("training", holdout.train):
            if absent := classes[np.bincount(codes[rows], minlength=len(classes)) == 0].tolist():
                lines.append(f"Note: no {side} row has the class {show_names(absent)}.")
    return lines


def stakes(task: Task) -> str:
    """What an error costs, or else what stands in for that."""
    target = task.target
    if target.classes is None:
        return task.loss.stakes
    if target.costs is None:
        return "No costs were given, so all errors count alike."
    columns = target.costs.columns
    amounts = target.costs.with_columns(lambda _: [0]).to_frame().loc[0]
    miss, alarm = (
        f"its row's {columns[name]!r}" if name in columns else amount(amounts[name])
        for name in ("fn", "fp")
    )
    return f"A miss costs {miss} and a false alarm costs {alarm}."


def errors_in_words(target: Target) -> str:
    return (
        f"A miss is a row whose {target.name} is {target.positive!r}, but which the tree does not "
        "flag. A false alarm is any other row that it flags."
    )


def choice(outcome: Outcome) -> str:
    search, target = outcome.search, outcome.task.target
    score = "cost" if target.costs else "Brier score"
    if target.classes is None:
        score = outcome.task.loss.name
    table = outcome.task.features
    unusable = [
        own.name
        for own in search.schema_.features
        if own.is_coded and is_identifier(table[own.name].to_pandas().value_counts())
    ]
    note = f"Note: no value of {show_names(unusable)} is common enough to learn from.\n"
    return note * bool(unusable) + (
        f"The least {score} over {count(search.n_splits_, 'fold')} of "
        f"{count(len(outcome.task.holdout.train), 'row')} is at ccp_alpha="
        f"{search.ccp_alpha_:.4g}: a tree of {count(search.get_n_leaves(), 'leaf', 'leaves')} and "
        f"depth {search.get_depth()}."
        + f" Each split is the best of {search.lookahead} cuts, by the subtree that it leads to."
        * (search.lookahead > 1)
    )


def forest_size(forest: Forest) -> str:
    leaves = count(sum(tree.get_n_leaves() for tree in forest), "leaf", "leaves")
    return (
        f"The forest has {count(len(forest), 'tree')} with {leaves} in all, grown on the same "
        "training rows as the tree. It has no list of rules."
    )


def rules(outcome: Outcome, most_ends: int) -> str:
    """As many whole levels of the tree as have at most `most_ends` leaves and cut branches."""
    depth = deepest_level_within(outcome.search.tree_, most_ends)
    return rules_text(read_tree(outcome.search), depth, outcome.task.target.positive)


def confusion(outcome: Outcome) -> pd.DataFrame | None:
    """None for a regression, and for more classes than a line can show."""
    classes = outcome.task.target.classes
    if classes is None or len(classes) > MOST_CLASSES_SHOWN:
        return None
    counts = metrics.confusion_matrix(outcome.actual, outcome.predicted["tree"], labels=classes)
    rows, columns = ([f"{side} {label}" for label in classes] for side in ("actual", "predicted"))
    return pd.DataFrame(counts, rows, columns).map("{:,}".format)


def comparison(outcome: Outcome) -> pd.DataFrame:
    """Every cell as text."""
    table = outcome.comparison
    if "rmse" in table:
        shown = table.filter(list(ERRORS)).map(amount).rename(columns=ERRORS)
        return shown.assign(R2=table["r2"].map("{:z.3f}".format)) if "r2" in table else shown
    if len(table) > MOST_CLASSES_SHOWN + len(outcome.predicted):
        table = table[table.index.isin(list(outcome.predicted)) | table["majority"]]
    shown = table[list(RATES)].map("{:.3f}".format).rename(columns=RATES)
    if "error_cost" in table:
        low, high = (table[f"error_cost_{end}"].map(amount) for end in ("low", "high"))
        shown["cost"], shown["95% interval"] = table["error_cost"].map(amount), low + " to " + high
        shown["chance cheapest"] = table["chance_cheapest"].map("{:.0%}".format)
    marks = np.where(table["majority"], " (majority)", "")
    return shown.set_axis([name + mark for name, mark in zip(table.index, marks, strict=True)])


def verdict(outcome: Outcome) -> str:
    """The tree beside the best constant rule, and any forest beside it, on the main measure."""
    table = outcome.comparison
    column = next(
        name for name in ("error_cost", outcome.task.loss.column, "accuracy") if name in table
    )
    losses = -table[column] if column == "accuracy" else table[column]
    rival = losses.drop(list(outcome.predicted)).idxmin()
    show = "{:.1%}".format if column == "accuracy" else amount
    measure = MEASURES[column]

    def contest(name: str, other: str, title: str) -> str:
        result = "beats" if losses[name] < losses[other] else "does not beat"
        return (
            f"{name} {result} {title}, with {measure} of {show(table[column][name])} against "
            f"{show(table[column][other])}."
        )

    sentence = "On the held-out rows, the " + contest("tree", rival, f"'{rival}'")
    return f"{sentence} The {contest('forest', 'tree', 'the tree')}" if outcome.forest else sentence


def amount(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"

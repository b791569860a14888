"""A classifier's decisions on a table that comes in pieces, under one cap for them all."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxtree.cli.messages import show_names
from jaxtree.cli.target import find_label
from jaxtree.estimators.deciding import DecidingClassifier, decide
from jaxtree.export.row_costs import named_columns
from jaxtree.inputs.labels import has_usual_positive


class Scored(NamedTuple):
    """All that deciding some rows takes."""

    rows: np.ndarray  # places in the whole table
    probabilities: np.ndarray
    amounts: np.ndarray  # [rows, the columns that the costs name]


class Cap(NamedTuple):
    positive: Any
    kept_rows: np.ndarray  # the only ones that may be flagged


def score(model: Any, features: pd.DataFrame, first_row: int) -> Scored:
    amounts = features[named_columns(model)].to_numpy(np.float64)
    return Scored(first_row + np.arange(len(features)), model.predict_proba(features), amounts)


def choose(model: DecidingClassifier, scored: Scored, cap: Cap | None) -> np.ndarray:
    """Places in `classes_`."""
    wanted = _decide(model, scored)
    if cap is None:
        return wanted
    unflagged = _decide(model, scored, cap.positive, most=0)
    return np.where(np.isin(scored.rows, cap.kept_rows), wanted, unflagged)


def find_cap(
    model: DecidingClassifier, pieces: Iterable[pd.DataFrame], positive: Any, most: int
) -> Cap:
    """The best rows so far compete with each piece. They come first in it, and so win ties."""
    best: list[Scored] = []
    row_count = 0
    for features in pieces:
        piece = score(model, features, row_count)
        rivals = Scored(*map(np.concatenate, zip(*best, piece, strict=True)))
        is_kept = _decide(model, rivals, positive, most) != _decide(model, rivals, positive, 0)
        best = [Scored(*(field[is_kept] for field in rivals))]
        row_count += len(features)
    return Cap(positive, best[0].rows)


def flagged_class(model: DecidingClassifier, given: str | None) -> Any:
    """The class that --max-flagged limits, from --positive or else from the model."""
    labels = model.classes_.tolist()
    own = None if model.costs is None else model.costs.pos_label
    if given is not None:
        if (label := find_label(given, labels)) != own and own is not None:
            raise ValueError(f"--positive is {label!r}, but the model's costs are for {own!r}.")
        return label
    if own is None and not has_usual_positive(model.classes_):
        raise ValueError(
            f"--max-flagged needs --positive with the class to flag, one of {show_names(labels)}."
        )
    return own


def _decide(
    model: DecidingClassifier, scored: Scored, positive: Any = None, most: int | None = None
) -> np.ndarray:
    amounts = dict(zip(named_columns(model), scored.amounts.T, strict=True))
    costs = model.costs.with_columns(amounts.__getitem__) if amounts else None
    return decide(model, scored.probabilities, pos_label=positive, costs=costs, max_flagged=most)

"""`jaxtree predict`, a piece of the table at a time."""

import warnings
from argparse import Namespace
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from jaxtree.cli.arguments import read_options
from jaxtree.cli.decisions import Cap, choose, find_cap, flagged_class, score
from jaxtree.cli.destinations import check_destinations
from jaxtree.cli.messages import count, say
from jaxtree.cli.model_columns import read_for_model
from jaxtree.cli.table_file import PARQUET_SUFFIXES, open_table
from jaxtree.cli.totals import without_totals
from jaxtree.core.labelling import best_class
from jaxtree.export.columns import prediction_names
from jaxtree.export.models import is_forest, output_names
from jaxtree.export.row_costs import named_columns
from jaxtree.inputs.outputs import require_one_output
from jaxtree.inputs.schema import Feature
from jaxtree.kernels.threads import map_in_threads
from jaxtree.storage import load
from jaxtree.storage.atomic import write_atomically

PIECE_CELLS = 1 << 21
FORMULA = r"^(\s*[=+\-@]|[\t\r])"
SIGNED_NUMBER = r"^ *[-+]([\d.,]*\d\.?([eE][-+]?\d+)?%?)? *$"


def run_predict(arguments: Namespace) -> None:
    output, options = arguments.output, read_options(arguments)
    inputs = {"the table": arguments.table, "the model": arguments.model}
    check_destinations({"--output": output}, inputs)
    if output.suffix.lower() in {*PARQUET_SUFFIXES, ".gz", ".xlsx"}:
        raise ValueError(f"--output is written as plain CSV, so it cannot end in {output.suffix}.")
    model = load(arguments.model)
    model = getattr(model, "best_estimator_", model)
    _check_flags(model, arguments)
    most, cap = arguments.max_flagged, None
    positive = None if most is None else flagged_class(model, arguments.positive)

    watched = [feature for feature in model.schema_.features if feature.levels]
    row_count, unknown = 0, Counter[str]()
    with open_table(arguments.table, options, model.schema_.names) as file:
        file, added = without_totals(file), prediction_names(model) + ["rule"] * arguments.explain
        if taken := [name for name in added if name in file.columns]:
            raise ValueError(f"The table already has a column {taken[0]!r}. Rename or remove it.")
        header = _as_text(pa.array([*file.columns, *added])).to_pylist()
        piece_rows = max(1, PIECE_CELLS // len(header))
        pieces = partial(read_for_model, model.schema_, file, piece_rows, named_columns(model))
        with write_atomically(output) as out, warnings.catch_warnings():
            # The library would warn once a piece. The note below counts the whole table.
            warnings.filterwarnings("ignore", "Column .* holds levels that the model does not know")
            if most is not None:
                cap = find_cap(model, (features for features, _ in pieces()), positive, most)
            for features, text in pieces():
                found = _predictions(model, features, row_count, cap)
                if arguments.explain:
                    found.append(_rules(model, features))
                copied = map_in_threads(_as_text, text, len(text) * len(features))
                piece = pa.table([*copied, *found], header)
                csv.write_csv(piece, out, csv.WriteOptions(include_header=row_count == 0))
                row_count += piece.num_rows
                unknown.update(
                    {own.name: _count_unknown(own, features[own.name]) for own in watched}
                )
    say("\n".join([*file.notes, f"Wrote {count(row_count, 'row')} with predictions to {output}"]))
    if cap is not None:
        say(f"Flagged {count(len(cap.kept_rows), 'row')}, where --max-flagged allows {most:,}.")
    for name, number in (+unknown).items():
        say(f"Note: {name!r} has a level that the model does not know in {count(number, 'row')}.")


def _check_flags(model: Any, arguments: Namespace) -> None:
    if arguments.explain and is_forest(model):
        raise ValueError(
            "--explain needs one tree, but the model is a forest, which has no single rule for a "
            "row. Fit and --save without --forest, or use jaxtree.shap_values in Python."
        )
    if arguments.explain and not hasattr(model, "tree_"):
        raise ValueError(f"--explain needs a tree, but the model is a {type(model).__name__}.")
    if arguments.max_flagged is not None and not hasattr(model, "classes_"):
        raise ValueError("--max-flagged is for classes, but the model predicts numbers.")
    if arguments.max_flagged is not None:
        require_one_output(len(output_names(model)), "--max-flagged")
    if arguments.positive is not None and arguments.max_flagged is None:
        raise ValueError("--positive only says which class --max-flagged is for. Pass both.")


def _predictions(
    model: Any, features: pd.DataFrame, first_row: int, cap: Cap | None
) -> list[pa.Array]:
    """In the order of `prediction_names`."""
    if not hasattr(model, "classes_"):
        return list(map(pa.array, np.atleast_2d(model.predict(features).T)))
    if output_names(model):
        classes, shares = model.classes_, model.predict_proba(features)
        chosen = [best_class(own, None) for own in shares]
    else:
        scored = score(model, features, first_row)
        classes, shares = [model.classes_], [scored.probabilities]
        chosen = [choose(model, scored, cap)]
    labels = [_labels(own).take(places) for own, places in zip(classes, chosen, strict=True)]
    return labels + [pa.array(column) for own in shares for column in own.T]


def _labels(classes: np.ndarray) -> pa.Array:
    is_number = classes.dtype.kind in "iuf"
    return pa.array(classes) if is_number else _as_text(pa.array(map(str, classes)))


def _rules(model: Any, features: pd.DataFrame) -> pa.Array:
    rules = model.explain(features)["rule"].array
    return _as_text(pa.array(rules.categories.tolist())).take(rules.codes)


def _as_text(cells: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a cell as a formula. Numbers need none."""
    with suppress(pa.ArrowInvalid):  # a cast shows that several times as fast as the patterns do
        if pc.all(pc.is_finite(cells.cast(pa.float64()))).as_py():
            return cells
    is_formula = pc.match_substring_regex(cells, FORMULA)
    if not pc.any(is_formula).as_py():
        return cells
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(cells, SIGNED_NUMBER))
    return pc.if_else(is_formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def _count_unknown(feature: Feature, column: pd.Series) -> int:
    counts, known = column.value_counts(), set(feature.levels)
    return int(counts[[level not in known for level in counts.index.tolist()]].sum())

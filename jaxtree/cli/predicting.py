"""`jaxtree predict`, a piece of the table at a time."""

import warnings
from argparse import Namespace
from collections import Counter
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from jaxtree.cli.arguments import read_options
from jaxtree.cli.destinations import check_destinations
from jaxtree.cli.messages import count, say
from jaxtree.cli.model_columns import read_for_model
from jaxtree.cli.table_file import PARQUET_SUFFIXES, open_table
from jaxtree.cli.totals import without_totals
from jaxtree.estimators.deciding import decide
from jaxtree.inputs.schema import Feature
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

    watched = [feature for feature in model.schema_.features if feature.levels]
    row_count, unknown = 0, Counter[str]()
    with open_table(arguments.table, options, model.schema_.names) as file:
        file, added = without_totals(file), _added_names(model)
        if taken := [name for name in added if name in file.columns]:
            raise ValueError(f"The table already has a column {taken[0]!r}. Rename or remove it.")
        header = _as_text(pa.array([*file.columns, *added])).to_pylist()
        pieces = read_for_model(model.schema_, file, max(1, PIECE_CELLS // len(header)))
        with write_atomically(output) as out, warnings.catch_warnings():
            # The library would warn once a piece. The note below counts the whole table.
            warnings.filterwarnings("ignore", "Column .* holds levels that the model does not know")
            for features, text in pieces:
                piece = pa.table([*map(_as_text, text), *_predictions(model, features)], header)
                csv.write_csv(piece, out, csv.WriteOptions(include_header=row_count == 0))
                row_count += piece.num_rows
                unknown.update(
                    {own.name: _count_unknown(own, features[own.name]) for own in watched}
                )
    say("\n".join([*file.notes, f"Wrote {count(row_count, 'row')} with predictions to {output}"]))
    for name, number in (+unknown).items():
        say(f"Note: {name!r} has a level that the model does not know in {count(number, 'row')}.")


def _added_names(model: Any) -> list[str]:
    return ["prediction", *(f"probability_{label}" for label in getattr(model, "classes_", ()))]


def _predictions(model: Any, features: pd.DataFrame) -> list[pa.Array]:
    if not hasattr(model, "classes_"):
        return [pa.array(model.predict(features))]
    probabilities = model.predict_proba(features)
    is_number = model.classes_.dtype.kind in "iuf"
    labels = pa.array(model.classes_) if is_number else _as_text(pa.array(map(str, model.classes_)))
    return [labels.take(decide(model, probabilities)), *map(pa.array, probabilities.T)]


def _as_text(cells: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a cell as a formula. Numbers need none."""
    is_formula = pc.match_substring_regex(cells, FORMULA)
    if not pc.any(is_formula).as_py():
        return cells
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(cells, SIGNED_NUMBER))
    return pc.if_else(is_formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def _count_unknown(feature: Feature, column: pd.Series) -> int:
    counts, known = column.value_counts(), set(feature.levels)
    return int(counts[[level not in known for level in counts.index.tolist()]].sum())

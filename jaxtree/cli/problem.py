"""From a file and the flags of `jaxtree fit` to features, a target and a hold-out."""

import difflib
import re
from argparse import Namespace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from jaxtree.cli import holdout
from jaxtree.cli.arguments import read_options
from jaxtree.cli.cells import reject_gaps, reject_infinities
from jaxtree.cli.column_kinds import kind_of
from jaxtree.cli.messages import show_names
from jaxtree.cli.reading import column_names, describe_table, read_table
from jaxtree.cli.sources import SKIP_ADVICE
from jaxtree.cli.target import Target, read_target

# Row labels that pandas or R saved. In a sorted table they give the target away.
SAVED_INDEX = r"column0|Unnamed: 0(\.\d+)?|__index_level_\d+__"
FEWEST_ROWS_OF_A_COUNTER = 50


class Problem(NamedTuple):
    source: str
    features: pa.Table
    target: Target
    holdout: holdout.Holdout
    notes: list[str]  # how the table and the flags were understood
    categorical: tuple[str, ...] = ()


def read_problem(arguments: Namespace) -> Problem:
    names = column_names(arguments.table, read_options(arguments))
    flags = _flags_by_column(arguments, names)
    indexes = [name for name in names if re.fullmatch(SAVED_INDEX, name) and name not in flags]
    dropped = [name for name in names if flags.get(name) == "--drop" or name in indexes]
    categorical = tuple(name for name in names if flags.get(name) == "--categorical")
    features = [name for name in names if name in categorical or name not in (*flags, *indexes)]
    if not features:
        raise ValueError("No column is left to predict from, beside the target and those left out.")

    table = _read(arguments, dropped, categorical)
    reject_infinities(table)
    notes = [describe_table(table)]
    if left_out := [name for name in names if flags.get(name) in ("--drop", "--time", "--group")]:
        notes.append(f"Not used to predict: {show_names(left_out)}.")
    if indexes:
        notes.append(f"Left out {show_names(indexes)}: saved row labels. Rename to use them.")
    if counters := [name for name in features if _counts_rows(table[name])]:
        notes.append(f"Note: {show_names(counters)} only counts the rows. Consider --drop.")
    target, said = read_target(table[arguments.target], arguments)
    return Problem(
        arguments.table.name,
        table.select(features),
        target,
        _hold_out(table, target, arguments),
        notes + said,
        categorical,
    )


def _flags_by_column(arguments: Namespace, names: list[str]) -> dict[str, str]:
    named = [
        ("--target", arguments.target),
        ("--time", arguments.time),
        ("--group", arguments.group),
        *(("--drop", name) for name in arguments.drop),
        *(("--categorical", name) for name in arguments.categorical if name != arguments.target),
    ]
    flags: dict[str, str] = {}
    for flag, name in named:
        if name is None:
            continue
        if name not in names:
            folded = {other.casefold(): other for other in names}
            close = difflib.get_close_matches(name.casefold(), folded, 1, 0.75)
            advice = f"Did you mean {folded[close[0]]!r}?" if close else SKIP_ADVICE
            raise ValueError(
                f"{flag} {name!r} is not among the columns {show_names(names)}. {advice}"
            )
        first = flags.setdefault(name, flag)
        if first != flag and (first == "--target" or flag != "--drop"):
            raise ValueError(f"Column {name!r} is given to both {first} and {flag}. Choose one.")
    return flags


def _read(arguments: Namespace, dropped: list[str], categorical: tuple[str, ...]) -> pa.Table:
    # As text, a column cannot block the read.
    types = dict.fromkeys([*dropped, *filter(None, [arguments.group])], "text")
    if arguments.task == "regression":
        types[arguments.target] = "number"
    table = read_table(arguments.table, read_options(arguments), types)
    # A model keeps dates that are levels as text, so `predict` must find the file's own spelling.
    if dates := [name for name in categorical if pa.types.is_temporal(table[name].type)]:
        types |= dict.fromkeys(dates, "text")
        table = read_table(arguments.table, read_options(arguments), types)
    return table.drop_columns(dropped)


def _counts_rows(column: pa.ChunkedArray) -> bool:
    return (
        pa.types.is_integer(column.type)
        and len(column) >= FEWEST_ROWS_OF_A_COUNTER
        and bool((np.diff(column.to_numpy()) == 1).all())
    )


def _hold_out(table: pa.Table, target: Target, arguments: Namespace) -> holdout.Holdout:
    if (name := arguments.time) is not None:
        reject_gaps(table[name], name, "--time")
        if kind_of(table[name].type) not in ("date", "datetime", "integer", "number"):
            raise ValueError(
                f"--time needs dates or numbers, but {name!r} holds {table[name][0].as_py()!r}. "
                "Pass --date-format with its form, such as '%Y-%m'."
            )
        return holdout.by_time(table[name].to_numpy(), name)
    if (name := arguments.group) is not None:
        reject_gaps(table[name], name, "--group")
        return holdout.by_group(table[name].to_numpy(), name)
    return holdout.at_random(table.num_rows, target.codes)

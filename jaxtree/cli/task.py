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
from jaxtree.cli.column_kinds import FileColumn, Reading, guess_columns, kind_of
from jaxtree.cli.header import SKIP_ADVICE, match_name
from jaxtree.cli.loss import Loss, read_loss
from jaxtree.cli.messages import count, show_names
from jaxtree.cli.table_file import TableFile, open_table
from jaxtree.cli.target import Target, cost_columns, read_target
from jaxtree.cli.totals import without_totals

# Row labels that pandas or R saved. In a sorted table they give the target away.
SAVED_INDEX = r"column0|Unnamed: 0(\.\d+)?|__index_level_\d+__"
FEWEST_ROWS_OF_A_COUNTER = 50
MOST_NAMES_OF_A_KIND = 30


class Task(NamedTuple):
    title: str
    features: pa.Table
    target: Target
    holdout: holdout.Holdout
    notes: list[str]  # how the table and the flags were understood
    categorical: tuple[str, ...] = ()
    loss: Loss = Loss()  # of a regression


def read_task(arguments: Namespace) -> Task:
    if (loss := read_loss(arguments)) is not None:
        arguments = Namespace(**vars(arguments) | {"task": "regression"})
    with open_table(arguments.table, read_options(arguments), [arguments.target]) as file:
        names = list(file.columns)
        arguments = _as_the_file_spells(arguments, names)
        flags = _flags_by_column(arguments)
        named = {*flags, *cost_columns(arguments).values()}
        indexes = [name for name in names if re.fullmatch(SAVED_INDEX, name) and name not in named]
        used = [name for name in names if flags.get(name) != "--drop" and name not in indexes]
        features = [name for name in used if flags.get(name) in (None, "--categorical")]
        if not features:
            raise ValueError("No column is left to predict from.")
        table, rows, passed_over = _read(file, used, arguments)

    reject_infinities(table, rows)
    notes = [_describe(table), *passed_over]
    if left_out := [name for name in names if flags.get(name) in ("--drop", "--time", "--group")]:
        notes.append(f"Not used to predict: {show_names(left_out)}.")
    if indexes:
        notes.append(f"Left out {show_names(indexes)}: saved row labels. Rename to use them.")
    if counters := [name for name in features if _counts_rows(table[name])]:
        notes.append(f"Note: {show_names(counters)} only counts the rows. Consider --drop.")
    target, said = read_target(table[arguments.target], arguments)
    held = _hold_out(table, rows, target, arguments)
    categorical = tuple(name for name in features if name in flags)
    title, table = arguments.table.name, table.select(features)
    return Task(title, table, target, held, notes + said, categorical, loss or Loss())


def _as_the_file_spells(arguments: Namespace, names: list[str]) -> Namespace:
    def find(flag: str, name: str) -> str:
        if found := match_name(name, names):
            return found
        folded = {other.casefold(): other for other in names}
        close = difflib.get_close_matches(name.casefold(), folded, 1, 0.75)
        advice = f"Did you mean {folded[close[0]]!r}?" if close else SKIP_ADVICE
        fault = "neither a plain number, such as 400, nor" if flag.startswith("cost") else "not"
        raise ValueError(
            f"--{flag} {name!r} is {fault} among the columns {show_names(names)}. {advice}"
        )

    given = dict(vars(arguments))
    for flag in "target", "time", "group":
        given[flag] = None if given[flag] is None else find(flag, given[flag])
    for flag in "drop", "categorical":
        given[flag] = [find(flag, name) for name in given[flag]]
    for flag in "cost_fn", "cost_fp":
        if isinstance(given[flag], str):
            given[flag] = find(flag.replace("_", "-"), given[flag])
    return Namespace(**given)


def _flags_by_column(arguments: Namespace) -> dict[str, str]:
    named = [
        ("--time", arguments.time),
        ("--group", arguments.group),
        *(("--drop", name) for name in arguments.drop),
        *(("--categorical", name) for name in arguments.categorical if name != arguments.target),
    ]
    flags = {arguments.target: "--target"}
    for flag, name in named:
        first = flag if name is None else flags.setdefault(name, flag)
        if first != flag and (first == "--target" or flag != "--drop"):
            raise ValueError(f"Column {name!r} is given to both {first} and {flag}. Choose one.")
    for flag, name in cost_columns(arguments).items():
        if name in flags:
            raise ValueError(
                f"Column {name!r} is given to both {flags[name]} and {flag}, but the model reads "
                "its costs from a column of numbers that it predicts from. Choose one."
            )
    return flags


def _read(
    file: TableFile, names: list[str], arguments: Namespace
) -> tuple[pa.Table, pa.ChunkedArray, tuple[str, ...]]:
    """The rows that have a target, their numbers in the file, and notes on those left out."""
    target = FileColumn(file, arguments.target)
    is_gap = f"{target.value} IS NULL"
    if (gap_count := int(file.total(where=is_gap))) == file.total():
        raise ValueError(f"The target {target.name!r} is empty in every row.")
    if gap_count:  # first, so that a footnote cannot make a column text
        file = file.without(is_gap, f"Left out {count(gap_count, 'row')} with no {target.name!r}.")
    file = without_totals(file)
    given: dict[str, Reading] = {arguments.group: "text"} if arguments.group else {}
    if arguments.task == "regression":
        given[target.name] = "number"
    for name in cost_columns(arguments).values():
        (costs := FileColumn(file, name)).require_costs()
        if costs.kind == "text":
            given[name] = "integer"
    guessed = [name for name in names if name not in given]
    sql = guess_columns(file, guessed, levels=arguments.categorical)
    sql |= {name: FileColumn(file, name).read_as(reading) for name, reading in given.items()}
    rows, *columns = file.select(["rowid + 1", *map(sql.__getitem__, names)]).to_arrow_table()
    table = pa.table(columns, names)
    for name in guessed:
        if kind_of(table[name].type) == "text" and name not in (
            target.name,
            *arguments.categorical,
        ):
            FileColumn(file, name).refuse_stray_words()
    word = target.file.first(f"trim({target.text})", f"{is_gap} AND {target.text} ~ '.*\\S.*'")
    if word and kind_of(table[target.name].type) == "text":
        raise ValueError(
            f"The target {target.name!r} holds {word!r}. Pass --na {word!r} to leave those rows "
            "out, or --na '' if that is a class."
        )
    return table, rows, file.notes


def _describe(table: pa.Table) -> str:
    kinds = {field.name: kind_of(field.type) for field in table.schema}
    lines = [f"Read {count(table.num_rows, 'row')} and {count(table.num_columns, 'column')}."]
    for kind in dict.fromkeys(kinds.values()):
        names = [name for name in kinds if kinds[name] == kind]
        lines.append(f"  {kind}: {show_names(names, MOST_NAMES_OF_A_KIND)}")
    return "\n".join(lines)


def _counts_rows(column: pa.ChunkedArray) -> bool:
    return (
        pa.types.is_integer(column.type)
        and len(column) >= FEWEST_ROWS_OF_A_COUNTER
        and bool((np.diff(column.to_numpy()) == 1).all())
    )


def _hold_out(
    table: pa.Table, rows: pa.ChunkedArray, target: Target, arguments: Namespace
) -> holdout.Holdout:
    if (name := arguments.time) is not None:
        reject_gaps(table[name], rows, name, "--time")
        if kind_of(table[name].type) not in ("date", "datetime", "integer", "number"):
            raise ValueError(
                f"--time needs dates or numbers, but {name!r} holds {table[name][0].as_py()!r}. "
                "Pass --date-format with its form, such as '%Y-%m'."
            )
        return holdout.by_time(table[name].to_numpy(), name)
    if (name := arguments.group) is not None:
        reject_gaps(table[name], rows, name, "--group")
        return holdout.by_group(table[name].to_numpy(), name)
    return holdout.at_random(table.num_rows, target.codes)

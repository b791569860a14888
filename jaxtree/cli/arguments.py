"""The command's flags."""

import argparse
import math
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from jaxtree.cli.loss import COLUMNS
from jaxtree.cli.table_file import ReadOptions


class UsageError(Exception):
    """The arguments are wrong, whatever the files hold."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See '{self.prog} --help'.")


def build_parser() -> Parser:
    parser = Parser(prog="jaxtree", description="Fit, judge and apply a pruned decision tree.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="{demo,fit,predict}")

    def add_command(name: str, purpose: str) -> Parser:
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
        return command

    _add_outputs(add_command("demo", "Fit a tree to scikit-learn's breast-cancer table."))

    fit = add_command("fit", "Prune a tree by cross-validation, and judge it on held-out rows.")
    _add_table(fit)
    _add_problem(fit)
    _add_outputs(fit)

    predict = add_command("predict", "Copy a table, adding a saved model's predictions.")
    predict.add_argument("model", type=Path, metavar="MODEL", help="from --save or jaxtree.save")
    _add_table(predict)
    predict.add_argument("--output", type=Path, required=True, metavar="FILE.csv")
    _add_decisions(predict)
    return parser


def read_options(arguments: argparse.Namespace) -> ReadOptions:
    return ReadOptions(**{name: getattr(arguments, name) for name in ReadOptions._fields})


def _add_problem(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("what to learn").add_argument
    columns: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add("--task", choices=["classification", "regression"], help="by default, from the target")
    add("--drop", **columns, help="columns to leave out")
    add("--categorical", **columns, help="columns whose values are labels with no order")
    depth = partial(_whole_number, least=1)
    add("--max-depth", type=depth, metavar="N", help="the most splits from the root to a leaf")
    add("--lookahead", type=depth, default=1, metavar="N", help="cuts tried; needs --max-depth")
    add("--forest", action="store_true", help="also fit a random forest, which --save then saves")

    add = command.add_argument_group("the loss of a regression").add_argument
    add("--criterion", choices=list(COLUMNS), help="by default, squared_error")
    add("--quantile", type=_share, metavar="Q", help="the quantile to predict, such as 0.9")

    add = command.add_argument_group("choosing the tree by cost").add_argument
    add("--positive", metavar="LABEL", help="the class to be caught")
    cost: dict[str, Any] = {"type": _cost, "metavar": "COST_OR_COLUMN"}
    add("--cost-fn", **cost, help="the cost of missing a positive row, or a column that holds it")
    add("--cost-fp", **cost, help="the cost of a false alarm, or a column that holds it")

    group = command.add_argument_group("rows that are not independent")
    add = group.add_mutually_exclusive_group().add_argument
    add("--time", metavar="COLUMN", help="always test on later rows than were trained on")
    add("--group", metavar="COLUMN", help="keep rows that share this value on one side")


def _add_decisions(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("deciding and explaining").add_argument
    add("--explain", action="store_true", help="add a column 'rule', with each row's reason")
    add("--max-flagged", type=_whole_number, metavar="N", help="flag only the N best rows")
    add("--positive", metavar="LABEL", help="the class to flag, if the model's costs name none")


def _add_outputs(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("files to write").add_argument
    add("--save", type=Path, metavar="MODEL", help="the model, for predict or jaxtree.load")
    add("--report", type=Path, metavar="FILE.html", help="one page with the results and plots")


def _add_table(command: argparse.ArgumentParser) -> None:
    command.add_argument("table", type=Path, metavar="TABLE", help="a CSV or Parquet file")
    add = command.add_argument_group("reading the table").add_argument
    add("--skip", type=_whole_number, default=0, metavar="N", help="lines above the column names")
    add("--na", action="append", default=[], metavar="TEXT", help="marks a gap; may be repeated")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, '.' or ','")
    add("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="such as cp1252")
    add("--date-format", metavar="FORM", help="such as '%%d/%%m/%%Y', where it is in doubt")


def _cost(text: str) -> float | str:
    """Text that is no number names a column."""
    try:
        cost = float(text)
    except ValueError:
        return text
    if math.isfinite(cost):
        return cost
    raise argparse.ArgumentTypeError(f"{text!r} is not a plain, finite number such as 400 or 0.5")


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 < (share := float(text)) < 1:
            return share
    raise argparse.ArgumentTypeError(f"{text!r} is not a number between 0 and 1, such as 0.9")


def _whole_number(text: str, least: int = 0) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
    return int(text)


def _encoding(name: str) -> str:
    with suppress(LookupError):
        "".encode(name)
        return name
    raise argparse.ArgumentTypeError(f"{name!r} is unknown. Try utf-8, cp1252 or utf-16")

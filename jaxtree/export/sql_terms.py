"""Names, values and splits in SQL that means exactly what the tree does."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from jaxtree.core.tree import Tree
from jaxtree.export.splits import exact_threshold, listed_side
from jaxtree.inputs.schema import Feature

LEAST_WHOLE_FLOAT = 2**52


class SplitTest(NamedTuple):
    """A condition that no gap meets, and the side for the rows that do meet it."""

    condition: str
    is_left: bool

    def for_side(self, is_left: bool) -> str:
        return self.condition if is_left == self.is_left else f"({self.condition}) IS NOT TRUE"


def quote_name(name: str) -> str:
    if not name:
        raise ValueError("SQL cannot name a column ''. Pass other feature_names.")
    return _quote(name, '"')


def literal(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _quote(str(value).replace("T", " "), "'")
    if isinstance(value, int | np.integer):
        return str(value)
    if isinstance(value, float | np.floating):
        return _float_literal(float(value))
    return _quote(str(value), "'")


def split_test(tree: Tree, node: int, feature: Feature, column: str, dialect: str) -> SplitTest:
    is_left = not tree.missing_go_to_left[node]
    if feature.is_coded:
        return SplitTest(_level_test(tree, node, feature, column), is_left)
    is_number = feature.kind in ("number", "integer")
    # In DuckDB, NaN is not NULL, and is above every number.
    is_present = f"{column} - {column} = 0" if is_number else f"{column} IS NOT NULL"
    if math.isinf(tree.threshold[node]):
        return SplitTest(is_present, is_left)
    value, threshold = _comparable(tree, node, feature, column, dialect)
    if is_left:
        return SplitTest(f"{value} <= {threshold}", True)
    return SplitTest(f"{value} > {threshold}" + (f" AND {is_present}" if is_number else ""), False)


def _level_test(tree: Tree, node: int, feature: Feature, column: str) -> str:
    is_listed, has_the_gaps = listed_side(tree, node, feature)
    levels = [feature.levels[place] for place in np.flatnonzero(is_listed)]
    is_text = any(isinstance(level, str) for level in feature.listed_levels)
    listed = ", ".join(literal(str(level) if is_text else level) for level in levels)
    if not has_the_gaps:
        return f"{column} IN ({listed})"
    test = f"{column} NOT IN ({listed})" if levels else f"{column} IS NOT NULL"
    return test if is_text or not feature.listed_levels else f"{test} AND {column} - {column} = 0"


def _quote(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}. Remove it and fit again.")
    return mark + text.replace(mark, 2 * mark) + mark


def _float_literal(value: float) -> str:
    """With an exponent, or DuckDB would round it to the type of a float32 column."""
    if math.isinf(value):
        return "9e999" if value > 0 else "-9e999"
    text = repr(value)
    # SQLite rounds twice, and so can misread digits that lie nearly midway between two floats.
    if 5 * abs(Fraction(text) - Fraction(value)) > 2 * Fraction(math.ulp(value)):
        text = f"{value:.18g}"
    return text if "e" in text else f"{text.removesuffix('.0')}e0"


def _comparable(
    tree: Tree, node: int, feature: Feature, column: str, dialect: str
) -> tuple[str, str]:
    """The column and the threshold, in forms that compare without rounding."""
    threshold = float(tree.threshold[node])
    if feature.kind == "boolean":
        return f"CAST({column} AS INTEGER)", literal(threshold)
    if feature.kind == "integer" and abs(threshold) >= LEAST_WHOLE_FLOAT:
        return column, literal(math.floor(exact_threshold(tree, node)))
    if feature.kind in ("number", "integer"):
        return column, literal(threshold)
    # Nanoseconds are stored as inexact fractions, which can fall just short of the whole one.
    nanoseconds = math.floor(Fraction(exact_threshold(tree, node)) * 1000 + Fraction(1, 1000))
    return _comparable_time(nanoseconds, feature, column, dialect)


def _comparable_time(
    nanoseconds: int, feature: Feature, column: str, dialect: str
) -> tuple[str, str]:
    if feature.kind == "duration":
        if dialect == "sqlite":
            raise ValueError(
                f"SQLite has no type for the durations in column {feature.name!r}. Convert them "
                "to seconds and fit again."
            )
        if nanoseconds % 500:
            return f"epoch_ns({column})", literal(nanoseconds)
        return f"epoch_us({column})", literal(nanoseconds // 1000)
    # With every decimal, so that an equal time sorts no later however many it is written with.
    seconds, fraction = divmod(nanoseconds, 10**9)
    moment = f"{np.datetime64(seconds, 's')}.{fraction:09d}".replace("T", " ")
    if feature.time_zone is None:
        # As text, since DuckDB would round the threshold to the column's precision.
        return f"REPLACE(CAST({column} AS TEXT), 'T', ' ')", literal(moment)
    if dialect == "duckdb":
        # SQLite fails on TIMESTAMPTZ, where a bare string would silently ignore the offsets.
        kind = "TIMESTAMPTZ_NS" if nanoseconds % 500 else "TIMESTAMPTZ"
        return column, f"{kind} {literal(moment + '+00:00')}"
    # SQLite's own conversion to UTC keeps only milliseconds, so the fraction goes round it.
    tail = f"SUBSTR({column}, 20)"
    offset = f"LTRIM({tail}, '.0123456789')"
    in_utc = f"DATETIME(SUBSTR({column}, 1, 19) || {offset}) || REPLACE({tail}, {offset}, '')"
    return in_utc, literal(moment)

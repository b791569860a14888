"""What a model knows of its columns, and how other tables are held to it."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from jaxtree.core.levels import MOST_LEVELS
from jaxtree.inputs.columns import Kind, Levels, Numbers, as_levels, as_numbers

MOST_UNPOOLED_LEVELS = 32
FEWEST_MISREAD_VALUES = 21
PLAIN_NUMBER = r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*"
DRESSED_NUMBER = (
    r"\s*[-+(]?[$€£¥]?\s*[-+]?[.,]?\d[\d.,'" "\xa0\u202f" r" ]*(?:[eE][-+]?\d+)?\s*[%€$£)]?\s*"
)
DATE = r"\s*(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(?:[T ]\d\d?:\d\d.*)?\s*"
FAMILIES = {"number": "numbers", "integer": "numbers", "boolean": "numbers"}
FAMILIES |= {"date": "dates", "datetime": "dates", "duration": "durations"}


@dataclasses.dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    levels: tuple[Any, ...] = ()  # a category's; level `i` has the code `i + 1`
    time_zone: str | None = None
    has_gaps: bool = False  # in training; for a category, levels too rare to keep count as gaps


@dataclasses.dataclass(frozen=True)
class Schema:
    features: tuple[Feature, ...]
    is_named: bool  # fitted on a frame, so columns are matched by name

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def is_categorical(self) -> np.ndarray:
        return np.array([feature.kind == "category" for feature in self.features])


def with_gaps(schema: Schema, has_gaps: np.ndarray) -> Schema:
    features = zip(schema.features, has_gaps.tolist(), strict=True)
    marked = (dataclasses.replace(own, has_gaps=True) if gaps else own for own, gaps in features)
    return Schema(tuple(marked), schema.is_named)


def default_names(count: int) -> list[str]:
    return [f"feature_{index}" for index in range(count)]


def level_counts(column: Levels, is_counted: np.ndarray | None) -> pd.Series:
    counts = np.bincount(column.indices.astype(np.intp) + 1, is_counted, len(column.distinct) + 1)
    return pd.Series(counts[1:], column.distinct)[counts[1:] > 0]


def categorical_feature(name: str, counts: pd.Series) -> Feature:
    """Among many levels, those too rare to learn from are left out, and so count as gaps.

    Otherwise an identifier could split any node perfectly.
    """
    if len(counts) > MOST_UNPOOLED_LEVELS:
        counts = counts[counts >= np.clip(counts.sum() // 200, 4, 10)]
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], _sort_key(pair[0])))
    levels = sorted((level for level, _ in ranked[:MOST_LEVELS]), key=_sort_key)
    return Feature(name, "category", tuple(levels))


def reject_misread_dates(name: str, distinct: pd.Index) -> None:
    """As levels they would lose their order, and most would be too rare to keep."""
    if _nearly_all_match(distinct, DATE):
        raise ValueError(
            f"Column {name!r} is text whose {len(distinct):,} values nearly all look like dates. "
            "Convert it with pandas.to_datetime, or declare it with "
            f"categorical_features=[{name!r}]."
        )


def reject_misread_numbers(name: str, distinct: pd.Index) -> None:
    if not _nearly_all_match(distinct, DRESSED_NUMBER):
        return
    text = distinct.astype(str)
    odd = text[~text.str.fullmatch(PLAIN_NUMBER)]
    example = f"{odd[0]!r} is not a number" if len(odd) else f"they are text, like {text[0]!r}"
    raise ValueError(
        f"Column {name!r} is text whose {len(text):,} values nearly all look like numbers, but "
        f"{example}. Convert it, for example with pandas.to_numeric(column, errors='coerce') once "
        f"any signs and separators are removed, or declare it with categorical_features=[{name!r}]."
    )


def conform(feature: Feature, column: Numbers | Levels) -> Numbers:
    """A column as the model reads it. A category becomes its codes, with NaN for other levels."""
    if feature.kind == "category":
        return _level_codes(feature, as_levels(column))
    numbers = as_numbers(column, feature.name)
    found = "text" if numbers is None else _family(numbers)
    if numbers is None or (found != _family(feature) and not np.isnan(numbers.values).all()):
        raise _other_type(feature, found, _family(feature))
    return numbers


def _level_codes(feature: Feature, column: Levels) -> Numbers:
    if len(column.distinct) < 1000:
        code_of = {level: code for code, level in enumerate(feature.levels)}
        if feature.levels and isinstance(feature.levels[0], float):
            code_of = {_in_float32(level): code for level, code in code_of.items()} | code_of
        given = column.distinct.tolist()
        places = np.array([code_of.get(v, code_of.get(_in_float32(v), -1)) for v in given], int)
    else:
        places = pd.Index(list(feature.levels)).get_indexer(column.distinct)
    if len(places) and feature.levels and places.max() < 0:
        fitted, found = (
            "text" if isinstance(level, str) else "numbers"
            for level in (feature.levels[-1], column.distinct[0])
        )
        if fitted != found:
            raise _other_type(feature, found, fitted)
    codes = np.append(np.where(places < 0, np.nan, places + 1), np.nan).astype(np.float32)
    return Numbers("category", codes.take(column.indices))


def _nearly_all_match(distinct: pd.Index, pattern: str) -> bool:
    if len(distinct) < FEWEST_MISREAD_VALUES:
        return False
    return distinct[:: len(distinct) // 200 + 1].astype(str).str.fullmatch(pattern).mean() >= 0.9


def _sort_key(level: Any) -> tuple[bool, Any]:
    return isinstance(level, str), level


def _in_float32(level: Any) -> Any:
    """0.1 is the same level whether it was stored in 32 bits or in 64."""
    is_fraction = isinstance(level, float) and abs(level) < 2**24 and not level.is_integer()
    return float(np.float32(level)) if is_fraction else level


def _family(column: Feature | Numbers) -> str:
    return FAMILIES[column.kind] + ("" if column.time_zone is None else " with a time zone")


def _other_type(feature: Feature, found: str, expected: str) -> ValueError:
    return ValueError(
        f"Column {feature.name!r} holds {found}, but the model was fitted on {expected} there. "
        "Convert the column."
    )

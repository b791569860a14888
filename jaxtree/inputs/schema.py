"""What a model knows of its columns, and how other tables are held to it."""

import dataclasses

import numpy as np
import pandas as pd

from jaxtree.inputs.columns import Kind, Levels, Numbers, levels_of, numbers_of
from jaxtree.inputs.levels import FREE_LEVELS, OTHER, Level
from jaxtree.inputs.matching import find_levels, warn_of_new_levels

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
    levels: tuple[Level, ...] = ()  # a category's, ordered or not; level `i` has the code `i + 1`
    time_zone: str | None = None
    has_gaps: bool = False  # in training

    @property
    def is_coded(self) -> bool:
        return self.kind in ("category", "ordered")

    @property
    def has_others(self) -> bool:
        """Whether the last level stands for all that are not listed."""
        return self.levels[-1:] == (OTHER,)

    @property
    def listed_levels(self) -> tuple[Level, ...]:
        return self.levels[:-1] if self.has_others else self.levels


@dataclasses.dataclass(frozen=True)
class Schema:
    features: tuple[Feature, ...]
    is_named: bool  # fitted on a frame, so columns are matched by name

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def is_categorical(self) -> np.ndarray:
        """Which columns are split on sets of levels. An ordered category is cut like a number."""
        return np.array([feature.kind == "category" for feature in self.features])

    @property
    def charged_levels(self) -> np.ndarray | None:
        """The share of each column's levels that are not free, or None where all are."""
        counts = self.is_categorical * [len(feature.levels) for feature in self.features]
        shares = 1 - FREE_LEVELS / np.maximum(counts, FREE_LEVELS)
        return shares if shares.any() else None

    def for_splits_on(self, columns: np.ndarray) -> "Schema":
        """Without the other columns' levels, which are users' data that prediction never reads."""
        if not any(own.levels for own in self.features):
            return self
        used = set(np.unique(columns).tolist())
        features = (
            own if index in used or not own.levels else dataclasses.replace(own, levels=())
            for index, own in enumerate(self.features)
        )
        return Schema(tuple(features), self.is_named)


def with_gaps(schema: Schema, has_gaps: np.ndarray) -> Schema:
    features = zip(schema.features, has_gaps.tolist(), strict=True)
    marked = (dataclasses.replace(own, has_gaps=True) if gaps else own for own, gaps in features)
    return Schema(tuple(marked), schema.is_named)


def default_names(count: int) -> list[str]:
    return [f"feature_{index}" for index in range(count)]


def reject_misread_dates(name: str, distinct: pd.Index) -> None:
    """As levels they would lose their order, and later ones would all be new."""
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


def conform(feature: Feature, column: Numbers | Levels, is_training: bool) -> Numbers:
    """A column as the model reads it. A category becomes its codes, with NaN at gaps."""
    if feature.is_coded:
        return _level_codes(feature, levels_of(column), is_training)
    numbers = numbers_of(column, feature.name)
    found = "text" if numbers is None else _family(numbers)
    if numbers is None or (found != _family(feature) and not np.isnan(numbers.values).all()):
        raise _other_type(feature, found, _family(feature))
    return numbers


def _level_codes(feature: Feature, column: Levels, is_training: bool) -> Numbers:
    listed = feature.listed_levels
    places = find_levels(listed, column.distinct)
    if listed and (places < 0).any() and not is_training:
        is_text = isinstance(column.distinct[0], str)
        if places.max() < 0 and all(isinstance(level, str) != is_text for level in listed):
            raise _other_type(feature, *(("text", "numbers") if is_text else ("numbers", "text")))
        warn_of_new_levels(feature.name, listed, column, places < 0, feature.has_others)
    other = len(feature.levels) if feature.has_others else np.nan
    codes = np.append(np.where(places < 0, other, places + 1), np.nan).astype(np.float32)
    return Numbers("category", codes.take(column.indices))


def _nearly_all_match(distinct: pd.Index, pattern: str) -> bool:
    if len(distinct) < FEWEST_MISREAD_VALUES:
        return False
    return distinct[:: len(distinct) // 200 + 1].astype(str).str.fullmatch(pattern).mean() >= 0.9


def _family(column: Feature | Numbers) -> str:
    return FAMILIES[column.kind] + ("" if column.time_zone is None else " with a time zone")


def _other_type(feature: Feature, found: str, expected: str) -> ValueError:
    return ValueError(
        f"Column {feature.name!r} holds {found}, but the model was fitted on {expected} there. "
        "Convert the column."
    )

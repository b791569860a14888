"""Which kind each column of a file is read as. Every value is checked before any is converted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from jaxtree.cli.sources import SKIP_ADVICE, ReadOptions, Source, literal

# The first of these that fits every value is used, so 0.4 is not rounded in a column of integers.
READINGS = {
    "number": ("number",),
    "integer": ("integer", "number"),
    "boolean": ("boolean",),
    "text": ("text",),
    "date": ("date", "datetime"),
    "datetime": ("datetime",),
}
SNIFFED_READINGS = {
    "BIGINT": ("integer", "number", "text"),
    "DOUBLE": ("number", "text"),
    "VARCHAR": ("date", "datetime", "text"),
}

GAP_WORDS = r"\s*(NA|#?N/A|n/a|NULL|null|NaN|nan|<NA>|\\N)\s*"
# Among numbers only: blanks, bare punctuation such as ? or -, and spreadsheet errors.
GAP_SIGNS = r"[^\pL\pN]+|#[A-Z/0]+[!?]|None|none|missing"
THOUSANDS_SPACES = r"\x{a0}\x{202f}"
MARKED_NUMBER = rf"\s*[-+]?[\d.,{THOUSANDS_SPACES}]*\d([eE][-+]?\d+)?\s*"
ISO_DATE = r"^\s*\d{4}[-/]\d\d?[-/]\d"
LOCAL_DATE = (
    r"(?i)\s*(\d{1,4}[-/. ]+(\d\d?|MONTH)|MONTH \d\d?)[-/., ]+(\d\d|\d{4})([ ,T]+\d\d?:\d\d.*)?\s*"
).replace("MONTH", "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")


@dataclass(frozen=True)
class _Column:
    name: str
    value: str  # SQL for its text, with gaps as NULL
    readings: tuple[str, ...]
    is_guessed: bool


def kind_of(stored: pa.DataType) -> str:
    """One of `READINGS`, or Arrow's name for any other type."""
    if pa.types.is_floating(stored) or pa.types.is_decimal(stored):
        return "number"
    if pa.types.is_string(stored) or pa.types.is_large_string(stored):
        return "text"
    tests = {
        "integer": pa.types.is_integer,
        "boolean": pa.types.is_boolean,
        "date": pa.types.is_date,
        "datetime": pa.types.is_timestamp,
    }
    return next((kind for kind, test in tests.items() if test(stored)), str(stored))


def select_columns(
    source: Source, options: ReadOptions, types: Mapping[str, str], *, others: bool
) -> dict[str, str]:
    """Name -> SQL for the columns in `types`, and for the rest if `others`, in the file's order."""
    _check_types(source, types)
    wanted = {
        column: name for column, name in source.names.items() if name in types or (name and others)
    }
    stored = source.connection.sql(f"FROM {source.rows} LIMIT 0").to_arrow_table().schema
    selected, columns = {}, {}
    for column, name in wanted.items():
        stored_type = stored.field(column).type
        stored_kind = kind_of(stored_type)
        kind = types.get(name, stored_kind)
        is_guessed = name not in types and source.sniffed_rows is not None
        if stored_kind != "text" and stored_kind in READINGS.get(kind, (kind,)):
            selected[name] = f"{column}::DOUBLE" if pa.types.is_decimal(stored_type) else column
        else:
            value = f"{column}::VARCHAR"
            if options.na:
                markers = ", ".join(map(literal, options.na))
                value = f"CASE WHEN {value} NOT IN ({markers}) THEN {value} END"
            columns[column] = _Column(name, value, READINGS[kind], is_guessed)

    _refuse_unnamed_values(source)
    if any(column.is_guessed for column in columns.values()):
        columns = _with_sniffed_readings(source, columns)
    # Parquet's own numbers and dates become text in the standard forms.
    if source.sniffed_rows is None:
        options = ReadOptions(na=options.na)
    questions = [_questions(column, options) for column in columns.values()]
    for asked, answers in zip(columns.values(), _ask(source, questions), strict=True):
        selected[asked.name] = _convert(asked.value, _choose(asked, answers, options), options)
    return {name: selected[name] for name in wanted.values()}


def _check_types(source: Source, types: Mapping[str, str]) -> None:
    names = dict.fromkeys(filter(None, source.names.values()))
    for name, kind in types.items():
        if kind not in READINGS:
            raise ValueError(f"Column {name!r} cannot be {kind!r}: use one of {list(READINGS)}.")
        if name not in names:
            shown = ", ".join(map(repr, list(names)[:8])) + (", ..." if len(names) > 8 else "")
            advice = f" {SKIP_ADVICE}" if source.sniffed_rows else ""
            raise ValueError(f"The table has no column {name!r}, only {shown}.{advice}")


def _refuse_unnamed_values(source: Source) -> None:
    """A title such as `Report,,,` leaves columns unnamed. So do spare delimiters, harmlessly."""
    unnamed = {
        str(position): f"any_value(nullif(trim({column}), ''))"
        for position, (column, name) in enumerate(source.names.items(), start=1)
        if not name
    }
    for position, value in _ask(source, [unnamed])[0].items() if unnamed else ():
        if value is not None:
            raise ValueError(
                f"Column {position} holds {value!r} but has no name in the line that starts with "
                f"{source.names['c0']!r}. {SKIP_ADVICE} Otherwise, name the column."
            )


def _with_sniffed_readings(source: Source, columns: dict[str, _Column]) -> dict[str, _Column]:
    # Reading every row first reports a bad line by number, which the sniffer would not.
    _ask(source, [{"rows": "count(*)"}])
    found = source.connection.sql(f"DESCRIBE FROM {source.sniffed_rows}").fetchall()
    sniffed = {column: row[1] for column, row in zip(source.names, found, strict=False)}
    return {
        key: _Column(column.name, column.value, SNIFFED_READINGS[sniffed[key]], is_guessed=True)
        if column.is_guessed
        else column
        for key, column in columns.items()
    }


def _ask(source: Source, questions: list[dict[str, str]]) -> list[dict[str, Any]]:
    """Answer groups of named SQL aggregates in one pass over the file."""
    aggregates = ["count(*)", *(sql for group in questions for sql in group.values())]
    row = source.connection.sql(f"SELECT {', '.join(aggregates)} FROM {source.rows}").fetchall()[0]
    if not row[0]:
        raise ValueError("The table has column names but no rows.")
    answers = iter(row[1:])
    return [{key: next(answers) for key in group} for group in questions]


def _convert(value: str, kind: str, options: ReadOptions) -> str:
    """SQL that reads text as `kind`, and gives NULL where it cannot."""
    # Beside a decimal comma, a point groups thousands and must not pass for the decimal mark.
    digits = f"translate({value}, ',.', '.!')" if options.decimal == "," else value
    number = f"TRY_CAST({digits} AS DOUBLE)"
    moment = f"CASE WHEN {_matches(value, ISO_DATE)} THEN TRY_CAST({value} AS TIMESTAMPTZ) END"
    if options.date_format:
        parsed = f"try_strptime({value}, {literal(options.date_format)})::TIMESTAMPTZ"
        # %Y would take 01/02/24 to be in the first century.
        moment = f"CASE WHEN year({parsed}) >= 100 THEN {parsed} ELSE {moment} END"
    moment = f"({moment})::TIMESTAMP"
    return {
        "number": number,
        "integer": f"CASE WHEN {number} = floor({number}) THEN TRY_CAST({digits} AS BIGINT) END",
        "boolean": f"TRY_CAST(trim({value}) AS BOOLEAN)",
        "text": value,
        "date": f"CASE WHEN {moment} = {moment}::DATE THEN {moment}::DATE END",
        "datetime": moment,
    }[kind]


def _matches(value: str, pattern: str) -> str:
    return f"regexp_matches({value}, {literal(f'(?:{pattern})')})"


def _questions(column: _Column, options: ReadOptions) -> dict[str, str]:
    """For each reading, a value that it fails on; for text, signs that it is something else."""
    value = column.value

    def example(condition: str) -> str:
        # A FILTER clause on each aggregate takes time quadratic in the number of columns.
        return f"any_value(CASE WHEN {condition} THEN {value} END)"

    def fits(pattern: str) -> str:
        return f"regexp_full_match({value}, {literal(pattern)})"

    questions = {
        kind: example(f"({_convert(value, kind, options)}) IS NULL")
        for kind in column.readings
        if kind != "text"
    }
    if column.is_guessed and "date" in column.readings:
        other_mark = f"[{'.' if options.decimal == ',' else ','}{THOUSANDS_SPACES}]"
        number = fits(MARKED_NUMBER)
        questions |= {
            "count": f"count({value})",
            "gap word": example(fits(GAP_WORDS)),
            "gap sign": example(fits(GAP_SIGNS)),
            "all numbers": f"bool_or({number}) AND bool_and({number} OR {fits(GAP_SIGNS)})",
            "other mark": example(_matches(value, other_mark)),
            "share of dates": f"avg({fits(LOCAL_DATE)}::INTEGER)",
        }
    return questions


def _choose(column: _Column, answers: dict[str, Any], options: ReadOptions) -> str:
    if answers.get("count") == 0:
        return "text"
    kind = next((kind for kind in column.readings if answers.get(kind) is None), None)
    if kind is None:
        raise _wrong_kind(column.name, column.readings[-1], answers[column.readings[-1]])
    if kind == "text" and "count" in answers:
        _refuse_doubtful_text(column.name, answers, options)
    return kind


def _wrong_kind(name: str, kind: str, value: str) -> ValueError:
    advice = {
        "number": ", or --decimal if its decimal mark differs",
        "datetime": ", or --date-format with its form, such as '%d/%m/%Y'",
    }.get(kind, "")
    return ValueError(
        f"Column {name!r} must hold {kind}s, but holds {value!r}. "
        f"Pass --na {value!r} if that marks a gap{advice}."
    )


def _refuse_doubtful_text(name: str, answers: dict[str, Any], options: ReadOptions) -> None:
    """Left as text, each of these would silently become a set of categories."""
    word = answers["gap word"] or (answers["all numbers"] and answers["gap sign"])
    if word and "" not in options.na:
        raise ValueError(
            f"Column {name!r} holds {word!r}. Pass --na {word!r} if that marks a gap, "
            "or --na '' to keep it as text."
        )
    if answers["share of dates"] > 0.5:
        if options.date_format == "":
            return
        raise ValueError(
            f"Column {name!r} holds dates, but {answers['datetime']!r} is not in the form "
            f"{options.date_format or '%Y-%m-%d'}. Pass --date-format, such as '%d/%m/%Y' or "
            "'%m/%d/%Y' ('' keeps them as text), or --na if that marks a gap."
        )
    if answers["all numbers"] and (number := answers["other mark"]) and options.decimal != ".":
        fix = "Leave out --decimal" if options.decimal else "Pass --decimal ','"
        raise ValueError(
            f"Column {name!r} holds numbers such as {number!r}. {fix} if that is their decimal "
            "mark, save them without thousands separators, or pass --decimal '.' to keep the text."
        )

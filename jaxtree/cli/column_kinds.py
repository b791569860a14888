"""Which kind each column of a file is read as. Every value is checked before any is converted."""

from collections.abc import Sequence
from typing import Literal

import pyarrow as pa

from jaxtree.cli.spellings import as_digits, as_moments, as_number, matches
from jaxtree.cli.table_file import TableFile
from jaxtree.export.sql_terms import literal
from jaxtree.inputs.schema import FEWEST_MISREAD_VALUES

# An "integer" with fractions is read as a number, and a "date" with times as a datetime, so nothing
# is rounded.
Reading = Literal["integer", "number", "boolean", "date", "datetime", "text"]

GAP_WORDS = r"NA|#?N/A|n/a|NULL|null|NaN|nan|<NA>|\\N|#[A-Z/0]+[!?]"
GAP_OR_ZERO = r"[^\pL\pN]+|None|none|missing"
NUMBER_LIKE = r"[-+]?[\d.,]*\d([eE][-+]?\d+)?"
DATE_LIKE = (
    r"(?i)(\d{1,4}[-/. ]+(\d\d?|MONTH)|MONTH \d\d?)[-/., ]+(\d\d|\d{4})([ ,T]+\d\d?:\d\d.*)?"
).replace("MONTH", "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")
FORMAT_ADVICE = "--date-format, such as '%d/%m/%Y' or '%m/%d/%Y'"


def kind_of(stored: pa.DataType) -> str:
    """A `Reading`, or Arrow's name for any other type."""
    tests = {
        "number": pa.types.is_floating(stored) or pa.types.is_decimal(stored),
        "text": pa.types.is_string(stored) or pa.types.is_large_string(stored),
        "integer": pa.types.is_integer(stored),
        "boolean": pa.types.is_boolean(stored),
        "date": pa.types.is_date(stored),
        "datetime": pa.types.is_timestamp(stored),
    }
    return next((kind for kind, fits in tests.items() if fits), str(stored))


class FileColumn:
    """In SQL, `text` is a cell as written, and `value` is the same without spaces or gap words."""

    def __init__(self, file: TableFile, name: str) -> None:
        self.file, self.name, self.stored = file, name, file.columns[name]
        self.kind = kind_of(file.stored_types.get(name, pa.string()))
        self.text = text = f"{self.stored}::VARCHAR"
        if markers := ", ".join(map(literal, file.options.na)):
            self.text = f"if({text} IN ({markers}) OR trim({text}) IN ({markers}), NULL, {text})"
        keeps_words = "" in file.options.na or (file.is_parquet and self.kind == "text")
        is_gap = matches(f"trim({text})", r"\s*" if keeps_words else rf"\s*|{GAP_WORDS}")
        self.value = f"if({is_gap}, NULL, trim({self.text}))"
        self.digits = as_digits(self.text, file.decimal_mark, self.value)
        self.number = as_number(self.text, file.decimal_mark, self.value)

    def read_as(self, reading: Reading) -> str:
        if reading == "text":
            return self.text
        if reading == self.kind:
            return self.as_stored()
        if reading in ("date", "datetime"):
            return self._moments(may_be_dates=reading == "date")
        if reading == "boolean":
            return self._checked(f"TRY_CAST({self.value} AS BOOLEAN)", "booleans", "")
        number = self._checked(self._undoubted_number(), "numbers", ", or check --decimal")
        whole = f"TRY_CAST({self.digits} AS BIGINT)"
        is_whole = reading == "integer" and not self._first(f"{whole} IS DISTINCT FROM {number}")
        return whole if is_whole else number

    def as_stored(self) -> str:
        if pa.types.is_decimal(self.file.stored_types[self.name]):
            return f"{self.stored}::DOUBLE"
        return self.text if self.kind == "text" else self.stored

    def guess(self, sniffed: str, is_level: bool) -> str:
        """Dates that are levels stay text, as a model keeps them."""
        if (
            sniffed != "VARCHAR"
            and not self._misfit(self._undoubted_number())
            and not self._are_marks()
        ):
            return self.read_as("integer" if sniffed == "BIGINT" else "number")
        if not is_level:
            is_date = f"{matches(self.value, DATE_LIKE)} OR {self._readings()[0]} IS NOT NULL"
            share = self.file.total(f"avg(({is_date})::INTEGER)", f"{self.value} IS NOT NULL")
            keeps_text = self.file.options.date_format == "" and self._misfit(self._readings()[0])
            if share > 0.5 and not keeps_text:
                return self._moments(may_be_dates=True)
            self._refuse_doubtful_numbers()
        return f"nullif(nfc_normalize(trim({self.text})), '')"

    def refuse_stray_words(self) -> None:
        """The estimators would too, but they cannot name a word that is in a held-out row."""
        numbers, values = (
            self.file.total(f"count(DISTINCT {own})") for own in (self.number, self.value)
        )
        if numbers >= max(FEWEST_MISREAD_VALUES, 0.9 * values):
            self._checked(self.number, "numbers", f", or --categorical {self.name!r}")

    def require_costs(self) -> None:
        """A row without its cost could be neither decided nor priced."""
        is_wrong = f"isfinite({self._undoubted_number()}) IS NOT TRUE"
        for row, value in self.file.select(["rowid + 1", self.value], is_wrong).limit(1).fetchall():
            fault = "is empty" if value is None else f"holds {value!r}"
            raise ValueError(
                f"Column {self.name!r} gives each row's cost, so it needs a plain, finite number "
                f"in each, but it {fault} in data row {row:,}. Correct or remove such rows "
                f"({self.file.total(where=is_wrong):,} in all)."
            )

    def _are_marks(self) -> bool:
        """Among single digits, 2- is a grade and (1) a label, rather than negative numbers."""
        is_long = self._first(matches(self.value, r".*\d.*\d.*"))
        return not is_long and bool(self._first(matches(self.value, ".*[-)]")))

    def _first(self, condition: str) -> str | None:
        return self.file.first(self.value, condition)

    def _misfit(self, reading: str) -> str | None:
        return self._first(f"{reading} IS NULL")

    def _checked(self, reading: str, kind: str, advice: str) -> str:
        if value := self._misfit(reading):
            raise ValueError(
                f"Column {self.name!r} must hold {kind}, but holds {value!r}. "
                f"Pass --na {value!r} if that marks a gap{advice}."
            )
        return reading

    def _undoubted_number(self) -> str:
        number, sign = self.number, self.file.doubtful_mark
        if sign and (value := self._first(f"contains({self.value}, '{sign}') AND {number} <> 0")):
            raise ValueError(
                f"Column {self.name!r} holds numbers such as {value!r}, whose decimal mark is in "
                "doubt. Pass --decimal ',' or --decimal '.'."
            )
        return number

    def _readings(self) -> list[str]:
        return as_moments(self.value, self.file.options.date_format)

    def _moments(self, may_be_dates: bool) -> str:
        iso, *local = self._readings()
        rivals = local if local and self._misfit(iso) else [iso]
        moment, *others = sorted(rivals, key=lambda rival: -self.file.total(f"count({rival})"))
        self._checked(moment, "dates", f", or {FORMAT_ADVICE} ('' keeps them as text)")
        for other in others:
            if not self._misfit(other) and (value := self._first(f"{moment} <> {other}")):
                raise ValueError(
                    f"Column {self.name!r} holds dates such as {value!r}, and none shows whether "
                    f"the day or the month comes first. Pass {FORMAT_ADVICE}."
                )
        are_dates = may_be_dates and not self._first(f"{moment} <> {moment}::DATE")
        return f"{moment}::DATE" if are_dates else moment

    def _refuse_doubtful_numbers(self) -> None:
        """Left as text, they would silently become a set of categories."""
        options, number = self.file.options, self.number
        is_number, is_sign = matches(self.value, NUMBER_LIKE), matches(self.value, GAP_OR_ZERO)
        is_number = f"({is_number} OR {number} IS NOT NULL)"
        if self._first(f"NOT ({is_number} OR {is_sign})") or not self._first(is_number):
            return
        if "" not in options.na and (sign := self._first(is_sign)):
            raise ValueError(
                f"Column {self.name!r} holds {sign!r} among numbers. Pass --na {sign!r} if that "
                "marks a gap, or --na '' to keep it as text."
            )
        has_mark = matches(self.value, r".*,.*|[^.]*\.[^.]*")  # 1.2.3 is a version
        odd = self._first(f"{is_number} AND {has_mark} AND {number} IS NULL")
        if odd and options.decimal != ".":
            raise ValueError(
                f"Column {self.name!r} holds numbers such as {odd!r}, but the file's decimal mark "
                f"is taken to be {self.file.decimal_mark!r}. Pass --decimal with the right one "
                "('.' keeps commas as text), or write all numbers alike."
            )


def guess_columns(file: TableFile, names: Sequence[str], levels: Sequence[str]) -> dict[str, str]:
    """SQL for each column as the kind that it holds. `levels` are declared to be categories."""
    columns = [FileColumn(file, name) for name in names]
    if file.is_parquet:
        dates = [own for own in columns if own.name in levels and own.kind.startswith("date")]
        return {own.name: own.text if own in dates else own.as_stored() for own in columns}
    sniffed = file.sniff_types([own.digits for own in columns])
    pairs = zip(columns, sniffed, strict=True)
    return {own.name: own.guess(found, is_level=own.name in levels) for own, found in pairs}

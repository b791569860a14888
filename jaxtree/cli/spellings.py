"""SQL that reads the ways in which files spell numbers and dates. Each gives NULL on a misfit."""

from jaxtree.export.sql_terms import literal

PLAIN_NUMBER = r"-?\d+(?:[{mark}]\d+)?(?:[eE][-+]?\d+)?"
GROUP_MARK = r"[,' \x{a0}\x{202f}]"
GROUPED_NUMBER = rf"-?[1-9]\d?\d?({GROUP_MARK}\d\d\d)+(\.\d*)?"
ACCOUNTANTS_NEGATIVE = r"^(?:\((\d.*)\)|(\d.*)-)$"
ISO_DATE = r"\d{4}[-/]\d\d?[-/]\d.*"
TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
# The sniffer keeps one form for a whole file, and guesses where the order is in doubt.
DAY_FIRST = ("%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %b %Y", "%d-%b-%Y", "%d %B %Y")
MONTH_FIRST = ("%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y", "%b %d, %Y", "%B %d, %Y")


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def as_digits(text: str, decimal_mark: str, cleaned: str | None = None) -> str:
    """Text with a decimal point, a plain sign and nothing between the thousands.

    Most cells are plain already, and skip the slow steps. The others are read from `cleaned`.
    """
    is_plain = matches(text, PLAIN_NUMBER.format(mark=decimal_mark))
    plain = text if decimal_mark == "." else f"replace({text}, ',', '.')"
    return f"CASE WHEN {is_plain} THEN {plain} ELSE {_respelt(cleaned or text, decimal_mark)} END"


def _respelt(text: str, decimal_mark: str) -> str:
    text = f"replace(ltrim(trim({text}), '+'), '\N{MINUS SIGN}', '-')"
    text = f"regexp_replace({text}, {literal(ACCOUNTANTS_NEGATIVE)}, '-\\1\\2')"
    if decimal_mark == ",":
        text = f"translate({text}, ',.', '.,')"
    ungrouped = f"regexp_replace({text}, {literal(GROUP_MARK)}, '', 'g')"
    return f"if({matches(text, GROUPED_NUMBER)}, {ungrouped}, {text})"


def as_number(text: str, decimal_mark: str, cleaned: str | None = None) -> str:
    number = f"TRY_CAST({as_digits(text, decimal_mark, cleaned)} AS DOUBLE)"
    # A cast is quicker still than a pattern. Whether NaN is a gap is for `cleaned` to say.
    direct = f"nullif(TRY_CAST({text} AS DOUBLE), 'NaN'::DOUBLE)"
    return f"coalesce({direct}, {number})" if decimal_mark == "." else number


def as_moments(text: str, date_format: str | None) -> list[str]:
    """The rival readings of dates and times. Those with an offset are moved to UTC."""
    iso = f"CASE WHEN {matches(text, ISO_DATE)} THEN TRY_CAST({text} AS TIMESTAMPTZ) END"

    def parse(forms: list[str]) -> str:
        moment = f"try_strptime({text}, [{', '.join(map(literal, forms))}])::TIMESTAMPTZ"
        moment = f"CASE WHEN year({moment}) >= 100 THEN {moment} END"  # %Y reads 24 as 24 AD
        return f"coalesce({moment}, {iso})::TIMESTAMP"

    if date_format:
        return [parse([date_format])]
    orders = (DAY_FIRST, MONTH_FIRST) if date_format is None else ()
    local = [parse([day + time for day in days for time in TIMES]) for days in orders]
    return [f"({iso})::TIMESTAMP", *local]

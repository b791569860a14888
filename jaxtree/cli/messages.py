"""What the command prints: text that is safe for any terminal, and errors in terms of flags."""

import os
import re
import sys
from collections.abc import Iterable
from typing import TextIO

# The library's advice names Python arguments.
REWORDINGS = {
    r"Convert it, for example with pandas.*categorical_features=\[(.*)\]\.$": (
        r"Save it as plain numbers, with --na for what marks a gap, or pass --categorical \1, or "
        r"--drop \1."
    ),
    r"Convert it with pandas.to_datetime.*categorical_features=\[(.*)\]\.$": (
        r"Give their form with --date-format, or pass --categorical \1, or --drop \1."
    ),
    r"^y has (.*): use a regressor\.": r"The target has \1. Check --target and --task.",
    r"^y reaches": "The target reaches",
    r"text or times\.$": "text or times, or leave it out with --drop.",
    r"Lower max_depth.*": "Lower --max-depth, --drop columns, or use fewer rows.",
}


def say(text: str = "", stream: TextIO | None = None) -> None:
    """Control characters from a file, and any that the terminal lacks, are shown as escapes."""
    stream = stream or sys.stdout
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:
        # After `| head` has seen enough, the files that were asked for are still written.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def explain(error: Exception) -> str:
    message = str(error)
    if isinstance(error, OSError) and error.filename:
        return f"Cannot open {os.fspath(error.filename)!r}: {error.strerror}."
    if not isinstance(error, ValueError | TypeError | OSError | MemoryError) or not message:
        return f"{type(error).__name__}: {message} (--traceback shows where it arose)"
    for pattern, replacement in REWORDINGS.items():
        message = re.sub(pattern, replacement, message)
    return message


def show_names(names: Iterable[object], most: int = 8) -> str:
    names = list(names)
    more = f" and {len(names) - most:,} more" * (len(names) > most)
    return ", ".join(map(repr, names[:most])) + more


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"

"""A progress bar that shows only for long work, and only to someone watching."""

import sys

from tqdm import tqdm

DELAY_SECONDS = 2.0
FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


def progress_bar(description: str, total: float, *, always: bool = False) -> tqdm:
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        desc=description,
        total=total * (1 + 1e-9),  # updates are fractions, whose sum may round up
        delay=0 if always else DELAY_SECONDS,
        miniters=0,
        leave=False,
        bar_format=FORMAT,
        disable=not (is_watched or always),
    )

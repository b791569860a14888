"""Writing a file so that it appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def check_destination(path: str | os.PathLike[str]) -> Path:
    """The file that `path` leads to, which may be replaced. A link to it stays a link."""
    given, target = Path(path), Path(os.path.realpath(path))
    if given.exists() and not given.is_file():
        raise ValueError(f"Cannot write {str(path)!r}: it is a folder or a device. Name a file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"Cannot write {str(path)!r}: there is no folder {str(target.parent)!r}."
        )
    if not os.access(target.parent, os.W_OK) or (
        target.exists() and not os.access(target, os.W_OK)
    ):
        raise PermissionError(f"Cannot write {str(path)!r}: it or its folder is read-only.")
    return target


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """If the block fails, whatever was at `path` is left as it was."""
    target = check_destination(path)
    draft = target.with_name(f".jaxtree-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)

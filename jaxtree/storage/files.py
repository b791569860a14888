"""`save` and `load`."""

import os
from typing import Any

from jaxtree.storage.atomic import write_atomically
from jaxtree.storage.container import Data, ModelFileError, read_container, write_container
from jaxtree.storage.estimators import put_together, take_apart
from jaxtree.storage.values import decode, encode

# What building from parts of the wrong type, shape or size can raise.
FAULTS = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, replacing it atomically.

    Every later release can load the file. A tree's file holds no training rows, and a neighbours
    classifier's holds them all. `mesh` is dropped. A `scoring` or `cv` that is code or lists rows
    must be set again before the loaded model can use it.

    Args:
        model: A fitted tree, forest, neighbours classifier or search.
        path: The file to write.
    """
    data = Data()
    description = encode(take_apart(model), data)
    with write_atomically(path) as file:
        write_container(file, description, data)


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted model that `save` wrote. Loading needs no GPU, and runs no code from the file.

    A file that is cut short, altered or from a newer release raises `ModelFileError`, which is a
    `ValueError`.

    Args:
        path: The file to read.
    """
    name = os.fspath(path)
    try:
        return put_together(decode(*read_container(name)))
    except ModelFileError:
        raise
    except FAULTS as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ModelFileError(f"{name!r} does not hold a valid model: {cause}.") from error

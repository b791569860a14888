"""The bytes of a model file: a preamble, a JSON description, the arrays' data and a checksum."""

import json
import os
import struct
import zlib
from typing import Any, BinaryIO

import numpy as np

MAGIC = b"\x89jaxtree"
FORMAT_VERSION = 2
PREAMBLE = struct.Struct("<8sQQQ")  # magic, version, bytes of description, bytes of data
CHECKSUM = struct.Struct("<I")
ALIGNMENT = 8


class ModelFileError(ValueError):
    """A file is no model, is damaged, or needs a newer jaxtree."""


class Data:
    """The arrays of a file that is yet to be written."""

    def __init__(self) -> None:
        self.parts: list[Any] = []
        self.size = 0

    def add(self, array: np.ndarray) -> int:
        """The offset at which the array will lie."""
        offset, padding = self.size, -array.nbytes % ALIGNMENT
        self.parts += [np.ascontiguousarray(array).reshape(-1).view(np.uint8), bytes(padding)]
        self.size += array.nbytes + padding
        return offset


def write_container(file: BinaryIO, description: Any, data: Data) -> None:
    text = json.dumps(description, allow_nan=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % ALIGNMENT)
    checksum = 0
    for part in (PREAMBLE.pack(MAGIC, FORMAT_VERSION, len(text), data.size), text, *data.parts):
        file.write(part)
        checksum = zlib.crc32(part, checksum)
    file.write(CHECKSUM.pack(checksum))


def read_container(path: str | os.PathLike[str]) -> tuple[Any, np.ndarray]:
    """The description, and the data as bytes."""
    name = repr(os.fspath(path))
    with open(path, "rb") as file:
        preamble, size = file.read(PREAMBLE.size), os.fstat(file.fileno()).st_size
        if not MAGIC.startswith(preamble[: len(MAGIC)]):
            raise ModelFileError(f"{name} is not a model that jaxtree saved.")
        if len(preamble) < PREAMBLE.size:
            raise ModelFileError(f"{name} is cut short: it has {size} bytes. Copy it again.")
        _, version, text_size, data_size = PREAMBLE.unpack(preamble)
        if version > FORMAT_VERSION:
            raise ModelFileError(
                f"{name} is in format version {version}, from a newer jaxtree. This release reads "
                f"up to version {FORMAT_VERSION}: upgrade it."
            )
        expected = PREAMBLE.size + text_size + data_size + CHECKSUM.size
        if size != expected:
            raise ModelFileError(
                f"{name} {'is cut short' if size < expected else 'has been altered'}: it has "
                f"{size:,} bytes instead of {expected:,}. Copy it again."
            )
        text, data = file.read(text_size), np.empty(data_size, np.uint8)
        file.readinto(data.data)
        checksum = zlib.crc32(data.data, zlib.crc32(preamble + text))
        if file.read() != CHECKSUM.pack(checksum):
            raise ModelFileError(
                f"{name} has been altered: its checksum does not match. Copy it again."
            )
    return json.loads(text), data

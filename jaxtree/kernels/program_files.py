"""Compiled programs on disk, so that a new process neither traces nor compiles them again.

Loading a file runs its code, so only files that no other user could have written are read. Whatever
goes wrong here costs a compile and nothing else.
"""

import contextlib
import copyreg
import dataclasses
import enum
import functools
import hashlib
import importlib
import os
import pickle
import platform
import stat
import tempfile
import types
import zlib
from collections.abc import Callable
from contextvars import ContextVar
from importlib import metadata
from pathlib import Path

import jax
import numpy as np
import platformdirs
from jax._src.lib import xla_client
from jax.experimental import serialize_executable
from jax.experimental.layout import Layout
from numpy._core._multiarray_umath import __cpu_features__

MOST_BYTES = 1 << 29
SUFFIX = ".jaxtree-program"
CHECK_BYTES = hashlib.sha256().digest_size

# JAX compares this marker by identity. With a copy of it in their types, a loaded program's results
# would be refused by the loops of the next program to be traced.
copyreg.pickle(type(Layout.AUTO), lambda _: (getattr, (Layout, "AUTO")))


def _source_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"\0".join(map(Path.read_bytes, sources))).hexdigest() if sources else ""


# Read on import: after an upgrade, the files are no longer what a running process traces.
_SOURCE_DIGEST = _source_digest()


class _NoLastingName(Exception):
    """A value that could mean something else in another process."""


def kept_on_disk(
    key: object, device: jax.Device, compile_now: Callable[[], jax.stages.Compiled]
) -> jax.stages.Compiled:
    path = _file_for(key, device)
    if path and (found := _read(path, device)):
        return found
    _is_from_jax_cache.set(False)
    compiled = compile_now()
    if path and not _is_from_jax_cache.get():
        _write(path, compiled)
    return compiled


# A CPU program that came from JAX's own cache would be written without its machine code.
_is_from_jax_cache = ContextVar("is_from_jax_cache", default=False)


def _note_event(event: str, **_: str | int) -> None:
    if event == "/jax/compilation_cache/cache_hits":
        _is_from_jax_cache.set(True)


jax.monitoring.register_event_listener(_note_event)


def _file_for(key: object, device: jax.Device) -> Path | None:
    """Where the program with this key belongs, unless it must not be kept."""
    settings = dict(jax.config.values)
    if not (settings["jax_enable_compilation_cache"] and _SOURCE_DIGEST and (folder := _folder())):
        return None
    try:
        described = _described(key)
    except _NoLastingName:
        return None
    del settings["jax_log_compiles"]
    flags = [os.environ.get(name) for name in ("XLA_FLAGS", "LIBTPU_INIT_ARGS")]
    text = repr((_SOURCE_DIGEST, described, sorted(settings.items()), flags, _machine(device)))
    return folder / (hashlib.sha256(text.encode()).hexdigest() + SUFFIX)


def _read(path: Path, device: jax.Device) -> jax.stages.Compiled | None:
    with contextlib.suppress(Exception), path.open("rb") as file:
        if not _is_private(path, os.fstat(file.fileno())):
            return None
        check, content = file.read(CHECK_BYTES), file.read()
        if check != _checksum(path, content):
            return None
        with contextlib.suppress(OSError):  # a read-only folder still serves
            os.utime(path)
        code, inputs, outputs = pickle.loads(zlib.decompress(content))
        if b"mosaic_gpu" in code:  # XLA finds a Hopper kernel's runtime only after this import
            importlib.import_module("jaxtree.kernels.hopper.threads")
        load = serialize_executable.deserialize_and_load
        return load(code, inputs, outputs, device.client, [device])
    return None


def _write(path: Path, compiled: jax.stages.Compiled) -> None:
    with contextlib.suppress(Exception):
        content = zlib.compress(pickle.dumps(serialize_executable.serialize(compiled)), 1)
        # A draft has the suffix too, so that one left by a crash is removed in its turn.
        with tempfile.NamedTemporaryFile(dir=path.parent, suffix=SUFFIX, delete=False) as draft:
            draft.write(_checksum(path, content) + content)
        os.replace(draft.name, path)
    with contextlib.suppress(OSError):
        _remove_longest_unused(path.parent)


def _folder() -> Path | None:
    if (given := os.environ.get("JAXTREE_CACHE_DIR")) == "":
        return None
    with contextlib.suppress(OSError, RuntimeError):  # no home, or a read-only one
        folder = Path(given).expanduser() if given else platformdirs.user_cache_path("jaxtree")
        if not folder.is_absolute() and not given:
            return None
        folder.mkdir(0o700, parents=True, exist_ok=True)
        return folder if _is_private(folder, folder.stat()) else None
    return None


def _is_private(path: Path, status: os.stat_result) -> bool:
    if not hasattr(os, "getuid"):  # Windows guards the user's profile, and has no modes
        return path.resolve().is_relative_to(Path.home())
    return status.st_uid == os.getuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _checksum(path: Path, content: bytes) -> bytes:
    """It covers the name, so that a whole file under another's name is damage too."""
    return hashlib.sha256(path.name.encode() + content).digest()


def _remove_longest_unused(folder: Path) -> None:
    with os.scandir(folder) as entries:
        files = [(entry.stat(), entry.path) for entry in entries if entry.name.endswith(SUFFIX)]
    room = MOST_BYTES
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        if (room := room - status.st_size) < 0:
            Path(path).unlink(missing_ok=True)


@functools.cache
def _machine(device: jax.Device) -> object:
    versions = [metadata.version(name) for name in ("jax", "jaxlib", "numpy", "optax")]
    return (
        (platform.python_version(), platform.machine(), *versions),
        (device.client.platform_version, device.device_kind),
        xla_client.get_topology_for_devices([device]).fingerprint(),
        [name for name, is_present in __cpu_features__.items() if is_present],
    )


def _described(value: object) -> object:
    """Plain values with the same `repr` in every process. Only our own code goes by its name."""
    if value is None or isinstance(value, int | float | str | enum.Enum | np.dtype | np.generic):
        return value
    if isinstance(value, jax.Device | jax.tree_util.PyTreeDef):
        return repr(value)
    if isinstance(value, tuple):
        return type(value).__name__, *map(_described, value)
    if isinstance(value, type | types.FunctionType):
        is_known = value.__module__.split(".")[0] in ("builtins", "jaxtree", "numpy")
        if is_known and "<" not in value.__qualname__:
            return value.__module__, value.__qualname__
    elif dataclasses.is_dataclass(value):
        return _described((type(value), *vars(value).values()))
    raise _NoLastingName

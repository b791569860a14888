"""JAX's compilation cache, on for as long as a command runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache


@contextmanager
def compilation_cache() -> Iterator[None]:
    """JAX has no scoped form of these settings, so they are put back afterwards."""
    settings = {
        "jax_compilation_cache_dir": jax.config.values["jax_compilation_cache_dir"] or _folder(),
        # A fit is many small programs, each below JAX's default bar of one second.
        "jax_persistent_cache_min_compile_time_secs": 0.0,
    }
    before = {name: jax.config.values[name] for name in settings}
    _apply(settings)
    try:
        yield
    finally:
        _apply(before)


def _folder() -> str | None:
    """None where there is no place to write, as in many containers."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxtree"
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return None
    return str(folder) if os.access(folder, os.W_OK) else None


def _apply(settings: dict[str, object]) -> None:
    for name, value in settings.items():
        jax.config.update(name, value)
    reset_cache()

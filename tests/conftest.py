import os
from pathlib import Path

import jax
import pytest

from jaxtree.core.dense_scan import DenseShape
from jaxtree.engine import coding, planning
from jaxtree.kernels import backend

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # test workers share a GPU
jax.config.update("jax_num_cpu_devices", 4)


@pytest.fixture(autouse=True, scope="module")
def stay_below_the_limit_of_memory_maps():
    """The suite compiles thousands of programs, and XLA aborts at Linux's 65,530 maps."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 25_000:
        jax.clear_caches()


@pytest.fixture
def use_scan(monkeypatch):
    """Force the "sorted" scan, the "dense" one, or "both": a hand-over after a few levels."""

    def use(scan):
        shapes = {"sorted": None, "dense": DenseShape(4, 512, 4096), "both": DenseShape(4, 4, 128)}
        monkeypatch.setattr(coding, "MOST_ROWS_ALWAYS_SORTED", 0)
        monkeypatch.setattr(planning, "_dense_shape", lambda *_: shapes[scan])

    return use


@pytest.fixture
def act_as_accelerator(monkeypatch):
    """Run the code that a GPU or a TPU would run, on whatever device there is."""
    return lambda: monkeypatch.setattr(backend, "choose_backend", lambda *_: backend.Backend.XLA)

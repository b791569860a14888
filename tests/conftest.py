import contextlib
import dataclasses
import os

import jax
import pytest

from jaxtree.kernels.tuning import ACCELERATOR, tuned, tuning_for

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # test workers share a GPU
jax.config.update("jax_num_cpu_devices", 4)


@pytest.fixture
def tune():
    """Change the tuning of every device, for the rest of the test."""
    with contextlib.ExitStack() as stack:

        def change(base=None, **fields):
            stack.enter_context(tuned(dataclasses.replace(base or tuning_for(), **fields)))

        yield change


@pytest.fixture
def use_scan(tune):
    """Force the "sorted" scan, the "dense" one, or "both": a hand-over after a few levels."""
    stages = {"sorted": (), "dense": ((4, 512),), "both": ((4, 4),)}
    return lambda scan: tune(always_sorted_rows=0, dense_stages=stages[scan])


@pytest.fixture
def act_as_accelerator(tune):
    """Run the code that a GPU would run, on whatever device there is."""
    return lambda **fields: tune(ACCELERATOR, **fields)

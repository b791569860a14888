import collections
import contextlib
import dataclasses
import os
import platform

import jax
import numpy as np
import pandas as pd
import pytest

import jaxtree as jt
from jaxtree.kernels.tuning import ACCELERATOR, tuned, tuning_for

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # test workers share a GPU
jax.config.update("jax_num_cpu_devices", 4)


def pytest_configure(config):
    """Most of the suite's time is compiling, so its workers and child processes share code."""
    os.environ["JAXTREE_CACHE_DIR"] = str(config.cache.mkdir("programs"))
    settings = {  # for what runs on a mesh or under a transform
        "jax_compilation_cache_dir": str(config.cache.mkdir(f"compiled-{platform.node()}")),
        "jax_persistent_cache_min_compile_time_secs": 0.05,
    }
    for name, value in settings.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = collections.Counter()
    for item in items:
        if marker := item.get_closest_marker("thorough_after"):
            seen[item.function] += 1
            if seen[item.function] > marker.args[0]:
                item.add_marker("thorough")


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


@pytest.fixture(scope="session")
def deep_model():
    x = np.arange(2500)
    model = jt.DecisionTreeClassifier().fit(pd.DataFrame({"x": x}), x % 2)
    assert model.get_depth() > 2000
    return model

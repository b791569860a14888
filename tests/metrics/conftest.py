import warnings

import jax
import numpy as np
import pytest
import sklearn.metrics

from jaxtree import metrics
from jaxtree.kernels.tuning import ACCELERATOR


@pytest.fixture
def to_device(tune):
    """Makes JAX arrays, and has them take the accelerator's path although they are on the CPU."""
    tune(ACCELERATOR)

    def convert(values):
        if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
            return values
        with jax.enable_x64(True):
            return jax.device_put(values)

    return convert


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(params=["numpy", "device"])
def convert(request):
    return request.getfixturevalue("to_device") if request.param == "device" else lambda same: same


@pytest.fixture
def agree(convert):
    """Asserts that a metric gives scikit-learn's result, and warns exactly when it does."""

    def run(function, arguments, options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = function(*arguments, **options)
        return result, any(issubclass(warning.category, UserWarning) for warning in caught)

    def check(name, *arguments, rtol=1e-11, warnings_too=True, **options):
        expected, should_warn = run(getattr(sklearn.metrics, name), arguments, options)
        arguments = [convert(argument) for argument in arguments]
        if "sample_weight" in options:
            options["sample_weight"] = convert(options["sample_weight"])
        is_jax = any(isinstance(value, jax.Array) for value in [*arguments, *options.values()])
        with jax.enable_x64(is_jax):
            result, warned = run(getattr(metrics, name), arguments, options)
        assert warned == should_warn or not warnings_too
        if isinstance(expected, str):
            assert result == expected
            return
        assert jax.tree.structure(result) == jax.tree.structure(expected)
        for ours, theirs in zip(jax.tree.leaves(result), jax.tree.leaves(expected), strict=True):
            assert isinstance(ours, jax.Array) == is_jax or isinstance(result, dict)
            np.testing.assert_allclose(np.asarray(ours), theirs, rtol, atol=1e-14, strict=True)

    return check


@pytest.fixture(params=["unweighted", "weighted"])
def weights(request):
    """For 200 rows, a few of which weigh nothing."""
    values = np.random.default_rng(1).exponential(size=200) * (np.arange(200) % 17 > 0)
    return values if request.param == "weighted" else None

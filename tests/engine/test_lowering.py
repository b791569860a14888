"""The programs of real calls, lowered for accelerators that need not be present."""

import dataclasses
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxtree as jt
from jaxtree.kernels import hopper, ordering
from jaxtree.kernels.tuning import ACCELERATOR, HOPPER, TPU, tuned
from tests.reference import assert_same_tree
from tests.tables import mixed_table, numeric_table
from tests.tunings import HOPPER_WITHOUT_A_CARD
from tests.watching import watching

WIDE_BITCAST = re.compile(r"bitcast_convert.*[x<]f64>")


def lowered(calls, platform, tuning):
    """With `tuning` in place of the one that the calls ran with."""
    texts = {}
    with jax.enable_x64(True), tuned(tuning):
        for program, arguments, named in calls:
            constants = dict(program.constants)
            if "plan" in constants:
                constants["plan"] = dataclasses.replace(constants["plan"], tuning=tuning)
            retuned = program._replace(constants=tuple(constants.items()))
            if retuned not in texts:
                shapes = jax.tree.map(jax.typeof, (arguments, named))
                traced = retuned.jitted().trace(*shapes[0], **shapes[1])
                texts[retuned] = traced.lower(lowering_platforms=(platform,)).as_text()
    return "\n".join(texts.values())


@pytest.mark.thorough
@pytest.mark.parametrize("weighted", [False, True])
def test_the_hopper_path_grows_the_same_trees_and_lowers_for_cuda(weighted):
    X, y = numeric_table(0, 16_000, gaps=True)
    weight = np.random.default_rng(0).random(len(y)) if weighted else None
    model = jt.DecisionTreeClassifierCV([0], cv=2, max_depth=10, max_bins=255)
    expected = model.fit(X, y, weight).tree_, model.cv_results_
    with tuned(HOPPER_WITHOUT_A_CARD), watching() as seen:
        assert_same_tree(model.fit(X, y, weight).tree_, expected[0])
    np.testing.assert_equal(model.cv_results_, expected[1])
    if jax.__version_info__[:2] in hopper.JAX_VERSIONS:
        assert "mosaic_gpu" in lowered(seen.calls, "cuda", HOPPER)


@pytest.mark.thorough
def test_a_tpu_reads_no_float64_as_an_integer_and_grows_the_same_tree():
    X, y, weight = mixed_table(0, 900, 0)
    numbers, labels = numeric_table(0)
    model = jt.DecisionTreeRegressor(max_bins=32)
    expected = model.fit(X, y, weight).tree_, model.predict(X)
    tuning = dataclasses.replace(TPU, dense_stages=((4, 4),))
    with tuned(tuning), watching() as seen, jax.enable_x64(True):
        assert_same_tree(model.fit(X, y, weight).tree_, expected[0])
        np.testing.assert_array_equal(model.predict(X), expected[1])
        jt.DecisionTreeClassifierCV(cv=2).fit(jnp.asarray(numbers), labels)
        jt.KNeighborsClassifier().fit(numbers, labels).predict(numbers)
        jt.metrics.roc_curve(jnp.asarray(labels), jnp.asarray(numbers[:, 0]))
    text = lowered(seen.calls, "tpu", tuning)
    assert seen.scans() == ["DENSE", "SORTED"] and "scatter" in text and "callback" not in text
    assert not WIDE_BITCAST.search(text)
    assert WIDE_BITCAST.search(lowered(seen.calls[:8], "cuda", ACCELERATOR))


def test_bits_found_by_arithmetic_are_the_floats_own():
    random = np.random.default_rng(0)
    values = random.normal(size=500) * 10.0 ** random.integers(-300, 300, 500)
    values = np.append(
        values, [0, 1, -2, np.inf, -np.inf, np.finfo(float).max, np.finfo(float).tiny]
    )
    with tuned(TPU), jax.enable_x64(True):
        bits = jax.jit(ordering.ordered_bits)(values)
        np.testing.assert_array_equal(bits, ordering.ordered_bits(values))
        np.testing.assert_array_equal(jax.jit(ordering.from_ordered_bits)(bits), values)
        assert ordering.is_nan_bits(ordering.ordered_bits(jnp.array([np.nan])))

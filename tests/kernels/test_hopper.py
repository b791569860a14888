"""The Hopper kernels against NumPy: on a card, or else in lockstep."""

import itertools
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxtree as jt
from jaxtree.core.binning import edge_table
from jaxtree.core.routing import PackedRoutes
from jaxtree.engine.prediction import _routes
from jaxtree.kernels.coding import after_gaps
from jaxtree.kernels.hopper import histogram, threads
from jaxtree.kernels.ordering import ordered_bits
from jaxtree.kernels.tuning import HOPPER, tuning_for
from tests.kernels import lockstep

ODD_VALUES = [np.nan, -np.nan, 0.0, -0.0, 1e-45, -1e-45, 3.4e38, -3.4e38]


@pytest.fixture(autouse=True)
def card_or_lockstep(monkeypatch):
    if tuning_for() is not HOPPER:
        for name, stand_in in lockstep.STAND_INS.items():
            monkeypatch.setattr(threads, name, stand_in)
    with jax.enable_x64(True):
        yield


def odd_table(rows, columns):
    random = np.random.default_rng(columns)
    values = random.normal(size=(rows, columns)).round(2).astype(np.float32)
    is_odd = random.random(values.shape) < 0.1
    return np.where(is_odd, random.choice(np.float32(ODD_VALUES), values.shape), values)


@pytest.mark.thorough_after(1)
@pytest.mark.parametrize(
    ("rows", "columns", "edge_count"), [(1001, 33, 254), (1, 1, 1), (300_001, 28, 20), (70, 999, 5)]
)
def test_a_code_counts_the_edges_below_its_value(rows, columns, edge_count):
    values, random = odd_table(rows, columns), np.random.default_rng(0)
    edges = np.sort(random.normal(size=(columns, edge_count)).round(2).astype(np.float32))
    values[:, ::2] = edges[::2, random.integers(edge_count, size=rows)].T
    values[rows // 2, ::4] = 9
    values[0, 2::4] = np.nan
    table = after_gaps(edge_table(edges.astype(float), np.float32))
    listed = np.pad(edges, ((0, 0), (1, table.shape[1] - edge_count - 1)), constant_values=np.nan)
    expected = np.array([*map(np.searchsorted, edges, values.T)]) + 1
    expected[np.isnan(values.T)] = 0
    is_unlisted = (np.take_along_axis(listed, expected, 1) != values.T) & (expected > 0)

    codes, flags = HOPPER.coding(jnp.asarray(values), table, ordered_bits(listed))
    plain, no_flags = HOPPER.coding(jnp.asarray(values), table, None)
    np.testing.assert_array_equal(codes, expected)
    np.testing.assert_array_equal(plain, expected)
    np.testing.assert_array_equal(flags, is_unlisted.any(1))
    assert no_flags is None and flags[0] and not flags[2::4].any()


@pytest.mark.parametrize("by_column", [False, True])
def test_rows_reach_the_leaves_that_they_reach_on_the_cpu(by_column):
    X, y = odd_table(30_001, 5), np.random.default_rng(0).integers(2, size=2000)
    with jax.default_device("cpu"):
        model = jt.DecisionTreeClassifier().fit(X[:2000], y)
        expected = model.apply(X)
    packed = PackedRoutes.of(jax.device_put(_routes(model.tree_, X.dtype, False)), 5)
    for marks in (False, True):
        found = HOPPER.walking(*packed, jnp.asarray(X.T if by_column else X), by_column, marks)
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("by_column", [False, True])
def test_a_walk_marks_an_infinity_wherever_it_is(by_column):
    X = odd_table(259, 5)
    with jax.default_device("cpu"):
        model = jt.DecisionTreeClassifier(max_depth=1).fit(X, np.arange(len(X)) % 2)
    packed = PackedRoutes.of(jax.device_put(_routes(model.tree_, X.dtype, False)), 5)
    walk = partial(HOPPER.walking, *packed, by_column=by_column, marks_infinity=True)
    walk = jax.jit(walk) if tuning_for() is HOPPER else walk
    for row, column in itertools.product([0, 100, 255, 256, 257, 258], range(5)):
        values = X.copy()
        values[row, column] = np.inf if column % 2 else -np.inf
        assert np.min(walk(jnp.asarray(values.T if by_column else values))) == -1


@pytest.mark.parametrize("summing", [False, True])
def test_a_histogram_adds_every_row_that_is_not_skipped(summing):
    random, rows = np.random.default_rng(0), 2 * histogram.ROW_MULTIPLE
    codes = random.integers(256, size=(2, rows), dtype=np.uint8)
    keys = random.choice(np.uint8([0, 1, 3, histogram.SKIP]), rows)
    addends = random.integers(-(2**50), 2**50, rows) if summing else None
    expected = np.zeros((2, 256, 256), np.int64)
    np.add.at(expected, ([[0], [1]], keys, codes), addends if summing else 1)
    found = histogram.shared_memory_histogram(*jax.device_put((codes, keys, addends)), 4, 2)
    np.testing.assert_array_equal(found, expected[:, :4])

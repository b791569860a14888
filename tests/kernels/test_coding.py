"""Codes against NumPy's `searchsorted` and `unique`."""

import jax
import numpy as np
import pytest

from jaxtree.core.binning import edge_table
from jaxtree.kernels.coding import code_by_edges, code_column, guide_for, rank_on_host

COLUMNS = {
    "normal": lambda random, size: random.normal(size=size),
    "skewed": lambda random, size: random.lognormal(0, 3, size),
    "far from zero": lambda random, size: -1e6 + random.normal(size=size),
    "whole": lambda random, size: random.integers(-9, 200, size),
    "extreme": lambda random, size: random.choice([-3e38, -1e-44, 0, 1e-44, 1, 3e38], size),
    "constant": lambda random, size: np.zeros(size),
}


def assert_every_search_agrees(values, edges, table):
    expected = np.where(np.isnan(values), 0, np.searchsorted(edges, values) + 1)
    shared, own = (guide_for(table, 10**6, by_column=choice) for choice in (False, True))
    with jax.enable_x64(True):
        found = [jax.jit(code_by_edges)(values[None], table, shared)[0]]
        for guide in (None, jax.tree.map(lambda array: array[0], own)):
            found.append(jax.jit(code_column)(values, table[0], guide))
    np.testing.assert_array_equal(found, [expected] * 3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", COLUMNS)
def test_a_guided_search_finds_each_bin(name, dtype):
    random = np.random.default_rng(0)
    values = COLUMNS[name](random, 5000).astype(dtype)
    edges = np.unique(np.sort(values)[10:-10:20]).astype(float)[: 254 * (name != "constant")]
    near = [np.nextafter(edges.astype(dtype), dtype(side)) for side in (-np.inf, np.inf)]
    ends = [np.nan, -0.0, np.finfo(dtype).max, np.finfo(dtype).min]
    values = np.resize(np.concatenate([values, *near, ends], dtype=dtype), 6000)
    table = edge_table(np.pad(edges, (0, 254 - len(edges)), constant_values=np.inf)[None], dtype)
    assert guide_for(table, 10**6, by_column=False) is not None
    assert_every_search_agrees(values, edges, table)


def test_crowded_edges_take_the_whole_search():
    edges = np.append(1 + np.arange(253) * 1e-6, 1e30)
    table = edge_table(edges[None], np.float32)
    assert guide_for(table, 10**6, by_column=False) is None
    values = np.append(1 + np.arange(-9, 3000) * 1e-7, [np.nan, 1e29, 1e31]).astype(np.float32)
    assert_every_search_agrees(values, edges, table)


@pytest.mark.parametrize("rare", [[], [np.nan], [0.5], [-7.0], [9.0]])
def test_a_few_values_are_ranked_even_if_one_is_rare(rare):
    values = np.insert(np.random.default_rng(0).choice([-0.0, 0, 1, 2], 9000), 1, rare)
    codes, distinct = np.zeros((1, 9100), np.int32), np.full((1, 9100), np.nan)
    (top,) = rank_on_host(values[None], codes, distinct)
    assert top == len(np.unique(values[~np.isnan(values)]))
    np.testing.assert_array_equal(distinct[0, codes[0, : len(values)]], values)
    assert (np.diff(distinct[0, 1 : top + 1]) > 0).all()

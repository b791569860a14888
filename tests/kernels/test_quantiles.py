import functools
import re

import jax
import numpy as np
import pytest

from jaxtree.kernels import quantiles
from jaxtree.kernels.tuning import ACCELERATOR, CPU


def problem(weighing):
    """Runs of many sizes, then unused items."""
    random, sizes = np.random.default_rng(0), np.array([1, 2, 800, 7, 64, 1, 33])
    start, stop = (np.repeat(own, sizes) for own in (sizes.cumsum() - sizes, sizes.cumsum()))
    ranks = np.lexsort((random.random(len(start)), start))
    weight = random.integers(1, 9, len(start)) if weighing == "even" else np.ones(len(start), int)
    if weighing == "seesaw":  # as each heavy item leaves, the median crosses all the light ones
        heavy = np.c_[3:153, 653:803].ravel()
        weight[heavy], ranks[3:803] = 10**6, np.r_[heavy, 153:653]
    masses = np.array([weight[ranks[at:end]].sum() // 2 for at, end in enumerate(stop)])
    start, stop, ranks, weight, masses, amount = (
        np.pad(own, (0, 1024 - len(own)))
        for own in (start, stop, ranks, weight, masses, random.integers(-99, 99, len(start)))
    )
    start, stop, ranks = (own.astype(np.int32) for own in (start, stop, ranks))
    given = None if weighing == "none" else weight
    return quantiles.Items(start, stop, given, amount, np.int32(sizes.sum())), ranks, masses


@pytest.mark.parametrize("tuning", [CPU, ACCELERATOR], ids=["list", "wavelet"])
@pytest.mark.parametrize("weighing", ["none", "even", "seesaw"])
def test_every_suffix_has_the_quantile_that_sorting_gives(tuning, weighing):
    items, ranks, masses = problem(weighing)
    with jax.enable_x64(True):
        find = jax.jit(functools.partial(quantiles.suffix_quantiles, tuning=tuning))
        found = jax.device_get(find(items, ranks, masses))
    weight = np.ones(1024, int) if items.weight is None else items.weight
    for position in range(items.length):
        members = np.sort(ranks[position : items.stop[position]])
        below = members[weight[members].cumsum() <= masses[position]]
        expected = members[len(below)], weight[below].sum(), items.amount[below].sum()
        assert tuple(own[position] for own in found) == expected


@pytest.mark.parametrize("weighing", ["none", "even", "seesaw"])
def test_the_walk_is_one_native_loop_that_gives_up_before_it_is_quadratic(weighing):
    walk = jax.jit(functools.partial(quantiles._by_unlinking, tuning=CPU))
    with jax.enable_x64(True), jax.default_device("cpu"):
        compiled = walk.lower(*problem(weighing)).compile()
        assert bool(compiled(*problem(weighing))[1]) == (weighing != "seesaw")
    text = compiled.as_text()
    (loop,) = re.findall(r"s64\[1024,3\].* while\(.*body=(%[\w.]+)", text)
    body = text.split(f"\n{loop} (")[1].split("\n}")[0]
    assert re.search(r"s64\[1024,3\].*xla_cpu_small_call", text)
    assert 0 < len(re.findall(r" (?:fusion|copy)\(", body)) <= 8

"""The core's passes over a fitted tree's nodes: NumPy in and out, compiled once for many sizes.

They run on the host's CPU, since they are many small steps.
"""

from collections.abc import Callable

import jax
import numpy as np
from jax import Array, lax

from jaxtree.core.passes import pruning, shrinkage, tallies
from jaxtree.core.passes.recurrences import Links
from jaxtree.core.tree import NO_NODE, Tree
from jaxtree.kernels.blocks import bucket, padded
from jaxtree.kernels.devices import host_device, without_context_mesh
from jaxtree.kernels.programs import MEDIUM, program
from jaxtree.kernels.tuning import Tuning, tuning_for


def node_bucket(count: int) -> int:
    """Coarse for small trees, where padding costs less than compiling."""
    return 2048 if count <= 2048 else 8192 if count <= 8192 else bucket(count, 32768)


def collapse_alphas(tree: Tree, risks: np.ndarray) -> np.ndarray:
    """[scenarios, nodes] of risk -> the same of collapse alphas."""
    links, count = _links(tree), len(risks)
    risks = padded(padded(risks, len(links.left), axis=1), bucket(count, 1))
    return _on_host(_collapse_alphas, links, risks)[:count, : len(tree.parent)]


def tally_branches(tree: Tree, tally: np.ndarray, is_regression: bool) -> np.ndarray:
    """`tally` is padded already, perhaps further than this tree needs."""
    links = _links(tree)
    found = _on_host(_tally_branches, links, tally[: len(links.left)], is_regression=is_regression)
    return found[: len(tree.parent)]


def shrunk_values(tree: Tree, strengths: np.ndarray) -> np.ndarray:
    """[strengths, *tree.value.shape]."""
    links, count, shape = _links(tree), len(strengths), tree.value.shape
    value, weight = padded(
        (tree.observed_value.reshape(shape[0], -1), tree.weighted_n_node_samples),
        len(links.left),
        1,
    )
    strengths = padded(np.asarray(strengths, np.float64), bucket(count, 1))
    found = _on_host(_shrunk_values, links, value, weight, strengths)
    return found[:count, : shape[0]].reshape(count, *shape)


def with_shrinkage(tree: Tree, strength: float) -> Tree:
    if strength == 0:
        return tree
    value = shrunk_values(tree, np.array([strength]))[0].copy()
    return tree.replace(value=value, unshrunk_value=tree.observed_value)


def _links(tree: Tree) -> Links:
    return padded(Links.of(tree), node_bucket(len(tree.parent)), NO_NODE)


def _on_host(function: Callable[..., Array], *arguments: object, **constants: object) -> np.ndarray:
    with jax.enable_x64(True), jax.default_device(device := host_device()), without_context_mesh():
        return np.asarray(function(*arguments, **constants, tuning=tuning_for(device)))


@program(MEDIUM)
def _collapse_alphas(links: Links, risks: Array, *, tuning: Tuning) -> Array:
    return lax.map(lambda risk: pruning.collapse_alphas(links, risk, tuning), risks)


@program()
def _shrunk_values(
    links: Links, value: Array, weight: Array, strengths: Array, *, tuning: Tuning
) -> Array:
    return lax.map(lambda s: shrinkage.shrunk_values(links, value, weight, s, tuning), strengths)


_tally_branches = program()(tallies.tally_branches)

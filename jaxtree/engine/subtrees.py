"""The core's passes over a fitted tree's nodes: NumPy in and out, compiled once for many sizes.

They run on the host's CPU, since they are many small steps.
"""

from typing import Any

import jax
import numpy as np
from jax import Array, lax

from jaxtree.core import pruning, shrinkage, tallies
from jaxtree.core.recurrences import Links
from jaxtree.core.tree import NO_NODE, Tree
from jaxtree.kernels import backend
from jaxtree.kernels.backend import Backend
from jaxtree.kernels.blocks import State, bucket


def node_bucket(count: int) -> int:
    """Coarse for small trees, where padding costs less than compiling."""
    return 2048 if count <= 2048 else 8192 if count <= 8192 else bucket(count, 32768)


def padded(arrays: State, size: int, fill: Any = 0, axis: int = 0) -> State:
    def pad(array: np.ndarray) -> np.ndarray:
        result = np.full((*array.shape[:axis], size, *array.shape[axis + 1 :]), fill, array.dtype)
        result[(slice(None),) * axis + (slice(array.shape[axis]),)] = array
        return result

    return jax.tree.map(pad, arrays)


def collapse_alphas(tree: Tree, risks: np.ndarray) -> np.ndarray:
    """[scenarios, nodes] of risk -> the same of collapse alphas."""
    links, count = _links(tree), len(risks)
    risks = padded(padded(risks, len(links.left), axis=1), bucket(count, 1))
    return _on_host(_collapse_alphas, links, risks)[:count, : len(tree.parent)]


def tally_branches(tree: Tree, tally: np.ndarray, is_regression: bool) -> np.ndarray:
    """`tally` is padded already."""
    return _on_host(_tally_branches, _links(tree), tally, is_regression)[: len(tree.parent)]


def shrunk_values(tree: Tree, strengths: np.ndarray) -> np.ndarray:
    """[strengths, nodes, outputs]."""
    links, count = _links(tree), len(strengths)
    value, weight = padded((tree.observed_value, tree.weighted_n_node_samples), len(links.left), 1)
    strengths = padded(np.asarray(strengths, np.float64), bucket(count, 1))
    return _on_host(_shrunk_values, links, value, weight, strengths)[:count, : len(tree.parent)]


def with_shrinkage(tree: Tree, strength: float) -> Tree:
    if strength == 0:
        return tree
    value = shrunk_values(tree, np.array([strength]))[0].copy()
    return tree.replace(value=value, unshrunk_value=tree.observed_value)


def _links(tree: Tree) -> Links:
    return padded(Links.of(tree), node_bucket(len(tree.parent)), NO_NODE)


def _on_host(function: Any, *arguments: Any) -> np.ndarray:
    device = backend.host_device()
    with jax.enable_x64(True), jax.default_device(device):
        return np.asarray(function(backend.choose_backend(device), *arguments))


@jax.jit(static_argnums=0)
def _collapse_alphas(backend: Backend, links: Links, risks: Array) -> Array:
    return lax.map(lambda risk: pruning.collapse_alphas(links, risk, backend), risks)


@jax.jit(static_argnums=(0, 3))
def _tally_branches(backend: Backend, links: Links, tally: Array, is_regression: bool) -> Array:
    return tallies.tally_branches(links, tally, is_regression, backend)


@jax.jit(static_argnums=0)
def _shrunk_values(
    backend: Backend, links: Links, value: Array, weight: Array, strengths: Array
) -> Array:
    return lax.map(lambda s: shrinkage.shrunk_values(links, value, weight, s, backend), strengths)

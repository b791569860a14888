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
    nodes, count = np.flatnonzero(tree.is_split), len(risks)
    splits = _without_leaves(tree, nodes)
    gains = pruning.split_gains(tree.children_left, risks)[:, nodes]
    gains = padded(padded(gains, len(splits.right), axis=1), bucket(count, 1))
    alphas = np.full(risks.shape, -1.0)
    alphas[:, nodes] = _on_host(_pooled_gains, splits, gains)[:count, : len(nodes)]
    return alphas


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


def _without_leaves(tree: Tree, splits: np.ndarray) -> pruning.Splits:
    """Half as many nodes to pass over."""
    place = np.full(len(tree.parent) + 1, NO_NODE, np.int32)  # the last serves the root's parent
    place[splits], left = np.arange(len(splits)), tree.children_left[splits]
    links = Links._make((place[left], place[tree.parent[splits]], tree.depth[splits]))
    size = node_bucket(2 * len(splits)) // 2
    is_split = np.arange(size) < len(splits)
    return pruning.Splits._make((*padded((links, place[left + 1]), size, NO_NODE), is_split))


def _on_host(function: Callable[..., Array], *arguments: object, **constants: object) -> np.ndarray:
    with jax.enable_x64(True), jax.default_device(device := host_device()), without_context_mesh():
        return np.asarray(function(*arguments, **constants, tuning=tuning_for(device)))


@program(MEDIUM)
def _pooled_gains(splits: pruning.Splits, gains: Array, *, tuning: Tuning) -> Array:
    return lax.map(lambda gain: pruning.pooled_gains(splits, gain, tuning), gains)


@program()
def _shrunk_values(
    links: Links, value: Array, weight: Array, strengths: Array, *, tuning: Tuning
) -> Array:
    return lax.map(lambda s: shrinkage.shrunk_values(links, value, weight, s, tuning), strengths)


_tally_branches = program()(tallies.tally_branches)

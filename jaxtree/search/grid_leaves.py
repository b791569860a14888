"""A fold tree's leaves at every alpha of a grid, and sums over them."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax

from jaxtree.core.labelling import incurred_costs
from jaxtree.core.paths import leaf_intervals, path_sums
from jaxtree.core.tree import Tree
from jaxtree.engine.subtrees import node_bucket, padded, shrunk_values
from jaxtree.kernels import backend
from jaxtree.kernels.blocks import bucket

PIECE_CELLS = 1 << 22
SCENARIO_BLOCK = 64


class GridLeaves(NamedTuple):
    """Each entry is a leaf that predicts `value` from the alpha at `start` to before `stop`."""

    node: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    value: np.ndarray
    grid_size: int

    def only(self, is_kept: np.ndarray) -> "GridLeaves":
        node, start, stop, value = (array[is_kept] for array in self[:4])
        return GridLeaves(node, start, stop, value, self.grid_size)

    def sums(self, amounts: np.ndarray) -> np.ndarray:
        """[entries, channels] -> [grid, channels]."""
        return self._run(_sums, backend.host_device(), (amounts,))

    def costs(self, tally: np.ndarray, matrices: np.ndarray) -> np.ndarray:
        """[grid, scenarios]: the total cost of the rows tallied for each entry."""
        block = min(SCENARIO_BLOCK, bucket(len(matrices), 1))
        block = min(block, max(1, 4 * PIECE_CELLS // (node_bucket(len(tally)) * tally.shape[1])))
        blocks = padded(matrices, bucket(-(-len(matrices) // block), 1) * block)
        blocks = blocks.reshape(-1, block, *matrices.shape[1:])
        device = (
            backend.host_device() if len(matrices) <= SCENARIO_BLOCK else backend.default_device()
        )
        return self._run(_costs, device, (self.value, tally), blocks)[:, : len(matrices)]

    def _run(self, function: Any, device: jax.Device, by_entry: Any, *shared: Any) -> np.ndarray:
        entries = padded((self.start, self.stop, *by_entry), node_bucket(len(self.node)))
        with jax.enable_x64(True), jax.default_device(device):
            return np.asarray(function(bucket(self.grid_size, 256), *entries, *shared))[
                : self.grid_size
            ]


def grid_leaves(tree: Tree, alphas: np.ndarray, bars: np.ndarray) -> GridLeaves:
    """For the nodes' collapse alphas and a sorted grid's pruning bars."""
    start, stop = leaf_intervals(tree.parent, alphas, bars)
    return GridLeaves(np.arange(len(start)), start, stop, tree.value, len(bars)).only(start < stop)


def shrunk_leaves(tree: Tree, leaves: GridLeaves, strengths: np.ndarray) -> GridLeaves:
    """Under a shrinkage for each alpha. Where those differ, each alpha gets entries of its own."""
    if (strengths == strengths[0]).all():
        value = tree.value if strengths[0] == 0 else shrunk_values(tree, strengths[:1])[0]
        return leaves._replace(value=value[leaves.node])
    lengths = leaves.stop - leaves.start
    node = np.repeat(leaves.node, lengths)
    alpha = np.repeat(leaves.stop - np.cumsum(lengths), lengths) + np.arange(len(node))
    value = np.empty((len(node), tree.value.shape[1]))
    for piece in strength_pieces(tree, len(strengths)):
        own = (alpha >= piece.start) & (alpha < piece.stop)
        value[own] = shrunk_values(tree, strengths[piece])[alpha[own] - piece.start, node[own]]
    alpha = alpha.astype(np.int32)
    return GridLeaves(node, alpha, alpha + 1, value, leaves.grid_size)


def strength_pieces(tree: Tree, count: int) -> list[slice]:
    size = bucket(max(1, min(16, PIECE_CELLS // tree.value.size)), 1)
    return [slice(first, first + size) for first in range(0, count, size)]


@jax.jit(static_argnums=0)
def _sums(grid_size: int, start: Array, stop: Array, amounts: Array) -> Array:
    return path_sums(start, stop, amounts, grid_size)


@jax.jit(static_argnums=0)
def _costs(
    grid_size: int, start: Array, stop: Array, value: Array, tally: Array, blocks: Array
) -> Array:
    def cost_block(matrices: Array) -> Array:
        return path_sums(
            start, stop, incurred_costs(value[:, None], tally[:, None], matrices), grid_size
        )

    return lax.map(cost_block, blocks).transpose(1, 0, 2).reshape(grid_size, -1)

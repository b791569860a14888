"""A fold tree's leaves at every alpha of a grid, and sums over them."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from jax import Array, lax

from jaxtree.core.labelling import incurred_costs
from jaxtree.core.passes.paths import leaf_intervals, path_changes
from jaxtree.core.tree import Tree
from jaxtree.engine.subtrees import node_bucket, shrunk_values
from jaxtree.kernels.blocks import bucket, padded
from jaxtree.kernels.devices import default_device, host_device
from jaxtree.kernels.programs import program

PIECE_CELLS = 1 << 22
SCENARIO_BLOCK = 64


class GridLeaves(NamedTuple):
    """Each entry is a leaf, with `table[row]` from the alpha at `start` to before `stop`."""

    node: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    row: np.ndarray
    table: np.ndarray
    grid_size: int

    def values(self, entries: slice | np.ndarray = slice(None)) -> np.ndarray:
        return self.table[self.row[entries]]

    def only(self, is_kept: np.ndarray) -> "GridLeaves":
        kept = np.flatnonzero(is_kept)  # once, which is faster than four masks
        node, start, stop, row = (array.take(kept) for array in self[:4])
        return GridLeaves(node, start, stop, row, self.table, self.grid_size)

    def climb(
        self, parent: np.ndarray, leaves: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Pairs of a place in `leaves` and an entry that predicts that row at some alphas.

        Each row climbs from entry to entry, as its prediction changes along the grid.
        """
        next_entry, owner = np.full(len(parent), -1), np.append(self.node, -1)
        next_entry[self.node[::-1]] = np.arange(len(self.node))[::-1]
        rows, node, entry = np.arange(len(leaves)), leaves, next_entry[leaves]
        while len(node):
            if (here := entry >= 0).any():
                yield rows[here], entry[here]
            stays = here & (owner[entry + 1] == node)
            node = np.where(stays, node, parent[node])
            entry = np.where(stays, entry + 1, next_entry[node])
            rows, node, entry = (array[node >= 0] for array in (rows, node, entry))

    def sums(self, amounts: np.ndarray) -> np.ndarray:
        """[entries, channels] -> [grid, channels]."""
        return path_changes(self.start, self.stop, amounts, self.grid_size).cumsum(axis=0)

    def costs(self, tally: np.ndarray, matrices: np.ndarray) -> np.ndarray:
        """[grid, scenarios]: the total cost of the rows tallied for each entry."""
        block = min(SCENARIO_BLOCK, bucket(len(matrices), 1))
        block = min(block, max(1, 4 * PIECE_CELLS // (node_bucket(len(tally)) * tally.shape[1])))
        blocks = padded(matrices, bucket(-(-len(matrices) // block), 1) * block)
        blocks = blocks.reshape(-1, block, *matrices.shape[1:])
        device = host_device() if len(matrices) <= SCENARIO_BLOCK else default_device()
        entries = padded((self.start, self.stop, self.values(), tally), node_bucket(len(tally)))
        with jax.enable_x64(True), jax.default_device(device):
            found = _costs(*entries, blocks, grid_size=bucket(self.grid_size, 256))
        return np.asarray(found)[: self.grid_size, : len(matrices)].cumsum(axis=0)


def grid_leaves(tree: Tree, alphas: np.ndarray, bars: np.ndarray) -> GridLeaves:
    """For the nodes' collapse alphas and a sorted grid's pruning bars."""
    start, stop = leaf_intervals(tree.parent, alphas, bars)
    node = np.arange(len(start))
    return GridLeaves(node, start, stop, node, tree.value, len(bars)).only(start < stop)


def shrunk_leaves(tree: Tree, leaves: GridLeaves, strengths: np.ndarray) -> GridLeaves:
    """Under a shrinkage for each alpha. Where those differ, each alpha gets entries of its own."""
    if (strengths == strengths[0]).all():
        value = tree.value if strengths[0] == 0 else shrunk_values(tree, strengths[:1])[0]
        return leaves._replace(table=value)
    lengths = leaves.stop - leaves.start
    node = np.repeat(leaves.node, lengths)
    alpha = np.repeat(leaves.stop - np.cumsum(lengths), lengths) + np.arange(len(node))
    value = np.empty((len(node), *tree.value.shape[1:]))
    for piece in strength_pieces(tree, len(strengths)):
        own = (alpha >= piece.start) & (alpha < piece.stop)
        value[own] = shrunk_values(tree, strengths[piece])[alpha[own] - piece.start, node[own]]
    alpha = alpha.astype(np.int32)
    return GridLeaves(node, alpha, alpha + 1, np.arange(len(node)), value, leaves.grid_size)


def strength_pieces(tree: Tree, count: int) -> list[slice]:
    size = bucket(max(1, min(16, PIECE_CELLS // tree.value.size)), 1)
    return [slice(first, first + size) for first in range(0, count, size)]


@program()
def _costs(
    start: Array, stop: Array, value: Array, tally: Array, blocks: Array, *, grid_size: int
) -> Array:
    def cost_block(matrices: Array) -> Array:
        return path_changes(
            start, stop, incurred_costs(value[:, None], tally[:, None], matrices), grid_size
        )

    return lax.map(cost_block, blocks).transpose(1, 0, 2).reshape(grid_size, -1)

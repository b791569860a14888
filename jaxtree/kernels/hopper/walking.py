"""Rows sent down a tree in one pass. XLA reads the whole table again at each level."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float32, Int32, Int64

BLOCK_ROWS = 256  # few, since a block lasts as long as its deepest row


def row_by_row(
    words: Int64[Array, " nodes"], left_shift: int, values: Float32[Array, "_ _"], by_column: bool
) -> Int32[Array, " rows"]:
    """Each row's leaf in the tree of a `PackedRoutes`."""
    from jaxtree.kernels.hopper import threads
    from jaxtree.kernels.hopper.threads import Memory, Word

    row_count, column_count = values.shape[::-1] if by_column else values.shape
    row_stride, column_stride = (1, row_count) if by_column else (column_count, 1)

    def walk(block: Word, thread: Word, nodes: Memory, table: Memory, leaves: Memory) -> None:
        row = (block * BLOCK_ROWS + thread).at_most(row_count - 1)

        def step(link: Word, threshold: Word) -> list[Word]:
            feature = (link & (1 << left_shift) - 1) >> 2
            (bits,) = table.load(row.widened() * row_stride + feature.widened() * column_stride)
            order, is_gap = threads.ordered_bits(bits)
            right = is_gap.choose(link >> 1 & 1, (order > threshold).widened(32))
            return nodes.load((link >> left_shift) + right, 2)

        root = nodes.load(threads.constant(0), 2)
        link, _ = threads.repeat_while(lambda link, _: link & 1 > 0, step, root)
        leaves.store(row, link >> left_shift)

    output, blocks = jax.ShapeDtypeStruct((row_count,), jnp.int32), -(-row_count // BLOCK_ROWS)
    return threads.launch(walk, (words, values), [output], blocks=blocks, threads=BLOCK_ROWS)[0]

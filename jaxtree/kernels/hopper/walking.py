"""Rows sent down a tree in one pass. XLA reads the whole table again at each level."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float32, Int32, Int64

BLOCK_ROWS = 256  # few, since a block lasts as long as its deepest row
LOADS_AT_ONCE = 4  # of a thread, which is enough to keep the memory busy
INFINITY = 0x7F800000


def row_by_row(
    words: Int64[Array, " nodes"],
    left_shift: int,
    values: Float32[Array, "_ _"],
    by_column: bool,
    marks_infinity: bool,
) -> Int32[Array, " rows"]:
    """Each row's leaf in the tree of a `PackedRoutes`.

    With `marks_infinity`, a table that holds one gives -1 for some row. A block first looks at all
    its values in the order of memory, which also brings them into the cache for the walk.
    """
    from jaxtree.kernels.hopper import threads
    from jaxtree.kernels.hopper.threads import Memory, Word

    row_count, column_count = values.shape[::-1] if by_column else values.shape
    row_stride, column_stride = (1, row_count) if by_column else (column_count, 1)

    def walk(block: Word, thread: Word, nodes: Memory, table: Memory, leaves: Memory) -> None:
        first = block * BLOCK_ROWS
        row, zero = first + thread, threads.constant(0)
        block_rows = (threads.constant(row_count) - first).at_most(BLOCK_ROWS)
        look_stride = row_count if by_column else block_rows.widened()
        first_look = first.widened() * row_stride + thread.widened()

        def look(turn: Word, distance: Word) -> list[Word]:
            turns = ((turn + more).at_most(column_count - 1) for more in range(LOADS_AT_ONCE))
            for (bits,) in [table.load(own.widened() * look_stride + first_look) for own in turns]:
                distance = distance.at_most(bits & 0x7FFFFFFF ^ INFINITY)
            return [turn + LOADS_AT_ONCE, distance]

        def step(link: Word, threshold: Word) -> list[Word]:
            feature = (link & (1 << left_shift) - 1) >> 2
            (bits,) = table.load(row.widened() * row_stride + feature.widened() * column_stride)
            order, is_gap = threads.ordered_bits(bits)
            right = is_gap.choose(link >> 1 & 1, (order > threshold).widened(32))
            return nodes.load((link >> left_shift) + right, 2)

        with threads.when(block_rows > thread):
            distance, turns = threads.constant(1), threads.constant(column_count)
            if marks_infinity:
                _, distance = threads.repeat_while(
                    lambda turn, _: turns > turn, look, [zero, distance]
                )
            link, _ = threads.repeat_while(lambda link, _: link & 1 > 0, step, nodes.load(zero, 2))
            leaves.store(row, (distance > 0).choose(link >> left_shift, zero - 1))

    output, blocks = jax.ShapeDtypeStruct((row_count,), jnp.int32), -(-row_count // BLOCK_ROWS)
    return threads.launch(walk, (words, values), [output], blocks=blocks, threads=BLOCK_ROWS)[0]

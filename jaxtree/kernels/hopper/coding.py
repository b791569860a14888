"""Binning a table of rows in one pass. XLA takes a pass for each step of a search."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float32, Int32, Integer, UInt8

from jaxtree.kernels.blocks import round_up
from jaxtree.kernels.hopper import BLOCKS_WANTED, THREADS

LANES = 32  # a warp's threads take a column each, so that each reads its own bank of shared memory
CODES = 256
THREAD_ROWS = 16  # whose codes are written at once
TILE_ROWS = THREADS // LANES * THREAD_ROWS


def in_one_pass(
    values: Float32[Array, "rows columns"],
    edges: Integer[Array, "columns width"],
    listed: Integer[Array, "columns width"] | None,
    kernel: Callable[..., tuple[Array, Array]] | None = None,
) -> tuple[UInt8[Array, "columns rows"], Bool[Array, " columns"] | None]:
    """How many `edges` lie below each value, and whether any value is not its code's in `listed`.

    Both tables hold ordered bits, and a gap lies below every edge. `kernel` stands in for
    `search_in_shared_memory` where there is no card.
    """
    (row_count, column_count), width = values.shape, edges.shape[1]
    tables = jnp.stack([edges] if listed is None else [edges, listed])
    spare = (0, 0), (0, -column_count % LANES), (0, CODES - width)
    tables = jnp.pad(tables, spare, "edge").reshape(len(tables), -1, LANES, CODES)
    codes, is_unlisted = (kernel or search_in_shared_memory)(values, tables.transpose(1, 0, 3, 2))
    return codes[:, :row_count], None if listed is None else is_unlisted[:column_count]


def search_in_shared_memory(
    values: Float32[Array, "rows columns"], tables: Int32[Array, "groups tables 256 32"]
) -> tuple[UInt8[Array, "columns padded"], Bool[Array, " groups*32"]]:
    """A block takes one group of columns. Spare threads repeat the last column, or the last row."""
    from jaxtree.kernels.hopper import threads
    from jaxtree.kernels.hopper.threads import Memory, Word

    (row_count, column_count), groups, table_words = values.shape, len(tables), tables[0].size
    padded_rows = round_up(row_count, TILE_ROWS)
    chunks = max(1, min(padded_rows // TILE_ROWS, BLOCKS_WANTED // groups))

    def code_rows(block: Word, thread: Word, *memories: Memory) -> None:
        table_of_rows, all_tables, codes, flags, table = memories
        group, lane, zero = block % groups, thread % LANES, threads.constant(0)
        column = (group * LANES + lane).at_most(column_count - 1).widened()

        def copy_table(step: Word) -> None:
            word = step * THREADS + thread
            table.store(word, *all_tables.load(group * table_words + word))

        def code_of(bits: Word) -> tuple[Word, Word]:
            (key, is_gap), place = threads.ordered_bits(bits), lane
            for step in (LANES << shift for shift in reversed(range(8))):
                is_above = key > table.load(place + (step - LANES))[0]
                place = is_above.choose(place + step, place)
            is_unlisted = zero
            if tables.shape[1] > 1:
                is_unlisted = is_gap.choose(zero, key ^ table.load(place + CODES * LANES)[0])
            return is_gap.choose(zero, place // LANES), is_unlisted

        def code_tile(tile: Word, flag: Word) -> list[Word]:
            first = tile * TILE_ROWS + thread // LANES * THREAD_ROWS
            rows = ((first + step).at_most(row_count - 1) for step in range(THREAD_ROWS))
            loaded = [table_of_rows.load(row.widened() * column_count + column) for row in rows]
            words = [zero] * (THREAD_ROWS // 4)
            for index, (bits,) in enumerate(loaded):
                code, is_unlisted = code_of(bits)
                words[index // 4] |= code << 8 * (index % 4)
                flag |= is_unlisted
            codes.store(column * padded_rows + first.widened(), *words)
            return [tile + chunks, flag]

        threads.repeat(table_words // THREADS, copy_table)
        threads.wait_for_block()
        tiles = threads.constant(padded_rows // TILE_ROWS)
        _, flag = threads.repeat_while(
            lambda tile, _: tiles > tile, code_tile, [block // groups, zero]
        )
        flags.store(block * THREADS + thread, flag)

    outputs = (
        jax.ShapeDtypeStruct((column_count, padded_rows), jnp.uint8),
        jax.ShapeDtypeStruct((chunks, groups, THREADS // LANES, LANES), jnp.int32),
    )
    codes, flags = threads.launch(
        code_rows, (values, tables), outputs, blocks=chunks * groups, shared_words=table_words
    )
    return codes, flags.any((0, 2)).ravel()

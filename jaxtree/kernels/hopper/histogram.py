"""Histograms in shared memory."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap
from jaxtyping import Int32, Int64, Integer, UInt8

from jaxtree.kernels.blocks import for_blocks, most_in_batch, round_up
from jaxtree.kernels.histogram import KeyedRows, with_private_copies
from jaxtree.kernels.hopper import BLOCKS_WANTED, THREADS

TABLE_WORDS = 32768  # 128 KiB of shared memory
ROW_MULTIPLE = THREADS * 16
CODES = 256
SKIP = 255  # the key of a row that adds nothing
MOST_LAUNCHES = 16  # each reads the whole table, so past this one scatter takes no longer


def in_shared_memory(
    codes: Integer[Array, "columns rows"],
    columns: Int32[Array, " chosen"] | None,
    rows: KeyedRows,
    code_count: int,
    kernel: Callable[..., Array] | None = None,
) -> Integer[Array, "counted keys codes"]:
    """One launch for as many keys as fit in shared memory, until the used keys are covered.

    `kernel` stands in for `shared_memory_histogram` where there is no card.
    """
    scatter = functools.partial(with_private_copies, codes, columns, rows, code_count)
    if codes.dtype != jnp.uint8 or codes.shape[1] % ROW_MULTIPLE:
        return scatter()
    words_per_key = CODES * (1 if rows.addends is None else 2)
    launch_keys = min(TABLE_WORDS // words_per_key, round_up(rows.key_count, THREADS // CODES))
    key_count = min(rows.key_count, MOST_LAUNCHES * launch_keys)
    # Counting every column is cheaper than copying most of them out.
    if columns is not None and 2 * len(columns) <= len(codes):
        codes, columns = codes[columns], None
    units = codes.shape[1] // ROW_MULTIPLE
    chunks = max(n for n in range(1, max(1, BLOCKS_WANTED // len(codes)) + 1) if units % n == 0)
    count = functools.partial(
        kernel or shared_memory_histogram, keys_at_once=launch_keys, chunks=chunks
    )
    addends = None if rows.addends is None else rows.addends.astype(jnp.int64)

    def launch(first: Array, tables: Array) -> Array:
        key = rows.keys.astype(jnp.int32)
        is_counted = (key >= first) & (key < jnp.minimum(first + launch_keys, key_count))
        narrow_keys = jnp.where(is_counted, key - first, SKIP).astype(jnp.uint8)
        part = sequential_vmap(lambda *given: count(*given))(codes, narrow_keys, addends)
        part = (part if columns is None else part[columns])[..., :code_count]
        return lax.dynamic_update_slice_in_dim(tables, part.astype(rows.dtype), first, 1)

    def launch_all() -> Array:
        shape = len(codes if columns is None else columns), round_up(rows.key_count, launch_keys)
        empty = jnp.zeros((*shape, code_count), rows.dtype)
        tables = for_blocks(rows.used_keys, launch_keys, launch, empty, key_count)
        return tables[:, : rows.key_count]

    if key_count == rows.key_count:
        return launch_all()
    return lax.cond(most_in_batch(jnp.asarray(rows.used_keys)) <= key_count, launch_all, scatter)


def shared_memory_histogram(
    codes: UInt8[Array, "columns rows"],
    keys: UInt8[Array, " rows"],
    addends: Int64[Array, " rows"] | None,
    keys_at_once: int,
    chunks: int,
) -> Integer[Array, "columns keys 256"]:
    """One thread block handles one column of one chunk of rows."""
    from jaxtree.kernels.hopper import threads
    from jaxtree.kernels.hopper.threads import Memory, Word

    column_count, row_count = codes.shape
    table_words = keys_at_once * CODES * (1 if addends is None else 2)
    row_words = 4 if addends is None else 1  # four rows a word; narrow loads keep addends coalesced
    rows_per_step = THREADS * 4 * row_words
    steps = row_count // (chunks * rows_per_step)

    def add_rows(block: Word, thread: Word, *memories: Memory) -> None:
        all_codes, all_keys, *all_addends, out, table = memories
        column, chunk = (block % column_count).widened(), block // column_count
        first = chunk * (steps * rows_per_step) + thread * (4 * row_words)

        def byte(words: list[Word], index: int) -> Word:
            return words[index // 4] >> 8 * (index % 4) & 255

        def add_wide(cell: Word, low: Word, high: Word) -> None:
            """Two 32-bit atomics with a carry: shared memory has no native 64-bit add."""
            has_wrapped = (table.add(cell * 2, low) + low).is_below_unsigned(low)
            table.add(cell * 2 + 1, high + has_wrapped.widened(32))

        def clear(step: Word) -> None:
            table.store(step * THREADS + thread, threads.constant(0))

        def count(step: Word) -> None:
            row = (first + step * rows_per_step).widened()
            my_codes = all_codes.load(column * row_count + row, row_words)
            my_keys = all_keys.load(row, row_words)
            halves = all_addends[0].load(row, 8) if all_addends else None
            for index in range(4 * row_words):
                key = byte(my_keys, index)
                cell = key * CODES + byte(my_codes, index)
                with threads.when(key.differs_from(SKIP)):
                    if halves is None:
                        table.add(cell, threads.constant(1))
                    else:
                        add_wide(cell, *halves[2 * index : 2 * index + 2])

        def write_out(step: Word) -> None:
            word = step * THREADS + thread
            out.in_words().store(block.widened() * table_words + word.widened(), *table.load(word))

        threads.repeat(table_words // THREADS, clear)
        threads.wait_for_block()
        threads.repeat(steps, count)
        threads.wait_for_block()
        threads.repeat(table_words // THREADS, write_out)

    shape = chunks, column_count, keys_at_once, CODES
    (tables,) = threads.launch(
        add_rows,
        (codes, keys) if addends is None else (codes, keys, addends),
        [jax.ShapeDtypeStruct(shape, jnp.int32 if addends is None else jnp.int64)],
        blocks=chunks * column_count,
        shared_words=table_words,
    )
    return tables.sum(0, dtype=tables.dtype)

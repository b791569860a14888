"""Histograms in shared memory, as a Pallas Mosaic GPU kernel for Hopper cards."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap
from jaxlib.mlir import ir
from jaxtyping import Int32, Int64, Integer, UInt8

from jaxtree.kernels.blocks import for_blocks, most_in_batch, round_up
from jaxtree.kernels.histogram import KeyedRows, with_private_copies

# The kernel uses experimental interfaces, so it is chosen only where CI compiles it.
JAX_VERSIONS = ((0, 11), (0, 12))
THREADS = 1024
TABLE_WORDS = 32768  # 128 KiB of shared memory
ROW_MULTIPLE = THREADS * 16
CODES = 256
SKIP = 255  # the key of a row that adds nothing
BLOCKS_WANTED = 528  # four waves on an H100's 132 multiprocessors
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
    from jax.experimental.mosaic.gpu import utils  # slow to import
    from jax.experimental.pallas import mosaic_gpu as plgpu
    from jaxlib.mlir.dialects import arith, gpu, llvm

    column_count, row_count = codes.shape
    counting = addends is None
    table_words = keys_at_once * CODES * (1 if counting else 2)
    row_words = 4 if counting else 1  # four rows a word; narrow loads keep the addends coalesced
    rows_per_step = THREADS * 4 * row_words
    steps = row_count // (chunks * rows_per_step)

    def add_rows(_: object, codes_ref: ir.Value, keys_ref: ir.Value, *refs: ir.Value) -> None:
        *addends_ref, out_ref, table_ref = refs
        i8, i32, i64 = (ir.IntegerType.get_signless(bits) for bits in (8, 32, 64))
        thread, block = utils.thread_idx(), utils.block_idx()

        def c32(value: int) -> ir.Value:
            return utils.c(value, i32)

        def c64(value: int) -> ir.Value:
            return utils.c(value, i64)

        def wide(value: ir.Value) -> ir.Value:
            return arith.extui(i64, value)

        def at(ref: ir.Value, index: ir.Value, element: ir.Type) -> ir.Value:
            return utils.getelementptr(utils.memref_ptr(ref), [index], element)

        def load_words(pointer: ir.Value, count: int) -> ir.Value:
            vector = ir.VectorType.get((count,), i32)
            return llvm.load(vector, pointer, alignment=min(16, 4 * count))

        def byte(words: ir.Value, index: int) -> ir.Value:
            word = llvm.extractelement(words, c32(index // 4))
            return arith.andi(arith.shrui(word, c32(8 * (index % 4))), c32(255))

        def add(word: ir.Value, value: ir.Value) -> ir.Value:
            return llvm.atomicrmw(
                llvm.AtomicBinOp.add,
                at(table_ref, word, i32),
                value,
                llvm.AtomicOrdering.monotonic,
                syncscope="block",
            )

        def add_wide(cell: ir.Value, low: ir.Value, high: ir.Value) -> None:
            """Two 32-bit atomics with a carry: shared memory has no native 64-bit add."""
            word = arith.shli(cell, c32(1))
            wrapped = arith.cmpi(arith.CmpIPredicate.ult, arith.addi(add(word, low), low), low)
            add(arith.addi(word, c32(1)), arith.addi(high, arith.extui(i32, wrapped)))

        def my_word(index: ir.Value) -> ir.Value:
            return arith.addi(arith.muli(index, c32(THREADS)), thread)

        column = arith.remui(block, c32(column_count))
        chunk = arith.divui(block, c32(column_count))

        @utils.fori(c32(table_words // THREADS), [])
        def _clear(index: ir.Value, carry: list[ir.Value]) -> list[ir.Value]:
            llvm.store(c32(0), at(table_ref, my_word(index), i32))
            return carry

        gpu.barrier()
        first = arith.addi(
            arith.muli(chunk, c32(steps * rows_per_step)), arith.muli(thread, c32(4 * row_words))
        )
        column_start = arith.muli(wide(column), c64(row_count))

        @utils.fori(c32(steps), [])
        def _count(step: ir.Value, carry: list[ir.Value]) -> list[ir.Value]:
            row = wide(arith.addi(first, arith.muli(step, c32(rows_per_step))))
            my_codes = load_words(at(codes_ref, arith.addi(column_start, row), i8), row_words)
            my_keys = load_words(at(keys_ref, row, i8), row_words)
            halves = my_keys if counting else load_words(at(addends_ref[0], row, i64), 8)
            for index in range(4 * row_words):
                key = byte(my_keys, index)
                cell = arith.addi(arith.shli(key, c32(8)), byte(my_codes, index))
                with utils.when(arith.cmpi(arith.CmpIPredicate.ne, key, c32(SKIP))):
                    if counting:
                        add(cell, c32(1))
                    else:
                        low = llvm.extractelement(halves, c32(2 * index))
                        add_wide(cell, low, llvm.extractelement(halves, c32(2 * index + 1)))
            return carry

        gpu.barrier()

        @utils.fori(c32(table_words // THREADS), [])
        def _write_out(index: ir.Value, carry: list[ir.Value]) -> list[ir.Value]:
            target = arith.addi(arith.muli(wide(block), c64(table_words)), wide(my_word(index)))
            llvm.store(llvm.load(i32, at(table_ref, my_word(index), i32)), at(out_ref, target, i32))
            return carry

    def body(*refs: object) -> None:
        # JAX 0.12 must be told that the inputs are only read; 0.11 has no such field.
        read_only: dict[str, Any] = {"write": False} if hasattr(plgpu.RefType, "write") else {}
        kinds = (plgpu.RefType(**read_only),) * (len(refs) - 2) + (plgpu.RefType(),) * 2
        plgpu.inline_mgpu(arg_types=kinds)(add_rows)(*refs)

    shape = (chunks, column_count, keys_at_once, CODES)
    tables = plgpu.kernel(
        body,
        out_type=jax.ShapeDtypeStruct(shape, jnp.int32 if counting else jnp.int64),
        scratch_types=[plgpu.SMEM((table_words,), jnp.int32)],
        grid=(chunks * column_count,),
        grid_names=("block",),
        num_threads=THREADS // 128,
        thread_name="warpgroup",
        compiler_params=plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Lane),
    )(*((codes, keys) if counting else (codes, keys, addends)))
    return tables.sum(0, dtype=tables.dtype)

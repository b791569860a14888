"""Writing what one thread of a kernel does, in integers. It is slow to import."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.experimental.mosaic.gpu import utils
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import arith, gpu, llvm, scf

from jaxtree.kernels.hopper import THREADS


def _binary(operation: Callable[..., ir.Value]) -> "Callable[[Word, Word | int], Word]":
    return lambda left, right: Word(operation(left.value, left.like(right).value))


def _comparison(name: str) -> "Callable[[Word, Word | int], Word]":
    return _binary(partial(arith.cmpi, getattr(arith.CmpIPredicate, name)))


class Word:
    """A signed integer, or a truth value, in a thread's register."""

    def __init__(self, value: ir.Value) -> None:
        self.value = value

    __add__ = _binary(arith.addi)
    __sub__ = _binary(arith.subi)
    __mul__ = _binary(arith.muli)
    __floordiv__ = _binary(arith.divui)  # this and the next are for words that are not negative
    __mod__ = _binary(arith.remui)
    __and__ = _binary(arith.andi)
    __or__ = _binary(arith.ori)
    __xor__ = _binary(arith.xori)
    __lshift__ = _binary(arith.shli)
    __rshift__ = _binary(arith.shrsi)
    __gt__ = _comparison("sgt")
    differs_from = _comparison("ne")
    is_below_unsigned = _comparison("ult")
    at_most = _binary(arith.minsi)

    def like(self, other: "Word | int") -> "Word":
        return other if isinstance(other, Word) else Word(utils.c(other, self.value.type))

    def widened(self, bits: int = 64) -> "Word":
        return Word(arith.extui(_integer(bits), self.value))

    def choose(self, if_true: "Word", if_false: "Word") -> "Word":
        return Word(arith.select(self.value, if_true.value, if_false.value))


class Memory(NamedTuple):
    """An array, read and written in 32-bit words. An index counts the array's own items."""

    pointer: ir.Value
    item_bits: int

    def load(self, index: Word, count: int = 1) -> list[Word]:
        vector = ir.VectorType.get((count,), _integer(32))
        words = llvm.load(vector, self._at(index), alignment=min(16, 4 * count))
        return [Word(llvm.extractelement(words, constant(place).value)) for place in range(count)]

    def store(self, index: Word, *words: Word) -> None:
        vector = llvm.mlir_undef(ir.VectorType.get((len(words),), _integer(32)))
        for place, word in enumerate(words):
            vector = llvm.insertelement(vector, word.value, constant(place).value)
        llvm.store(vector, self._at(index), alignment=min(16, 4 * len(words)))

    def add(self, index: Word, word: Word) -> Word:
        """Atomically within the block. Returns what was there before."""
        how, order = llvm.AtomicBinOp.add, llvm.AtomicOrdering.monotonic
        return Word(llvm.atomicrmw(how, self._at(index), word.value, order, syncscope="block"))

    def in_words(self) -> "Memory":
        return self._replace(item_bits=32)

    def _at(self, index: Word) -> ir.Value:
        return utils.getelementptr(self.pointer, [index.value], _integer(self.item_bits))


def constant(number: int) -> Word:
    return Word(utils.c(number, _integer(32)))


def ordered_bits(bits: Word) -> tuple[Word, Word]:
    """As in `kernels.ordering`, from a float32's bits; and whether it is NaN."""
    size, sign = bits & 0x7FFFFFFF, bits >> 31
    return (size ^ sign) - sign, size > 0x7F800000


def repeat(count: int, body: Callable[[Word], object]) -> None:
    def step(index: Word) -> list[Word]:
        body(index)
        return [index + 1]

    repeat_while(lambda index: constant(count) > index, step, [constant(0)])


def repeat_while(
    goes_on: Callable[..., Word], step: Callable[..., list[Word]], state: list[Word]
) -> list[Word]:
    types = [word.value.type for word in state]
    loop = scf.WhileOp(types, [word.value for word in state])
    before, after = loop.before.blocks.append(*types), loop.after.blocks.append(*types)
    with ir.InsertionPoint(before):
        scf.ConditionOp(goes_on(*map(Word, before.arguments)).value, before.arguments)
    with ir.InsertionPoint(after):
        scf.YieldOp([word.value for word in step(*map(Word, after.arguments))])
    return [Word(value) for value in loop.results]


@contextmanager
def when(condition: Word) -> Iterator[None]:
    with utils.when(condition.value):
        yield


def wait_for_block() -> None:
    gpu.barrier()


def launch(
    program: Callable[..., None],
    inputs: Sequence[Array],
    outputs: Sequence[jax.ShapeDtypeStruct],
    *,
    blocks: int,
    threads: int = THREADS,
    shared_words: int = 0,
) -> list[Array]:
    """Run `program(block, thread, *inputs, *outputs)`, with its shared memory last, if any."""
    shared = [plgpu.SMEM((shared_words,), jnp.int32)] if shared_words else []
    types = [array.dtype for array in inputs] + [array.dtype for array in outputs]
    item_bits = [8 * dtype.itemsize for dtype in types] + [32] * len(shared)

    def run(_: object, *refs: ir.Value) -> None:
        memories = map(Memory, map(utils.memref_ptr, refs), item_bits)
        program(Word(utils.block_idx()), Word(utils.thread_idx()), *memories)

    def body(*refs: object) -> None:
        # JAX 0.12 must be told that the inputs are only read; 0.11 has no such field.
        read_only = {"write": False} if hasattr(plgpu.RefType, "write") else {}
        kinds = [plgpu.RefType(**read_only)] * len(inputs)  # type: ignore[arg-type]
        kinds += [plgpu.RefType()] * (len(refs) - len(inputs))
        plgpu.inline_mgpu(arg_types=tuple(kinds))(run)(*refs)

    kernel = plgpu.kernel(
        body,
        out_type=tuple(outputs),
        scratch_types=shared,
        grid=(blocks,),
        grid_names=("block",),
        num_threads=threads // 128,
        thread_name="warpgroup",
        compiler_params=plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Lane),
    )
    return list(kernel(*inputs))


def _integer(bits: int) -> ir.Type:
    return ir.IntegerType.get_signless(bits)

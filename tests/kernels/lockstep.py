"""Runs the Hopper kernels' own code without a card: a block's threads in step, as NumPy arrays.

It refuses an access that is out of bounds or misaligned, and starts memory as rubbish.
"""

import contextlib

import jax.numpy as jnp
import numpy as np

from jaxtree.kernels.hopper import THREADS

active = []  # which threads are running, innermost last


def binary(operation):
    def apply(left, right):
        right = right.value if isinstance(right, Word) else np.array([right], left.value.dtype)
        assert left.value.dtype == right.dtype
        return Word(operation(left.value, right))

    return apply


class Word:
    def __init__(self, value):
        self.value = value

    __add__, __sub__, __mul__ = map(binary, (np.add, np.subtract, np.multiply))
    __floordiv__, __mod__ = map(binary, (np.floor_divide, np.mod))
    __and__, __or__, __xor__ = map(binary, (np.bitwise_and, np.bitwise_or, np.bitwise_xor))
    __lshift__, __rshift__ = map(binary, (np.left_shift, np.right_shift))
    __gt__, differs_from, at_most = map(binary, (np.greater, np.not_equal, np.minimum))
    is_below_unsigned = binary(lambda left, right: left.view(np.uint32) < right.view(np.uint32))

    def widened(self, bits=64):
        return Word(self.value.view(f"u{self.value.itemsize}").astype(f"i{bits // 8}"))

    def choose(self, if_true, if_false):
        return Word(np.where(self.value, if_true.value, if_false.value))

    def of_active(self):
        return np.broadcast_to(self.value, active[-1].shape)[active[-1]]


class Memory:
    def __init__(self, array):
        self.item_bytes, self.words = array.itemsize, array.reshape(-1).view(np.int32)

    def places(self, index, count):
        first = index.of_active().astype(np.int64) * self.item_bytes
        assert (first >= 0).all() and (first % min(16, 4 * count) == 0).all()
        return first // 4 + np.arange(count)[:, None]

    def load(self, index, count=1):
        found = np.zeros((count, len(active[-1])), np.int32)
        found[:, active[-1]] = self.words[self.places(index, count)]
        return [Word(own) for own in found]

    def store(self, index, *words):
        self.words[self.places(index, len(words))] = [word.of_active() for word in words]

    def add(self, index, word):
        before = np.zeros(len(active[-1]), np.int32)
        turns = zip(
            np.flatnonzero(active[-1]), self.places(index, 1)[0], word.of_active(), strict=True
        )
        with np.errstate(over="ignore"):
            for thread, place, amount in turns:
                before[thread] = self.words[place]
                self.words[place] += amount
        return Word(before)

    def in_words(self):
        return Memory(self.words)


def constant(number):
    return Word(np.array([number], np.int32))


@contextlib.contextmanager
def when(condition):
    active.append(active[-1] & condition.value)
    try:
        yield
    finally:
        active.pop()


def repeat_while(goes_on, step, state):
    while ((is_on := goes_on(*state)).value & active[-1]).any():
        with when(is_on):
            state = [*map(is_on.choose, step(*state), state)]
    return state


def launch(program, inputs, outputs, *, blocks, threads=THREADS, shared_words=0):
    results = [np.full(own.shape, 77, own.dtype) for own in outputs]
    active[:] = [np.ones(threads, bool)]
    for block in range(blocks):
        shared = [np.full(shared_words, 77, np.int32)] if shared_words else []
        memories = map(Memory, [*map(np.asarray, inputs), *results, *shared])
        program(constant(block), Word(np.arange(threads, dtype=np.int32)), *memories)
    return [jnp.asarray(own) for own in results]


STAND_INS = {
    "constant": constant,
    "when": when,
    "repeat_while": repeat_while,
    "wait_for_block": lambda: None,
    "launch": launch,
}

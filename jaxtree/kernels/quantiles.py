"""The weighted quantile of every suffix of some runs, and the sums below it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Int32, Int64

from jaxtree.kernels.blocks import (
    block_dividing,
    for_blocks,
    item_at,
    positions,
    put,
    put_window,
    take,
)
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.sorting import entry_code, entry_row, pack_entry
from jaxtree.kernels.tuning import Tuning

# Past this many steps an item, the weights are so uneven that walking could take quadratic time.
MOST_STEPS_AN_ITEM = 32


class Items(NamedTuple):
    """In runs, and by value within each. An item's place here is its rank."""

    start: Int32[Array, " items"]  # of its run
    stop: Int32[Array, " items"]
    weight: Int64[Array, " items"] | None  # at least 1; None where all weigh 1
    amount: Int64[Array, " items"]
    length: Array  # any further items are in no run


class Quantiles(NamedTuple):
    rank: Int32[Array, " items"]
    weight_below: Int64[Array, " items"]
    amount_below: Int64[Array, " items"]


def suffix_quantiles(
    items: Items, ranks: Int32[Array, " items"], masses: Int64[Array, " items"], tuning: Tuning
) -> Quantiles:
    """`ranks` lists each run's items in another order.

    Of the items from each position to the end of its run, this finds the highest that has no more
    than that position's mass below it. The mass must be less than their whole weight.
    """
    if not tuning.is_scalar:
        return _bit_by_bit(items, ranks, masses, tuning)
    found, is_done = _by_unlinking(items, ranks, masses, tuning)
    if items.weight is None:
        return found
    return lax.cond(is_done, lambda: found, lambda: _bit_by_bit(items, ranks, masses, tuning))


def _bit_by_bit(items: Items, ranks: Array, masses: Array, tuning: Tuning) -> Quantiles:
    """A wavelet matrix: for each bit of the rank, a stable partition and running sums."""
    here = positions(0, len(ranks))
    is_live = here < items.length
    bits = 32 - lax.clz(jnp.where(is_live, items.stop - items.start - 1, 0).max())
    Descent = tuple[Array, tuple[Array, Array], Quantiles]

    def descend(step: Array, state: Descent) -> Descent:
        entries, span, found = state
        bit = jnp.where(step < bits, 1 << (bits - 1 - step).clip(0), 0)
        is_low = is_live & (entry_code(entries) & bit == 0)
        weight, amount = take((items.weight, items.amount), entry_row(entries))
        own = is_low.astype(jnp.int32), is_low * amount, None if weight is None else is_low * weight
        sums = jax.tree.map(lambda each: jnp.pad(each, (1, 0)), running_sums(own, tuning))
        lows, (first, last) = sums[0], (take(sums, end) for end in span)
        low_weight = last[0] - first[0] if weight is None else last[2] - first[2]
        is_high = (found.weight_below + low_weight <= masses) & (bit > 0)
        found = Quantiles(
            found.rank + is_high * bit,
            found.weight_below + is_high * low_weight,
            found.amount_below + is_high * (last[1] - first[1]),
        )

        def moved(is_high: Array, place: Array, lows_before: Array) -> Array:
            return jnp.where(is_high, lows[-1] + place - lows_before, lows_before)

        span = moved(is_high, span[0], first[0]), moved(is_high, span[1], last[0])
        return put(entries, moved(~is_low, here, lows[:-1]), entries), span, found

    zeros = jnp.zeros(len(ranks), jnp.int64)
    entries = pack_entry(ranks - items.start, ranks)
    start = entries, (here, items.stop), Quantiles(items.start, zeros, zeros)
    return for_blocks(bits, 1, descend, start)[2]


class _Walk(NamedTuple):
    """Ranks count from 1 in the list, so that it has a spare item at each end.

    The numbers are packed into few arrays: past 8 kernels, XLA runs this loop 20 times slower.
    """

    state: Int64[Array, " 5"]  # the position, the steps left, and the pointer's `Quantiles`
    # Read a step ahead, or XLA would copy the list at every step: the items before and after the
    # one that leaves next, and before and after the pointer's.
    neighbours: Int32[Array, " 4"]
    links: Int32[Array, " 2*(items+2)"]
    found: Int64[Array, "items 3"]


def _by_unlinking(
    items: Items, ranks: Array, masses: Array, tuning: Tuning
) -> tuple[Quantiles, Array]:
    """A native loop takes the items out of a sorted list one by one, while a pointer keeps to the
    quantile. Also says whether it finished.
    """
    size = block_dividing(len(ranks), tuning.most_block_rows)

    def link(first: Array, links: Array) -> Array:
        cell = positions(2 * first, 2 * size)
        return put_window(links, 2 * first, (cell >> 1) + 2 * (cell & 1) - 1)

    def neighbours(links: Array, state: Array) -> Array:
        around = item_at(ranks, state[0]), state[2]
        return jnp.stack([item_at(links, 2 * rank + side) for rank in around for side in (2, 3)])

    def weight_of(rank: Array) -> Array | int:
        return 1 if items.weight is None else item_at(items.weight, rank)

    def step(walk: _Walk) -> _Walk:
        """Move the pointer by one item; or, once it is in place, take the next item out."""
        position, steps_left, rank, weight, amount = (walk.state[i] for i in range(5))
        before, after, lower, higher = (walk.neighbours[i] for i in range(4))
        mass, leaving = item_at(masses, position), item_at(ranks, position)
        falls, rises = weight > mass, weight + weight_of(rank) <= mass
        leaves = ~(falls | rises)
        passed = jnp.where(leaves, leaving, jnp.where(falls, lower - 1, rank))
        sign = jnp.where(rises, 1, jnp.where(falls | (leaving < rank), -1, 0))
        pointer = Quantiles(
            jnp.where(falls, lower - 1, jnp.where(rises | (leaving == rank), higher - 1, rank)),
            weight + sign * weight_of(passed),
            amount + sign * item_at(items.amount, passed),
        )
        links = walk.links
        for cell, other in ((2 * before + 1, after), (2 * after, before)):
            links = put_window(links, cell, jnp.where(leaves, other, leaving + 1)[None])
        found = put_window(walk.found, position, walk.state[None, 2:])
        state = jnp.stack([position + leaves, steps_left - 1, *pointer])
        return _Walk(state, neighbours(links, state), links, found)

    links = for_blocks(
        items.length + 2, size, link, lax.empty((2 * (len(ranks) + 2 * size),), jnp.int32)
    )
    state = jnp.zeros(5, jnp.int64).at[1].set(MOST_STEPS_AN_ITEM * items.length.astype(jnp.int64))
    start = _Walk(state, neighbours(links, state), links, lax.empty((len(ranks), 3), jnp.int64))
    end = lax.while_loop(
        lambda own: (own.state[0] < items.length) & (own.state[1] > 0), step, start
    )
    rank, weight, amount = end.found.T
    return Quantiles(rank.astype(jnp.int32), weight, amount), end.state[0] == items.length

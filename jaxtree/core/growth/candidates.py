"""How candidate splits are ranked and tied.

A candidate's merit is its gain as a share of the node's risk, in fixed point. Its last bit says
whether gaps go left, so one integer carries both through every reduction.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Int64, UInt32

from jaxtree.kernels.blocks import AnyArray, positions, put, take
from jaxtree.kernels.ordering import magnitude_bits
from jaxtree.kernels.segments import identity

NO_CUT = 0
TIE_SHARE = 1e-11
TIE = int(TIE_SHARE * 2**50)


class Candidate(NamedTuple):
    merit: Int64[Array, "..."]
    feature: Array
    low: Array  # the highest code that goes left
    high: Array  # the lowest code that goes right, among the node's own rows

    @property
    def gaps_go_left(self) -> AnyArray:
        return self.merit & 1 == 1

    def packed(self) -> Int64[Array, "... 4"]:
        return jnp.stack(jnp.broadcast_arrays(*self), axis=-1, dtype=jnp.int64)


class BestCuts(NamedTuple):
    """Each node's best cut so far. Only `offer` replaces one, so a set never outlives its cut."""

    packed: Int64[Array, "nodes 4"]
    level_set: UInt32[Array, "nodes words"]


class Leader(NamedTuple):
    """The best of the features at one position of the sorted scan."""

    merit: Array
    feature: Array  # as a lane, since lanes keep the features' order


def unpacked(table: AnyArray) -> Candidate:
    others = (table[..., field].astype(np.int32) for field in (1, 2, 3))
    return Candidate._make((table[..., 0], *others))


def candidates_at(table: Array, index: Array) -> Candidate:
    """Field by field, so that the fields that go unused are never read."""
    merit, *others = (take(table.ravel(), 4 * index.astype(int) + field) for field in range(4))
    return Candidate(merit, *(field.astype(jnp.int32) for field in others))


def as_merit(share: Array, is_allowed: Array | bool, gaps_go_left: Array | bool) -> Array:
    """Floats from 4 to 8 are evenly spaced, so their bits are a fixed-point number."""
    bits = jnp.clip(magnitude_bits(share + 4), *np.array([4.0, 6.0]).view(np.int64))
    return jnp.where(is_allowed, bits & -2 | jnp.asarray(gaps_go_left, jnp.int64), NO_CUT)


def demoted(merit: Array, tier: Array) -> Array:
    """Below every merit of a lower tier, for tiers up to 256."""
    return jnp.where(merit == NO_CUT, NO_CUT, merit - (tier.astype(jnp.int64) << 52))


def favoured(merit: Array, rank: Array) -> Array:
    """Above any tied merit of a lower rank, for ranks below 256, and by under 1e-8 of the risk."""
    return jnp.where(merit == NO_CUT, NO_CUT, merit + rank.astype(jnp.int64) * (2 * TIE))


def is_first_tier(merit: np.ndarray) -> np.ndarray:
    """Whether it is a cut that was neither demoted nor discounted below zero."""
    return merit >= np.float64(4).view(np.int64)


def may_be_beaten(merit: Array, tier: Array) -> Array:
    """Whether any cut of that tier could be as good."""
    return demoted(as_merit(jnp.float64(2), True, True), tier) >= merit


def discounted(merit: Array, share: Array) -> Array:
    """Less a share of at most 1, which keeps it within its tier."""
    amount = (jnp.minimum(share, 1) * 2.0**50).astype(jnp.int64) & -2
    return jnp.where(merit == NO_CUT, NO_CUT, merit - amount)


def beats(new: Candidate, old: Candidate) -> Array:
    """Among tied candidates the lowest feature wins, and then the one that was found first."""
    margin = jnp.where(new.feature < old.feature, -TIE, TIE)
    return (new.merit > old.merit + margin) & (new.merit != NO_CUT)


def first_tied_for_best(merit: Array, rank: Array, axis: int) -> Array:
    """The lowest `rank` along `axis` among those tied with the highest merit."""
    is_tied = merit >= merit.max(axis, keepdims=True) - TIE
    return jnp.where(is_tied, rank, identity("min", rank.dtype)).min(axis)


def best_of_features[Ranked: (Candidate, Leader)](candidates: Ranked) -> Ranked:
    """Reduce the leading axis, whose features must not decrease."""
    count = len(candidates.merit)
    if count == 1:
        return jax.tree.map(lambda array: array[0], candidates)
    winner = first_tied_for_best(candidates.merit, positions(0, count)[:, None], 0)
    column = positions(0, len(winner))
    return jax.tree.map(
        lambda array: take(jnp.broadcast_to(array, candidates.merit.shape), winner, column),
        candidates,
    )


def offer(best: BestCuts, node: Array, candidates: Candidate) -> tuple[BestCuts, Array]:
    """Keep the candidates that beat their nodes' best so far, and say which did.

    A winner starts with an empty set of levels. A node of -1 offers nothing.
    """
    wins = (node >= 0) & beats(candidates, candidates_at(best.packed, node))
    winners = BestCuts(candidates.packed(), jnp.uint32(0))
    return put(best, jnp.where(wins, node, -1), winners), wins

"""Under `max_features`, visiting only the lanes that each row's node has drawn."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Int32

from jaxtree.core.growth.cuts import CutContext
from jaxtree.core.growth.nodes import feature_draw
from jaxtree.kernels.blocks import State, for_blocks, put_window, window

Sums = TypeVar("Sums")

WORD = 32


def for_drawn_lanes(
    visit: Callable[[State, Array, Array, Sums], tuple[State, Sums]],
    state: State,
    carried: Sums,
    context: CutContext,
    features: Int32[Array, " lanes"],
    is_wanted: Bool[Array, " rows"],
    wants_drawn: Array,
) -> tuple[State, Sums]:
    """`visit(state, each row's lane, whether it has one, carried)`, with lanes in rising order.

    The wanted rows get their node's drawn lanes, or else all the others. `carried` has an item
    for each lane. A node meets the same items in every block, in the same order.
    """
    size = min(WORD, len(features))

    def visit_word(first: Array, both: tuple[State, Sums]) -> tuple[State, Sums]:
        def mark(bit: Array, mask: Array) -> Array:
            draw = feature_draw(jnp.asarray(context.seed), window(features, first + bit, 1))
            is_marked = (draw <= jnp.asarray(context.last_drawn)) == wants_drawn
            return mask | (is_marked & is_wanted).astype(jnp.uint32) << bit.astype(jnp.uint32)

        def visit_lowest(turn: Array, each: tuple[State, Sums, Array]) -> tuple[State, Sums, Array]:
            state, carried, mask = each
            rest = mask & (mask - 1)
            lane = first + (WORD - 1) - lax.clz(mask ^ rest).astype(jnp.int32)
            own = jax.tree.map(lambda item: item[0], window(carried, first + turn, 1))
            state, own = visit(state, jnp.maximum(lane, first), mask != 0, own)
            own = jax.tree.map(lambda item: item[None], own)
            return state, put_window(carried, first + turn, own), rest

        count = jnp.minimum(size, len(features) - first) * is_wanted.any()
        mask = for_blocks(count, 1, mark, jnp.zeros(len(is_wanted), jnp.uint32))
        return for_blocks(lax.population_count(mask).max(), 1, visit_lowest, (*both, mask))[:2]

    return for_blocks(len(features), size, visit_word, (state, carried), len(features))

"""Loops over fixed-size blocks: shapes stay static, while the work follows a traced count."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import custom_vmap
from jax.typing import ArrayLike

AnyArray = Array | np.ndarray  # on a device, or on the host


def bucket(size: int, smallest: int = 1024, finely_above: int = 1 << 20) -> int:
    """Round `size` up to one of a few capacities, so that similar sizes share compiled code.

    Powers of two, then eight steps an octave from where padding costs real memory.
    """
    power = 1 << (max(size, smallest) - 1).bit_length()
    return power if power <= finely_above else round_up(size, power // 16)


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def block_dividing(capacity: int, most: int) -> int:
    """`capacity`, halved until it is at most `most`."""
    while capacity > most and capacity % 2 == 0:
        capacity //= 2
    return capacity


def power_below(number: int) -> int:
    return 1 << (max(number, 1).bit_length() - 1)


@custom_vmap
def most_in_batch(count: Array) -> Array:
    """`count`; or under `vmap`, the largest of them all.

    A loop whose length differs within a batch copies its whole state at every step. With this
    length it does not, but its body must then do no harm past a member's own end.
    """
    return count


@most_in_batch.def_vmap
def _most_of_members(_: int, is_batched: list[bool], counts: Array) -> tuple[Array, bool]:
    return most_in_batch(counts.max(0) if is_batched[0] else counts), False


def for_blocks[State](
    stop: ArrayLike,
    size: int,
    body: Callable[[Array, State], State],
    state: State,
    most: int | None = None,
) -> State:
    """Run `body(first, state)` for first = 0, size, ... below `stop`, which is at most `most`.

    The body must do no harm past `stop`: a batch runs as long as its longest member, and a lone
    block always runs, which spares an accelerator's host from waiting to see whether it should.
    """
    if most is not None and most <= size:
        return body(jnp.int32(0), state)
    if not isinstance(stop, int):
        stop = most_in_batch(jnp.asarray(stop, jnp.int32))
    return lax.while_loop(
        lambda carried: carried[0] < stop,
        lambda carried: (carried[0] + size, body(*carried)),
        (jnp.int32(0), state),
    )[1]


def positions(first: ArrayLike, size: int) -> Array:
    return lax.iota(jnp.int32, size) + first


def window[State](arrays: State, first: ArrayLike, size: int) -> State:
    """`size` items from `first` of each array. XLA shifts a window that runs past the end."""
    return jax.tree.map(
        lambda array: lax.dynamic_slice_in_dim(array, first, size, allow_negative_indices=False),
        arrays,
    )


def item_at(array: Array, index: Array | int, axis: int = 0) -> Array:
    return lax.dynamic_index_in_dim(array, index, axis, False, allow_negative_indices=False)


def put_window[State](arrays: State, first: ArrayLike, values: State) -> State:
    return jax.tree.map(
        lambda array, value: lax.dynamic_update_slice_in_dim(
            array, value.astype(array.dtype), first, 0, allow_negative_indices=False
        ),
        arrays,
        values,
    )


def take[State](arrays: State, *index: ArrayLike) -> State:
    """Gather from each array. An index outside it reads the nearest end."""
    return jax.tree.map(
        lambda array: array.at[index].get(mode="clip", wrap_negative_indices=False), arrays
    )


def take_or(table: Array, index: Array, other: int) -> Array:
    """`table[index]`, or `other` for the index just past its end.

    XLA's GPU compiler fuses one form into what reads it, and in a batch only the other.
    """

    @custom_vmap
    def from_padded(table: Array, index: Array) -> Array:
        return take(jnp.pad(table, (0, 1), constant_values=other), index)

    def by_comparison(table: Array, index: Array) -> Array:
        return jnp.where(index < len(table), take(table, index), other)

    @from_padded.def_vmap
    def _(_size: int, is_batched: list[bool], *given: Array) -> tuple[Array, bool]:
        return jax.vmap(by_comparison, [0 if own else None for own in is_batched])(*given), True

    return from_padded(table, index)


def take_apart(array: Array, index: Array) -> Array:
    """`take` as a pass of its own. On a CPU, what is fused with a gather is not vectorised."""
    return lax.optimization_barrier(take(array, lax.optimization_barrier(index)))


def put[State](arrays: State, index: Array | tuple[Array, ...], values: State) -> State:
    """Scatter into each array. An index outside it, such as -1, writes nothing."""
    return jax.tree.map(
        lambda array, value: array.at[index].set(
            jnp.asarray(value).astype(array.dtype), mode="drop", wrap_negative_indices=False
        ),
        arrays,
        values,
    )


def where[State](condition: Array, chosen: State, otherwise: State) -> State:
    """`jnp.where` over pytrees, with `condition` along the leading axes."""
    return jax.tree.map(
        lambda left, right: jnp.where(along(condition, left), left, right), chosen, otherwise
    )


def along(leading: Array, like: Array | int) -> Array:
    """`leading` with axes appended, so that it broadcasts against `like` from the left."""
    return lax.expand_dims(leading, range(leading.ndim, jnp.ndim(like)))


def padded[State](
    arrays: State, size: int, fill: float = 0, axis: int = 0, dtype: np.dtype | None = None
) -> State:
    """NumPy arrays, made `size` long, and converted to `dtype` in the same pass."""

    def pad(array: np.ndarray) -> np.ndarray:
        shape = (*array.shape[:axis], size, *array.shape[axis + 1 :])
        result = np.full(shape, fill, array.dtype if dtype is None else dtype)
        result[(slice(None),) * axis + (slice(array.shape[axis]),)] = array
        return result

    return jax.tree.map(pad, arrays)

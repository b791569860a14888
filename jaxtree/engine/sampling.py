"""Bootstrap samples that depend on a tree's seed alone, wherever the rows lie."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxtree.engine.placement import Placement
from jaxtree.kernels.blocks import AnyArray, bucket, for_blocks, positions
from jaxtree.kernels.hashing import mix
from jaxtree.kernels.programs import program

MOST_DRAWS = 2**31 - 2**27
MOST_DRAWS_AT_ONCE = 1 << 22


class Bootstrap(NamedTuple):
    row_count: int
    draw_count: int
    # Where rows are drawn by weight: the share of it up to each row's end.
    ends: np.ndarray | None

    @classmethod
    def of(
        cls, row_count: int, weights: np.ndarray | None, max_samples: float | None
    ) -> "Bootstrap":
        """As in scikit-learn, a fractional `max_samples` is a share of the weight."""
        total, count = row_count if weights is None else weights.sum(), max_samples or row_count
        if not isinstance(count, int | np.integer):
            count = max(1, int(count * total))
        if count > MOST_DRAWS:
            raise ValueError(
                f"max_samples asks for {count:,} rows a tree, past the limit of {MOST_DRAWS:,}."
            )
        ends = None if weights is None else (running := np.cumsum(weights)) / running[-1]
        return cls(row_count, int(count), ends)

    def rows(self, seed: int) -> np.ndarray:
        """One tree's sample, with its repeats."""
        return _drawn(
            np.array([seed], np.uint32), np.arange(self.draw_count), self.row_count, self.ends
        )


class Sampler:
    """Counts each device's own rows in the samples."""

    def __init__(self, bootstrap: Bootstrap, placement: Placement) -> None:
        self._bootstrap, self._placement = bootstrap, placement
        self._is_in_numpy = placement.tuning.is_scalar and placement.mesh is None
        devices = [] if self._is_in_numpy else [share.device for share in placement.shares]
        self._ends = [jax.device_put(bootstrap.ends, device) for device in devices]

    def row_counts(self, seeds: list[int]) -> AnyArray:
        """int32 [seeds, slots], or [slots] for one seed."""
        (row_count, draw_count, _), placement = self._bootstrap, self._placement
        if self._is_in_numpy:
            rows = map(self._bootstrap.rows, seeds)
            counts = np.array(
                [np.bincount(own, minlength=placement.capacity) for own in rows], np.int32
            )
            return counts if len(seeds) > 1 else counts[0]
        size, blocks = min(bucket(draw_count), MOST_DRAWS_AT_ONCE), []
        for (device, start, stop), ends in zip(placement.shares, self._ends, strict=True):
            own = jax.device_put(np.array(seeds if len(seeds) > 1 else seeds[0], np.uint32), device)
            span = placement.first_row + start, placement.first_row + stop
            blocks.append(
                _counts(
                    own, span, row_count, draw_count, ends, size=size, capacity=placement.capacity
                )
            )
        return placement.join(blocks)


def _drawn[Values: (np.ndarray, Array)](
    seed: Values, turn: Values, row_count: Values | int, ends: Values | None
) -> Values:
    # One round would give every seed the same sequence, from another start.
    low = mix(seed, turn)
    share = (
        mix(low, seed).astype(np.float64) + (low >> 12).astype(np.float64) * 2.0**-20
    ) * 2.0**-32
    if ends is None:
        return (share * row_count).astype(np.int32)
    return share.__array_namespace__().searchsorted(ends, share, side="right").astype(np.int32)


@program()
def _counts(
    seeds: Array,
    span: tuple[Array, Array],
    row_count: Array,
    draw_count: Array,
    ends: Array | None,
    *,
    size: int,
    capacity: int,
) -> Array:
    def count(seed: Array) -> Array:
        def add(first: Array, counts: Array) -> Array:
            turn = positions(first, size)
            row = _drawn(seed, turn, row_count, ends)
            is_own = (turn < draw_count) & (row >= span[0]) & (row < span[1])
            return counts.at[jnp.where(is_own, row - span[0], capacity)].add(1, mode="drop")

        return for_blocks(draw_count, size, add, jnp.zeros(capacity, jnp.int32))

    return jax.vmap(count)(seeds) if seeds.ndim else count(seeds)

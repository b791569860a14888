"""Running sums over rows in falling order of score, and the corners of the curve they trace."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.optimize import isotonic_regression

from jaxtree.kernels.blocks import AnyArray, bucket, positions, take
from jaxtree.kernels.ordering import ordered_bits
from jaxtree.kernels.programs import MEDIUM, program
from jaxtree.kernels.sorting import sort_keys

THINNING_ROUNDS = 32


class Curve(NamedTuple):
    """Point k holds the sums over the rows that score at least `scores[k - 1]`; point 0, none.

    Rows with equal scores are never parted. A NumPy curve has each score once. A JAX curve keeps
    its shape static by repeating the point for every row of a tie.
    """

    scores: AnyArray
    sums: tuple[AnyArray, ...]


def class_curve(scores: AnyArray, is_positive: AnyArray, weights: AnyArray | None) -> Curve:
    """The sums are (false positives, true positives): exact counts if `weights` is None."""
    if isinstance(scores, Array):
        return _class_curve_on_device(scores, is_positive, weights)
    if weights is not None:
        positives = weights * is_positive
        return summed_curve(scores, (weights - positives, positives))
    # Sorting values is several times faster than finding their order, so sort all the scores, and
    # then place the rarer class among them.
    rising = np.sort(scores)
    starts = np.flatnonzero(np.concatenate([[True], rising[1:] != rising[:-1], [True]]))
    distinct = rising if len(starts) > len(rising) else rising[starts[:-1]]
    is_rare = 2 * np.count_nonzero(is_positive) <= len(scores)
    chosen = np.sort(scores.compress(is_positive if is_rare else ~is_positive))
    rare = np.bincount(len(distinct) - distinct.searchsorted(chosen), minlength=len(starts))
    rare.cumsum(out=rare)
    common = len(scores) - starts[::-1]
    common -= rare
    return Curve(distinct[::-1], (common, rare) if is_rare else (rare, common))


def row_curves(scores: AnyArray, is_positive: AnyArray) -> tuple[AnyArray, AnyArray]:
    """The sums of a `class_curve` along each row of a table, whose ties repeat a point."""
    xp, width = scores.__array_namespace__(), scores.shape[1]
    keys = _comparable(scores)
    order = xp.argsort(keys, axis=1)[:, ::-1]
    falling = xp.take_along_axis(keys, order, axis=1)
    is_tied = xp.pad(falling[:, 1:] == falling[:, :-1], ((0, 0), (1, 1)))
    # A point inside a tie repeats the one before the tie.
    ends = xp.where(is_tied, 0, xp.arange(width + 1))
    flagged = lax.cummax(ends, 1) if isinstance(ends, Array) else np.maximum.accumulate(ends, 1)
    caught = xp.take_along_axis(is_positive, order, axis=1).cumsum(1)
    caught = xp.take_along_axis(xp.pad(caught, ((0, 0), (1, 0))), flagged, axis=1)
    return flagged - caught, caught


def summed_curve(scores: AnyArray, values: tuple[AnyArray, ...]) -> Curve:
    if isinstance(scores, Array):
        return _summed_curve_on_device(scores, values)
    order = np.argsort(scores)[::-1]
    falling = scores[order]
    ends = np.flatnonzero(np.append(falling[1:] != falling[:-1], True))
    sums = tuple(np.concatenate([[0], value[order].cumsum()[ends]]) for value in values)
    return Curve(falling[ends], sums)


def is_distinct(curve: Curve) -> AnyArray:
    """Marks point 0 and the last point of each tie, whose next lower score is `scores[k]`."""
    xp = curve.scores.__array_namespace__()
    keys = _comparable(curve.scores)
    edge = xp.ones(1, dtype=bool)
    return xp.concatenate([edge, keys[1:] != keys[:-1], edge])


def select[State](is_kept: AnyArray, arrays: State) -> State:
    """The marked rows of each array in a pytree. JAX's own masking would go through the host."""
    if isinstance(is_kept, Array):
        return take(arrays, jnp.flatnonzero(is_kept, size=int(is_kept.sum())))
    places = np.flatnonzero(is_kept)
    return jax.tree.map(lambda array: array[places], arrays)


def hull_corners(curve: Curve, point_count: int, *, upper: bool) -> tuple[np.ndarray, ...]:
    """(places, x, y) of the corners of one side of the convex hull of the first points.

    The sums, x and y, must never fall. Any linear function of them is least at a corner.
    """
    if isinstance(curve.scores, Array):
        is_kept, count = _thin_on_device(curve, point_count, upper=upper)
        found = jax.device_get(_kept_points(curve, is_kept, size=bucket(int(count))))
        places, x, y = (values[: int(count)] for values in found)
    else:
        x, y = (sums[:point_count] for sums in curve.sums)
        places = _turns(x, y) if upper else _turns(y, x)
        x, y = x[places], y[places]
    rises = np.diff(y)
    lengths = np.diff(x) + rises
    steps = np.flatnonzero(lengths)
    if len(steps) == 0:
        return places[:1], x[:1], y[:1]
    # Pooling neighbouring steps until their slopes are in order traces the hull, in linear time.
    slopes = rises[steps] / lengths[steps]
    blocks = isotonic_regression(slopes, weights=lengths[steps], increasing=not upper).blocks
    corners = np.append(0, steps[blocks[1:] - 1] + 1)
    return places[corners], x[corners], y[corners]


def _turns(across: AnyArray, up: AnyArray) -> np.ndarray:
    """The ends, and the points reached by a step up and not left by a step straight up."""
    is_turn = np.ones(len(up), bool)
    is_turn[1:-1] = (up[1:-1] != up[:-2]) & ((across[2:] != across[1:-1]) | (up[2:] == up[1:-1]))
    return np.flatnonzero(is_turn)


def _comparable(scores: AnyArray) -> AnyArray:
    if isinstance(scores, Array) and jnp.issubdtype(scores.dtype, jnp.floating):
        return ordered_bits(scores)
    if isinstance(scores, Array) and scores.dtype == bool:
        return scores.astype(jnp.int8)
    return scores


@program(MEDIUM, spreads=True)
def _class_curve_on_device(scores: Array, is_positive: Array, weights: Array | None) -> Curve:
    weight = 1 if weights is None else weights.astype(float)
    is_positive = is_positive.astype(bool)
    return _summed_curve_on_device(scores, (~is_positive * weight, is_positive * weight))


@program(MEDIUM, spreads=True)
def _summed_curve_on_device(scores: Array, values: tuple[Array, ...]) -> Curve:
    order = sort_keys(~_comparable(scores))[1]
    falling = take(scores, order)
    points = positions(0, len(scores) + 1)
    tie_end = lax.cummin(
        jnp.where(is_distinct(Curve(falling, ())), points, len(scores)), reverse=True
    )
    sums = tuple(jnp.pad(value.cumsum(), (1, 0)) for value in take(values, order))
    return Curve(falling, take(sums, tie_end))


@program(MEDIUM, spreads=True)
def _thin_on_device(curve: Curve, point_count: Array, *, upper: bool) -> tuple[Array, Array]:
    """Drop, round after round, the points that lie inside the chord between their neighbours."""
    x, y = curve.sums if upper else curve.sums[::-1]
    points = positions(0, len(x))

    def thin(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        is_kept, _, rounds = state
        before = jnp.roll(lax.cummax(jnp.where(is_kept, points, 0)), 1)
        after = jnp.roll(lax.cummin(jnp.where(is_kept, points, len(x)), reverse=True), -1)
        (x0, y0), (x1, y1) = take((x, y), before), take((x, y), after)
        is_inside = (y - y0) * (x1 - x) <= (y1 - y) * (x - x0)
        # Where rounding has made two points equal, each would vouch for dropping the other.
        is_first_twin = (x == x1) & (y == y1) & ((x != x0) | (y != y0))
        is_dropped = is_kept & is_inside & ~is_first_twin & (points > 0) & (after < len(x))
        is_dropped &= points < len(x) - 1
        return is_kept & ~is_dropped, is_dropped.any(), rounds + 1

    is_kept = lax.while_loop(
        lambda state: state[1] & (state[2] < THINNING_ROUNDS),
        thin,
        (jnp.asarray(is_distinct(curve)) & (points < point_count), jnp.bool(True), jnp.int32(0)),
    )[0]
    return is_kept, is_kept.sum()


@program(spreads=True)
def _kept_points(curve: Curve, is_kept: Array, *, size: int) -> tuple[AnyArray, ...]:
    places = jnp.flatnonzero(is_kept, size=size)
    return places, *take(curve.sums, places)

"""Dealing rows into folds, class by class."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh

from jaxtree.engine.dataset import Dataset
from jaxtree.engine.placement import AXIS, BY_ROW, EVERYWHERE, on_mesh
from jaxtree.kernels.blocks import AnyArray, put
from jaxtree.kernels.coding import code_type
from jaxtree.kernels.hashing import mix
from jaxtree.kernels.programs import MEDIUM, program
from jaxtree.kernels.sorting import entry_code, entry_row, entry_sorter
from jaxtree.kernels.tuning import Tuning

MOST_ROWS_DEALT_IN_NUMPY = 1 << 17  # in milliseconds, where compiling takes most of a second


def number_folds(dataset: Dataset, is_dealt: Array, count: int, *, shuffle: bool) -> AnyArray:
    """The fold that holds out each slot's row, or -1 where it is not dealt."""
    classes, placement = dataset.strata, dataset.placement
    strata = 1 if classes is None else len(classes)
    labels = None if classes is None else placement.place(dataset.y, code_type(strata))
    mesh, tuning = placement.mesh, placement.tuning
    if mesh is not None or not tuning.is_scalar or len(is_dealt) > MOST_ROWS_DEALT_IN_NUMPY:
        return _on_devices(
            labels, is_dealt, count, shuffle=shuffle, strata=strata, mesh=mesh, tuning=tuning
        )
    stratum = np.where(is_dealt, 0 if labels is None else np.asarray(labels, np.int16), strata)
    row, numbers = np.argsort(stratum, stable=True), np.empty(len(stratum), np.int32)
    numbers[row] = _folds_in_order(stratum[row], row, count, strata, shuffle)
    return numbers


@program(MEDIUM)
def _on_devices(
    labels: Array | None,
    is_dealt: Array,
    count: int,
    *,
    shuffle: bool,
    strata: int,
    mesh: Mesh | None,
    tuning: Tuning,
) -> Array:
    def number(labels: Array | None, is_dealt: Array, count: Array) -> Array:
        stratum = jnp.where(is_dealt, 0 if labels is None else labels, jnp.int32(strata))
        entries = entry_sorter(None, strata + 1, 1, tuning)(stratum)
        row, count = entry_row(entries), count.astype(jnp.int32)
        fold = _folds_in_order(entry_code(entries), row, count, strata, shuffle)
        numbers = put(jnp.empty(len(row), jnp.int32), row, fold)
        return numbers if mesh is None else numbers.reshape(mesh.size, -1)[lax.axis_index(AXIS)]

    return on_mesh(mesh, number, EVERYWHERE, BY_ROW)(labels, is_dealt, count)


def _folds_in_order[Values: (np.ndarray, Array)](
    stratum: Values, row: Values, count: Values | int, strata: int, shuffle: bool
) -> Values:
    """For rows in order of class. Those that are not dealt come last, in the stratum `strata`."""
    xp = row.__array_namespace__()
    bounds = xp.searchsorted(stratum, xp.arange(strata + 1)).astype(np.int32)
    own = xp.minimum(stratum, strata - 1)
    fold = _shuffled(own, bounds, count) if shuffle else _unshuffled(own, row, bounds, count)
    return xp.where(stratum < strata, fold, -1)


def _shuffled[Values: (np.ndarray, Array)](
    stratum: Values, bounds: Values, count: Values | int
) -> Values:
    """Each whole run of `count` rows of a class goes to all the folds, from a random first one.

    The rows left over are dealt in turn, which keeps the folds' sizes even.
    """
    xp = stratum.__array_namespace__()
    place = xp.arange(len(stratum), dtype=np.int32)
    run_start = place - (place - bounds[stratum]) % count
    is_whole = run_start + count <= bounds[stratum + 1]
    turn = is_whole * (mix(xp.zeros(1, np.uint32), run_start) >> 8).astype(np.int32)
    return (place + turn) % count


def _unshuffled[Values: (np.ndarray, Array)](
    stratum: Values, row: Values, bounds: Values, count: Values | int
) -> Values:
    """`KFold` and `StratifiedKFold`'s folds.

    They line the classes up by first appearance and deal them out to settle each fold's share of
    each class. A class's rows then fill those shares in order.
    """
    xp = stratum.__array_namespace__()
    sizes, first_rows = xp.diff(bounds), row[xp.minimum(bounds[:-1], len(row) - 1)]
    dealt_before = xp.where(first_rows < first_rows[:, None], sizes, 0).sum(1, dtype=np.int32)
    share, extra, first = sizes // count, sizes % count, dealt_before % count
    wrapped = xp.maximum(first + extra - count, 0)
    rank, fold = xp.arange(len(row), dtype=np.int32) - bounds[stratum], xp.zeros_like(row)
    runs = (
        (wrapped, share + 1),
        (first - wrapped, share),
        (extra - wrapped, share + 1),
        (sizes, share),
    )
    for lengths, shares in runs:  # of folds that have equal shares
        length, size = lengths[stratum], shares[stratum]
        passed = xp.where(size > 0, xp.minimum(rank // xp.maximum(size, 1), length), length)
        fold += xp.where(rank >= 0, passed, 0)
        rank = xp.where(passed < length, -1, rank - length * size)
    return fold

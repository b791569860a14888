"""The strength of shrinkage that predicts the held-out rows best, for every alpha at once.

The held-out loss is a smooth function of log strength. It is summed exactly at a few dozen
Chebyshev points, from the tallies that the search already has, and optax then descends the
polynomial through those. Descending the sums themselves would revisit every node at every step.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import chebyshev

from jaxtree.engine.subtrees import shrunk_values
from jaxtree.kernels.blocks import bucket, padded
from jaxtree.kernels.devices import host_device
from jaxtree.kernels.programs import program
from jaxtree.search.fold_trees import FoldTree
from jaxtree.search.grid_leaves import GridLeaves, strength_pieces
from jaxtree.search.row_scores import sums_over_rows
from jaxtree.search.scoring import CLASS_SCORERS, REGRESSION_SCORERS, own_loss
from jaxtree.search.setup import Search

POINTS = 32
STEPS = 200
WEAKEST_IN_ROWS = 1e-2
STRONGEST_IN_TABLES = 10.0


def fit_strengths(search: Search, folds: list[tuple[FoldTree, GridLeaves]]) -> np.ndarray:
    root = folds[0][0].tree
    weight = root.weighted_n_node_samples[0]
    low, high = np.log(
        [WEAKEST_IN_ROWS * weight / root.n_node_samples[0], STRONGEST_IN_TABLES * weight]
    )

    def strength_at(point: np.ndarray) -> np.ndarray:
        return np.exp(low + (point + 1) / 2 * (high - low))

    points = chebyshev.chebpts2(POINTS)
    losses = np.zeros((folds[0][1].grid_size, POINTS))
    for fold, leaves in folds:
        for piece in strength_pieces(fold.tree, POINTS):
            values = shrunk_values(fold.tree, strength_at(points[piece]))
            losses[:, piece] += _held_out_losses(search, fold, leaves, values)
    spread = np.ptp(losses, axis=1, keepdims=True)
    is_flat = spread <= 1e-9 * losses.max(axis=1, keepdims=True)
    scaled = (losses - losses.min(axis=1, keepdims=True)) / np.where(is_flat, np.inf, spread)
    start = padded(
        (chebyshev.chebfit(points, scaled.T, POINTS - 1).T, points[scaled.argmin(1)]),
        bucket(len(losses), 256),
    )
    with jax.enable_x64(True), jax.default_device(host_device()):
        found = np.asarray(_descend(*start))[: len(losses)]
    return np.where(is_flat[:, 0], 0.0, strength_at(found))


def _held_out_losses(
    search: Search, fold: FoldTree, leaves: GridLeaves, values: np.ndarray
) -> np.ndarray:
    """[grid, strengths], from the tree's values at each strength."""
    if (loss := own_loss(search.recipe)) is not None:

        def amounts(
            _: np.ndarray, value: np.ndarray, y: np.ndarray, weight: np.ndarray
        ) -> np.ndarray:
            return np.stack([weight * loss.of_rows(y, own) for own in value.swapaxes(0, 1)], 1)

        by_node = leaves._replace(table=values.swapaxes(0, 1))
        return sums_over_rows(search, amounts, fold, "test", by_node)[0]
    is_numeric = search.recipe.classes is None
    scorer = (
        REGRESSION_SCORERS["neg_mean_squared_error"]
        if is_numeric
        else CLASS_SCORERS["neg_log_loss"]
    )
    each = fold.by_output(values[:, leaves.node], "test")
    return sum(
        (
            leaves.sums(scorer.amounts(value, tally[leaves.node], None)[..., 0].T)
            for value, tally in each
        ),
        np.zeros(()),
    )


@program()
def _descend(coefficients: Array, start: Array) -> Array:
    import optax  # slow to import, and needed only here

    def loss(angle: Array) -> Array:  # a point is the cosine of its angle, so it stays in range
        return (coefficients * jnp.cos(angle[:, None] * jnp.arange(POINTS))).sum()

    optimiser = optax.adam(optax.cosine_decay_schedule(0.02, STEPS))

    def step(_: Any, state: tuple[Any, Any]) -> tuple[Any, Any]:
        updates, memory = optimiser.update(jax.grad(loss)(state[0]), state[1])
        return optax.apply_updates(state[0], updates), memory

    angle = jnp.arccos(start)
    return jnp.cos(lax.fori_loop(0, STEPS, step, (angle, optimiser.init(angle)))[0])

"""The alphas that a search tries."""

from typing import Any

import numpy as np

from jaxtree.estimators.pruner import Path

MOST_DEFAULT_ALPHAS = 200
MOST_GIVEN_ALPHAS = 1_000_000


def read_grid(ccp_alphas: Any) -> np.ndarray | None:
    if ccp_alphas is None:
        return None
    try:
        grid = np.array(ccp_alphas, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"ccp_alphas must be None or a list of numbers: {error}.") from error
    if grid.ndim != 1 or not 0 < len(grid) <= MOST_GIVEN_ALPHAS:
        raise ValueError(
            f"ccp_alphas must be a list of 1 to 1,000,000 numbers, but has shape {grid.shape}."
        )
    if not (is_valid := np.isfinite(grid) & (grid >= 0)).all():
        raise ValueError(
            f"ccp_alphas must be finite and at least 0, but holds {grid[~is_valid][0]}."
        )
    return grid


def default_grid(path: Path) -> np.ndarray:
    """An alpha inside each step of the path. The last, which leaves only roots, is infinite."""
    roots = np.sqrt(path.ccp_alphas)
    grid = np.append(roots[:-1] * roots[1:], np.inf)
    leaf_counts = path.leaf_counts
    if grid[0] > 0:  # the full tree has no step, but a fold's tree may have
        grid, leaf_counts = np.append(0.0, grid), np.append(leaf_counts, 1)
    if len(grid) <= MOST_DEFAULT_ALPHAS:
        return grid
    wanted = np.geomspace(1, leaf_counts[0], MOST_DEFAULT_ALPHAS)
    steps = np.arange(MOST_DEFAULT_ALPHAS)
    # Small trees are further apart than the wanted sizes, so each pick is pushed past the last.
    skipped = np.maximum.accumulate(np.searchsorted(leaf_counts[::-1], wanted) - steps)
    return grid[::-1][np.minimum(skipped, len(grid) - MOST_DEFAULT_ALPHAS) + steps][::-1]

"""Pure functions over codes and trees, which work under `jax.jit` and `jax.vmap`.

Call your own transform within `with jax.enable_x64(True):`.

>>> import jax
>>> import numpy as np
>>> binned, y = bin_features(np.arange(4.0)[:, None]), np.array([0, 0, 1, 1])
>>> weights = np.array([[1.0, 1, 1, 1], [1, 1, 0, 0]])
>>> with jax.enable_x64(True):
...     trees = jax.vmap(lambda w: grow_tree(binned, y, w, class_count=2, max_depth=3))(weights)
>>> trees.n_leaves.tolist()
[2, 1]
"""

from jaxtree.core.binned import BinnedFeatures, bin_features, bin_like
from jaxtree.core.functional import (
    apply,
    collapse_alphas,
    grow_tree,
    path_sums,
    predict,
    prune,
    shrink,
)
from jaxtree.core.tree import Tree

__all__ = [
    "BinnedFeatures",
    "Tree",
    "apply",
    "bin_features",
    "bin_like",
    "collapse_alphas",
    "grow_tree",
    "path_sums",
    "predict",
    "prune",
    "shrink",
]

"""Pure functions over codes and trees, which work under `jax.jit` and `jax.vmap`.

Call your own transform within `with jax.enable_x64(True):`.

>>> binned = bin_features(X)
>>> with jax.enable_x64(True):
...     trees = jax.vmap(lambda w: grow_tree(binned, y, w, class_count=2, max_depth=3))(weights)
"""

from jaxtree.core.functional import (
    BinnedFeatures,
    apply,
    bin_features,
    bin_like,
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

"""The shapes and types in the annotations of core/ and kernels/ hold in real calls."""

import subprocess
import sys
from pathlib import Path

import pytest
from beartype import BeartypeConf, beartype

CALLS = """
import dataclasses, jax, jaxtyping, numpy as np, pytest, tests.test_shapes
jaxtyping.install_import_hook(["jaxtree.core", "jaxtree.kernels"], "tests.test_shapes.checked")
import jaxtree as jt
from jaxtree.kernels import sorting, tuning
from tests.tables import mixed_table, numeric_table

X, y, weight = mixed_table(0, 900, 3)
with tuning.tuned(dataclasses.replace(tuning.CPU, dense_stages=((4, 4),), kept_cells=1 << 20)):
    jt.DecisionTreeClassifierCV(cv=2, max_bins=16, shrinkage=1).fit(X, y).predict(X)
    jt.DecisionTreeRegressor(max_bins=16, max_features=3).fit(X, y, weight)
X, y = numeric_table(0)
jt.KNeighborsClassifier().fit(X, y).predict(X)
binned = jt.core.bin_features(X, 8)
tree = jt.core.grow_tree(binned, y, class_count=2, max_depth=2)
jt.core.predict(jt.core.prune(tree, 0.1), binned)
with pytest.raises(jaxtyping.TypeCheckError):
    sorting.compact(jax.numpy.ones((2, 2), bool), tuning.CPU)
"""


def checked(function):
    if function.__name__ == "__init__":  # JAX builds its pytrees from placeholders too
        return function
    return beartype(function, conf=BeartypeConf(is_pep484_tower=True))


@pytest.mark.thorough
def test_annotations_hold():
    subprocess.run([sys.executable, "-c", CALLS], cwd=Path(__file__).parents[1], check=True)

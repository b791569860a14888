"""What a file's parts must satisfy, so that no file can make prediction hang or crash."""

from typing import Any, get_args

import numpy as np

from jaxtree.core.tree import NO_FEATURE, NO_NODE, Tree
from jaxtree.engine.sampling import MOST_DRAWS, Bootstrap
from jaxtree.estimators.intervals import POWERS, Calibration
from jaxtree.inputs.columns import Kind
from jaxtree.inputs.schema import Schema

# The format's own list: an array's type, and whether it has further axes.
NODE_ARRAYS = {
    "children_left": ("int32", False),
    "parent": ("int32", False),
    "depth": ("int32", False),
    "feature": ("int32", False),
    "threshold": ("float64", False),
    "threshold_remainder": ("float64", False),
    "missing_go_to_left": ("bool", False),
    "level_set": ("uint32", True),
    "value": ("float64", True),
    "impurity": ("float64", False),
    "n_node_samples": ("int32", False),
    "weighted_n_node_samples": ("float64", False),
    "unshrunk_value": ("float64", True),
    "threshold_margin": ("float64", False),
}
OPTIONAL_ARRAYS = ("unshrunk_value", "threshold_margin")


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def check_array(array: Any, name: str, dtypes: tuple[str, ...], *shape: int | None) -> None:
    """An axis of None may have any length."""
    require(
        isinstance(array, np.ndarray)
        and (not dtypes or array.dtype.name in dtypes)
        and array.ndim == len(shape)
        and all(wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)),
        f"the array {name!r} has the wrong type or shape",
    )


def check_schema(schema: Schema) -> None:
    for feature in schema.features:
        require(
            isinstance(feature.name, str)
            and feature.kind in get_args(Kind)
            and isinstance(feature.time_zone, str | None)
            and isinstance(feature.levels, tuple)
            and (feature.is_coded or not feature.levels)
            and all(isinstance(level, str | int | float) for level in feature.levels)
            and len(set(feature.levels)) == len(feature.levels),
            f"the column {feature.name!r} is described wrongly",
        )
    require(0 < len(set(schema.names)) == len(schema.names), "its columns lack distinct names")


def check_output_names(names: Any) -> None:
    is_text = isinstance(names, list) and all(isinstance(name, str) for name in names)
    require(is_text and 1 < len(set(names)) == len(names), "its outputs lack distinct names")


def check_classes_by_output(classes: Any, cost_matrix: Any, order: Any, output_count: int) -> None:
    is_listed = isinstance(classes, list) and len(classes) == output_count
    require(is_listed, "it lacks the classes of each output")
    require(cost_matrix is None and order is None, "it has costs or an order for several outputs")
    for own in classes:
        check_classes(own, None, None)


def check_classes(classes: Any, cost_matrix: Any, order: Any) -> None:
    check_array(classes, "classes", (), None)
    require(0 < len(set(classes.tolist())) == len(classes), "its classes are not distinct")
    if order is not None:
        check_array(order, "class_order", ("int64",), len(classes))
        require(sorted(order) == list(range(len(classes))), "its classes' order is not one")
    if cost_matrix is not None:
        check_array(cost_matrix, "cost_matrix", ("float64",), len(classes), len(classes))
        require(np.isfinite(cost_matrix).all(), "a cost is not finite")


def check_training_rows(rows: Any, labels: Any, schema: Schema, class_count: int) -> None:
    check_array(rows, "training_rows", ("float32", "float64"), None, len(schema.features))
    check_array(labels, "training_labels", ("int8", "int32"), len(rows))
    require(len(rows) and np.isfinite(rows).all(), "the training rows are missing or not finite")
    require(0 <= labels.min() <= int(labels.max()) < class_count, "a row's class does not exist")


def check_calibration(calibration: Calibration) -> None:
    levels, multiples, mean_factors = calibration
    check_array(levels, "levels", ("float64",), None)
    check_array(multiples, "multiples", ("float64",), len(POWERS), len(levels))
    check_array(mean_factors, "mean_factors", ("float64",), len(POWERS))
    is_sound = all((np.isfinite(array) & (array >= 0)).all() for array in calibration)
    require(len(levels) and is_sound, "its intervals hold a number that is negative or not finite")


def check_bootstrap(bootstrap: Bootstrap, row_count: int) -> None:
    own_count, draw_count, ends = bootstrap
    are_counts = isinstance(own_count, int) and isinstance(draw_count, int)
    is_sound = are_counts and own_count == row_count and 0 < draw_count <= MOST_DRAWS
    require(is_sound, "its bootstrap does not fit its training rows")
    if ends is not None:
        check_array(ends, "ends", ("float64",), row_count)
        is_rising = (np.diff(ends, prepend=0) >= 0).all()
        require(is_rising and ends[-1] == 1, "its bootstrap's shares do not rise to 1")


def check_out_of_bag(array: Any, name: str, row_count: int, row_shape: tuple[int, ...]) -> None:
    """Of several processes, each keeps only its own rows."""
    check_array(array, name, ("float64",), None, *row_shape)
    require(len(array) <= row_count, f"the array {name!r} has more rows than training had")


def check_tree(tree: Tree, schema: Schema, value_shape: tuple[int, ...]) -> None:
    count = len(tree.parent)
    for name, (dtype, is_wide) in NODE_ARRAYS.items():
        if name not in OPTIONAL_ARRAYS or getattr(tree, name) is not None:
            width = ((None,) if name == "level_set" else value_shape) * is_wide
            check_array(getattr(tree, name), name, (dtype,), count, *width)
    _check_links(tree)
    _check_splits(tree, schema)
    weight = tree.weighted_n_node_samples
    numbers = (tree.value, tree.observed_value, tree.impurity, weight, tree.threshold_remainder)
    require(
        all(np.isfinite(array).all() for array in numbers) and not np.isnan(tree.threshold).any(),
        "a node holds a number that is not finite",
    )
    require(tree.is_used.all() and weight[0] > 0 and weight.min() >= 0, "a node has no rows")
    if tree.class_counts:  # a slot that only pads an output must never be its likeliest
        is_padding = np.arange(tree.max_n_classes) >= tree.n_classes[:, None]
        is_sound = tree.value.min() >= 0 and not tree.value[:, is_padding].any()
        require(is_sound, "a node predicts a class that does not exist")


def _check_links(tree: Tree) -> None:
    """Every node but the root is the child of one earlier node, so every walk ends."""
    splits = np.flatnonzero(tree.children_left != NO_NODE)
    left = tree.children_left[splits]
    require(
        len(tree.parent) == 2 * len(splits) + 1
        and (tree.parent[0], tree.depth[0]) == (NO_NODE, 0)
        and ((left > splits) & (left < len(tree.parent) - 1)).all()
        and (tree.parent[left] == splits).all()
        and (tree.parent[left + 1] == splits).all()
        and (tree.depth[1:] == tree.depth[tree.parent[1:]] + 1).all()
        and (tree.depth[1:] >= tree.depth[:-1]).all(),
        "its nodes do not form a tree",
    )


def _check_splits(tree: Tree, schema: Schema) -> None:
    is_column = (tree.feature >= 0) & (tree.feature < len(schema.features))
    is_blank = (tree.feature == NO_FEATURE) & (tree.threshold_remainder == 0)
    require(
        np.where(tree.is_split, is_column, is_blank).all(),
        "a node splits on a column that does not exist",
    )
    # A level in a leaf's set would send a row on to the next node.
    nodes = np.flatnonzero(tree.is_categorical)
    require(tree.is_split[nodes].all(), "a leaf holds levels")
    level_counts = np.array([len(feature.levels) for feature in schema.features])
    code_counts = level_counts[tree.feature[nodes]] + 1
    for word in range(tree.level_set.shape[1] if len(nodes) else 0):
        known = (1 << np.clip(code_counts - 32 * word, 0, 32)) - 1 - (word == 0)
        require(not (tree.level_set[nodes, word] & ~known).any(), "a split names an unknown level")

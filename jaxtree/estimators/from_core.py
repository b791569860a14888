"""A tree from `jaxtree.core` as an estimator."""

from collections.abc import Sequence

import jax
import numpy as np

from jaxtree.core import BinnedFeatures, Tree
from jaxtree.core.binned import require_binned
from jaxtree.core.tree import GAP, without_unused_slots
from jaxtree.engine.code_book import CodeBook
from jaxtree.estimators.fitted import Fitted
from jaxtree.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree.inputs.schema import Feature, Schema, default_names, with_gaps


def from_core(
    tree: Tree,
    binned: BinnedFeatures,
    *,
    classes: Sequence[object] | None = None,
    feature_names: Sequence[str] | None = None,
    criterion: str | None = None,
) -> DecisionTreeClassifier | DecisionTreeRegressor:
    """A fitted model that predicts from values, prints, plots and saves.

    Args:
        tree: One tree from `core.grow_tree`.
        binned: What it was grown on.
        classes: A label for each class number.
        feature_names: A name for each column.
        criterion: What it was grown with, if that was not the default.

    Examples:
        >>> from jaxtree import core
        >>> binned = core.bin_features([[1.0], [2.0], [4.0]])
        >>> tree = core.grow_tree(binned, [0, 0, 1], class_count=2)
        >>> from_core(tree, binned, classes=["no", "yes"]).predict([[2.9], [3.1]]).tolist()
        ['no', 'yes']
    """
    require_binned(binned)
    if not (isinstance(tree, Tree) and tree.has_coded_thresholds and tree.parent.ndim == 1):
        raise ValueError(
            "from_core takes one tree from jaxtree.core.grow_tree. Pick one of stacked trees with "
            "jax.tree.map(lambda array: array[index], trees)."
        )
    count, outputs = len(binned.codes), tree.value.shape[1]
    names = default_names(count) if feature_names is None else list(map(str, feature_names))
    labels = np.arange(outputs) if classes is None else np.asarray(classes)
    if len(names) != count or len(set(names)) != count:
        raise ValueError(f"feature_names needs {count} distinct names, but is {names}.")
    if classes is not None and (
        outputs == 1 or not np.array_equal(np.unique(labels), labels) or len(labels) != outputs
    ):
        raise ValueError(
            f"classes needs the sorted labels of the tree's {outputs * (outputs > 1)} classes."
        )
    book = CodeBook(np.asarray(binned.lower), np.asarray(binned.upper), {})
    (tree,) = book.with_thresholds([without_unused_slots(jax.device_get(tree))])
    schema = Schema(tuple(Feature(name, "number") for name in names), feature_names is not None)
    schema = with_gaps(schema, np.asarray((binned.codes == GAP).any(axis=1)))
    model = DecisionTreeRegressor() if outputs == 1 else DecisionTreeClassifier()
    model.set_params(criterion=criterion or model.criterion)._check_parameters()
    return Fitted(schema, tree, None, count, 0.0, None if outputs == 1 else labels).give_to(model)

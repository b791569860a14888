"""A tree or forest as scikit-learn's own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from jaxtree.export.models import NamedTree, is_forest, read_model
from jaxtree.export.splits import TIME_KINDS, describe_split
from jaxtree.inputs.outputs import labels_at
from jaxtree.inputs.parameters import directions_by_position

LARGEST_WHOLE_FLOAT32 = 2**24
SHARED_NODE_FIELDS = (
    "feature",
    "missing_go_to_left",
    "impurity",
    "n_node_samples",
    "weighted_n_node_samples",
)


def to_sklearn(model: Any) -> BaseEstimator:
    """A scikit-learn tree or forest with the same node numbers, predictions and probabilities.

    Raises a ValueError where none could predict the same. scikit-learn rounds its input to
    float32, so a new value that rounds to a threshold goes left there, even from just above it. It
    has no criterion "quantile", so such a model keeps its values under "absolute_error".

    Args:
        model: A fitted tree, tree search or forest, whose splits are all on numbers.
    """
    named = read_model(model, must_predict=True)
    costs = getattr(named.model, "costs", None)
    if costs is not None and (costs.is_per_row or is_forest(named.model)):
        raise _refusal(
            "it predicts the likeliest class, and this model decides each row by its costs",
            "Fit without costs and apply the threshold to the exported probabilities",
        )
    return _as_forest(named) if is_forest(named.model) else _as_tree(named)


def _as_forest(named: NamedTree) -> BaseEstimator:
    from sklearn import ensemble  # slow to import

    forest: Any = named.model
    kind = next(own.__name__ for own in type(forest).__mro__ if hasattr(ensemble, own.__name__))
    result = getattr(ensemble, kind)()
    _copy_parameters(named, result)
    result.estimators_ = [_as_tree(named._replace(model=tree)) for tree in forest]
    result.estimator_, result.n_outputs_ = result.estimator, forest.n_outputs_
    result.n_features_in_ = len(named.feature_names)
    for tree in result.estimators_:  # its trees see plain arrays, and classes by number
        vars(tree).pop("feature_names_in_", None)
        if named.is_classifier:
            numbers = [np.arange(count, dtype=float) for count in tree.tree_.n_classes]
            tree.classes_ = numbers if named.output_names else numbers[0]
    if forest.schema_.is_named:
        result.feature_names_in_ = forest.feature_names_in_
    if named.is_classifier:
        result.classes_, result.n_classes_ = _classes(forest), np.array(forest.n_classes_).tolist()
    return result


def _as_tree(named: NamedTree) -> DecisionTreeClassifier | DecisionTreeRegressor:
    _reject_other_columns(named)
    tree, schema = named.tree, named.model.schema_
    # scikit-learn's private attributes and node layout change between versions. Fitting two rows
    # has it lay them out, along with a split and a leaf to copy.
    result = DecisionTreeClassifier() if named.is_classifier else DecisionTreeRegressor()
    result.fit(*(np.repeat([[0], [1]], width, 1) for width in (len(schema.names), tree.n_outputs)))
    constructor, (feature_count, _, *rest), state = result.tree_.__reduce__()
    nodes = state["nodes"][np.where(tree.is_split, 0, 1)]
    nodes["left_child"], nodes["right_child"] = tree.children_left, tree.children_right
    nodes["threshold"][tree.is_split] = _thresholds(named)[tree.is_split]
    for name in SHARED_NODE_FIELDS:
        nodes[name] = getattr(tree, name)
    values = np.zeros((len(nodes), tree.n_outputs, tree.max_n_classes))
    for place, own in enumerate(named.by_output()):
        values[:, place, : own.tree.max_n_classes] = _values(own)
    result.tree_ = constructor(feature_count, tree.n_classes, *rest)
    result.tree_.__setstate__(
        {"max_depth": tree.max_depth, "node_count": len(nodes), "nodes": nodes, "values": values}
    )

    _copy_parameters(named, result)
    result.max_features_ = named.model.max_features_
    if schema.is_named:
        result.feature_names_in_ = np.array(schema.names, object)
    if named.is_classifier:
        result.classes_ = _classes(named.model)
        result.n_classes_ = tree.n_classes if named.output_names else tree.n_classes[0]
    return result


def _classes(model: Any) -> np.ndarray | list[np.ndarray]:
    """In one type, since scikit-learn would cast every output's labels to that of the first."""
    if not isinstance(classes := model.classes_, list):
        return classes.copy()
    shared = labels_at(classes, np.zeros((1, len(classes)), np.intp)).dtype
    return [own.astype(shared) for own in classes]


def _copy_parameters(named: NamedTree, twin: Any) -> None:
    own = getattr(named.model, "best_estimator_", named.model).get_params(deep=False)
    shared = {name: own[name] for name in twin.get_params() if name in own}
    shared.pop("categorical_features", None)
    if shared["criterion"] in ("error", "chi2"):
        del shared["criterion"]
    elif shared["criterion"] == "quantile":
        shared["criterion"] = "absolute_error"
    if isinstance(directions := own["monotonic_cst"], Mapping):
        shared["monotonic_cst"] = directions_by_position(directions, named.model.schema_.names)
    twin.set_params(**shared)


def _reject_other_columns(named: NamedTree) -> None:
    used = set(np.unique(named.tree.feature).tolist())
    for index, feature in enumerate(named.model.schema_.features):
        # Its own categories are private state, outside the arrays that other tools read.
        if feature.is_coded and index in used:
            raise _refusal(
                f"column {feature.name!r} is categorical, and only splits on numbers are exported",
                "One-hot encode the column and fit again",
            )
        if feature.kind in TIME_KINDS:
            raise _refusal(
                f"column {feature.name!r} holds times, which it cannot read",
                "Convert the column to days or seconds since its start and fit again",
            )


def _values(named: NamedTree) -> np.ndarray:
    values = named.tree.value.copy()
    if named.classes is None:
        return values
    leaves = np.flatnonzero(named.tree.is_leaf)
    chosen = named.predicted_places(leaves)
    is_relabelled = chosen != values[leaves].argmax(axis=1)
    if is_relabelled.any() and getattr(named.model, "cost_matrix_", None) is not None:
        raise _refusal(
            f"it predicts the likeliest class, and the costs overrule that in "
            f"{is_relabelled.sum():,} of {len(leaves):,} leaves",
            "Fit without costs and apply the threshold to the exported tree's probabilities",
        )
    # Classes that tie but for rounding go to the first.
    values[leaves, chosen] = values[leaves].max(axis=1)
    return values


def _thresholds(named: NamedTree) -> np.ndarray:
    """Rounded as scikit-learn rounds its input, so that a value equal to one still goes left."""
    tree, exact = named.tree, named.tree.threshold
    is_cut = tree.is_split & np.isfinite(exact)
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = exact.astype(np.float32)
        # Midway between two float32 values, the upper one may be a training value.
        below = np.nextafter(rounded, np.float32(-np.inf))
        rounded = np.where(exact - below == rounded - exact, below, rounded)
        if (margin := tree.threshold_margin) is None:
            is_lost = np.abs(exact) >= LARGEST_WHOLE_FLOAT32
        else:
            low, high = (exact - margin).astype(np.float32), (exact + margin).astype(np.float32)
            rounded = np.where(high > rounded, np.maximum(rounded, low), low)
            is_lost = (low == high) | np.isinf(low) | np.isinf(high)
    if (lost := np.flatnonzero(is_cut & is_lost)).size:
        raise _refusal(
            f"it rounds its input to float32, which is too coarse for the split "
            f"{describe_split(named, int(lost[0])).left}",
            "Subtract an offset from that column, or convert it to float32, and fit again",
        )
    return np.where(is_cut, rounded, exact)


def _refusal(cause: str, fix: str) -> ValueError:
    return ValueError(
        f"A scikit-learn tree cannot predict the same: {cause}. {fix}, or use export_sql."
    )

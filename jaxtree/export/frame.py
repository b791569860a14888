"""A tree as a table of its nodes."""

from typing import Any

import numpy as np
import pandas as pd

from jaxtree.export.columns import prediction_columns
from jaxtree.export.models import read_tree
from jaxtree.export.row_costs import AVERAGE_COSTS_NOTE, named_columns
from jaxtree.export.splits import describe_split, goes_against_gaps


def to_frame(model: Any) -> pd.DataFrame:
    """A row for each node, indexed by the numbers that `apply` gives.

    `condition` is what leads from the parent into the node. `feature`, `threshold`, `levels` and
    `missing_go_to_left` describe the node's own split, where `levels` holds those that go the
    other way from gaps and new levels. Times count in microseconds in `threshold`.

    Several outputs give `prediction_<output>` and `probability_<output>_<class>`.

    Where the costs name a column, `prediction` is for the average costs, as `attrs["note"]` says.
    `rules()` tells how each row's own costs decide.

    Args:
        model: A fitted tree or tree search, or a pipeline that ends in one.
    """
    named = read_tree(model)
    tree, schema = named.tree, named.model.schema_
    is_split, count = tree.is_split, len(tree.parent)
    is_coded = np.array([feature.is_coded for feature in schema.features])
    is_categorical = is_split & is_coded[np.maximum(tree.feature, 0)]
    conditions, levels = np.full(count, None), np.full(count, None)
    for node in np.flatnonzero(is_split).tolist():
        child = tree.children_left[node]
        conditions[child], conditions[child + 1] = describe_split(named, node).with_gaps()
    for node in np.flatnonzero(is_categorical).tolist():
        feature = schema.features[tree.feature[node]]
        places = np.flatnonzero(goes_against_gaps(tree, node, feature))
        levels[node] = tuple(feature.levels[place] for place in places)
    names = np.array([*named.feature_names, None], object)
    columns = {
        "depth": tree.depth,
        "parent": tree.parent,
        "left": tree.children_left,
        "right": tree.children_right,
        "is_leaf": ~is_split,
        "condition": conditions,
        "feature": names[np.where(is_split, tree.feature, -1)],
        "threshold": np.where(is_split & ~is_categorical, tree.threshold, np.nan),
        "levels": levels,
        "missing_go_to_left": pd.arrays.BooleanArray(tree.missing_go_to_left, ~is_split),
        "n_samples": tree.n_node_samples,
        "weight": tree.weighted_n_node_samples,
        "impurity": tree.impurity,
    }
    columns |= prediction_columns(named, np.arange(count))
    frame = pd.DataFrame(columns, pd.RangeIndex(count, name="node"), copy=True)
    if named_columns(named.model):
        frame.attrs["note"] = AVERAGE_COSTS_NOTE
    return frame

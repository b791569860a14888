"""The columns of predictions that frames of nodes, rules, explanations and scored files share."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from jaxtree.export.models import NamedTree, output_names
from jaxtree.inputs.outputs import by_output


def prediction_names(model: Any) -> list[str]:
    """Each output's prediction, and then each output's probabilities."""
    suffixes = [f"_{name}" for name in output_names(model)] or [""]
    names = [f"prediction{suffix}" for suffix in suffixes]
    for suffix, classes in zip(suffixes, by_output(getattr(model, "classes_", [])), strict=False):
        names += [f"probability{suffix}_{label!s}" for label in classes]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"Two columns would be called {repeated[0]!r}. Rename an output and fit again."
        )
    return names


def prediction_columns(named: NamedTree, nodes: np.ndarray) -> dict[str, Any]:
    outputs = named.by_output()
    # Text is converted once a node of the tree, however often `nodes` repeats it.
    columns: list[Any] = [pd.Series(own.predictions()).array.take(nodes) for own in outputs]
    if named.is_classifier:
        columns += [shares.take(nodes) for own in outputs for shares in own.tree.value.T]
    return dict(zip(prediction_names(named.model), columns, strict=True))

"""A tree as indented rules."""

from typing import Any

import numpy as np

from jaxtree.export.models import NamedTree, read_tree
from jaxtree.export.row_costs import AVERAGE_COSTS_NOTE, named_columns
from jaxtree.export.shapes import levels_below
from jaxtree.export.splits import MOST_LISTED_LEVELS, describe_split, one_line, show_level
from jaxtree.inputs.parameters import check_parameter, integer


def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
    max_levels: int | None = MOST_LISTED_LEVELS,
) -> str:
    """The tree's splits as indented text, in scikit-learn's layout.

    Where a training column had gaps, the side that takes them ends in "or missing". Where the
    costs name a column, the labels are for the average costs, and a first line says so. With
    several outputs, a leaf lists a value or a class for each.

    Args:
        decision_tree: A fitted tree or tree search, or a pipeline that ends in one.
        feature_names: A name for each column. By default, those of the fit.
        class_names: A name for each of `classes_`, in a list for each of several outputs. By
            default, the labels themselves.
        max_depth: Deeper branches are summed up in a line. `None` prints any depth.
        spacing: The width of each indent.
        decimals: How many decimals the numbers get.
        show_weights: Whether a classifier's leaves show each class's weight.
        max_levels: How many levels a set lists before it counts the rest. `None` lists them all.
    """
    named = read_tree(decision_tree, feature_names)
    if max_depth is not None:
        check_parameter("max_depth", max_depth, [integer(0)])
    if max_levels is not None:
        check_parameter("max_levels", max_levels, [integer(1)])
    check_parameter("spacing", spacing, [integer(1)])
    check_parameter("decimals", decimals, [integer(0)])
    tree, number_format = named.tree, f".{decimals}f"
    last_depth = tree.max_depth if max_depth is None else max_depth
    leaves = np.flatnonzero(tree.is_leaf & (tree.depth <= last_depth + 1))
    texts = _leaf_texts(named, leaves, class_names, number_format, show_weights)
    leaf_text, heights = dict(zip(leaves.tolist(), texts, strict=True)), levels_below(tree)

    lines = [f"{AVERAGE_COSTS_NOTE}\n"] if named_columns(named.model) else []
    pending: list[int | str] = [0]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            lines.append(node)
            continue
        indent = ("|" + " " * spacing) * int(tree.depth[node]) + "|" + "-" * spacing
        if node in leaf_text:
            lines.append(f"{indent} {leaf_text[node]}\n")
        elif tree.depth[node] > last_depth:
            lines.append(f"{indent} truncated branch of depth {heights[node]}\n")
        else:
            wording = describe_split(named, node, number_format, max_levels, above="> ")
            left, right = wording.with_gaps()
            child = int(tree.children_left[node])
            pending += [child + 1, f"{indent} {right}\n", child, f"{indent} {left}\n"]
    return "".join(lines)


def _leaf_texts(
    named: NamedTree, leaves: np.ndarray, class_names: Any, number_format: str, show_weights: bool
) -> list[str]:
    def show(numbers: list[float]) -> str:
        return "[" + ", ".join(format(number, number_format) for number in numbers) + "]"

    def together(parts: tuple[str, ...]) -> str:
        return f"[{', '.join(parts)}]" if named.output_names else parts[0]

    if not named.is_classifier:
        values = named.tree.value[leaves].reshape(len(leaves), named.tree.n_outputs)
        return [f"value: {show(value)}" for value in values.tolist()]
    outputs, as_text = named.by_output(), show_level if named.output_names else one_line
    names = [map(as_text, own.predicted_names(leaves, class_names)) for own in outputs]
    texts = [f"class: {together(parts)}" for parts in zip(*names, strict=True)]
    if not show_weights:
        return texts
    totals = named.tree.weighted_n_node_samples[leaves, None]
    weights = [map(show, (own.tree.observed_value[leaves] * totals).tolist()) for own in outputs]
    return [
        f"weights: {together(parts)} {text}"
        for parts, text in zip(zip(*weights, strict=True), texts, strict=True)
    ]

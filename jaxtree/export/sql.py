"""A tree as one SQL expression."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd

from jaxtree.core.tree import Tree, keep_splits
from jaxtree.export.models import NamedTree, read_tree
from jaxtree.export.row_costs import read_cost_cells
from jaxtree.export.shapes import fold_upwards
from jaxtree.export.sql_costs import cheapest_class, null_without_costs
from jaxtree.export.sql_terms import literal, quote_name, split_test
from jaxtree.inputs.labels import positive_index, show_labels
from jaxtree.inputs.parameters import check_parameter, one_of

# SQLite's parser overflows at about 15, and the query around the expression needs room too.
MOST_NESTED_CASES = 8
MIXED = -1  # stands for the answer of a node whose leaves differ


def export_sql(
    model: Any,
    *,
    output: Literal["prediction", "probability", "leaf"] = "prediction",
    target: str | int | None = None,
    pos_label: Any = None,
    feature_names: Any = None,
    table: str | None = None,
    dialect: Literal["duckdb", "sqlite"] = "duckdb",
) -> str:
    """An expression for `SELECT <expression> FROM ...` that gives what `predict` does.

    A split whose leaves all give the same answer is left out. Where the costs name a column, each
    leaf weighs the row's own costs, and a row that lacks one gives NULL.

    Args:
        model: A fitted tree or tree search.
        output: "prediction", the "probability" of one class, or the "leaf" that `apply` gives.
        target: Which of a model's several outputs to give, by name or position.
        pos_label: The class whose probability is wanted. By default, the positive one.
        feature_names: The database's names for the columns, in the order of the fit.
        table: A table or alias to put before each column. It also stops SQLite from taking the
            name of a column that it lacks for text.
        dialect: "duckdb" or "sqlite", which differ only for time zones and durations.
    """
    named = read_tree(model, feature_names, must_predict=True).for_target(target)
    check_parameter("output", output, [one_of("prediction", "probability", "leaf")])
    check_parameter("dialect", dialect, [one_of("duckdb", "sqlite")])
    if named.output_names and output != "leaf":
        raise ValueError(
            f"An expression gives one output, and the model has {show_labels(named.output_names)}. "
            f"Choose one, as in target={named.output_names[0]!r}."
        )
    results, schema = _results(named, output, pos_label), named.model.schema_
    if output != "prediction" or (cells := read_cost_cells(named)) is None:
        return _nested_cases(named, results, literal, table, dialect)
    places = {name: schema.names.index(name) for name in cells.by_column}
    quoted = _columns(places.values(), named.feature_names, table)
    columns = {name: quoted[place] for name, place in places.items()}
    classes, is_leaf = np.asarray(named.classes), named.tree.is_leaf
    results = np.full(len(results), "", object)
    results[is_leaf] = [
        cheapest_class(cells, shares, classes, columns) for shares in named.tree.value[is_leaf]
    ]
    return null_without_costs(_nested_cases(named, results, str, table, dialect), columns)


def _nested_cases(
    named: NamedTree,
    results: np.ndarray,
    as_sql: Callable[[object], str],
    table: str | None,
    dialect: str,
) -> str:
    tree, results = _merge_equal_leaves(named.tree, results)
    used = np.unique(tree.feature[tree.is_split]).tolist()
    features, columns = named.model.schema_.features, _columns(used, named.feature_names, table)
    # A CASE runs down one path, and nests another for each branch off it. Running down the child
    # that needs more nesting keeps that to the Strahler number, at most log2 of the leaves.
    nesting = fold_upwards(tree, 0, lambda left, right: np.maximum(left, right) + (left == right))

    def branches(node: int, shared: tuple[str, ...], indent: str) -> Iterator[str]:
        """A CASE's lines for the rows that meet `shared`, or for all that are left."""
        while (left := int(tree.children_left[node])) >= 0:
            index = tree.feature[node]
            test = split_test(tree, node, features[index], columns[index], dialect)
            is_left = nesting[left] < nesting[left + 1] + test.is_left
            branch, node = (left, left + 1) if is_left else (left + 1, left)
            conditions = (*shared, test.for_side(is_left))
            if nesting[branch] >= MOST_NESTED_CASES:
                yield from branches(branch, conditions, indent)
            else:
                yield f"{indent}WHEN {' AND '.join(conditions)} THEN {expression(branch, indent)}"
        lead = f"WHEN {' AND '.join(shared)} THEN" if shared else "ELSE"
        yield f"{indent}{lead} {as_sql(results[node])}"

    def expression(node: int, indent: str) -> str:
        if tree.children_left[node] < 0:
            return as_sql(results[node])
        return "\n".join(["CASE", *branches(node, (), indent + "  "), f"{indent}END"])

    return expression(0, "")


def _results(named: NamedTree, output: str, pos_label: Any) -> np.ndarray:
    if output != "probability":
        if pos_label is not None:
            raise ValueError("pos_label only says which class output='probability' is for.")
        nodes = np.arange(len(named.tree.parent))
        return nodes if output == "leaf" else named.predictions()
    if named.classes is None:
        raise ValueError("A regressor has no probabilities. Use output='prediction'.")
    if pos_label is None and (costs := getattr(named.model, "costs", None)) is not None:
        pos_label = costs.pos_label
    # A positive class that training lacked lies past the end.
    return np.pad(named.tree.value, ((0, 0), (0, 1)))[:, positive_index(named.classes, pos_label)]


def _merge_equal_leaves(tree: Tree, results: np.ndarray) -> tuple[Tree, np.ndarray]:
    """A new leaf answers as the leaves below it did, which its own prediction need not."""
    codes, distinct = pd.factorize(results)
    codes = fold_upwards(tree, codes, lambda left, right: np.where(left == right, left, MIXED))
    return keep_splits(tree, codes == MIXED), distinct[codes]


def _columns(used: Collection[int], names: list[str], table: str | None) -> dict[int, str]:
    prefix = "" if table is None else f"{quote_name(table)}."
    counts = Counter(name.encode().lower() for name in names)
    for index in used:
        if counts[names[index].encode().lower()] > 1:
            raise ValueError(
                f"SQL ignores case, so it cannot tell the column {names[index]!r} from another. "
                "Pass distinct feature_names."
            )
    return {index: prefix + quote_name(names[index]) for index in used}

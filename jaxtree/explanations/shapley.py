"""Exact, path-dependent SHAP values of a tree, or of the mean of several."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxtree.core.tree import Tree
from jaxtree.engine.prediction import like_rows, threshold_bits
from jaxtree.engine.subtrees import node_bucket
from jaxtree.explanations.paths import Conditions, Paths, trace_paths
from jaxtree.explanations.quadrature import Leaves, Tests, sum_leaves
from jaxtree.export.models import is_forest, read_model
from jaxtree.inputs.features import match_table
from jaxtree.inputs.parameters import hardware_of
from jaxtree.inputs.schema import Schema
from jaxtree.inputs.tables import Piece, Table, find_gaps
from jaxtree.kernels.blocks import AnyArray, bucket, padded, power_below, round_up
from jaxtree.kernels.devices import default_device
from jaxtree.kernels.threads import core_count, in_threads, stop_if_abandoned
from jaxtree.kernels.tuning import tuning_for
from jaxtree.metrics.precision import in_64_bits, narrowed

LEAVES_A_CALL = 1024
FEW_ROWS = 32


@dataclasses.dataclass(frozen=True, eq=False)
class ShapValues:
    """What `shap_values` returns. `base_values + values.sum(axis=1)` is the model's output.

    Attributes:
        values: Each feature's part in each row's output: [rows, features] for a regressor, and
            [rows, features, classes] for a classifier, in the order of `classes_`. Several outputs
            are shaped like their predictions: [rows, features, outputs] for numbers, and for
            classes a list with an array for each output.
        base_values: The mean output over the training rows, repeated for each row as the shap
            package has it: `values` without the axis of the features.
        feature_names: The columns of the fit, in the order of `values`.
    """

    values: AnyArray | list[AnyArray]
    base_values: AnyArray | list[AnyArray]
    feature_names: list[str]


class Ensemble(NamedTuple):
    """Trees on one schema, whose mean value is the model's output."""

    model: Any
    trees: Sequence[Tree]


def read_ensemble(model: Any) -> Ensemble:
    model = read_model(model, must_predict=True).model
    return Ensemble(model, [own.tree_ for own in (model if is_forest(model) else [model])])


@in_64_bits
def shap_values(model: Any, X: Any) -> ShapValues:
    """Share out each row's probabilities, or its predicted number, among the features.

    The values are exact and path-dependent: where a feature is left out, a row goes down both
    sides of its splits, in the shares of the training weight. Costs play no part, since they
    change the decision and not the probabilities.

    Args:
        model: A fitted tree, tree search or forest.
        X: The rows to explain, in any form that `predict` takes.

    Returns:
        The values and the base values, in JAX arrays if `X` is one.

    Examples:
        >>> from jaxtree import DecisionTreeRegressor
        >>> model = DecisionTreeRegressor().fit([[0, 5], [1, 5]], [10, 20])
        >>> found = shap_values(model, [[1, 5]])
        >>> found.base_values.tolist(), found.values.tolist()
        ([15.0], [[5.0, 0.0]])
    """
    model, trees = read_ensemble(model)
    schema: Schema = model.schema_
    with hardware_of(model):
        table = match_table(X, schema, type(model).__name__)
        # The outputs' classes, or numbers, lie end to end along one axis.
        counts = trees[0].n_classes
        is_real, starts = np.arange(counts.max()) < counts[:, None], np.cumsum(counts) - counts
        values = np.zeros((counts.sum(), table.column_count, table.row_count))
        base = np.zeros(len(values))
        # Two probabilities add up to 1, so one gains what the other loses.
        mirrored = starts[counts == 2]
        worked_out = np.delete(np.arange(len(values)), mirrored)
        for tree in trees:
            paths = trace_paths(tree, schema)
            value = tree.value[paths.leaves].reshape(-1, *is_real.shape)[:, is_real] / len(trees)
            base += (mean := paths.conditions.share[paths.steps].prod(axis=1) @ value)
            # An offset changes no Shapley value, but a large one would drown them in rounding.
            _add_tree(values, worked_out, table, paths, (value - mean)[:, worked_out])
    for first in mirrored:
        np.subtract(0, values[first + 1], out=values[first])

    def for_caller(result: np.ndarray) -> Any:
        return result if table.source is None else like_rows(table.source, [narrowed(result)])

    def like_predictions(result: np.ndarray) -> Any:
        if not hasattr(model, "classes_"):
            return for_caller(result if len(counts) > 1 else result[..., 0])
        each = [for_caller(own) for own in np.split(result, starts[1:], axis=-1)]
        return each if len(counts) > 1 else each[0]

    base_values = np.tile(base, (table.row_count, 1))
    return ShapValues(like_predictions(values.T), like_predictions(base_values), schema.names)


def _add_tree(
    totals: np.ndarray, worked_out: np.ndarray, table: Table, paths: Paths, value: np.ndarray
) -> None:
    """Adds to [outputs, features, rows]. Only the columns that the tree splits go to a device."""
    used, places = np.unique(paths.conditions.feature[1:], return_inverse=True)
    read = np.resize(used if len(used) else [0], _width(len(used)))
    conditions = paths.conditions._replace(feature=np.append(0, places).astype(np.int32))
    conditions = padded(conditions, node_bucket(len(conditions.share)))
    groups, outputs = list(_leaf_groups(paths, value)), value.shape[1]
    cells = tuning_for(default_device()).explained_cells
    size = min(cells // 32, power_below(4 * cells // (len(read) * outputs)))
    size = FEW_ROWS if table.row_count <= 4 * FEW_ROWS else max(size, FEW_ROWS)

    @functools.cache
    def tree_on(device: jax.Device, dtype: np.dtype, has_remainder: bool) -> Any:
        tests = _tests(conditions, dtype, has_remainder)
        return jax.device_put((tests, conditions.levels, groups), device)

    def add_span(span: tuple[int, int]) -> None:
        piece, count = table.piece(*span), span[1] - span[0]
        find_gaps(piece, span[0], table.schema)
        device = piece.values.device if table.is_resident else default_device()
        columns, remainder = _columns(piece, read, size)
        tests, levels, placed = tree_on(device, columns.dtype, remainder is not None)
        for leaves in placed:
            stop_if_abandoned()
            leaf_cells = size * leaves.steps.shape[1] * -(-outputs // 2)
            block = min(power_below(cells // leaf_cells), LEAVES_A_CALL)
            part = np.asarray(sum_leaves(columns, remainder, tests, levels, leaves, block=block))
            totals[worked_out, used[:, None], slice(*span)] += part[: len(used), :, :count]

    # Threads pay even for a small table, since each row visits every leaf.
    threads = 1 if table.is_sequential else 2 * core_count()
    list(in_threads(add_span, list(table.spans(size * table.column_count)), threads))


def _columns(piece: Piece, read: np.ndarray, size: int) -> tuple[AnyArray, np.ndarray | None]:
    """[columns, rows] of values, and of any remainders, padded to `size` rows."""
    columns, count = piece.values.T[read], len(piece.values)
    if count < size:
        columns = columns.__array_namespace__().pad(columns, ((0, 0), (0, size - count)))
    if not piece.remainders:
        return columns, None
    remainder = np.zeros(columns.shape)
    for index, column in piece.remainders.items():
        remainder[read == index, :count] = column
    return columns, remainder


def _leaf_groups(paths: Paths, value: np.ndarray) -> Iterator[Leaves]:
    """Leaves with about as many steps, in a few shapes that trees of any size share."""
    counts = np.count_nonzero(paths.steps, axis=1)
    widths = np.array([_width(count) for count in range(counts.max() + 1)])[counts]
    for width in np.unique(widths).tolist():
        chosen = np.flatnonzero(widths == width)
        for leaves in np.split(chosen, range(LEAVES_A_CALL, len(chosen), LEAVES_A_CALL)):
            steps = padded(paths.steps[leaves, :width], width, axis=1)
            used = np.array(len(leaves), np.int32)
            yield Leaves(*padded((steps, value[leaves]), LEAVES_A_CALL), used)


def _width(count: int) -> int:
    """4, 8, 12, 16, 24, 32, 48 and so on."""
    return round_up(max(count, 1), max(4, bucket(count, 1) // 4))


def _tests(conditions: Conditions, dtype: np.dtype, has_remainder: bool) -> Tests:
    low, high = conditions.low, conditions.high
    return Tests(
        feature=conditions.feature,
        low=threshold_bits(low.real, low.imag, dtype, has_remainder),
        high=threshold_bits(high.real, high.imag, dtype, has_remainder),
        remainders=(low.imag, high.imag) if has_remainder else None,
        admits_gaps=conditions.admits_gaps,
        share=conditions.share,
    )

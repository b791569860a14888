"""One call's training data, checked and agreed between processes. Nothing is uploaded yet."""

from typing import NamedTuple

import numpy as np
from jax.sharding import Mesh

from jaxtree.engine.pieces import map_pieces
from jaxtree.engine.placement import Placement
from jaxtree.engine.processes import check_everywhere, gather
from jaxtree.inputs import targets
from jaxtree.inputs.class_order import declared_order
from jaxtree.inputs.costs import Costs
from jaxtree.inputs.features import learn_table
from jaxtree.inputs.labels import find_labels
from jaxtree.inputs.sources import ParquetSource, Source, open_source
from jaxtree.inputs.tables import Piece, Table, find_gaps
from jaxtree.kernels.blocks import AnyArray


class Dataset(NamedTuple):
    """The table, `y` and `weights` hold this process's rows."""

    table: Table
    classes: np.ndarray | None
    y: AnyArray  # places in `classes`, or numbers
    weights: AnyArray | None
    placement: Placement
    class_order: np.ndarray | None = None  # as an ordered target declares it


class Survey(NamedTuple):
    """What one pass over the table found, on all processes together."""

    has_gaps: np.ndarray  # by column
    wide: list[int]  # the columns that float64 cannot hold
    dtype: np.dtype


def read_dataset(
    X: object,
    y: object,
    sample_weight: object,
    *,
    regression: str | None,
    categorical_features: object,
    costs: Costs | None,
    mesh: Mesh | None,
    time: str | None = None,
) -> Dataset:
    """`regression` names the criterion of a numeric target. Without it, `y` holds classes."""

    def read() -> tuple[Source, object, np.ndarray | None, AnyArray, AnyArray | None]:
        source = open_source(X, y if isinstance(y, str) else None, time)
        is_named = isinstance(y, str)
        given = source.read(str(y)) if is_named and isinstance(source, ParquetSource) else y
        if costs is not None:
            costs.require_known_order(given)
        if regression is None:
            classes, values = targets.read_classes(given, source.shape[0])
        else:
            classes, values = None, targets.read_numeric_target(given, source.shape[0], regression)
        weights = targets.read_training_weights(sample_weight, len(values))
        return source, given, classes, values, weights

    source, given, classes, values, weights = check_everywhere(mesh, read)
    their_classes, are_weighted, row_counts = zip(
        *gather(mesh, (classes, weights is not None, len(values))), strict=True
    )
    if weights is None and any(are_weighted):
        weights = np.ones(len(values))
    if classes is not None:
        own, classes = classes, np.unique(np.concatenate(their_classes))
        if len(own) < len(classes):
            values = find_labels(own, classes)[np.asarray(values)]
        targets.check_class_count(len(classes), sum(row_counts))
    table = check_everywhere(
        mesh,
        lambda: learn_table(
            source,
            categorical_features,
            weights,
            lambda find: gather(mesh, check_everywhere(mesh, find)),
        ),
    )
    order = None if classes is None else declared_order(given, classes)
    return Dataset(table, classes, values, weights, Placement(mesh, table), order)


def survey_table(table: Table, mesh: Mesh | None) -> Survey:
    def check(start: int, piece: Piece) -> tuple[np.ndarray, list[int]]:
        return find_gaps(piece, start, table.schema), list(piece.remainders)

    found = check_everywhere(mesh, lambda: map_pieces(check, table, list(table.spans())))
    has_gaps = np.any([gaps for gaps, _ in found], axis=0)
    own = Survey(has_gaps, [index for _, wide in found for index in wide], table.dtype)
    gaps, wide, dtypes = zip(*gather(mesh, own), strict=True)
    return Survey(np.any(gaps, axis=0), sorted(set().union(*wide)), np.result_type(*dtypes))

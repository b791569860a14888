"""One call's training data, checked and agreed between processes. Nothing is uploaded yet."""

import os
from collections.abc import Sequence
from typing import NamedTuple, cast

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
from jaxtree.inputs.outputs import (
    Classes,
    Outputs,
    by_output,
    require_one_output,
    several_outputs,
    side_by_side,
)
from jaxtree.inputs.sources import ParquetSource, Source, open_source
from jaxtree.inputs.tables import Piece, Table, find_gaps
from jaxtree.kernels.blocks import AnyArray


class Dataset(NamedTuple):
    """The table, `y` and `weights` hold this process's rows."""

    table: Table
    classes: Classes | None
    y: AnyArray  # places in `classes`, or numbers; [rows, outputs] where there are several
    weights: AnyArray | None
    placement: Placement
    class_order: np.ndarray | None = None  # as an ordered target declares it
    output_names: tuple[str, ...] | None = None  # where there are several

    @property
    def output_count(self) -> int:
        return 1 if self.output_names is None else len(self.output_names)

    @property
    def strata(self) -> np.ndarray | None:
        """What folds keep in proportion. As in scikit-learn, nothing for several outputs."""
        return None if isinstance(self.classes, list) else self.classes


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

    def read() -> tuple[Source, object, Classes | None, AnyArray, AnyArray | None]:
        source, given = _source_and_target(X, y, time)
        if isinstance(given := several_outputs(targets.own_rows(given)) or given, Outputs):
            require_one_output(1 if costs is None else len(given.names), "costs")
        elif costs is not None:
            costs.require_known_order(given)
        classes, values = targets.read_target(given, source.shape[0], regression)
        weights = targets.read_training_weights(sample_weight, len(values))
        return source, given, classes, values, weights

    source, given, classes, values, weights = check_everywhere(mesh, read)
    names = given.names if isinstance(given, Outputs) else None
    their_classes, their_names, are_weighted, row_counts = zip(
        *gather(mesh, (classes, names, weights is not None, len(values))), strict=True
    )
    if len(set(their_names)) > 1:
        raise ValueError("y must have the same columns in every process.")
    if weights is None and any(are_weighted):
        weights = np.ones(len(values))
    if classes is not None:
        classes, values = _in_shared_classes(classes, values, their_classes, sum(row_counts))
    table = check_everywhere(
        mesh,
        lambda: learn_table(
            source,
            categorical_features,
            weights,
            lambda find: gather(mesh, check_everywhere(mesh, find)),
        ),
    )
    order = declared_order(given, classes) if isinstance(classes, np.ndarray) else None
    return Dataset(table, classes, values, weights, Placement(mesh, table), order, names)


def _source_and_target(X: object, y: object, time: str | None) -> tuple[Source, object]:
    """With a file, `y` may name one of its columns, or a list of them."""
    names = [y] if isinstance(y, str) else y
    if not (isinstance(X, str | os.PathLike) and isinstance(names, list | tuple) and names):
        return open_source(X, time=time), y
    source = cast(ParquetSource, open_source(X, time=time))
    # As many strings as there are rows, and not all of them columns, are labels.
    is_labels = (
        names is y
        and len(names) == source.shape[0]
        and any(n not in (source.labels or ()) for n in names)
    )
    if is_labels or not all(isinstance(name, str) for name in names):
        return source, y
    source = cast(ParquetSource, open_source(X, names, time))
    columns = [source.read(name) for name in names]
    return source, Outputs(tuple(names), columns) if len(names) > 1 else columns[0]


def _in_shared_classes(
    own: Classes, places: AnyArray, everyone: Sequence[Classes], row_count: int
) -> tuple[Classes, AnyArray]:
    """The classes of all processes together, and this one's rows' places among them."""
    shared = [
        np.unique(np.concatenate(each)) for each in zip(*map(by_output, everyone), strict=True)
    ]
    targets.check_class_count(max(map(len, shared)), row_count)
    if sum(map(len, by_output(own))) < sum(map(len, shared)):
        columns = np.asarray(places).reshape(len(places), -1).T
        each = zip(by_output(own), shared, columns, strict=True)
        places = side_by_side([find_labels(a, b)[at] for a, b, at in each]).reshape(places.shape)
    return shared if isinstance(own, list) else shared[0], places


def survey_table(table: Table, mesh: Mesh | None, *, first_row_only: bool = False) -> Survey:
    def check(start: int, piece: Piece) -> tuple[np.ndarray, list[int]]:
        return find_gaps(piece, start, table.schema), list(piece.remainders)

    spans = [(0, 1)] if first_row_only else list(table.spans())
    found = check_everywhere(mesh, lambda: map_pieces(check, table, spans))
    has_gaps = np.any([gaps for gaps, _ in found], axis=0)
    own = Survey(has_gaps, [index for _, wide in found for index in wide], table.dtype)
    gaps, wide, dtypes = zip(*gather(mesh, own), strict=True)
    return Survey(np.any(gaps, axis=0), sorted(set().union(*wide)), np.result_type(*dtypes))

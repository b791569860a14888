"""One call's training data: checked, coded and placed on its devices, ready to grow trees on."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from jaxtree.core.settings import UNLIMITED, Plan, Rules, Targets
from jaxtree.engine.coding import code_table, code_type, survey_table
from jaxtree.engine.grower import Grower, Grown
from jaxtree.engine.placement import Placement, gather, to_host, together
from jaxtree.engine.planning import require_room_for_codes
from jaxtree.estimators.parameters import GrowthParameters
from jaxtree.inputs import parameters, targets
from jaxtree.inputs.features import learn_table
from jaxtree.inputs.labels import find_labels
from jaxtree.inputs.schema import with_gaps
from jaxtree.inputs.sources import ParquetSource, open_source
from jaxtree.kernels.backend import Backend
from jaxtree.kernels.segments import reduce_by_key

MOST_ROWS_SEARCHED_EXACTLY = 100_000


class Training:
    """Must be built and used in 64-bit mode. Nothing reaches a device until it is first needed."""

    def __init__(self, model: GrowthParameters, X: Any, y: Any, sample_weight: Any) -> None:
        model._check_parameters()
        mesh = model.mesh
        source, classes, y, weights = together(mesh, lambda: _read(model, X, y, sample_weight))
        everyone = gather(mesh, (classes, weights is not None, source.shape[0]))
        if weights is None and any(is_weighted for _, is_weighted, _ in everyone):
            weights = np.ones(source.shape[0])
        if classes is not None:
            own, classes = classes, np.unique(np.concatenate([found[0] for found in everyone]))
            y = y if len(own) == len(classes) else find_labels(own, classes)[np.asarray(y)]
            targets.check_class_count(len(classes), sum(found[2] for found in everyone))
        self.classes, self.y, self.weights = classes, y, weights
        self.cost_matrix = parameters.one_cost_matrix(getattr(model, "costs", None), classes)
        self.class_weight = getattr(model, "class_weight", None)
        if self.class_weight not in (None, "balanced"):
            self.class_weight = parameters.read_class_weights(self.class_weight, classes)

        given = source, model.categorical_features, weights
        table = together(
            mesh, lambda: learn_table(*given, lambda find: gather(mesh, together(mesh, find)))
        )
        self.schema = table.schema
        self.placement = placement = Placement(mesh, table)
        self.rules = self._read_rules(model)
        self.max_bins: Any = model.max_bins
        if model.max_bins == "auto":
            self.max_bins = None if placement.row_count <= MOST_ROWS_SEARCHED_EXACTLY else 255
        self.max_bins = self.max_bins and int(self.max_bins)
        cell_bytes = 1 + (self.max_bins > 255) if self.max_bins else 4 + 2 * table.dtype.itemsize
        require_room_for_codes(placement, cell_bytes, table.column_count)
        self._model, self._table, self._survey = model, table, survey_table(table, placement)
        self.schema = with_gaps(self.schema, self._survey.has_gaps)

    @functools.cached_property
    def targets(self) -> Targets:
        dtype = np.float64 if self.classes is None else code_type(len(self.classes))
        weights = None if self.weights is None else self.placement.place(self.weights, np.float64)
        return Targets(self.placement.place(self.y, dtype), weights)

    @functools.cached_property
    def grower(self) -> Grower:
        model, table, survey = self._model, self._table, self._survey
        placement, classes = self.placement, self.classes
        coded = code_table(table, placement, survey, self.max_bins)
        plan = Plan(
            backend=placement.backend,
            criterion="entropy" if model.criterion == "log_loss" else model.criterion,
            class_count=0 if classes is None else max(len(classes), 2),
            feature_count=table.column_count,
            row_capacity=placement.slot_count,
            numeric_codes=coded.numeric_codes,
            level_codes=coded.level_codes,
            has_gaps=bool((survey.has_gaps & ~self.schema.is_categorical).any()),
            random_cuts=model.splitter == "random",
            axis=placement.axis,
        )
        is_plain = classes is not None and self.weights is None and self.class_weight is None
        leaves = model.max_leaf_nodes and _count(model.max_leaf_nodes)
        return Grower(
            plan, self.rules, leaves, coded, self.schema.is_categorical, placement, is_plain
        )

    def grow(
        self, rows: Targets, is_included: Array, least_risk: float, advance: Callable[[float], Any]
    ) -> Grown:
        """`rows` are this training's targets, or the same with other weights."""
        if self.class_weight is not None:
            factors = self.class_weight
            if isinstance(factors, str):
                backend = self.placement.backend
                counts = to_host(_class_counts(rows, is_included, len(self.classes), backend))
                factors = counts.sum() / ((counts > 0).sum() * np.maximum(counts, 1))
            rows = Targets(rows.y, _times_class_weight(rows, factors))
        grown = self.grower.grow(rows, is_included, least_risk, advance)
        if len(grown.tree.parent) == 0:
            raise ValueError(
                "No training row has a weight above zero, in the table or in one fold."
            )
        if self.classes is not None and len(self.classes) == 1:
            return grown._replace(tree=grown.tree.replace(value=grown.tree.value[:, :1]))
        return grown

    def _read_rules(self, model: GrowthParameters) -> Rules:
        names, class_count = self.schema.names, 0 if self.classes is None else len(self.classes)
        drawn = parameters.drawn_feature_count(model.max_features, len(names))
        self.drawn_feature_count, seed = drawn, 0
        if drawn < len(names) or model.splitter == "random":
            seed = self.placement.gather(
                int(check_random_state(model.random_state).randint(2**31))
            )[0]
        split, leaf = model.min_samples_split, model.min_samples_leaf
        return Rules(
            charged_levels=self.schema.charged_levels,  # type: ignore[arg-type]
            max_depth=_count(model.max_depth or UNLIMITED),
            min_samples_split=2 if parameters.is_fraction(split) else _count(split),
            min_samples_leaf=1 if parameters.is_fraction(leaf) else _count(leaf),
            min_split_fraction=float(split) if parameters.is_fraction(split) else 0.0,
            min_leaf_fraction=float(leaf) if parameters.is_fraction(leaf) else 0.0,
            min_weight_fraction_leaf=float(model.min_weight_fraction_leaf),
            min_impurity_decrease=float(model.min_impurity_decrease),
            seed=seed,
            max_features=drawn if drawn < len(names) else None,
            monotonic_cst=parameters.read_directions(  # type: ignore[arg-type]
                model.monotonic_cst, names, self.schema.is_categorical, class_count
            ),
            costs=self.cost_matrix if model.criterion == "error" and class_count > 1 else None,  # type: ignore[arg-type]
        )


def _read(model: GrowthParameters, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any, Any]:
    source = open_source(X, y if isinstance(y, str) else None)
    if isinstance(y, str) and isinstance(source, ParquetSource):
        y = source.read(y)
    row_count, classes = source.shape[0], None
    if is_classifier(model):
        classes, y = targets.read_classes(y, row_count)
    else:
        y = targets.read_numeric_target(y, row_count, model.criterion)
    return source, classes, y, targets.read_training_weights(sample_weight, row_count)


def _count(number: Any) -> int:
    return min(int(number), UNLIMITED)


@jax.jit(static_argnums=(2, 3))
def _class_counts(rows: Targets, is_included: Array, class_count: int, backend: Backend) -> Array:
    label = jnp.where(rows.counted(is_included), rows.y.astype(jnp.int32), -1)
    return reduce_by_key("add", jnp.zeros(class_count, jnp.int32), label, 1, backend)


@jax.jit
def _times_class_weight(rows: Targets, factors: Array) -> Array:
    return factors[rows.y] * (1 if rows.weight is None else rows.weight)

"""From an estimator's parameters and a call's data to what the engine grows trees from."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from jaxtree.core.criteria import criterion_named, quantile_of
from jaxtree.core.growth.problem import UNLIMITED, Rules
from jaxtree.core.tree import Tree
from jaxtree.engine.coding import Coded, code_dataset
from jaxtree.engine.dataset import Dataset, read_dataset
from jaxtree.engine.layout import Method
from jaxtree.engine.processes import check_everywhere, gather
from jaxtree.estimators.fitted import Fitted
from jaxtree.estimators.parameters import GrowthParameters
from jaxtree.inputs import parameters
from jaxtree.inputs.cost_columns import ModelCosts, model_costs
from jaxtree.inputs.outputs import Classes, most_classes, require_one_output


class Recipe(NamedTuple):
    """An estimator's parameters, read against one dataset."""

    method: Method
    rules: Rules
    max_bins: int | None
    max_features: int
    lookahead: int
    classes: Classes | None
    cost_matrix: np.ndarray | None
    row_costs: np.ndarray | None  # [rows, actual, predicted], where the costs name a column


def read_training(
    model: GrowthParameters, X: Any, y: Any, sample_weight: Any, time: str | None = None
) -> tuple[Dataset, Recipe]:
    """Call it, and use what it returns, in 64-bit mode."""
    model._check_parameters()
    costs = getattr(model, "costs", None)
    dataset = read_dataset(
        X,
        y,
        sample_weight,
        regression=None if is_classifier(model) else model.criterion,
        categorical_features=model.categorical_features,
        costs=costs,
        mesh=model.mesh,
        time=time,
    )
    found, (table, classes, labels, weights, placement, *_) = ModelCosts(), dataset
    if isinstance(classes, np.ndarray):
        found = check_everywhere(
            placement.mesh,
            lambda: model_costs(costs, X, table.schema.names, classes, labels, weights),
        )
    if found.by_row is not None and placement.is_shared:
        everyone = gather(placement.mesh, (found.matrix, len(labels)))
        matrices, sizes = zip(*everyone, strict=True)
        found = found._replace(matrix=np.average(matrices, 0, sizes))
    return dataset, read_recipe(model, dataset, found)


def read_recipe(model: GrowthParameters, dataset: Dataset, costs: ModelCosts) -> Recipe:
    classes, schema, placement = dataset.classes, dataset.table.schema, dataset.placement
    class_count = None
    class_weight: Any = getattr(model, "class_weight", None)
    if classes is not None:
        class_count = most_classes(classes)
        if isinstance(class_weight, str):  # a forest may balance each tree's own sample
            class_weight = "balanced"
        elif class_weight is not None:
            class_weight = parameters.read_class_weights(class_weight, classes)
    if model.monotonic_cst is not None:
        require_one_output(dataset.output_count, "monotonic_cst")
    method = Method(
        criterion=criterion_named(model.criterion, class_count, dataset.output_count),
        random_cuts=model._cuts_at_random,
        max_leaf_nodes=model.max_leaf_nodes and _count(model.max_leaf_nodes),
        class_weight=class_weight,
    )
    drawn, seed = parameters.drawn_feature_count(model.max_features, len(schema.names)), 0
    if drawn < len(schema.names) or method.random_cuts:
        seed = gather(placement.mesh, int(check_random_state(model.random_state).randint(2**31)))[0]
    split, leaf = model.min_samples_split, model.min_samples_leaf
    rules = Rules(
        max_depth=_count(model.max_depth or UNLIMITED),
        min_samples_split=2 if parameters.is_fraction(split) else _count(split),
        min_samples_leaf=1 if parameters.is_fraction(leaf) else _count(leaf),
        min_split_fraction=float(split) if parameters.is_fraction(split) else 0.0,
        min_leaf_fraction=float(leaf) if parameters.is_fraction(leaf) else 0.0,
        min_weight_fraction_leaf=float(model.min_weight_fraction_leaf),
        min_impurity_decrease=float(model.min_impurity_decrease),
        seed=seed,
        max_features=drawn if drawn < len(schema.names) else None,
        monotonic_cst=parameters.read_directions(
            model.monotonic_cst, schema.names, schema.is_categorical, class_count or 0
        ),
        charged_levels=schema.charged_levels,
        costs=costs.matrix if method.criterion.reads_costs and class_count != 1 else None,
        quantile=quantile_of(model.criterion, float(getattr(model, "quantile", 0))),
    )
    max_bins = model.max_bins
    if max_bins == "auto":
        max_bins = None if placement.row_count <= model._most_rows_searched_exactly else 255
    return Recipe(
        method,
        rules,
        int(max_bins) if max_bins else None,
        drawn,
        int(getattr(model, "lookahead", 1)),
        classes,
        *costs,
    )


def coded_for(dataset: Dataset, recipe: Recipe) -> Coded:
    return code_dataset(dataset, recipe.max_bins).ready_for(recipe.method.criterion)


def in_data_units(coded: Coded, recipe: Recipe, trees: list[Tree]) -> list[Tree]:
    """Trees as the engine grew them, with values for thresholds and a column for each class."""
    trees = coded.book.with_thresholds(trees)
    if isinstance(recipe.classes, list):
        trees = [tree.replace(class_counts=tuple(map(len, recipe.classes))) for tree in trees]
    if recipe.classes is not None and most_classes(recipe.classes) == 1:  # grown as one of two
        return [tree.replace(value=tree.value[..., :1]) for tree in trees]
    return trees


def unpruned(dataset: Dataset, recipe: Recipe, coded: Coded, tree: Tree) -> Fitted:
    labelling = dataset.classes, recipe.cost_matrix, dataset.class_order, dataset.output_names
    return Fitted(coded.schema, tree, recipe.max_bins, recipe.max_features, 0.0, *labelling)


def _count(number: float) -> int:
    return min(int(number), UNLIMITED)

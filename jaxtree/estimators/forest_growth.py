"""Growing a forest's trees as one batch, and finding the rows that each has not seen."""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple, cast

import jax
import numpy as np

from jaxtree.core.growth.problem import UNLIMITED
from jaxtree.core.tree import Tree
from jaxtree.engine.coding import Coded
from jaxtree.engine.dataset import Dataset
from jaxtree.engine.growing import grow
from jaxtree.engine.layout import Batch, plan_layout
from jaxtree.engine.processes import gather
from jaxtree.engine.sampling import Bootstrap, Sampler
from jaxtree.engine.steps import stacked
from jaxtree.estimators.fitted import Fitted
from jaxtree.estimators.pruner import Pruner
from jaxtree.estimators.training import Recipe, coded_for, in_data_units, read_training, unpruned
from jaxtree.inputs.memory import require_memory
from jaxtree.inputs.outputs import Classes, by_output, most_classes
from jaxtree.kernels.blocks import AnyArray
from jaxtree.kernels.threads import map_in_threads

ROWS_BEYOND_A_QUANTILE = 3  # in a leaf, on the rarer side, as the quantile grows extreme


class ForestJob(NamedTuple):
    dataset: Dataset
    recipe: Recipe
    coded: Coded
    bootstrap: Bootstrap | None

    def trees(
        self,
        seeds: list[int],
        ccp_alpha: float,
        shrinkage: float,
        advance: Callable[[float], object],
    ) -> Generator[Fitted, None, None]:
        dataset, recipe, coded, bootstrap = self
        method, pruner = recipe.method._replace(ties_by_seed=True), Pruner(False, None)
        sampler = None if bootstrap is None else Sampler(bootstrap, coded.placement)
        if sampler:  # the weights went into the draws
            coded = coded._replace(targets=coded.targets._replace(weight=None))

        def row_counts(members: list[int]) -> AnyArray:
            if sampler is None:
                return stacked([coded.placement.is_row] * len(members))
            return sampler.row_counts([seeds[member] for member in members])

        def finish(members: range, trees: list[Tree]) -> list[Fitted]:
            whole = (
                unpruned(dataset, recipe, coded, own) for own in in_data_units(coded, recipe, trees)
            )
            kept = [pruner.pruned(own, ccp_alpha).shrunk(shrinkage) for own in whole]
            if members[0] == 0:
                _require_room(kept[0].tree, len(seeds))
            return kept

        rules = [
            recipe.rules._replace(seed=seed, least_risk=pruner.least_risk(ccp_alpha))
            for seed in seeds
        ]
        batch = Batch(rules, row_counts)
        if bootstrap is not None:
            batch = batch._replace(has_repeats=True, most_counted=bootstrap.draw_count)
        return grow(coded, method, batch, plan_layout(coded, method, batch), advance, finish)

    def voters(self, seeds: list[int], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """For `mean_over_trees`: the trees that were not drawn each of this process's rows."""
        placement = self.coded.placement
        sampler = Sampler(cast(Bootstrap, self.bootstrap), placement)

        def byte(first: int) -> np.ndarray:
            own = (
                placement.own_rows(sampler.row_counts([seed])) for seed in seeds[first : first + 8]
            )
            return np.packbits([counts[rows] == 0 for counts in own], axis=0)[0]

        cells = len(seeds) * placement.row_count if placement.mesh is None else 0
        return np.array(map_in_threads(byte, range(0, len(seeds), 8), cells))


def set_up_forest(model: Any, X: Any, y: Any, sample_weight: Any) -> ForestJob:
    """As in scikit-learn, weights set each row's chance of being drawn, if there is a bootstrap."""
    dataset, recipe = read_training(model, X, y, sample_weight)
    if (quantile := recipe.rules.quantile) is not None and model.min_samples_leaf == 1:
        rules = recipe.rules._replace(min_samples_leaf=_rows_for_quantile(float(quantile)))
        recipe = recipe._replace(rules=rules)
    by_class, placement, weighted = recipe.method.class_weight, dataset.placement, dataset
    if by_class is not None and not (
        model.bootstrap and model.class_weight == "balanced_subsample"
    ):
        recipe = recipe._replace(method=recipe.method._replace(class_weight=None))
        weighted = dataset._replace(weights=_with_class_weights(dataset, by_class))
    bootstrap, weights = None, None
    if model.bootstrap:
        if weighted.weights is not None:
            weights = np.concatenate(
                gather(placement.mesh, np.asarray(weighted.weights, np.float64))
            )
            if not weights.any():
                raise ValueError("No training row has a weight above zero.")
        bootstrap = Bootstrap.of(placement.row_count, weights, model.max_samples)
    return ForestJob(dataset, recipe, coded_for(weighted, recipe), bootstrap)


def _rows_for_quantile(quantile: float) -> int:
    """A leaf of one row is every quantile, so such trees would average to the mean."""
    odds = max(quantile, 1 - quantile) / min(quantile, 1 - quantile)
    return min(1 + round(ROWS_BEYOND_A_QUANTILE * (odds - 1)), UNLIMITED // 2)


def _with_class_weights(dataset: Dataset, by_class: np.ndarray | str) -> np.ndarray:
    labels = np.asarray(dataset.y).reshape(len(dataset.y), -1).T
    weights = (
        np.ones(len(dataset.y))
        if dataset.weights is None
        else np.asarray(dataset.weights, np.float64)
    )
    if isinstance(by_class, str):
        width = most_classes(cast(Classes, dataset.classes))
        own = [np.bincount(label, weights, width) for label in labels]
        sizes = np.sum(gather(dataset.placement.mesh, own), axis=0)
        counts = np.array([[len(own)] for own in by_output(cast(Classes, dataset.classes))])
        by_class = sizes.sum(1, keepdims=True) / (counts * np.where(sizes > 0, sizes, 1))
    return weights * np.take_along_axis(np.asarray(by_class), labels, 1).prod(0)


def _require_room(tree: Tree, count: int) -> None:
    """For the trees, and for the copy that prediction reads."""
    each = sum(array.nbytes for array in jax.tree.leaves((tree, [tree.value, tree.threshold] * 2)))
    job = f"Keeping {count:,} trees of about {len(tree.parent):,} nodes"
    require_memory(
        each * count, job, "Raise min_samples_leaf, or lower n_estimators or max_samples."
    )

"""Random forests and extra trees."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import jax
import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from jaxtree import metrics
from jaxtree.core.labelling import best_class
from jaxtree.core.tree import set_words
from jaxtree.engine.prediction import Grove, mean_over_trees
from jaxtree.engine.probe import Probe
from jaxtree.engine.processes import gather
from jaxtree.engine.progress import progress_bar
from jaxtree.estimators.fitted import Fitted
from jaxtree.estimators.fitted_forest import (
    FittedForest,
    FittedForestClassifier,
    FittedForestRegressor,
    node_values,
    with_variances,
)
from jaxtree.estimators.forest_growth import ForestJob, set_up_forest
from jaxtree.estimators.intervals import Calibration
from jaxtree.estimators.parameter_docs import CLASSIFIER, FOREST, REGRESSOR, explained_by
from jaxtree.estimators.parameters import (
    ClassifierParameters,
    GrowthParameters,
    RegressorParameters,
)
from jaxtree.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor, SingleTree
from jaxtree.inputs.outputs import by_output, labels_at
from jaxtree.inputs.parameters import FOREST_PARAMETERS, hardware_of
from jaxtree.inputs.schema import Schema
from jaxtree.inputs.targets import own_rows
from jaxtree.inputs.warning import warn_caller


@dataclass(repr=False, eq=False)
class Forest(FittedForest, GrowthParameters):
    n_estimators: int = 100
    _: KW_ONLY
    bootstrap: bool = True
    max_samples: int | float | None = None
    oob_score: bool | Callable[..., float] = False
    ccp_alpha: float = 0.0
    warm_start: bool = False
    verbose: int = 0

    _allowed = FOREST_PARAMETERS
    _most_rows_searched_exactly = 20_000
    _splitter: ClassVar[str] = "best"

    @property
    def _cuts_at_random(self) -> bool:
        return self._splitter == "random"

    @property
    def estimator_(self) -> SingleTree:
        """An unfitted tree with the parameters that the forest's trees share."""
        self._require_fitted()
        return self._new_tree(None)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees.

        Args:
            X: A data frame, an array, or the path of a Parquet file.
            y: The target, or with a file the name of its column. It may have several columns.
            sample_weight: A weight for each row.
        """
        with jax.enable_x64(True), hardware_of(self):
            self._fit(set_up_forest(self, X, y, sample_weight))
        return self

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            name = "oob_score" if self.oob_score else "max_samples"
            raise ValueError(f"{name} needs bootstrap=True, or every tree has every row.")

    def _fit(self, job: ForestJob) -> None:
        kept = self._trees_to_keep(job)
        drawn = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_estimators)
        seeds = gather(job.coded.placement.mesh, drawn)[0][len(kept) :].tolist()
        grown = [Fitted.of(own) for own in kept]
        with progress_bar(
            f"Growing {len(seeds):,} trees", len(seeds), always=self.verbose > 0
        ) as bar:
            if seeds:
                with closing(job.trees(seeds, self.ccp_alpha, self.shrinkage, bar.update)) as trees:
                    grown += trees
        for name in [name for name in vars(self) if name.startswith("oob_") and name.endswith("_")]:
            delattr(self, name)
        if isinstance(self, FittedForestClassifier):
            self.classes_, self.cost_matrix_ = job.recipe.classes, job.recipe.cost_matrix
            self.class_order_ = job.dataset.class_order
        self._keep(grown, [own.random_state for own in kept] + seeds, job.coded.schema)
        self.bootstrap_, self.training_row_count_ = job.bootstrap, job.coded.placement.row_count
        if isinstance(self, FittedForestRegressor):
            has_errors = job.bootstrap is not None and self.n_outputs_ == 1
            self.calibration_ = self._calibrated(job) if has_errors else None
        if self.oob_score:
            self._score_out_of_bag(job)

    def _keep(self, grown: list[Fitted], seeds: list[int], schema: Schema) -> None:
        """The forest holds the costs, and its trees just their probabilities."""
        used = np.concatenate([np.unique(own.tree.feature) for own in grown])
        self.schema_ = schema = schema.for_splits_on(used)
        self.output_names_ = grown[0].output_names
        self.estimators_ = [
            own._replace(schema=schema, cost_matrix=None).give_to(self._new_tree(seed))
            for own, seed in zip(grown, seeds, strict=True)
        ]

    def _new_tree(self, seed: int | None) -> SingleTree:
        kind = DecisionTreeClassifier if is_classifier(self) else DecisionTreeRegressor
        names = kind.__dataclass_fields__.keys() - {"costs", "class_weight", "mesh"}
        shared = {name: own for name, own in vars(self).items() if name in names}
        return kind(**shared).set_params(splitter=self._splitter, random_state=seed)

    def _trees_to_keep(self, job: ForestJob) -> list[SingleTree]:
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return []
        if self.n_estimators < len(self):
            raise ValueError(
                f"With warm_start, n_estimators must be at least the {len(self)} trees that the "
                f"forest has, but is {self.n_estimators}."
            )
        used = np.concatenate([own.tree_.feature for own in self])
        old, new = (
            [replace(feature, has_gaps=False) for feature in schema.for_splits_on(used).features]
            for schema in (self.schema_, job.coded.schema)
        )
        tree, outputs = Fitted.of(self[0]), job.dataset.output_names
        labels = [
            None if own is None else [each.tolist() for each in by_output(own)]
            for own in (tree.classes, job.recipe.classes)
        ]
        words = tree.tree.level_set.shape[1], set_words(job.coded.category_codes)
        if (old, labels[0], words[0], tree.output_names) != (new, labels[1], words[1], outputs):
            raise ValueError(
                "With warm_start, the columns, their levels, the outputs and the classes must be "
                "those of the last fit. Turn it off to start afresh."
            )
        if self.n_estimators == len(self):
            warn_caller(
                f"With warm_start, this fit grows no trees, since the forest has its {len(self)} "
                "already. Raise n_estimators, or turn warm_start off to start afresh."
            )
        return self.estimators_

    def _out_of_bag(self, job: ForestJob) -> np.ndarray:
        """Each row's mean of `Tree.value`, with NaN where every tree was drawn the row."""
        voters = job.voters([own.random_state for own in self])
        means = mean_over_trees(self._grove(), job.dataset.table, node_values, voters)
        return np.asarray(self._shaped(np.asarray(own_rows(means))))

    def _score_out_of_bag(self, job: ForestJob) -> None:
        found = self._out_of_bag(job)
        if not (is_scored := ~np.isnan(found.reshape(len(found), -1)[:, 0])).all():
            warn_caller(
                f"{(~is_scored).sum():,} rows do not have OOB scores, since every tree was drawn "
                "them. They are NaN, and left out of oob_score_. Use more trees."
            )
        y, metric = np.asarray(job.dataset.y), self.oob_score if callable(self.oob_score) else None
        if isinstance(self, FittedForestClassifier):
            costs = self.cost_matrix_ if job.recipe.row_costs is None else job.recipe.row_costs
            # With several outputs, scikit-learn puts them last.
            self.oob_decision_function_, predicted = found.swapaxes(1, -1), best_class(found, costs)
            if metric is None and costs is not None:  # as `score` is
                by_row = np.broadcast_to(costs, (len(y), *costs.shape[-2:]))
                predicted, metric = (
                    by_row[np.arange(len(y)), y, predicted],
                    lambda _, paid: -paid.mean(),
                )
            elif metric is None:
                metric = _share_right
            else:
                y, predicted = (labels_at(self.classes_, own) for own in (y, predicted))
        else:
            self.oob_prediction_ = predicted = found[..., 0]
            metric = metric or metrics.r2_score
        everyone = gather(job.coded.placement.mesh, (y[is_scored], predicted[is_scored]))
        y, predicted = map(np.concatenate, zip(*everyone, strict=True))
        self.oob_score_ = float(metric(y, predicted)) if len(y) else np.nan

    def _calibrated(self, job: ForestJob) -> Calibration | None:
        probe, found = Probe.of(job.dataset, job.coded), np.empty((0, 2))
        if len(probe.rows):
            voters = job.voters([own.random_state for own in self], probe.rows)
            by_node = with_variances(self.criterion)
            # A grove of its own, so that the forest does not hold on to what this uploads.
            grove = Grove([own.tree_ for own in self])
            found = np.asarray(
                mean_over_trees(grove, probe.table(job.coded.schema), by_node, voters)
            )
        own = np.array([probe.y - found[:, 0], np.sqrt(found[:, 1]), probe.weights])
        everyone = np.hstack(gather(job.coded.placement.mesh, own[:, ~np.isnan(own[0])]))
        return Calibration.of(*everyone) if everyone.size else None


def _share_right(y: np.ndarray, predicted: np.ndarray) -> float:
    return (y == predicted).reshape(len(y), -1).all(1).mean()


@explained_by(CLASSIFIER, FOREST)
@dataclass(kw_only=True, repr=False, eq=False)
class RandomForestClassifier(FittedForestClassifier, Forest, ClassifierParameters):
    """The mean of many deep trees, each grown on a sample of the rows with few columns a node.

    Examples:
        >>> forest = RandomForestClassifier(10, random_state=0)
        >>> forest.fit([[1], [2], [3], [7], [8], [9]], list("aaabbb")).predict([[8.5]]).tolist()
        ['b']
    """

    max_features: int | float | str | None = "sqrt"


@explained_by(REGRESSOR, FOREST)
@dataclass(kw_only=True, repr=False, eq=False)
class RandomForestRegressor(FittedForestRegressor, Forest, RegressorParameters):
    """The mean of many deep regression trees, each grown on a sample of the rows."""

    max_features: int | float | str | None = 1.0


@explained_by(CLASSIFIER, FOREST)
@dataclass(kw_only=True, repr=False, eq=False)
class ExtraTreesClassifier(FittedForestClassifier, Forest, ClassifierParameters):
    """A forest whose nodes try one random cut in each drawn column, by default on all the rows."""

    max_features: int | float | str | None = "sqrt"
    bootstrap: bool = False

    _splitter = "random"


@explained_by(REGRESSOR, FOREST)
@dataclass(kw_only=True, repr=False, eq=False)
class ExtraTreesRegressor(FittedForestRegressor, Forest, RegressorParameters):
    """A forest whose nodes try one random cut in each column, by default on all the rows."""

    max_features: int | float | str | None = 1.0
    bootstrap: bool = False

    _splitter = "random"

"""What a forest's decisions cost under each of many scenarios, on its out-of-bag rows."""

import copy
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxtree.core.labelling import confusions_by_scenario, expected_costs
from jaxtree.engine.processes import gather
from jaxtree.estimators.forest_growth import ForestJob
from jaxtree.estimators.forests import ExtraTreesClassifier, RandomForestClassifier
from jaxtree.inputs.costs import Costs

ForestClassifier = RandomForestClassifier | ExtraTreesClassifier

MOST_UNSCORED_SHARE = 0.02  # of the weight


class ScenarioForests(NamedTuple):
    forest: ForestClassifier

    def estimator(self, costs: Costs, ccp_alpha: float, shrinkage: float) -> ForestClassifier:
        forest = copy.copy(self.forest)
        forest.costs, forest.cost_matrix_ = costs, costs.matrices(forest.classes_)
        return forest


def price_forest(
    forest: ForestClassifier, job: ForestJob, matrices: np.ndarray
) -> tuple[dict[str, np.ndarray], ScenarioForests]:
    forest._fit(job)
    y, given = np.asarray(job.dataset.y), job.dataset.weights
    own = forest._out_of_bag(job), y, np.ones(len(y)) if given is None else np.asarray(given, float)
    found, y, weights = map(
        np.concatenate, zip(*gather(job.coded.placement.mesh, own), strict=True)
    )
    is_scored = ~np.isnan(found[:, 0])
    if (unscored := 1 - weights[is_scored].sum() / weights.sum()) > MOST_UNSCORED_SHARE:
        raise ValueError(
            f"{unscored:.0%} of the rows, by weight, were drawn by every tree, so they cannot be "
            "scored. Use more trees, or a lower max_samples."
        )
    found, y, weights = (
        found[is_scored],
        y[is_scored],
        weights[is_scored] / weights[is_scored].sum(),
    )
    # Deep trees vote, so many rows share their probabilities.
    group = pd.DataFrame(found).groupby(list(range(found.shape[1])), sort=False).ngroup().to_numpy()
    values = np.empty((group.max() + 1, found.shape[1]))
    values[group] = found
    tally = np.bincount(group * found.shape[1] + y, weights, values.size).reshape(values.shape)
    confusion = confusions_by_scenario(values, tally, matrices)
    cost = (confusion * matrices).sum((1, 2))
    variance = (confusion * np.square(matrices - cost[:, None, None])).sum((1, 2))
    columns = {
        "ccp_alpha": np.full(len(cost), float(forest.ccp_alpha)),
        "shrinkage": np.full(len(cost), float(forest.shrinkage)),
        "n_leaves": np.full(len(cost), round(np.mean([tree.get_n_leaves() for tree in forest]))),
        "cv_cost": cost,
        "cv_cost_se": np.sqrt(variance * (weights @ weights)),
        "baseline_cost": expected_costs(tally.sum(0), matrices).min(axis=1),
        "confusion": confusion,
    }
    return columns, ScenarioForests(forest)

"""The combinations of a `param_grid`, and which of them can share their trees."""

import copy
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from sklearn.model_selection import ParameterGrid

from jaxtree.core.growth.problem import Rules
from jaxtree.engine.coding import code_dataset
from jaxtree.estimators.pruner import Pruner
from jaxtree.estimators.training import read_recipe
from jaxtree.inputs.cost_columns import ModelCosts
from jaxtree.inputs.outputs import several_outputs
from jaxtree.inputs.targets import read_target
from jaxtree.search.fold_trees import PrunedFold
from jaxtree.search.grid import read_grid
from jaxtree.search.setup import Search

MOST_COMBINATIONS = 10_000
# These undo splits of a tree that was grown without them.
CUTTING = ("max_depth", "min_samples_split")
SEARCHABLE = (
    *CUTTING,
    *("class_weight", "criterion", "lookahead", "max_bins", "max_features", "max_leaf_nodes"),
    *("min_impurity_decrease", "min_samples_leaf", "min_weight_fraction_leaf", "monotonic_cst"),
    *("random_state", "shrinkage", "splitter"),
)


class Combination(NamedTuple):
    number: int
    part: int  # which of several dicts it came from
    parameters: dict[str, Any]
    model: Any  # the search, with those parameters
    # Under lookahead each given alpha grows trees of its own. This is its place in `ccp_alphas`.
    step: int | None = None


class Family(NamedTuple):
    """Combinations whose trees are all cut back from those that `search` grows."""

    search: Search
    members: list[tuple[Combination, Rules]]


def read_combinations(model: Any) -> list[Combination]:
    given = {} if model.param_grid is None else model.param_grid
    try:
        parts = [ParameterGrid(part) for part in ParameterGrid(given).param_grid]
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"param_grid must be a dict of lists, or a list of such: {error}"
        ) from error
    if not 0 < (count := sum(map(len, parts))) <= MOST_COMBINATIONS:
        raise ValueError(
            f"param_grid holds {count:,} combinations, but must hold 1 to {MOST_COMBINATIONS:,}."
        )
    allowed, found = (
        sorted(name for name in SEARCHABLE if hasattr(model, name)),
        list[Combination](),
    )
    for part, choices in enumerate(parts):
        for parameters in choices:
            if unknown := [name for name in parameters if name not in allowed]:
                raise ValueError(
                    f"param_grid cannot hold {unknown[0]!r}. It takes {', '.join(allowed)}; alphas "
                    "go in ccp_alphas."
                )
            own = copy.copy(model)
            vars(own).update(parameters)
            own._check_parameters()
            grid = read_grid(own.ccp_alphas) if own.lookahead > 1 else None
            for step in [None] if grid is None else range(len(grid)):
                found.append(Combination(len(found), part, parameters, own, step))
    return found


def families_of(search: Search, combinations: list[Combination]) -> list[Family]:
    """`search` was set up for the first combination."""
    related: dict[Hashable, list[Combination]] = {}
    for own in combinations:
        is_greedy = own.model.max_leaf_nodes is None and own.model.lookahead == 1
        free = ("shrinkage", *(CUTTING if is_greedy else ()))
        key = tuple(
            _identity(getattr(own.model, name, None)) for name in SEARCHABLE if name not in free
        )
        related.setdefault((key, own.step), []).append(own)
    dataset, costs = search.dataset, ModelCosts(search.recipe.cost_matrix, search.recipe.row_costs)
    codings, families = {search.recipe.max_bins: search.coded}, []
    for members in related.values():
        recipes = [
            search.recipe if own.number == 0 else read_recipe(own.model, dataset, costs)
            for own in members
        ]
        model, recipe = members[0].model, recipes[0]
        if dataset.classes is None and model.criterion != search.model.criterion:
            read_target(several_outputs(dataset.y) or dataset.y, len(dataset.y), model.criterion)
        if recipe.max_bins not in codings:
            codings[recipe.max_bins] = code_dataset(dataset, recipe.max_bins)
        codings[recipe.max_bins] = codings[recipe.max_bins].ready_for(recipe.method.criterion)
        loosest = recipe.rules._replace(
            max_depth=max(int(own.rules.max_depth) for own in recipes),
            min_samples_split=min(int(own.rules.min_samples_split) for own in recipes),
            min_split_fraction=min(float(own.rules.min_split_fraction) for own in recipes),
            least_risk=search.least_risk,
        )
        own_search = search._replace(
            model=model, recipe=recipe._replace(rules=loosest), coded=codings[recipe.max_bins]
        )
        if (step := members[0].step) is not None:
            grid = np.asarray(search.grid)[step : step + 1]
            least_risk = Pruner.of(model, None).least_risk(grid[0])
            own_search = own_search._replace(grid=grid).down_to(least_risk)
        families.append(
            Family(own_search, [(own, r.rules) for own, r in zip(members, recipes, strict=True)])
        )
    return families


def batch_key(family: Family) -> object:
    """The same for families that one batch can grow."""
    recipe = family.search.recipe
    method = (
        recipe.method._replace(class_weight=None),
        _identity(getattr(family.search.model, "class_weight", None)),
    )
    return method, recipe.max_bins, str(jax.tree.structure(recipe.rules))


def cut_back(pruned: PrunedFold, rules: Rules, pruner: Pruner) -> PrunedFold:
    """The tree that `rules` would have grown."""
    tree = pruned[0].tree
    rows = tree.n_node_samples
    least_rows = max(int(rules.min_samples_split), np.ceil(rules.min_split_fraction * rows[0]))
    is_kept = (tree.depth < int(rules.max_depth)) & (rows >= least_rows)
    if is_kept[tree.is_split].all():
        return pruned
    fold = pruned[0].cut_back(is_kept)
    return fold, pruner.collapse_alphas(fold.tree)


def _identity(value: object) -> Hashable:
    """1 and 1.0 differ, as a count and a share."""
    is_plain = isinstance(value, Hashable) and not isinstance(value, Mapping | tuple)
    return (type(value), value) if is_plain else id(value)

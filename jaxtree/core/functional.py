"""The core's public functions over trees whose thresholds are codes."""

import dataclasses
from functools import partial
from numbers import Integral

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float64, Int32

from jaxtree.core.binned import BinnedFeatures, require_binned
from jaxtree.core.binning import last_code_where, midpoint
from jaxtree.core.criteria import (
    CLASSIFICATION_CRITERIA,
    REGRESSION_CRITERIA,
    Criterion,
    criterion_named,
    quantile_of,
)
from jaxtree.core.growth import stages
from jaxtree.core.growth.nodes import as_tree
from jaxtree.core.growth.plan import Plan, Scan
from jaxtree.core.growth.problem import UNLIMITED, Columns, Problem, Rules, Targets
from jaxtree.core.growth.quantiles import target_ranks
from jaxtree.core.passes import paths, pruning, shrinkage
from jaxtree.core.passes.recurrences import Links
from jaxtree.core.routing import code_cell, code_routes, descend
from jaxtree.core.transforms import batched_as_tuned, needs_x64
from jaxtree.core.tree import Tree, keep_splits, next_codes, numeric_splits
from jaxtree.kernels.blocks import AnyArray, bucket, positions, take
from jaxtree.kernels.programs import LARGE, MEDIUM, program
from jaxtree.kernels.tuning import tuning_for


@needs_x64
def grow_tree(
    binned: BinnedFeatures,
    y: AnyArray,
    sample_weight: AnyArray | None = None,
    *,
    class_count: int | None = None,
    criterion: str | None = None,
    quantile: float | Array = 0.5,
    max_depth: int | None = None,
    min_samples_split: int | Array = 2,
    min_samples_leaf: int | Array = 1,
    min_weight_fraction_leaf: float | Array = 0.0,
    min_impurity_decrease: float | Array = 0.0,
    max_features: int | Array | None = None,
    seed: int | Array = 0,
    monotonic_cst: AnyArray | None = None,
) -> Tree:
    """Grow the tree that an estimator would, with codes for thresholds.

    The values in JAX arrays are not checked, since they may be traced.

    Args:
        binned: Codes from `bin_features` or `bin_like`.
        y: Class numbers from 0 if `class_count` is given, and otherwise a regression target.
        sample_weight: Each row's weight. A row of weight 0 is left out.
        class_count: How many classes there are, or None for regression. It cannot be traced.
        criterion: As in the estimators; "gini" or "squared_error" by default.
        quantile: The one that leaves hold under `criterion="quantile"`, between 0 and 1.
        max_depth: The most splits above a leaf. It sets the size of the tree's arrays, so it cannot
            be traced.
        min_samples_split: The fewest rows that a node needs to be split, as a count.
        min_samples_leaf: The fewest rows in a leaf, as a count.
        min_weight_fraction_leaf: The least share of the total weight in a leaf.
        min_impurity_decrease: The least weighted fall in impurity for which a node is split.
        max_features: How many features each node draws, as a count.
        seed: Decides which features those are.
        monotonic_cst: -1, 0 or 1 for each feature.
    """
    require_binned(binned)
    feature_count, row_count = binned.codes.shape
    names = list(REGRESSION_CRITERIA if class_count is None else CLASSIFICATION_CRITERIA)
    if (criterion := criterion or names[0]) not in names:
        raise ValueError(f"criterion must be one of {names}, but is {criterion!r}.")
    for name, count in (("class_count", class_count), ("max_depth", max_depth)):
        if count is not None and not (isinstance(count, Integral) and count >= 1):
            raise ValueError(f"{name} must be None or a fixed integer above 0, but is {count!r}.")
    for name, least in (
        ("min_samples_split", min_samples_split),
        ("min_samples_leaf", min_samples_leaf),
        ("max_features", 1 if max_features is None else max_features),
    ):
        if not isinstance(least, Array) and not (
            np.asarray(least).dtype.kind in "iu" and least >= 1
        ):
            raise ValueError(f"{name} must be a count of at least 1, but is {least!r}.")
    if not isinstance(quantile, Array) and not 0 < quantile < 1:
        raise ValueError(f"quantile must lie between 0 and 1, but is {quantile!r}.")
    y = _vector("y", y, row_count, (0, class_count - 1) if class_count else (-1e100, 1e100))
    if class_count and isinstance(y, np.ndarray) and (y % 1).any():
        raise ValueError("With class_count, y must hold whole class numbers.")
    if sample_weight is not None:
        sample_weight = _vector("sample_weight", sample_weight, row_count, (0, 1e100))
    if monotonic_cst is not None:
        monotonic_cst = _vector("monotonic_cst", monotonic_cst, feature_count, (-1, 1))
    rules = Rules(
        max_depth=UNLIMITED if max_depth is None else max_depth,
        min_samples_split=min_samples_split,
        min_samples_leaf=min_samples_leaf,
        min_weight_fraction_leaf=min_weight_fraction_leaf,
        min_impurity_decrease=min_impurity_decrease,
        seed=seed,
        max_features=max_features,
        monotonic_cst=monotonic_cst,
        quantile=quantile_of(criterion, quantile),
    )
    chosen = criterion_named(criterion, class_count)
    return _grow_tree(
        binned, y, sample_weight, rules, criterion=chosen, max_depth=max_depth or UNLIMITED
    )


@needs_x64
def apply(tree: Tree, binned: BinnedFeatures) -> Int32[Array, " rows"]:
    """Each row's leaf.

    Args:
        tree: A tree from `grow_tree`.
        binned: Codes from `bin_features` or `bin_like`.
    """
    require_binned(binned)
    if not _checked(tree).has_coded_thresholds:
        raise ValueError(
            "This tree's thresholds are values, as an estimator's are, so it cannot route codes. "
            "Use that estimator's apply or predict."
        )
    return _apply(tree, binned)


@needs_x64
def predict(tree: Tree, binned: BinnedFeatures) -> Float64[Array, "rows outputs"]:
    """Each row's class probabilities, or its predicted target as one column.

    Args:
        tree: A tree from `grow_tree`.
        binned: Codes from `bin_features` or `bin_like`.
    """
    leaves = apply(tree, binned)
    return take(jnp.asarray(tree.value), leaves)


@needs_x64
def collapse_alphas(tree: Tree) -> Float64[Array, " nodes"]:
    """The `ccp_alpha` at which each split is pruned away; -1 where there is no split.

    Args:
        tree: A tree from `grow_tree`.
    """
    return _collapse_alphas(_checked(tree))


@needs_x64
def prune(tree: Tree, ccp_alpha: float | Array) -> Tree:
    """The best subtree at `ccp_alpha`, in the same arrays.

    Args:
        tree: A tree from `grow_tree`.
        ccp_alpha: The price of a leaf.
    """
    return _prune(_checked(tree), ccp_alpha)


@needs_x64
def path_sums(tree: Tree, amounts: AnyArray, ccp_alphas: AnyArray) -> Float64[Array, "grid ..."]:
    """For each alpha, the sum of `amounts` over the leaves of the tree pruned at that alpha.

    Args:
        tree: A tree from `grow_tree`.
        amounts: A row for each of the tree's slots.
        ccp_alphas: A vector of alphas.
    """
    if np.shape(amounts)[:1] != _checked(tree).parent.shape or np.ndim(ccp_alphas) != 1:
        raise ValueError(
            f"amounts must have a row for each of the tree's {len(tree.parent)} slots, and "
            f"ccp_alphas one axis, but they are {np.shape(amounts)} and {np.shape(ccp_alphas)}."
        )
    return _path_sums(tree, jnp.asarray(amounts, float), jnp.asarray(ccp_alphas, float))


@needs_x64
def shrink(tree: Tree, strength: float | Array) -> Tree:
    """Divide each step from parent to child by `1 + strength / parent weight`.

    Args:
        tree: A tree from `grow_tree`.
        strength: The shrinkage, in units of weight.
    """
    return _shrink(_checked(tree), strength)


def _checked(tree: Tree) -> Tree:
    if not isinstance(tree, Tree):
        raise TypeError(f"tree must be a jaxtree.Tree, but is a {type(tree).__name__}.")
    if tree.parent.ndim != 1:
        raise ValueError("This takes one tree. Map it over stacked trees with jax.vmap.")
    return tree


def _vector(name: str, values: AnyArray, length: int, limits: tuple[float, float]) -> AnyArray:
    values = values if isinstance(values, Array) else np.asarray(values)
    if values.shape != (length,):
        raise ValueError(f"{name} has shape {values.shape}, but needs {length} values.")
    if isinstance(values, np.ndarray) and not (
        values.dtype.kind in "biuf" and limits[0] <= values.min() and values.max() <= limits[1]
    ):
        raise ValueError(f"{name} must hold numbers from {limits[0]:g} to {limits[1]:g}.")
    return values


@program(2 * LARGE)
def _grow_tree(
    binned: BinnedFeatures,
    y: Array,
    weight: Array | None,
    rules: Rules,
    *,
    criterion: Criterion,
    max_depth: int,
) -> Tree:
    feature_count, row_count = binned.codes.shape
    rows = bucket(row_count, smallest=16, finely_above=256)  # so that blocks divide them
    capacity = 2 * min(row_count, 2 ** min(max_depth, 31)) - 1
    y = y.astype(jnp.float64 if criterion.scales_targets else jnp.int32)
    codes, targets = jax.tree.map(
        lambda array: jnp.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, rows - row_count)]),
        (binned.codes, Targets(y, None if weight is None else weight.astype(jnp.float64))),
    )
    plan = Plan(
        tuning_for(), criterion, targets.weighing, feature_count, rows, binned.bin_count + 1
    )
    if plan.is_ranked:
        plan = dataclasses.replace(plan, target_codes=rows)
        targets = targets._replace(rank=target_ranks(targets.y, plan.tuning))
    chosen = stages.reachable(
        stages.choose_stages(plan, rows, min(2 * rows, 2 ** min(max_depth + 1, 32))), max_depth
    )

    def grow(codes: Array, targets: Targets, rules: Rules) -> Tree:
        features = positions(0, feature_count)
        problem = Problem(rules, Columns(codes, features, features[:0], features), targets)
        state = stages.first_stage(plan.at(chosen[0]), problem, positions(0, rows) < row_count)
        for index, stage in enumerate(chosen):
            if stage.scan is not Scan.SUBTRACTING:
                state = stages.end_subtracting(problem, state)
            if index > 0 or not stage.scan.is_dense:
                state = stages.next_stage(
                    plan.at(stage), problem, state, at_root=index == 0, in_batch=False
                )
            state = stages.grow_levels(plan.at(stage), problem, state, jnp.int32(UNLIMITED))
        return jax.tree.map(lambda array: array[:capacity], as_tree(state.growth.nodes))

    return batched_as_tuned(grow)(codes, targets, rules)


@program()
def _apply(tree: Tree, binned: BinnedFeatures) -> Array:
    # Codes that no row of a node had go by the side of the threshold that their values are on.
    is_numeric, feature = numeric_splits(tree), tree.feature
    low = jnp.where(is_numeric, tree.threshold, 0).astype(jnp.int32)
    high = jnp.where(is_numeric, next_codes(tree), 0).astype(jnp.int32)
    value = midpoint(take(binned.upper, feature, low), take(binned.lower, feature, high))
    last = last_code_where(lambda code: take(binned.upper, feature, code) <= value, low, high)
    routes = code_routes(tree, jnp.where(is_numeric, last, tree.threshold))
    rows = positions(0, binned.codes.shape[1])
    return descend(routes, lambda *cell: code_cell(take(binned.codes, *cell)), rows)


@program(MEDIUM)
def _collapse_alphas(tree: Tree) -> Array:
    collapse = batched_as_tuned(partial(pruning.collapse_alphas, tuning=tuning_for()))
    return collapse(Links.of(tree), tree.risk)


@program(MEDIUM)
def _prune(tree: Tree, ccp_alpha: Array) -> Tree:
    return keep_splits(tree, _collapse_alphas(tree) > pruning.pruning_bar(ccp_alpha, True))


@program(MEDIUM)
def _path_sums(tree: Tree, amounts: Array, ccp_alphas: Array) -> Array:
    order = jnp.argsort(ccp_alphas)
    bars = pruning.pruning_bar(ccp_alphas[order], True)
    start, stop = paths.leaf_intervals(tree.parent, _collapse_alphas(tree), bars)
    changes = paths.path_changes(start, stop, amounts, len(order))
    sums = lax.scan(lambda total, own: (total + own,) * 2, jnp.zeros_like(changes[0]), changes)[1]
    return sums[jnp.argsort(order)]


@program()
def _shrink(tree: Tree, strength: Array | float) -> Tree:
    shrunk = batched_as_tuned(partial(shrinkage.shrunk_values, tuning=tuning_for()))
    value = shrunk(Links.of(tree), tree.observed_value, tree.weighted_n_node_samples, strength)
    return tree.replace(value=value, unshrunk_value=tree.observed_value)

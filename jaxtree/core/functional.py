"""The core's public functions, for use under a caller's own `jax.jit` and `jax.vmap`."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Float64, Int32, Integer

from jaxtree.core import binning, paths, pruning, shrinkage
from jaxtree.core.criteria import CLASSIFICATION_CRITERIA, REGRESSION_CRITERIA
from jaxtree.core.dense_scan import DenseShape, grow_dense
from jaxtree.core.growth import plant
from jaxtree.core.nodes import as_tree
from jaxtree.core.recurrences import Links
from jaxtree.core.routing import code_cell, code_routes, descend
from jaxtree.core.settings import UNLIMITED, Columns, Plan, Rules, Targets
from jaxtree.core.sorted_rows import sort_rows
from jaxtree.core.sorted_scan import grow_sorted
from jaxtree.core.tree import Tree, keep_splits
from jaxtree.kernels.backend import Backend
from jaxtree.kernels.blocks import positions, take
from jaxtree.kernels.coding import code_by_edges, rank_on_device
from jaxtree.kernels.ordering import ordered_bits

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# Whole-array operations batch well under vmap, where the CPU's scalar loops do not.
BACKEND = Backend.XLA
DEEPEST_DENSE_TREE = 10


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class BinnedFeatures:
    """Codes run from 1 in the order of the values, and 0 is a gap."""

    codes: Integer[Array, "features rows"]
    # The largest value of code `i + 1`; infinite for the last code and after it.
    edges: Float[Array, "features width"]
    bin_count: int = dataclasses.field(metadata={"static": True})


def _in_64_bits(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    @functools.wraps(function)
    def checked(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        given = [*jax.tree.leaves((arguments, options)), lax.iota(jnp.int32, 1)]
        is_traced = any(isinstance(value, jax.core.Tracer) for value in given)
        if is_traced and not jax.config.jax_enable_x64:  # type: ignore[attr-defined]
            raise RuntimeError(
                f"jaxtree.core.{function.__name__} sums in 64 bits, which cannot be turned on "
                "inside a transform. Call your jitted or vmapped function within "
                "`with jax.enable_x64(True):`."
            )
        with jax.enable_x64(True):
            return function(*arguments, **options)

    return checked


@_in_64_bits
@jax.jit(static_argnames="max_bins")
def bin_features(X: Float[Array, "rows features"], max_bins: int | None = 255) -> BinnedFeatures:
    """Code a numeric table, with NaN for gaps. `max_bins=None` keeps every value apart."""
    values = _by_feature(X)
    codes, distinct = rank_on_device(values)
    bin_count = len(X) if max_bins is None else min(max_bins, len(X))
    upper = distinct[:, 1 : bin_count + 1]
    if bin_count < len(X):
        levels = binning.quantile_levels(bin_count + 1, 1, len(X))[1:]
        quantiles = binning.order_statistics(jnp.sort(values, axis=1), levels)
        upper = jnp.where(codes.max(axis=1, keepdims=True) <= bin_count, upper, quantiles)
    edges = jnp.where(upper < jnp.nanmax(upper, axis=1, keepdims=True), upper, jnp.inf)
    spare = (1 << bin_count.bit_length()) - bin_count
    edges = jnp.pad(edges, ((0, 0), (0, spare)), constant_values=jnp.inf)
    return bin_like(BinnedFeatures(codes, edges, bin_count), X)


@_in_64_bits
@jax.jit
def bin_like(binned: BinnedFeatures, X: Float[Array, "rows features"]) -> BinnedFeatures:
    """Code other rows with the same bins."""
    values = _by_feature(X)
    if len(values) != len(binned.edges):
        raise ValueError(f"X has {len(values)} features, but the bins have {len(binned.edges)}.")
    dtype = jnp.promote_types(values.dtype, binned.edges.dtype)
    codes = code_by_edges(values.astype(dtype), ordered_bits(binned.edges.astype(dtype)))
    narrow = codes.astype(jnp.uint8 if binned.bin_count < 256 else jnp.int32)
    return dataclasses.replace(binned, codes=narrow)


@_in_64_bits
@jax.jit(static_argnames=("class_count", "criterion", "max_depth"))
def grow_tree(
    binned: BinnedFeatures,
    y: Array,
    sample_weight: Float[Array, " rows"] | None = None,
    *,
    class_count: int | None = None,
    criterion: str | None = None,
    max_depth: int | None = None,
    min_samples_split: Any = 2,
    min_samples_leaf: Any = 1,
    min_weight_fraction_leaf: Any = 0.0,
    min_impurity_decrease: Any = 0.0,
    max_features: Any = None,
    seed: Any = 0,
    monotonic_cst: Integer[Array, " features"] | None = None,
) -> Tree:
    """Grow a tree whose thresholds are codes. A row of weight 0 is left out.

    With `class_count`, `y` holds class numbers from 0; without it, a regression target. The
    minimums and `max_features` are counts. Values are not checked, since they may be traced.
    """
    feature_count, row_count = binned.codes.shape
    criteria = REGRESSION_CRITERIA if class_count is None else CLASSIFICATION_CRITERIA
    if (criterion := criterion or criteria[0]) not in criteria:
        raise ValueError(f"criterion must be one of {criteria}, but is {criterion!r}.")
    for name, vector in (("y", y), ("sample_weight", sample_weight)):
        if vector is not None and vector.shape != (row_count,):
            raise ValueError(f"{name} has shape {vector.shape}, but there are {row_count} rows.")
    classes = 0 if class_count is None else max(class_count, 2)
    code_count = binned.bin_count + 1
    plan = Plan(BACKEND, criterion, classes, feature_count, row_count, code_count, 0, True)
    features = positions(0, feature_count)
    columns = Columns(binned.codes, features, positions(0, 0), features)
    targets = Targets(
        y.astype(jnp.int32 if classes else jnp.float64),
        None if sample_weight is None else sample_weight.astype(jnp.float64),
    )
    rules = Rules(
        max_depth=UNLIMITED if max_depth is None else max_depth,
        min_samples_split=min_samples_split,
        min_samples_leaf=min_samples_leaf,
        min_weight_fraction_leaf=min_weight_fraction_leaf,
        min_impurity_decrease=min_impurity_decrease,
        seed=seed,
        max_features=max_features,
        monotonic_cst=monotonic_cst,
    )
    most_leaves = min(row_count, 2 ** min(rules.max_depth, 31))
    capacity, until = 2 * most_leaves - 1, jnp.int32(UNLIMITED)
    growth = plant(plan, rules, targets, jnp.ones(row_count, bool), capacity)
    if rules.max_depth <= DEEPEST_DENSE_TREE and code_count * most_leaves <= 16 * row_count:
        shape = DenseShape(min(most_leaves, 64), most_leaves, UNLIMITED)
        growth = grow_dense(plan, shape, rules, columns, targets, growth, until)
    else:
        growth, order = sort_rows(plan, columns, growth, at_root=True)
        growth, _ = grow_sorted(plan, rules, columns, targets, growth, order, until)
    return jax.tree.map(lambda array: array[:capacity], as_tree(growth.nodes))


@_in_64_bits
@jax.jit
def apply(tree: Tree, binned: BinnedFeatures) -> Int32[Array, " rows"]:
    """Each row's leaf."""
    rows = positions(0, binned.codes.shape[1])
    return descend(
        code_routes(tree), lambda feature: code_cell(take(binned.codes, feature, rows)), len(rows)
    )


@_in_64_bits
@jax.jit
def predict(tree: Tree, binned: BinnedFeatures) -> Float64[Array, "rows outputs"]:
    """Each row's class probabilities, or its predicted target as one column."""
    return tree.value[apply(tree, binned)]


@_in_64_bits
@jax.jit
def collapse_alphas(tree: Tree) -> Float64[Array, " nodes"]:
    """The `ccp_alpha` at which each split is pruned away; -1 where there is no split."""
    return pruning.collapse_alphas(Links.of(tree), tree.risk, BACKEND)


@_in_64_bits
@jax.jit
def prune(tree: Tree, ccp_alpha: Any) -> Tree:
    """The best subtree at `ccp_alpha`, in the same arrays."""
    return keep_splits(tree, collapse_alphas(tree) > pruning.pruning_bar(ccp_alpha, True))


@_in_64_bits
@jax.jit
def path_sums(
    tree: Tree, amounts: Float[Array, "nodes ..."], ccp_alphas: Float[Array, " grid"]
) -> Float64[Array, "grid ..."]:
    """For each alpha, the sum of `amounts` over the leaves of the tree pruned at that alpha."""
    order = jnp.argsort(ccp_alphas)
    bars = pruning.pruning_bar(ccp_alphas[order].astype(jnp.float64), True)
    start, stop = paths.leaf_intervals(tree.parent, collapse_alphas(tree), bars)
    return paths.path_sums(start, stop, amounts.astype(jnp.float64), len(bars))[jnp.argsort(order)]


@_in_64_bits
@jax.jit
def shrink(tree: Tree, strength: Any) -> Tree:
    """Divide each step from parent to child by `1 + strength / parent weight`."""
    observed, weight = tree.observed_value, tree.weighted_n_node_samples
    value = shrinkage.shrunk_values(Links.of(tree), observed, weight, strength, BACKEND)
    return tree.replace(value=value, unshrunk_value=observed)


def _by_feature(X: Array) -> Array:
    if X.ndim != 2:
        raise ValueError(f"X must be a table of rows and features, but has shape {X.shape}.")
    return X.T.astype(jnp.float32 if X.dtype == jnp.float32 else jnp.float64)

"""Everything about a fit that is traced: the coded table, the targets and the rules."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float64, Int32, Int64, Integer, Num, UInt32

from jaxtree.core.growth.plan import Weighing
from jaxtree.kernels.blocks import AnyArray, take
from jaxtree.kernels.ordering import ordered_bits

UNLIMITED = 2**31 - 1


class Drawing(NamedTuple):
    """What random splits need besides."""

    codes_by_row: Integer[Array, "rows numeric"] | None  # for the dense scan
    places: Float64[Array, "columns codes"]  # strictly increasing stand-ins for the codes' values


class Columns(NamedTuple):
    """Codes keep the order of a numeric column's values, and number a categorical one's levels."""

    codes: Integer[Array, "columns rows"]
    numeric: Int32[Array, " numeric"]
    categorical: Int32[Array, " categorical"]
    # Which feature each column is. They differ when a device holds only some of the features.
    # In a table of drawn columns, each slot has its own.
    features: Int32[Array, " columns"] | Int32[Array, "slots columns"]
    # Numeric columns, left out of `numeric`, that are counted at any depth rather than sorted.
    few_valued: Int32[Array, " few"] | None = None
    drawing: Drawing | None = None
    by_row: Array | None = None  # the codes transposed, for some levels of an accelerator's scatter

    def feature_of(self, column: Array, slot: Array) -> Array:
        if self.features.ndim == 1:
            return take(self.features, column)
        return take(self.features, slot, column)


class Targets(NamedTuple):
    y: Num[Array, "rows *outputs"]  # class numbers, or float64
    weight: Num[Array, " rows"] | None = None  # float64, or int32 for whole numbers
    rank: Int32[Array, "rows *outputs"] | None = None  # of `y`, for a criterion that is ranked

    @property
    def weighing(self) -> Weighing:
        if self.weight is None:
            return Weighing.NONE
        return Weighing.COUNTS if self.weight.dtype == jnp.int32 else Weighing.REAL

    def counted(self, is_chosen: Array) -> Array:
        """The chosen rows, less those of weight 0."""
        if self.weight is None:
            return is_chosen
        is_whole = self.weighing is Weighing.COUNTS
        return is_chosen & ((self.weight if is_whole else ordered_bits(self.weight)) > 0)


class TopSplits(NamedTuple):
    """Splits that a tree takes as given, from its root down. Below them it grows freely."""

    left: Int32[AnyArray, " nodes"]
    packed: Int64[AnyArray, "nodes 4"]  # these two as in `BestCuts`
    level_set: UInt32[AnyArray, "nodes words"]
    whole_levels: int | Array = 0  # in which no other node needs a cut, so none need be searched


class Rules(NamedTuple):
    """Mostly scikit-learn's parameters. Each tree of a batch has its own."""

    max_depth: int | Array = UNLIMITED
    min_samples_split: int | Array = 2
    min_samples_leaf: int | Array = 1
    min_split_fraction: float | Array = 0.0
    min_leaf_fraction: float | Array = 0.0
    min_weight_fraction_leaf: float | Array = 0.0
    min_impurity_decrease: float | Array = 0.0
    # A node with no more risk than this cannot keep a split through pruning, so it is not grown.
    least_risk: float | Array = 0.0
    seed: int | Array = 0
    max_features: int | Array | None = None
    monotonic_cst: Integer[AnyArray, " features"] | None = None
    # The share of each feature's levels that pay for what they would fit by chance.
    charged_levels: Float64[AnyArray, " features"] | None = None
    costs: Float64[AnyArray, "classes classes"] | None = None  # for a criterion that reads them
    quantile: float | Array | None = None  # likewise, for one that is ranked
    top_splits: TopSplits | None = None
    third: int | Array | None = None  # of a node's weight, from 0 to 2, in which its cut must fall


class Problem(NamedTuple):
    rules: Rules
    columns: Columns
    targets: Targets

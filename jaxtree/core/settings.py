"""What growth is given: the coded table, the targets, the traced rules and the static plan."""

import dataclasses
from typing import Any, NamedTuple

from jax import Array
from jaxtyping import Float64, Int32, Integer

from jaxtree.kernels.backend import Backend
from jaxtree.kernels.ordering import ordered_bits

GAP = 0  # the code of a missing value, which sorts before all others
UNLIMITED = 2**31 - 1


class Drawing(NamedTuple):
    """What random splits need besides."""

    codes_by_row: Integer[Array, "rows numeric"]
    places: Float64[Array, "columns codes"]  # strictly increasing stand-ins for the codes' values


class Columns(NamedTuple):
    """Codes keep the order of a numeric column's values, and number a categorical one's levels."""

    codes: Integer[Array, "columns rows"]
    numeric: Int32[Array, " numeric"]
    categorical: Int32[Array, " categorical"]
    # Which feature each column is. They differ when a device holds only some of the features.
    features: Int32[Array, " columns"]
    # Numeric columns, left out of `numeric`, that are counted at any depth rather than sorted.
    few_valued: Int32[Array, " few"] | None = None
    drawing: Drawing | None = None


class Targets(NamedTuple):
    y: Array  # class numbers, or float64
    weight: Float64[Array, " rows"] | None = None

    def counted(self, is_chosen: Array) -> Array:
        """The chosen rows, less those of weight 0."""
        return is_chosen if self.weight is None else is_chosen & (ordered_bits(self.weight) > 0)


class Rules(NamedTuple):
    """scikit-learn's parameters. They are traced, so changing one compiles nothing."""

    max_depth: Any = UNLIMITED
    min_samples_split: Any = 2
    min_samples_leaf: Any = 1
    min_split_fraction: Any = 0.0
    min_leaf_fraction: Any = 0.0
    min_weight_fraction_leaf: Any = 0.0
    min_impurity_decrease: Any = 0.0
    # A node with no more risk than this cannot keep a split through pruning, so it is not grown.
    least_risk: Any = 0.0
    seed: Any = 0
    max_features: Any = None
    monotonic_cst: Int32[Array, " features"] | None = None
    # The share of each feature's levels that pay for what they would fit by chance.
    charged_levels: Float64[Array, " features"] | None = None
    costs: Float64[Array, "classes classes"] | None = None  # for the criterion "error"


@dataclasses.dataclass(frozen=True)
class Plan:
    """Everything that is compiled in."""

    backend: Backend
    criterion: str
    class_count: int  # 0 for regression
    feature_count: int
    row_capacity: int  # on all devices together
    numeric_codes: int  # numeric columns' codes lie below this
    level_codes: int  # likewise for categorical columns; 0 when there are none
    has_gaps: bool  # in a numeric column
    random_cuts: bool = False
    keeps_order: bool = True  # from level to level of the sorted scan, rather than sorting again
    few_codes: int = 0  # the codes of `Columns.few_valued` lie below this
    # The mesh axis that splits the rows in the dense scan, and the features in the sorted scan.
    axis: str | None = None

    @property
    def is_regression(self) -> bool:
        return self.class_count == 0

    @property
    def on_cpu(self) -> bool:
        return self.backend is Backend.CPU

    @property
    def channels(self) -> int:
        """Roughly how many sums are kept for each candidate cut."""
        return max(self.class_count, 2)

    @property
    def level_words(self) -> int:
        return -(-self.level_codes // 32)

    @property
    def node_block(self) -> int:
        """How many nodes are handled at once."""
        most, cells = (256, 1 << 16) if self.on_cpu else (1 << 15, 1 << 24)
        width = max(self.channels, self.level_words, self.feature_count)
        return max(
            2, min(most, cells // width, self.row_capacity // 2) // 2 * 2
        )  # even, to keep siblings together

    def replace(self, **fields: Any) -> "Plan":
        return dataclasses.replace(self, **fields)

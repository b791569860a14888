"""What every criterion provides, and the integer sums that it works on."""

import abc
import dataclasses
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Float64, Int32, Int64, Integer

from jaxtree.kernels.blocks import AnyArray


class CutSide(NamedTuple):
    """Sums over some of a node's rows, or all of them, in that node's own fixed-point units."""

    rows: Int32[Array, "..."]
    fixed_weight: Integer[Array, "..."] | None  # None when every row weighs 1
    # The weights of the classes after the first, or the weighted target.
    parts: Integer[Array, "... parts"]

    @property
    def weight(self) -> Array:
        return self.rows if self.fixed_weight is None else self.fixed_weight

    @property
    def mean(self) -> Array:
        """Of the target, or of being in the second class."""
        return real(self.parts[..., 0]) / real(self.weight)

    def minus(self, other: "CutSide") -> "CutSide":
        return jax.tree.map(jnp.subtract, self, other)


class Addends(NamedTuple):
    """What each row adds to a side of a cut."""

    label: Integer[Array, "rows *outputs"] | None
    weight: Integer[Array, " rows"] | None
    target: Int64[Array, "rows *outputs"] | None


class Units(NamedTuple):
    """A real weight is `weight * sum`, and a real mean is `origin + mean * CutSide.mean`.

    With several outputs, `mean` and `origin` have a last axis for them.
    """

    weight: Array
    mean: Array
    origin: Array
    full_range: Array | float  # the `CutSide.mean` of targets at the top of the node's range


class Fit(NamedTuple):
    """How well one value fits a node's rows."""

    value: Float64[Array, "nodes *outputs values"]
    fixed_risk: Float64[Array, " nodes"]  # weight times impurity, in the units of `gain`
    impurity: Float64[Array, "nodes *outputs"]
    is_pure: Bool[Array, " nodes"]


# Sums addends (or counts rows) into [..., slots, labels], split by label if one is given.
Count = Callable[[Array | None, Array | None], Array]


@dataclasses.dataclass(frozen=True)
class Criterion(abc.ABC):
    """A node keeps one sum in each of its channels. Its risk is its weight times its impurity."""

    reads_costs: ClassVar[bool] = False
    is_ranked: ClassVar[bool] = False  # whether its gains need the targets' order, and not sums

    @property
    @abc.abstractmethod
    def scales_targets(self) -> bool:
        """Whether they become fixed point, on each node's own scale."""

    @property
    @abc.abstractmethod
    def channel_count(self) -> int: ...

    @property
    @abc.abstractmethod
    def value_width(self) -> int:
        """What a node predicts for one output: a share of each class, or one number."""

    @property
    def output_shape(self) -> tuple[int, ...]:
        return ()

    @property
    def single(self) -> "Criterion":
        """That of each output."""
        return self

    @property
    def sums_per_cut(self) -> int:
        return max(self.value_width, 2)

    @abc.abstractmethod
    def plain(self) -> "Criterion":
        """The criterion whose sums describe held-out rows."""

    @abc.abstractmethod
    def row_sums(self, y: Array, weight: Array | int) -> list[tuple[Array | int, Array | int]]:
        """The (channel, amount) pairs that each row adds. A scaled `y` lies in [0, 1)."""

    @abc.abstractmethod
    def parts(self, addends: Addends) -> Array:
        """Single rows' `CutSide.parts`."""

    @abc.abstractmethod
    def weight_and_parts(self, sums: Array) -> tuple[Array, Array]:
        """From a node's channels."""

    @abc.abstractmethod
    def tabulate(self, count: Count, addends: Addends) -> tuple[Array, Array]:
        """The same, for each cell of a histogram."""

    @abc.abstractmethod
    def fit(
        self,
        sums: Array,
        node: CutSide,
        units: Units,
        highest: Array | None,
        costs: AnyArray | None,
    ) -> Fit:
        """`highest` holds the ordered bits of the node's largest y and -y, if y is scaled."""

    @abc.abstractmethod
    def gain(self, left: CutSide, right: CutSide, risk: Array, costs: AnyArray | None) -> Array:
        """How much a cut lowers `risk`: for each output, until that is `pooled`."""

    def pooled(self, by_output: Array, scales: Array | None) -> Array:
        return by_output

    def output_scales(self, units: Units) -> Array | None:
        """What brings the outputs' risks to one unit."""
        return None

    def impurity_unit(self, target_unit: Array) -> Array:
        return target_unit

    def origin(self, lowest: Array) -> Array:
        """What is subtracted from a node's targets before they are scaled."""
        return lowest

    def most_gain(self, node: CutSide, risk: Array) -> Array:
        return risk

    def allows(self, left: CutSide, right: CutSide) -> Array | bool:
        return True

    def luck(self, node: CutSide, per_risk: Array) -> Array | float:
        """What a set of levels gains by chance, against what it would in squared error."""
        return 1.0

    def level_order(self, node: CutSide, levels: CutSide) -> Array:
        """Levels are cut in this order, which is never negative. Each output has its own."""
        return levels.mean


def contrast(left_part: Array, left: Array, right_part: Array, right: Array) -> Array:
    """The squared difference of two means, times both squared weights. No large terms cancel."""
    return jnp.square(real(left_part) * real(right) - real(right_part) * real(left))


def weight_product(left: CutSide, right: CutSide) -> Array:
    """What turns a `contrast` into a fall in squared error."""
    return real(left.weight) * real(right.weight) * (real(left.weight) + real(right.weight))


def sum_last_axis(terms: Array) -> Array:
    # On the CPU a plain sum goes to a library, which needs every term written to memory first.
    return lax.reduce(terms, jnp.zeros((), terms.dtype), lambda a, b: a - -b, (terms.ndim - 1,))


def real(integers: Array) -> Array:
    return integers.astype(jnp.float64)

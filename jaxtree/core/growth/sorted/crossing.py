"""Gains that are updated as each row crosses the cut, at a cost that is the same for any classes.

Gini's impurity needs only the sum of the squared class counts on each side, and entropy that of
`count * log(count)`. A row changes one term of each. The sums are integers, so nothing drifts.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Int32, Int64, Integer

from jaxtree.core.criteria.base import Addends, CutSide, real
from jaxtree.core.criteria.classes import Entropy, Gini
from jaxtree.core.growth.cuts import CutContext
from jaxtree.core.growth.plan import Plan, Weighing
from jaxtree.kernels.blocks import positions, take
from jaxtree.kernels.ordering import power_of_two
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.sorting import ranks_among_equals

FEWEST_GINI_CLASSES = 5  # with fewer, a running count of each class is faster
STEP_BITS = 57  # a row adds less than 32
MOST_WEIGHT = 1 << 25  # past this, a float no longer holds a node's pairs exactly


class Crossed(NamedTuple):
    """What a block of one lane hands to the next."""

    marks: Integer[Array, " classes"]
    sums: tuple[Int64[Array, ""], ...]
    weight: Int32[Array, ""] | None  # where rows repeat


class Crossing(NamedTuple):
    plan: Plan
    # For entropy, in fixed point: what the row after each count adds to `count * log2(count)`.
    steps: Int64[Array, " rows"] | None

    @classmethod
    def of(cls, plan: Plan) -> "Crossing":
        if not isinstance(plan.criterion, Entropy):
            return cls(plan, None)
        count = real(positions(0, plan.row_capacity))
        steps = jnp.log1p(count) + count * jnp.log1p(1 / jnp.maximum(count, 1))
        return cls(plan, (steps * (2.0**STEP_BITS / math.log(2))).astype(jnp.int64))

    def nothing_crossed(self, lanes: int) -> Crossed:
        sums = (jnp.zeros(lanes, jnp.int64),) * (2 if self.steps is None else 1)
        marks = jnp.zeros((lanes, self.plan.criterion.value_width), jnp.int64)
        if self.plan.weighing is Weighing.NONE:
            return Crossed(marks.astype(jnp.int32), sums, None)
        return Crossed(marks, sums, jnp.zeros(lanes, jnp.int32))

    def cuts(
        self,
        context: CutContext,
        rows: Addends,
        in_class: Array,
        first: Array,
        offset: Array,
        crossed: Crossed,
    ) -> tuple[CutSide, Array, Crossed]:
        """The left side and the gain of the cut after each row of a block.

        A row's node starts at `first`, and has `in_class` of its class. The side has no parts.
        """
        tuning, starts, whole = self.plan.tuning, offset == 0, context.total.weight
        side, count = CutSide(offset + 1, None, context.total.parts), jnp.int32(1)
        if rows.weight is not None:
            weight = running_sums(rows.weight, tuning, starts=starts, carried=crossed.weight)
            side, count = side._replace(fixed_weight=weight), rows.weight
            first = first.astype(jnp.int64) * MOST_WEIGHT
        label = jnp.asarray(rows.label, jnp.int32)
        before, marks = ranks_among_equals(label, first, crossed.marks, rows.weight)
        after, earlier, right = in_class - before - count, side.weight - count, whole - side.weight
        if self.steps is None:  # the changes in each side's pairs of rows of different classes
            changes = [(2 * own).astype(int) * count for own in (earlier - before, right - after)]
        else:
            shift = 32 - lax.clz(whole).astype(jnp.int64)  # so that a node's sums fit
            steps = [take(self.steps, own) >> shift for own in (before, after, earlier, right)]
            changes = [(steps[0] - steps[1]) - (steps[2] - steps[3])]
        sums = running_sums(tuple(changes), tuning, starts=starts, carried=crossed.sums)
        if self.steps is None:
            right_pairs = jnp.rint(context.risk * whole) - real(sums[1])
            gain = context.risk - (real(sums[0]) / side.weight + right_pairs / right)
        else:
            gain = real(sums[0]) * power_of_two(shift - STEP_BITS)
        return side, gain, Crossed(marks, *jax.tree.map(lambda own: own[-1], (sums, side[1])))


def can_cross(plan: Plan) -> bool:
    """Gaps are tried on both sides and weights would overflow, so both need every class's sum."""
    criterion = plan.criterion
    is_gini = isinstance(criterion, Gini) and criterion.class_count >= FEWEST_GINI_CLASSES
    if plan.weighing is Weighing.NONE:
        is_served = is_gini or isinstance(criterion, Entropy)
    else:
        is_served = is_gini and plan.weighing is Weighing.COUNTS and plan.has_small_counts
    is_small = plan.row_capacity <= MOST_WEIGHT
    return is_served and is_small and not plan.has_gaps and plan.tuning.is_scalar

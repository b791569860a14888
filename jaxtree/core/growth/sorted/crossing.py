"""Gains that are updated as each row crosses the cut, at a cost that is the same for any classes.

Gini's impurity needs only the sum of the squared class counts on each side, and entropy that of
`count * log(count)`. A row changes one term of each. The sums are integers, so nothing drifts.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Int32, Int64

from jaxtree.core.criteria.base import real
from jaxtree.core.criteria.classes import Entropy, Gini
from jaxtree.core.growth.cuts import CutContext
from jaxtree.core.growth.plan import Plan, Weighing
from jaxtree.kernels.blocks import positions, take
from jaxtree.kernels.ordering import power_of_two
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.sorting import ranks_among_equals

FEWEST_GINI_CLASSES = 5  # with fewer, a running count of each class is faster
STEP_BITS = 57  # a row adds less than 32


class Crossed(NamedTuple):
    """What a block of one lane hands to the next."""

    marks: Int32[Array, " classes"]
    sums: tuple[Int64[Array, ""], ...]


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
        return Crossed(jnp.zeros((lanes, self.plan.criterion.value_width), jnp.int32), sums)

    def gains(
        self,
        context: CutContext,
        label: Array,
        in_class: Array,
        first: Array,
        offset: Array,
        crossed: Crossed,
    ) -> tuple[Array, Crossed]:
        """Of the cut after each row of a block, whose node starts at `first` and has `in_class`."""
        before, marks = ranks_among_equals(label, first, crossed.marks)
        after, left = in_class - before - 1, offset + 1
        right = context.total.rows - left
        if self.steps is None:  # the changes in each side's pairs of rows of different classes
            changes = [(own * 2).astype(jnp.int64) for own in (offset - before, right - after)]
        else:
            shift = 32 - lax.clz(context.total.rows).astype(jnp.int64)  # so that a node's sums fit
            steps = [take(self.steps, count) >> shift for count in (before, after, offset, right)]
            changes = [(steps[0] - steps[1]) - (steps[2] - steps[3])]
        sums = running_sums(
            tuple(changes), self.plan.tuning, starts=offset == 0, carried=crossed.sums
        )
        if self.steps is None:
            right_pairs = jnp.rint(context.risk * context.total.rows) - real(sums[1])
            gain = context.risk - (real(sums[0]) / left + right_pairs / right)
        else:
            gain = real(sums[0]) * power_of_two(shift - STEP_BITS)
        return gain, Crossed(marks, tuple(own[-1] for own in sums))


def can_cross(plan: Plan) -> bool:
    """Gaps are tried on both sides and weights would overflow, so both need every class's sum."""
    criterion = plan.criterion
    is_served = isinstance(criterion, Entropy) or (
        isinstance(criterion, Gini) and criterion.class_count >= FEWEST_GINI_CLASSES
    )
    is_plain = plan.weighing is Weighing.NONE and not plan.has_gaps
    # Past 2^25 rows, a float no longer holds a node's pairs exactly.
    return is_served and is_plain and plan.tuning.is_scalar and plan.row_capacity <= 1 << 25

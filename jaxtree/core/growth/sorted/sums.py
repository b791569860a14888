"""What lies left of each position in a node's run of the order."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.criteria.base import Addends, CutSide
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.sorted.entries import Packing
from jaxtree.core.tree import GAP
from jaxtree.kernels.blocks import along, most_in_batch
from jaxtree.kernels.scans import running_sums

# The sums that a block hands to the next: the weight and parts of all rows, and those of the gaps.
Carried = tuple[tuple[Array | None, Array], CutSide | None]


def sums_so_far(
    plan: Plan, addends: Addends, entries: Array, offset: Array, carried: Carried, has_gaps: bool
) -> tuple[CutSide, CutSide | None, Carried]:
    """Sums over each node's entries up to each position, and over the gaps among them."""
    packing = Packing.of(plan)
    own = packing.addends(entries, addends)
    values = own.weight, plan.criterion.parts(own)
    of_gaps = None
    if has_gaps:
        is_gap = packing.code(entries) == GAP
        masked = jax.tree.map(lambda value: value * along(is_gap, value), values)
        of_gaps = CutSide(is_gap.astype(jnp.int32), *masked)
    running, gaps = sums = running_sums(
        (values, of_gaps), plan.tuning, axis=1, starts=offset == 0, carried=carried
    )
    count = jnp.broadcast_to(offset + 1, entries.shape)
    return CutSide(count, *running), gaps, jax.tree.map(lambda array: array[:, -1], sums)


def minding_gaps(
    plan: Plan,
    is_gap: Array,
    carried: Carried,
    search: Callable[[Carried, bool], tuple[Array, Carried]],
) -> tuple[Array, Carried]:
    """`search(carried, has_gaps)`. Gaps double its work, and most columns of a table have none."""
    sums, gaps = carried
    if gaps is None or not plan.tuning.is_scalar:
        return search(carried, gaps is not None)

    def without_gaps() -> tuple[Array, Carried]:
        merit, (own, _) = search((sums, None), False)
        return merit, (own, gaps)

    has_gaps = most_in_batch(is_gap.any() | (gaps.rows > 0).any())
    return lax.cond(has_gaps, lambda: search(carried, True), without_gaps)


def nothing_carried(
    plan: Plan, addends: Addends, shape: tuple[int, ...], has_gaps: bool
) -> Carried:
    none = jax.tree.map(lambda array: jnp.zeros(shape + array.shape[1:], array.dtype), addends)
    values = none.weight, plan.criterion.parts(none)
    return values, CutSide(jnp.zeros(shape, jnp.int32), *values) if has_gaps else None

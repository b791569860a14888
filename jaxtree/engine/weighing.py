"""What each row weighs in each tree of a group."""

from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Targets
from jaxtree.kernels.blocks import AnyArray
from jaxtree.kernels.programs import program
from jaxtree.kernels.segments import reduce_by_key
from jaxtree.kernels.tuning import Tuning


def weigh_rows(
    plan: Plan,
    targets: Targets,
    row_counts: AnyArray,
    class_weight: np.ndarray | Literal["balanced"] | None = None,
) -> tuple[Targets, AnyArray]:
    """The group's targets, and which rows each of its trees includes."""
    if class_weight is None and row_counts.dtype == bool:
        return targets, row_counts
    factors = None if isinstance(class_weight, str) else class_weight
    balanced = plan.criterion.value_width if isinstance(class_weight, str) else 0
    weight, is_included = _weighed(
        targets, row_counts, factors, balanced=balanced, tuning=plan.tuning
    )
    return targets._replace(weight=weight), is_included


@program()
def _weighed(
    targets: Targets,
    counts: Array,
    factors: Array | None,
    *,
    balanced: int,
    tuning: Tuning,
) -> tuple[Array, Array]:
    """`factors` is [outputs, classes]. `balanced` is the number of classes to balance, if any."""
    if counts.ndim == 2:
        return jax.vmap(
            lambda own: _weighed(targets, own, factors, balanced=balanced, tuning=tuning)
        )(counts)
    weight = counts if targets.weight is None else counts * targets.weight
    labels = targets.y.reshape(len(counts), -1).T

    def balance(label: Array) -> Array:
        label = jnp.where(targets.counted(counts > 0), label.astype(jnp.int32), -1)
        sizes = reduce_by_key("add", jnp.zeros(balanced, jnp.int32), label, counts, tuning)
        return sizes.sum(dtype=float) / ((sizes > 0).sum() * jnp.maximum(sizes, 1).astype(float))

    factors = lax.map(balance, labels) if balanced else factors
    if factors is not None:  # output by output, so that every device rounds alike
        weight = lax.scan(
            lambda weight, own: (own[0][own[1]] * weight, None),
            weight.astype(float),
            (factors, labels),
        )[0]
    is_numeric = jnp.issubdtype(targets.y.dtype, jnp.floating)
    return weight.astype(float) if is_numeric else weight, counts > 0

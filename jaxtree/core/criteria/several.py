"""One criterion on each of several outputs. A node's impurity is the mean of theirs."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxtree.core.criteria.base import (
    Addends,
    Count,
    Criterion,
    CutSide,
    Fit,
    Units,
    sum_last_axis,
)
from jaxtree.kernels.blocks import AnyArray, along, positions


@dataclasses.dataclass(frozen=True)
class SeveralOutputs(Criterion):
    """Channels and parts lie output after output. All outputs have as many as the widest."""

    each: Criterion
    count: int

    @property
    def single(self) -> Criterion:
        return self.each

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (self.count,)

    @property
    def scales_targets(self) -> bool:
        return self.each.scales_targets

    @property
    def channel_count(self) -> int:
        return self.count * self.each.channel_count

    @property
    def value_width(self) -> int:
        return self.each.value_width

    @property
    def sums_per_cut(self) -> int:
        return 1 + self.count * (self.each.sums_per_cut - 1)

    def plain(self) -> Criterion:
        return SeveralOutputs(self.each.plain(), self.count)

    def row_sums(self, y: Array, weight: Array | int) -> list[tuple[Array | int, Array | int]]:
        first = positions(0, self.count)[None] * self.each.channel_count
        entries = self.each.row_sums(y, along(jnp.asarray(weight), y))
        return [(first + channel, amount) for channel, amount in entries]

    def parts(self, addends: Addends) -> Array:
        weight = None if addends.weight is None else addends.weight[..., None]
        return _end_to_end(self.each.parts(addends._replace(weight=weight)))

    def weight_and_parts(self, sums: Array) -> tuple[Array, Array]:
        weight, parts = self.each.weight_and_parts(self._by_output(sums))
        return weight[..., 0], _end_to_end(parts)

    def tabulate(self, count: Count, addends: Addends) -> tuple[Array, Array]:
        if addends.target is not None:
            weight = count(addends.weight, None)[..., 0]
            parts = lax.map(lambda target: count(target, None), addends.target.T)
        else:
            weights, parts = lax.map(
                lambda label: self.each.tabulate(count, addends._replace(label=label)),
                jnp.asarray(addends.label).T,
            )
            weight = weights[0]
        return weight, _end_to_end(jnp.moveaxis(parts, 0, -2))

    def fit(
        self,
        sums: Array,
        node: CutSide,
        units: Units,
        highest: Array | None,
        costs: AnyArray | None,
    ) -> Fit:
        shape = len(sums), self.count

        def as_nodes(array: Array) -> Array:
            """Each output of each node, as if it were a node."""
            array = jnp.asarray(array)
            by_output = array if array.ndim > 1 else array[..., None]
            return jnp.broadcast_to(by_output, shape + array.shape[2:]).reshape(
                -1, *array.shape[2:]
            )

        own = self._by_output(sums), self._apart(node), units, highest
        fits = self.each.fit(*jax.tree.map(as_nodes, own), None)  # type: ignore[call-arg]
        value, risk, impurity, is_pure = (a.reshape(shape + a.shape[1:]) for a in fits)
        risk = self.pooled(risk, self.output_scales(units))
        return Fit(value, risk, impurity, is_pure.all(-1))

    def gain(self, left: CutSide, right: CutSide, risk: Array, costs: AnyArray | None) -> Array:
        return self.each.gain(self._apart(left), self._apart(right), risk[..., None], None)

    def output_scales(self, units: Units) -> Array | None:
        if not self.scales_targets:
            return None
        return self.each.impurity_unit(units.mean / units.mean.max(-1, keepdims=True))

    def pooled(self, by_output: Array, scales: Array | None) -> Array:
        return sum_last_axis(by_output if scales is None else by_output * scales) / self.count

    def most_gain(self, node: CutSide, risk: Array) -> Array:
        return self.each.most_gain(node, risk)

    def allows(self, left: CutSide, right: CutSide) -> Array | bool:
        allowed = self.each.allows(self._apart(left), self._apart(right))
        return allowed if isinstance(allowed, bool) else allowed.all(-1)

    def luck(self, node: CutSide, per_risk: Array) -> Array | float:
        luck = self.each.luck(self._apart(node), per_risk[..., None])
        return luck if isinstance(luck, float) else jnp.mean(luck, -1)

    def level_order(self, node: CutSide, levels: CutSide) -> Array:
        return self.each.level_order(self._apart(node), self._apart(levels))

    def _apart(self, side: CutSide) -> CutSide:
        """With an axis for the outputs."""
        rows, weight = jax.tree.map(lambda array: array[..., None], side[:2])
        return CutSide(rows, weight, self._by_output(side.parts))

    def _by_output(self, array: Array) -> Array:
        return array.reshape(*array.shape[:-1], self.count, array.shape[-1] // self.count)


def _end_to_end(array: Array) -> Array:
    return array.reshape(*array.shape[:-2], array.shape[-2] * array.shape[-1])

"""An entry of the sorted order: a code, a class and a row, packed into one integer."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxtree.core.criteria.base import Addends
from jaxtree.core.growth.plan import Plan
from jaxtree.kernels.blocks import take
from jaxtree.kernels.sorting import entry_code, entry_row


class Packing(NamedTuple):
    """Carrying the class saves looking it up for each column. Narrow entries halve the traffic."""

    row_bits: int
    label_bits: int  # 0 for a numeric target, for several outputs, or where there is no room
    dtype: np.dtype

    @classmethod
    def of(cls, plan: Plan) -> "Packing":
        row_bits, code_bits, label_bits = (
            (count - 1).bit_length()
            for count in (plan.row_capacity, plan.code_count, plan.criterion.value_width)
        )
        label_bits *= row_bits + code_bits + label_bits <= 64 and not plan.criterion.output_shape
        is_narrow = row_bits + code_bits + label_bits <= 32
        return cls(row_bits, label_bits, np.dtype(np.uint32 if is_narrow else np.uint64))

    def packed(self, sorted_entries: Array, y: Array) -> Array:
        """From those of `entry_sorter`."""
        row = entry_row(sorted_entries)
        return self.joined(entry_code(sorted_entries), take(y, row), row)

    def joined(self, code: Array, y: Array, row: Array) -> Array:
        high = code.astype(self.dtype)
        if self.label_bits:
            high = high << self.label_bits | y.astype(self.dtype) & self._label_mask
        return high << self.row_bits | row.astype(self.dtype)

    def row(self, entries: Array) -> Array:
        return (entries & (1 << self.row_bits) - 1).astype(jnp.int32)

    def code(self, entries: Array) -> Array:
        return (entries >> self.row_bits + self.label_bits).astype(jnp.int32)

    def addends(self, entries: Array, by_row: Addends) -> Addends:
        if not self.label_bits:
            return take(by_row, self.row(entries))
        label = (entries >> self.row_bits & self._label_mask).astype(jnp.int32)
        return take(by_row._replace(label=None), self.row(entries))._replace(label=label)

    @property
    def _label_mask(self) -> int:
        return (1 << self.label_bits) - 1

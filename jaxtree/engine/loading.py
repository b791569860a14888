"""Moving a table to its devices a piece at a time, converting each piece as it arrives."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxtree.core.binning import ColumnBins
from jaxtree.engine.pieces import padded_block
from jaxtree.engine.placement import (
    Placement,
)
from jaxtree.inputs.tables import Piece, Table
from jaxtree.kernels.backend import Backend
from jaxtree.kernels.blocks import block_dividing


class Loader:
    """Categorical and wide columns get their codes on the host, and then pass through as floats."""

    def __init__(
        self, table: Table, placement: Placement, dtype: np.dtype, wide: dict[int, ColumnBins]
    ) -> None:
        self.table, self.placement, self.dtype, self.wide = table, placement, dtype, wide
        self.is_precoded = table.schema.is_categorical
        self.is_precoded[list(wide)] = True

    def values_of(self, piece: Piece) -> Any:
        values = piece.values.astype(self.dtype, copy=bool(self.wide))
        for index, bins in self.wide.items():
            exact = piece.exact_column(index)
            values[:, index] = np.where(
                np.isnan(exact), np.nan, np.searchsorted(bins.upper, exact) + 1
            )
        return values

    def load(
        self, convert: Callable[..., Any], dtype: np.dtype, fill: Any
    ) -> tuple[Array, list[Any]]:
        """Write each piece into its device's block. Also returns what `convert` said of each."""
        table, placement = self.table, self.placement
        is_resident = isinstance(table.piece(0, 1).values, Array)
        cells = 1 << 29 if is_resident else 1 << 20 if placement.backend is Backend.CPU else 1 << 23
        size = block_dividing(placement.capacity, max(1024, cells // table.column_count))
        shape = (table.column_count, placement.capacity)
        blocks = [jnp.full(shape, fill, dtype, device=share.device) for share in placement.shares]
        notes = []
        for count, (index, start, stop) in enumerate(placement.pieces(size)):
            device, first, _ = placement.shares[index]
            values, by_column = padded_block(self.values_of(table.piece(start, stop)), size)
            values = jax.device_put(values, device)
            piece, note = convert(values, by_column)
            blocks[index] = _write(blocks[index], piece, np.int32(start - first))
            notes.append(((start, stop), note))
            if count % 8 == 7:  # or uploads would pile up ahead of the device
                blocks[index].block_until_ready()
        return placement.join(blocks), notes


@jax.jit(donate_argnums=0)
def _write(block: Array, piece: Array, first: Array) -> Array:
    """Apart from the coding, which XLA would neither vectorise nor thread if the two were fused."""
    return lax.dynamic_update_slice_in_dim(block, piece, first, 1)

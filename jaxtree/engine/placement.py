"""Which device holds which rows."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh
from jax.typing import DTypeLike

from jaxtree.engine.processes import gather, spans_processes
from jaxtree.inputs import memory
from jaxtree.inputs.tables import DeviceTable, Table, row_blocks
from jaxtree.kernels.blocks import AnyArray, bucket, padded
from jaxtree.kernels.devices import chosen_device, committed_to, default_device, host_device
from jaxtree.kernels.programs import program
from jaxtree.kernels.tuning import tuning_for

AXIS = "rows"
MOST_ROWS = 2**31 - 2**27  # row numbers are int32, padding included
# Each stands for the arrays of a pytree, so it takes their types.
BY_ROW: Any = jax.P(AXIS)
BY_ROW_OF_COLUMNS: Any = jax.P(None, AXIS)
EVERYWHERE: Any = jax.P()


class Share(NamedTuple):
    """A device of this process, and its range of this process's rows."""

    device: jax.Device
    start: int
    stop: int


class Placement:
    """Each device holds `capacity` slots: its share of the rows, then padding."""

    def __init__(self, mesh: Mesh | None, table: Table) -> None:
        devices = _devices_in_row_order(mesh, table)
        self.mesh = Mesh(np.array(devices), (AXIS,)) if len(devices) > 1 else None
        local = [device for device in devices if device.process_index == jax.process_index()]
        sizes = [len(part) for part in np.array_split(np.empty(table.row_count, "V0"), len(local))]
        bounds = np.cumsum([0, *sizes]).tolist()
        self.shares = [Share(*share) for share in zip(local, bounds, bounds[1:], strict=False)]
        by_process = gather(self.mesh, sizes)
        self.sizes = np.concatenate(by_process)
        self.row_count = int(self.sizes.sum())
        self.first_row = sum(map(sum, by_process[: jax.process_index() if self.is_shared else 0]))
        self.capacity = bucket(int(self.sizes.max()), finely_above=1 << 16)
        self.slot_count = self.capacity * len(devices)
        self.device = local[0]
        self.tuning = tuning_for(self.device)
        if self.slot_count > MOST_ROWS:
            raise ValueError(
                f"X has {self.row_count:,} rows, and with padding the limit is {MOST_ROWS:,}."
            )

    @property
    def is_shared(self) -> bool:
        """Whether other processes hold some of the rows."""
        return spans_processes(self.mesh)

    @property
    def axis(self) -> str | None:
        return None if self.mesh is None else AXIS

    def free_bytes(self) -> int:
        """The least that any device has, so that all processes make the same plan."""
        sharing = len(self.shares) if self.device.platform == "cpu" else 1
        least = min(memory.free_bytes(share.device) for share in self.shares)
        return min(gather(self.mesh, least // sharing))

    def place(self, vector: AnyArray, dtype: DTypeLike, fill: int = 0) -> Array:
        """A NumPy or JAX array with an item for each of this process's rows."""
        blocks = row_blocks(vector) if isinstance(vector, Array) else [vector]
        if len(blocks) != len(self.shares) or len(blocks[0]) != self.shares[0].stop:
            whole = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
            blocks = [whole[start:stop] for _, start, stop in self.shares]
        blocks = [_padded(block, self.capacity, np.dtype(dtype), fill) for block in blocks]
        return self.join(blocks, axis=0)

    def join(self, blocks: Sequence[AnyArray], axis: int = -1) -> Array:
        """One array from a block for each device, whose `axis` holds the slots."""
        placed = [committed_to(b, own.device) for b, own in zip(blocks, self.shares, strict=True)]
        if self.mesh is None:
            return placed[0]
        shape, is_first = list(blocks[0].shape), axis % blocks[0].ndim == 0
        sharding = jax.NamedSharding(self.mesh, BY_ROW if is_first else BY_ROW_OF_COLUMNS)
        shape[axis] = self.slot_count
        return jax.make_array_from_single_device_arrays(tuple(shape), sharding, placed)

    def own_rows(self, slots: AnyArray) -> np.ndarray:
        """The inverse of `place`."""
        if isinstance(slots, np.ndarray):
            return slots[: self.row_count]
        data = {shard.device: shard.data for shard in slots.addressable_shards}
        return np.concatenate(
            [np.asarray(data[d])[: stop - start] for d, start, stop in self.shares]
        )

    @functools.cached_property
    def is_row(self) -> Array:
        def block_for(share: Share) -> AnyArray:
            if self.tuning.is_scalar:
                return np.arange(self.capacity) < share.stop - share.start
            with jax.default_device(share.device):
                return _is_below(share.stop - share.start, capacity=self.capacity)

        return self.join(list(map(block_for, self.shares)))

    def pieces(self, size: int) -> Iterator[tuple[int, int, int]]:
        """(share, start, stop) for pieces of at most `size` rows, in the rows' order."""
        for index, (_, start, stop) in enumerate(self.shares):
            yield from (
                (index, first, min(first + size, stop)) for first in range(start, stop, size)
            )


def on_mesh[State](
    mesh: Mesh | None, function: Callable[..., State], inputs: object, outputs: object
) -> Callable[..., State]:
    """Inside `jit`: run `function` on each device's part."""
    if mesh is None:
        return function
    return jax.shard_map(function, mesh=mesh, in_specs=inputs, out_specs=outputs, check_vma=False)


def _devices_in_row_order(mesh: Mesh | None, table: Table) -> list[jax.Device]:
    first_row: dict[jax.Device, int] = {}
    if isinstance(table, DeviceTable):
        indices = table.source.sharding.devices_indices_map(table.source.shape)
        first_row = {device: index[0].start or 0 for device, index in indices.items()}
    devices = list(first_row) if mesh is None else list(mesh.devices.flat)
    if not devices:
        is_small = table.row_count * table.column_count < tuning_for().fewest_cells_to_upload
        return [host_device() if is_small and chosen_device() is None else default_device()]
    return sorted(devices, key=lambda d: (d.process_index, first_row.get(d, 0), d.id))


def _padded(block: AnyArray, capacity: int, dtype: np.dtype, fill: int) -> AnyArray:
    if isinstance(block, Array):
        return _padded_on_device(block, fill, capacity=capacity, dtype=dtype)
    return padded(block, capacity, fill, dtype=dtype)


@program()
def _padded_on_device(block: Array, fill: int, *, capacity: int, dtype: np.dtype) -> Array:
    return (
        jnp.full((capacity, *block.shape[1:]), fill, dtype)
        .at[: len(block)]
        .set(block.astype(dtype))
    )


@program()
def _is_below(count: Array, *, capacity: int) -> Array:
    return jnp.arange(capacity) < count

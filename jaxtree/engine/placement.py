"""Which device holds which rows, and what the processes of a mesh tell one another."""

import functools
import pickle
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh

from jaxtree.inputs import memory
from jaxtree.inputs.tables import DeviceTable, Table, row_blocks
from jaxtree.kernels import backend
from jaxtree.kernels.blocks import bucket

AXIS = "rows"
MOST_ROWS = 2**31 - 2**27  # row numbers are int32, padding included
BY_ROW: Any = jax.P(AXIS)
BY_ROW_OF_COLUMNS: Any = jax.P(None, AXIS)
EVERYWHERE: Any = jax.P()


class Share(NamedTuple):
    """A device of this process, and its range of this process's rows."""

    device: jax.Device
    start: int
    stop: int


def spans_processes(mesh: Mesh | None) -> bool:
    return mesh is not None and len({device.process_index for device in mesh.devices.flat}) > 1


def gather(mesh: Mesh | None, finding: Any) -> list[Any]:
    """Every process's finding, in order. They all run this same program, so pickle is safe."""
    if not spans_processes(mesh):
        return [finding]
    from jax.experimental.multihost_utils import process_allgather

    data = np.frombuffer(pickle.dumps(finding), np.uint8)
    sizes = process_allgather(np.int64(len(data)))
    padded = process_allgather(np.pad(data, (0, bucket(int(sizes.max())) - len(data))))
    return [pickle.loads(row[:size].tobytes()) for row, size in zip(padded, sizes, strict=True)]


def together(mesh: Mesh | None, check: Callable[[], Any]) -> Any:
    """Run a check, so that one process's bad input stops all of them instead of stranding them."""
    if not spans_processes(mesh):
        return check()
    try:
        result = check()
    except (ValueError, TypeError, MemoryError, OSError) as error:
        gather(mesh, str(error))
        raise
    for process, message in enumerate(gather(mesh, None)):
        if message is not None:
            raise ValueError(f"Process {process} refused its input: {message}")
    return result


class Placement:
    """Each device holds `capacity` slots: its share of the rows, then padding."""

    def __init__(self, mesh: Mesh | None, table: Table) -> None:
        devices = _devices_in_row_order(mesh, table)
        self.mesh = Mesh(np.array(devices), (AXIS,)) if len(devices) > 1 else None
        local = [device for device in devices if device.process_index == jax.process_index()]
        sizes = [len(part) for part in np.array_split(np.empty(table.row_count, "V0"), len(local))]
        bounds = np.cumsum([0, *sizes]).tolist()
        self.shares = [Share(*share) for share in zip(local, bounds, bounds[1:], strict=False)]
        by_process = self.gather(sizes)
        self.sizes = np.concatenate(by_process)
        self.row_count = int(self.sizes.sum())
        self.first_row = sum(map(sum, by_process[: jax.process_index() if self.is_shared else 0]))
        self.capacity = bucket(int(self.sizes.max()), finely_above=1 << 16)
        self.slot_count = self.capacity * len(devices)
        self.device = local[0]
        self.backend = backend.choose_backend(self.device)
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
        return min(self.gather(least // sharing))

    def gather(self, finding: Any) -> list[Any]:
        return gather(self.mesh, finding)

    def place(self, vector: Any, dtype: Any, fill: Any = 0) -> Array:
        """A NumPy or JAX vector with a value for each of this process's rows."""
        blocks = row_blocks(vector) if isinstance(vector, Array) else [vector]
        if len(blocks) != len(self.shares) or len(blocks[0]) != self.shares[0].stop:
            whole = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
            blocks = [whole[start:stop] for _, start, stop in self.shares]
        padded = [_padded(block, self.capacity, np.dtype(dtype), fill) for block in blocks]
        return self.join(jax.device_put(padded, [share.device for share in self.shares]))

    def join(self, blocks: list[Array]) -> Array:
        """One array from a block on each device, whose last axis holds the slots."""
        if self.mesh is None:
            return blocks[0]
        sharding = jax.NamedSharding(
            self.mesh, BY_ROW if blocks[0].ndim == 1 else BY_ROW_OF_COLUMNS
        )
        shape = (*blocks[0].shape[:-1], self.slot_count)
        return jax.make_array_from_single_device_arrays(shape, sharding, blocks)

    def own_rows(self, slots: Array) -> np.ndarray:
        """The inverse of `place`."""
        data = {shard.device: shard.data for shard in slots.addressable_shards}
        return np.concatenate(
            [np.asarray(data[d])[: stop - start] for d, start, stop in self.shares]
        )

    @functools.cached_property
    def is_row(self) -> Array:
        blocks = [
            np.arange(self.capacity) < stop - start
            if self.backend is backend.Backend.CPU
            else _is_below(jax.device_put(stop - start, device), self.capacity)
            for device, start, stop in self.shares
        ]
        return self.join(jax.device_put(blocks, [share.device for share in self.shares]))

    def pieces(self, size: int) -> Iterator[tuple[int, int, int]]:
        """(share, start, stop) for pieces of at most `size` rows, in the rows' order."""
        for index, (_, start, stop) in enumerate(self.shares):
            yield from (
                (index, first, min(first + size, stop)) for first in range(start, stop, size)
            )


def on_mesh(mesh: Mesh | None, function: Callable[..., Any], inputs: Any, outputs: Any) -> Any:
    """Inside `jit`: run `function` on each device's part."""
    if mesh is None:
        return function
    return jax.shard_map(function, mesh=mesh, in_specs=inputs, out_specs=outputs, check_vma=False)


def to_host(arrays: Any) -> Any:
    """Arrays that every device holds whole."""
    return jax.device_get(jax.tree.map(lambda array: array.addressable_data(0), arrays))


def _devices_in_row_order(mesh: Mesh | None, table: Table) -> list[jax.Device]:
    first_row: dict[jax.Device, int] = {}
    if isinstance(table, DeviceTable):
        indices = table.source.sharding.devices_indices_map(table.source.shape)
        first_row = {device: index[0].start or 0 for device, index in indices.items()}
    devices = list(first_row) if mesh is None else list(mesh.devices.flat)
    if not devices:
        return [backend.default_device()]
    return sorted(devices, key=lambda d: (d.process_index, first_row.get(d, 0), d.id))


def _padded(block: Any, capacity: int, dtype: np.dtype, fill: Any) -> Any:
    if isinstance(block, Array):
        return _padded_on_device(block, fill, capacity, dtype)
    padded = np.empty(capacity, dtype)
    padded[: len(block)], padded[len(block) :] = block, fill
    return padded


@jax.jit(static_argnums=(2, 3))
def _padded_on_device(block: Array, fill: Any, capacity: int, dtype: np.dtype) -> Array:
    return jnp.full(capacity, fill, dtype).at[: len(block)].set(block.astype(dtype))


@jax.jit(static_argnums=1)
def _is_below(count: Array, capacity: int) -> Array:
    return jnp.arange(capacity) < count

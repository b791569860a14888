"""What the processes of a mesh tell one another."""

import pickle
from collections.abc import Callable

import numpy as np
from jax.sharding import Mesh

from jaxtree.kernels.blocks import bucket


def spans_processes(mesh: Mesh | None) -> bool:
    return mesh is not None and len({device.process_index for device in mesh.devices.flat}) > 1


def gather[Finding](mesh: Mesh | None, finding: Finding) -> list[Finding]:
    """Every process's finding, in order. They all run this same program, so pickle is safe."""
    if not spans_processes(mesh):
        return [finding]
    from jax.experimental.multihost_utils import process_allgather

    data = np.frombuffer(pickle.dumps(finding), np.uint8)
    sizes = process_allgather(np.int64(len(data)))
    padded = process_allgather(np.pad(data, (0, bucket(int(sizes.max())) - len(data))))
    return [pickle.loads(row[:size].tobytes()) for row, size in zip(padded, sizes, strict=True)]


def check_everywhere[Finding](mesh: Mesh | None, check: Callable[[], Finding]) -> Finding:
    """Run a check, so that one process's bad input stops all of them instead of stranding them."""
    try:
        result = check()
    except (ValueError, TypeError, MemoryError, OSError) as error:
        gather(mesh, str(error))
        raise
    for process, message in enumerate(gather(mesh, None)):
        if message is not None:
            raise ValueError(f"Process {process} refused its input: {message}")
    return result

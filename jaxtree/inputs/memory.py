"""Refusing a job that cannot fit, before it is begun."""

import jax
import psutil


def free_bytes(device: jax.Device | None = None) -> int:
    """On `device`, or on the host."""
    statistics = None if device is None else device.memory_stats()
    if statistics and "bytes_limit" in statistics:
        return int(statistics["bytes_limit"] - statistics["bytes_in_use"])
    return int(psutil.virtual_memory().available)


def require_memory(needed: int, job: str, advice: str, free: int | None = None) -> None:
    """`free` is that of a device; by default, the host's."""
    place, free = ("the host", free_bytes()) if free is None else ("each device", free)
    if needed > free:
        raise MemoryError(
            f"{job} needs about {needed:,} bytes ({needed / 1e9:,.1f} GB), but {place} has only "
            f"{free / 1e9:,.1f} GB free. {advice}"
        )

"""Refusing a job that cannot fit, before it is begun."""

import jax
import psutil


def free_bytes(device: jax.Device | None = None) -> int:
    """On `device`, or on the host."""
    statistics = None if device is None else device.memory_stats()
    if statistics and "bytes_limit" in statistics:
        return int(statistics["bytes_limit"] - statistics["bytes_in_use"])
    return int(psutil.virtual_memory().available)


def require_memory(needed: int, job: str, advice: str, device: jax.Device | None = None) -> None:
    if needed > 1 << 26 and needed > (free := free_bytes(device)):
        place = "the host" if device is None or device.platform == "cpu" else str(device)
        raise MemoryError(
            f"{job} needs about {needed:,} bytes ({needed / 1e9:,.1f} GB), but {place} has "
            f"{free / 1e9:,.1f} GB free. {advice}"
        )

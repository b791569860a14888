"""Refusing a job that cannot fit, before it is begun."""

import functools
from pathlib import Path

import jax
import psutil

OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# In versions 2 and 1 of Linux's control groups: the limit, the use, and the use that is only cache.
GROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def free_bytes(device: jax.Device | None = None) -> int:
    """On `device`, or on the host within the limits of this container or cluster job."""
    statistics = None if device is None else device.memory_stats()
    if statistics and "bytes_limit" in statistics:
        return int(statistics["bytes_limit"] - statistics["bytes_in_use"])
    free = int(psutil.virtual_memory().available)
    for folder, limit, use, cache in _limited_groups(OWN_GROUPS, GROUPS):
        counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
        free = min(free, limit - int((folder / use).read_text()) + int(counts.get(cache, 0)))
    return free


def require_memory(needed: int, job: str, advice: str, free: int | None = None) -> None:
    """`free` is that of a device; by default, the host's."""
    place, free = ("the host", free_bytes()) if free is None else ("each device", free)
    if needed > free:
        raise MemoryError(
            f"{job} needs about {needed:,} bytes ({needed / 1e9:,.1f} GB), but {place} has only "
            f"{free / 1e9:,.1f} GB free. {advice}"
        )


@functools.cache
def _limited_groups(own_groups: Path, groups: Path) -> list[tuple[Path, int, str, str]]:
    """This process's control groups, and those around them, that limit its memory."""
    found = []
    for line in own_groups.read_text().splitlines() if own_groups.exists() else ():
        _, controller, name = line.split(":", 2)
        for group in (Path(name), *Path(name).parents) if controller in GROUP_FILES else ():
            limit_file, use, cache = GROUP_FILES[controller]
            folder = groups / controller / group.relative_to("/")
            limit = (
                (folder / limit_file).read_text()
                if (folder / "memory.stat").exists() and (folder / limit_file).exists()
                else ""
            )
            if limit.strip().isdigit() and int(limit) < psutil.virtual_memory().total:
                found.append((folder, int(limit), use, cache))
    return found

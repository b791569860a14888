"""JAX's devices: the default one, the host's, and moving arrays to them and back."""

import os
from contextlib import AbstractContextManager, nullcontext

import jax
import numpy as np
from jax._src.xla_bridge import backends_are_initialized

_is_forked_after_start = False


def default_device() -> jax.Device:
    """Honours `jax.default_device`, which takes a device or the name of a platform."""
    refuse_forked_child()
    chosen = chosen_device()
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def chosen_device() -> jax.Device | str | None:
    """What the caller gave to `jax.default_device`."""
    return jax.config.jax_default_device  # type: ignore[attr-defined]


def host_device() -> jax.Device:
    """Where work with many small steps belongs: the CPU, unless JAX was told not to use it."""
    refuse_forked_child()
    platforms = jax.config.jax_platforms  # type: ignore[attr-defined]
    return jax.local_devices(backend="cpu" if "cpu" in (platforms or "cpu") else None)[0]


def without_context_mesh() -> AbstractContextManager[object]:
    """Under a caller's `jax.set_mesh`, JAX would run every program on that mesh."""
    return nullcontext() if jax.sharding.get_abstract_mesh().empty else jax.set_mesh(None)


def is_one_device(sharding: jax.sharding.Sharding) -> bool:
    """A plain device, as against a mesh, even a mesh of one."""
    return not isinstance(sharding, jax.NamedSharding) and sharding.num_devices == 1


def committed_to(array: jax.Array | np.ndarray, device: jax.Device) -> jax.Array:
    """`jax.device_put`, which takes as long as a launch even where it has nothing to do."""
    if isinstance(array, jax.Array) and array.committed and is_one_device(array.sharding):
        return array if array.device == device else jax.device_put(array, device)
    return jax.device_put(array, device)


def kept_on[Arrays](arrays: Arrays, device: jax.Device) -> Arrays:
    """`jax.device_put` for a cache, which must not hold the tracers of a caller's `jit`."""
    with jax.ensure_compile_time_eval():
        return jax.device_put(arrays, device)


def is_still_kept(arrays: object) -> bool:
    """False for None. Users free a card by deleting `jax.live_arrays()`, which include ours."""
    leaves = jax.tree.leaves(arrays)
    return bool(leaves) and not any(array.is_deleted() for array in leaves)


def to_host[Arrays](arrays: Arrays) -> Arrays:
    """Arrays that every device holds whole, in NumPy."""
    leaves, structure = jax.tree.flatten(arrays)
    if not leaves[0].is_fully_addressable:
        leaves = [array.addressable_data(0) for array in leaves]
    is_on_cpu = next(iter(leaves[0].devices())).platform == "cpu"  # where NumPy needs no copy
    found = map(np.asarray, leaves) if is_on_cpu else jax.device_get(leaves)
    return jax.tree.unflatten(structure, found)


def refuse_forked_child() -> None:
    """A fork copies JAX's locks but not its threads, so the child's first call would hang."""
    if _is_forked_after_start:
        raise RuntimeError(
            "This process was forked after JAX had started, and JAX cannot run in it. Start "
            "workers with multiprocessing.get_context('spawn'), or with joblib."
        )


def _note_fork() -> None:
    global _is_forked_after_start
    _is_forked_after_start = backends_are_initialized()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_note_fork)

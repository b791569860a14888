"""The one place that decides which form of each kernel a device runs."""

import enum

import jax


class Backend(enum.Enum):
    CPU = "cpu"  # scalar loops, and blocks that stay in cache
    XLA = "xla"  # wide array operations, for any accelerator
    HOPPER = "hopper"  # XLA, with histograms in shared memory


def choose_backend(device: jax.Device | None = None) -> Backend:
    """The back end for `device`, or for JAX's default device."""
    device = device or default_device()
    if device.platform == "cpu":
        return Backend.CPU
    is_hopper = str(getattr(device, "compute_capability", "")).startswith("9.")
    # The Mosaic GPU kernel does not lower before JAX 0.11.
    return Backend.HOPPER if is_hopper and jax.__version_info__ >= (0, 11) else Backend.XLA


def default_device() -> jax.Device:
    """Honours `jax.default_device`, which takes a device or the name of a platform."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def host_device() -> jax.Device:
    """Where work with many small steps belongs: the CPU, unless JAX was told not to use it."""
    platforms = jax.config.jax_platforms  # type: ignore[attr-defined]
    return jax.local_devices(backend="cpu" if "cpu" in (platforms or "cpu") else None)[0]

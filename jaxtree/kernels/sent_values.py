"""Small host values that an accelerator's programs are given again and again."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import numpy as np

from jaxtree.kernels.devices import is_still_kept, kept_on

MOST_VALUES, MOST_BYTES = 256, 1 << 15


@dataclasses.dataclass
class _Value:
    was_sent: bool = False
    on_device: object = None


class SentValues:
    """Each host argument costs a transfer of its own, which takes half as long as a launch.

    A value stays on the device from its second use, since keeping it costs more than sending it.
    """

    def __init__(self) -> None:
        self._value_for = functools.lru_cache(MOST_VALUES)(lambda *_: _Value())

    def reused_by(
        self, call: Callable[..., object], device: jax.Device, donated: tuple[int, ...]
    ) -> Callable[..., object]:
        """`call`, which is compiled for `device`, taking the kept values where it can."""
        kept = functools.partial(self._kept, device)

        def run(*arguments: object, **named: object) -> object:
            given = (
                own if index in donated else jax.tree.map(kept, own)
                for index, own in enumerate(arguments)
            )
            return call(*given, **jax.tree.map(kept, named))

        return run

    def _kept(self, device: jax.Device, leaf: object) -> object:
        if not isinstance(leaf, np.ndarray | np.generic | int | float):
            return leaf
        if (array := np.asarray(leaf)).nbytes > MOST_BYTES:
            return leaf
        is_x64 = jax.config.jax_enable_x64  # type: ignore[attr-defined]
        kind: tuple[object, ...] = device, is_x64, type(leaf), array.dtype, array.shape
        value = self._value_for(kind, array.tobytes())
        if not value.was_sent:
            value.was_sent = True
            return leaf
        if not is_still_kept(value.on_device):
            # A copy, since the caller may write to the array while it is on its way.
            own = array.copy() if isinstance(leaf, np.ndarray) else leaf
            value.on_device = kept_on(own, device)
        return value.on_device

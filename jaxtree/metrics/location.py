"""Where a metric is computed, and in what form its result goes back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.sharding import NamedSharding, Sharding

from jaxtree.inputs.labels import is_host_memory, read_array
from jaxtree.inputs.weights import read_weights
from jaxtree.kernels.programs import MEDIUM, program
from jaxtree.metrics.precision import narrowed


@dataclass(frozen=True)
class Location:
    """`rows` is None for host memory, and `results` is None where NumPy results are wanted."""

    rows: Sharding | None = None
    results: Sharding | None = None

    @classmethod
    def of(cls, **inputs: Any) -> "Location":
        """Follow the JAX input that is spread most widely."""
        arrays = [
            read_array(array, name) for name, array in inputs.items() if isinstance(array, Array)
        ]
        if not arrays:
            return cls()
        leader: Any = max(arrays, key=_reach)
        sharding = leader.sharding
        if not isinstance(sharding, NamedSharding):
            return cls(None if is_host_memory(leader) else sharding, sharding)
        rows = NamedSharding(sharding.mesh, jax.P(*sharding.spec[:1]))
        return cls(None if is_host_memory(leader) else rows, NamedSharding(sharding.mesh, jax.P()))

    def gathered(self) -> "Location":
        """With all rows side by side, as sorting needs them."""
        return self if self.rows is None else Location(self.results, self.results)

    def put(self, array: Any) -> Any:
        if array is None:
            return None
        if self.rows is None:
            return np.asarray(array)
        if isinstance(array, Array) and array.sharding == self.rows:
            return array
        return jax.device_put(array, self.rows)

    def put_weights(self, sample_weight: Any, row_count: int) -> Any:
        return self.put(read_weights(sample_weight, row_count))

    def give(self, result: Any, *, exact: bool = False) -> Any:
        """A JAX array for JAX input. Otherwise a NumPy array, or a float for a single number."""
        if self.results is not None:
            result = result if isinstance(result, Array) else np.asarray(result)
            return jax.device_put(narrowed(result, exact=exact), self.results)
        return result if np.ndim(result) else float(result)


def require_same_rows(**arrays: Any) -> int:
    """The number of rows that the arrays share."""
    counts = {name: len(array) for name, array in arrays.items()}
    if len(set(counts.values())) > 1:
        found = " and ".join(f"{name} has {count}" for name, count in counts.items())
        raise ValueError(
            f"Found inconsistent numbers of samples: {found}. Pass the same rows to each."
        )
    return next(iter(counts.values()))


def evaluate(function: Callable[..., Any], *arrays: Any, **static: Any) -> Any:
    """Run a function written for both NumPy and JAX: compiled, if the arrays are JAX's."""
    if isinstance(jax.tree.leaves(arrays)[0], Array):
        return _compiled(arrays, function=function, options=tuple(static.items()))
    return function(*arrays, **static)


@program(MEDIUM, spreads=True)
def _compiled(arrays: Any, *, function: Any, options: Any) -> Any:
    return function(*arrays, **dict(options))


def _reach(array: Any) -> tuple[bool, int, bool]:
    return not array.is_fully_replicated, len(array.devices()), not is_host_memory(array)

"""Targets of several columns, and models that predict them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from jax import Array

from jaxtree.inputs.labels import read_array
from jaxtree.kernels.blocks import AnyArray

Classes = np.ndarray | list[np.ndarray]  # with several outputs, those of each


class Outputs(NamedTuple):
    names: tuple[str, ...]
    columns: Sequence[Any]  # each of its own type


def several_outputs(y: Any, name: str = "y") -> Outputs | None:
    """None for a target of one column. An array's columns are called y0, y1 and so on."""
    if isinstance(y, Outputs):
        return y
    if getattr(y, "ndim", None) == 1:
        return None
    frame = nw.from_native(y, allow_series=True, pass_through=True) if _may_be_frame(y) else y
    if isinstance(frame, pd.DataFrame):
        labels, columns = list(frame.columns), [column for _, column in frame.items()]
    elif isinstance(frame, nw.DataFrame):
        labels, columns = frame.columns, [column.to_native() for column in frame.iter_columns()]
    elif isinstance(frame, nw.Series) or (array := read_array(y, name)).ndim != 2:
        return None
    else:
        labels, columns = list(range(array.shape[1])), list(array.T)
    if len(columns) < 2:
        return None
    is_numbered = labels == list(range(len(labels)))
    names = default_output_names(len(labels)) if is_numbered else tuple(map(str, labels))
    if len(set(names)) < len(names):
        raise ValueError(f"{name} has several columns of one name, in {list(names)}. Rename them.")
    return Outputs(names, columns)


def in_fitted_order(y: Any, names: tuple[str, ...] | None) -> Any:
    """A frame that has a model's outputs in another order is matched by name."""
    given = None if names is None or not hasattr(y, "columns") else several_outputs(y)
    if given is None or given.names == names or set(given.names) != set(names or ()):
        return y
    return side_by_side([np.asarray(given.columns[given.names.index(own)]) for own in names or ()])


def default_output_names(count: int) -> tuple[str, ...]:
    return tuple(f"y{index}" for index in range(count))


def side_by_side(columns: Sequence[AnyArray]) -> AnyArray:
    """[rows, outputs]. Objects, where numbers would otherwise become text."""
    if isinstance(first := columns[0], Array) and all(isinstance(own, Array) for own in columns):
        return first.__array_namespace__().stack(columns, axis=1)
    kinds = {"f" if own.dtype.kind in "biu" else own.dtype.kind for own in columns}
    if len(kinds) > 1:  # NumPy would turn nanosecond times into integers
        columns = [pd.Index(np.asarray(own)).to_numpy(object) for own in columns]
    return np.stack(columns, axis=1)


def by_output(classes: Classes) -> list[np.ndarray]:
    return classes if isinstance(classes, list) else [classes]


def most_classes(classes: Classes) -> int:
    return max(map(len, by_output(classes)))


def labels_at(classes: Classes, places: np.ndarray) -> np.ndarray:
    if not isinstance(classes, list):
        return classes[places]
    return np.asarray(side_by_side([own[at] for own, at in zip(classes, places.T, strict=True)]))


def only_classes(classes: Classes, what: str) -> np.ndarray:
    """The classes of a lone output. `what` is refused with several."""
    require_one_output(len(by_output(classes)), what)
    return by_output(classes)[0]


def require_one_output(output_count: int, what: str) -> None:
    if output_count > 1:
        raise ValueError(
            f"{what} is not supported with several outputs, and there are {output_count}. "
            "Fit a model to each."
        )


def _may_be_frame(y: object) -> bool:
    """narwhals is slow to rule out an array, and refuses pandas's repeated names."""
    return not isinstance(y, np.ndarray | Array | list | tuple | pd.DataFrame)

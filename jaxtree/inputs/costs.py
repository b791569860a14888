"""What each right or wrong prediction costs."""

from typing import Any, Literal, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from jaxtree.inputs.labels import (
    as_numbers,
    find_labels,
    has_usual_positive,
    positive_index,
    read_array,
    show_labels,
)

Kind = Literal["matrix", "binary", "per_row"]


class Outcomes(NamedTuple):
    """The costs of the four outcomes of a two-class decision, all of one shape."""

    fn: np.ndarray
    fp: np.ndarray
    tp: np.ndarray
    tn: np.ndarray


class Costs:
    """The cost of predicting each class for a row of each class. A negative cost is a gain.

    `matrix` is [..., actual, predicted], and its leading axes hold scenarios. Its rows and columns
    follow `labels`, or the sorted classes of the data. A DataFrame is aligned by its index
    (actual) and its columns (predicted).

    >>> Costs.binary(fn=400, fp=50).matrices([0, 1]).tolist()
    [[0.0, 50.0], [400.0, 0.0]]
    >>> Costs.binary(fn=[[200], [400]], fp=[10, 50, 90]).shape
    (2, 3)
    """

    _kind: Kind
    _values: dict[str, np.ndarray]
    _labels: tuple[Any, ...] | None
    _pos_label: Any

    def __init__(self, matrix: Any, labels: Any = None) -> None:
        if isinstance(matrix, pd.DataFrame):
            matrix, labels = _align_frame(matrix, labels)
        values = _read_amounts(matrix, "matrix")
        if values.ndim < 2 or values.shape[-1] != values.shape[-2]:
            raise ValueError(
                f"A cost matrix must be square, [..., actual, predicted], but has shape "
                f"{values.shape}. For two classes, Costs.binary(fn=..., fp=...) is simpler."
            )
        if labels is not None:
            labels = tuple(map(_plain, labels))
            if len(labels) != values.shape[-1] or len(set(labels)) != len(labels):
                raise ValueError(
                    f"A cost matrix of shape {values.shape} needs {values.shape[-1]} distinct "
                    f"labels, but got {show_labels(labels)}."
                )
        vars(self).update(
            _kind="matrix", _values={"matrix": values}, _labels=labels, _pos_label=None
        )

    @classmethod
    def binary(cls, fn: Any, fp: Any, tp: Any = 0, tn: Any = 0, pos_label: Any = None) -> "Costs":
        """The costs of a miss, a false alarm, a catch and a rightly ignored row.

        Arrays broadcast together into scenarios. `pos_label` may be left out only where the labels
        are 0/1, -1/1 or booleans.
        """
        return cls._from_outcomes("binary", (fn, fp, tp, tn), pos_label)

    @classmethod
    def per_row(cls, fn: Any, fp: Any, tp: Any = 0, tn: Any = 0, pos_label: Any = None) -> "Costs":
        """One scenario in which each cost is a number or has a value a row, matched by position."""
        costs = cls._from_outcomes("per_row", (fn, fp, tp, tn), pos_label)
        if len(costs._extent) != 1:
            raise ValueError(
                "Costs.per_row takes numbers and at least one vector with a cost a row, but they "
                f"broadcast to shape {costs._extent}. Use Costs.binary for costs that rows share."
            )
        return costs

    @classmethod
    def _from_outcomes(cls, kind: Kind, given: tuple[Any, ...], pos_label: Any) -> "Costs":
        values = {
            name: _read_amounts(cost, name)
            for name, cost in zip(Outcomes._fields, given, strict=True)
        }
        try:
            np.broadcast_shapes(*(cost.shape for cost in values.values()))
        except ValueError:
            shapes = ", ".join(f"{name} {cost.shape}" for name, cost in values.items())
            raise ValueError(
                f"The shapes of the costs do not broadcast together: {shapes}. For every "
                "combination of two lists, make one of them a column, as in fn[:, None]."
            ) from None
        costs = object.__new__(cls)
        vars(costs).update(_kind=kind, _values=values, _labels=None, _pos_label=_plain(pos_label))
        return costs

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the scenarios: () for one, and for costs by row."""
        return () if self.is_per_row else self._extent

    @property
    def is_per_row(self) -> bool:
        return self._kind == "per_row"

    @property
    def is_matrix(self) -> bool:
        return self._kind == "matrix"

    @property
    def pos_label(self) -> Any:
        return self._pos_label

    @property
    def labels(self) -> tuple[Any, ...] | None:
        return self._labels

    @property
    def _extent(self) -> tuple[int, ...]:
        if self.is_matrix:
            return self._values["matrix"].shape[:-2]
        return np.broadcast_shapes(*(cost.shape for cost in self._values.values()))

    def matrices(self, classes: Any, pos_label: Any = None) -> np.ndarray:
        """float64 [*shape, actual, predicted] in the order of `classes`; by row, [rows, 2, 2]."""
        classes = np.asarray(classes)
        if self.is_matrix:
            matrix, places = self._values["matrix"], self._places(classes)
        else:
            pos_label = self.resolve_pos_label(pos_label)
            fn, fp, tp, tn = self.outcomes(classes, pos_label)
            matrix = np.stack([tn, fp, fn, tp], axis=-1).reshape(*fn.shape, 2, 2)
            is_positive = np.arange(len(classes)) == positive_index(classes, pos_label)
            places = is_positive.astype(np.intp)
        return matrix[..., places[:, None], places]

    def outcomes(self, classes: Any, pos_label: Any = None) -> Outcomes:
        """fn, fp, tp and tn for two classes, shaped like the scenarios or with a value a row."""
        classes = np.asarray(classes)
        pos_label = self.resolve_pos_label(pos_label)
        if len(classes) > 2:
            raise ValueError(
                f"These costs are needed for two classes, but the labels are "
                f"{show_labels(classes)}. More classes take a full matrix, Costs(matrix, labels), "
                "and have no single threshold."
            )
        positive = positive_index(classes, pos_label)
        if not self.is_matrix:
            return Outcomes(*np.broadcast_arrays(*self._values.values()))
        matrix, places = self._values["matrix"], self._places(classes).tolist()
        if len(places) == 1:
            if matrix.shape[-1] != 2:
                raise ValueError(
                    f"Only the label {show_labels(classes)} occurs, so the other class is unclear "
                    f"in a cost matrix of shape {matrix.shape}. Pass costs for two classes."
                )
            places.append(1 - places[0])
        yes, no = places[positive], places[1 - positive]
        return Outcomes(
            fn=matrix[..., yes, no],
            fp=matrix[..., no, yes],
            tp=matrix[..., yes, yes],
            tn=matrix[..., no, no],
        )

    def resolve_pos_label(self, pos_label: Any) -> Any:
        """The positive class named here or by the caller. The two may not differ."""
        if pos_label is None or self._pos_label is None or pos_label == self._pos_label:
            return self._pos_label if pos_label is None else pos_label
        raise ValueError(
            f"pos_label={pos_label!r} contradicts the costs, whose positive class is "
            f"{self._pos_label!r}. Name it in one place."
        )

    def check_rows(self, row_count: int) -> None:
        """Refuse costs by row that were made for another number of rows."""
        if self.is_per_row and self._extent != (row_count,):
            raise ValueError(
                f"The costs are for {self._extent[0]} rows, but the data has {row_count}. "
                "Build Costs.per_row from the same rows, in the same order."
            )

    def require_known_order(self, y: object) -> None:
        """Refuse a matrix without labels if the target, as the user gave it, has its own order."""
        if not self.is_matrix or self._labels is not None or (target := _ordered(y)) is None:
            return
        if len(target.categories) != self._values["matrix"].shape[-1]:
            target = target.remove_unused_categories()
        if not (declared := target.categories).is_monotonic_increasing:
            raise ValueError(
                f"The target orders its classes as {show_labels(declared)}, but a cost matrix "
                f"without labels is read in sorted order, {show_labels(declared.sort_values())}. "
                "Say which you mean, with Costs(matrix, labels=...)."
            )

    def _places(self, classes: np.ndarray) -> np.ndarray:
        shape = self._values["matrix"].shape
        if self._labels is not None:
            places = find_labels(classes, self._labels)
            if (places < 0).any():
                raise ValueError(
                    f"The costs do not cover the labels {show_labels(classes[places < 0])}: they "
                    f"are for {show_labels(self._labels)}. Add a row and a column for each."
                )
            return places
        if shape[-1] == len(classes):
            return np.argsort(np.argsort(classes))
        if shape[-1] == 2 and has_usual_positive(classes):
            return (classes == 1).astype(np.intp)
        raise ValueError(
            f"The cost matrix has shape {shape}, but there are {len(classes)} classes: "
            f"{show_labels(classes)}. Give it a row and a column for each class, or name its "
            "classes with Costs(matrix, labels=...)."
        )

    def scenario(self, flat_index: int) -> "Costs":
        """One scenario, counting in C order. A negative index counts from the end."""
        count = int(np.prod(self.shape))
        if not -count <= flat_index < count:
            raise IndexError(f"There is no scenario {flat_index}: these costs have {count}.")
        if not self.shape:
            return self
        index = np.unravel_index(flat_index % count, self.shape)
        if self.is_matrix:
            return Costs(self._values["matrix"][index], self._labels)
        chosen = tuple(cost[index] for cost in np.broadcast_arrays(*self._values.values()))
        return self._from_outcomes("binary", chosen, self._pos_label)

    def to_frame(self) -> pd.DataFrame:
        """A row a scenario, in C order. A matrix has a column a cell, "actual->predicted"."""
        if not self.is_matrix:
            columns = np.broadcast_arrays(*self._values.values())
            return pd.DataFrame(dict(zip(Outcomes._fields, map(np.ravel, columns), strict=True)))
        matrix = self._values["matrix"]
        labels = self._labels or range(matrix.shape[-1])
        names = [f"{actual}->{predicted}" for actual in labels for predicted in labels]
        return pd.DataFrame(matrix.reshape(-1, len(names)), columns=names, copy=True)

    def state(self) -> dict[str, Any]:
        """A flat dict of plain values and float64 arrays, from which `from_state` rebuilds this."""
        if self.is_matrix:
            labels = None if self._labels is None else list(self._labels)
            return {"kind": self._kind, **self._values, "labels": labels}
        return {"kind": self._kind, **self._values, "pos_label": self._pos_label}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Costs":
        builders: dict[Any, Any] = {"matrix": cls, "binary": cls.binary, "per_row": cls.per_row}
        arguments = dict(state)
        kind = arguments.pop("kind", None)
        if kind not in builders:
            raise ValueError(f"Unknown kind of costs {kind!r}: expected one of {list(builders)}.")
        return builders[kind](**arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_state, (self.state(),)

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError("Costs cannot be changed. Build new ones.")

    __delattr__ = __setattr__

    def _identity(self) -> tuple[Any, ...]:
        shape = self._values["matrix"].shape if self.is_matrix else self._extent
        return self._kind, self._labels, self._pos_label, shape

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Costs):
            return NotImplemented
        return self._identity() == other._identity() and all(
            (cost == other._values[name]).all() for name, cost in self._values.items()
        )

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        if self.is_matrix:
            labels = "" if self._labels is None else f", labels={list(self._labels)!r}"
            return f"Costs({_show_costs(self._values['matrix'])}{labels})"
        parts = [
            f"{name}={_show_costs(cost)}"
            for name, cost in self._values.items()
            if name in ("fn", "fp") or cost.ndim or cost != 0
        ]
        if self._pos_label is not None:
            parts.append(f"pos_label={self._pos_label!r}")
        return f"Costs.{self._kind}({', '.join(parts)})"


def read_costs(costs: Any) -> Costs:
    if not isinstance(costs, Costs):
        raise TypeError(
            f"costs must be a Costs, not {type(costs).__name__}. Build one with "
            "Costs.binary(fn=..., fp=...) or Costs(matrix)."
        )
    return costs


def declared_order(y: object, classes: np.ndarray) -> np.ndarray | None:
    """Places in `classes`, in the order that the target declares, if it does."""
    if (target := _ordered(y)) is None:
        return None
    places = find_labels(classes, target.categories.to_numpy())
    return places[places >= 0].astype(np.int64)


def _ordered(y: Any) -> pd.Categorical | None:
    """`y`, if it is an ordered pandas or Arrow category or a Polars enum."""
    column = nw.from_native(y, allow_series=True, eager_only=True, pass_through=True)
    if isinstance(column, nw.DataFrame) and column.shape[1] == 1:
        column = column[:, 0]
    if isinstance(column, nw.Series) and column.dtype in (nw.Categorical, nw.Enum):
        y = column.to_native() if column.implementation.is_pandas() else column.to_arrow()
    if isinstance(getattr(y, "dtype", None), pd.ArrowDtype):
        y = pa.array(y)
    if isinstance(y, pa.Array | pa.ChunkedArray) and pa.types.is_dictionary(y.type):
        y = y.to_pandas()
    return pd.Categorical(y) if getattr(getattr(y, "dtype", None), "ordered", False) else None


def _read_amounts(given: Any, name: str) -> np.ndarray:
    if given is None:
        raise ValueError(f"The cost {name} is None. Give a number, or 0 where it costs nothing.")
    values = np.array(as_numbers(read_array(given, name), f"The cost {name}"), np.float64)
    if values.size == 0:
        raise ValueError(f"The cost {name} is empty: it has shape {values.shape}.")
    if not np.isfinite(values).all():
        first = np.argwhere(~np.isfinite(values))[0].tolist()
        fault = "NaN" if np.isnan(values[tuple(first)]) else "infinite"
        place = f" at {first}" if first else ""
        raise ValueError(f"The cost {name} is {fault}{place}. Every cost must be a finite number.")
    values.flags.writeable = False
    return values


def _align_frame(frame: pd.DataFrame, labels: Any) -> tuple[np.ndarray, list[Any]]:
    actual, predicted = frame.index.tolist(), frame.columns.tolist()
    is_unlabelled = all(isinstance(axis, pd.RangeIndex) for axis in frame.axes)
    if is_unlabelled and labels is not None:
        return frame.to_numpy(), labels
    labels = actual if labels is None else list(labels)
    if not (len(actual) == len(predicted) and set(actual) == set(predicted) == set(labels)):
        raise ValueError(
            f"A frame of costs needs the labels {show_labels(labels)} in both its index (actual) "
            f"and its columns (predicted), but they are {show_labels(actual)} and "
            f"{show_labels(predicted)}."
        )
    cells = np.ix_(find_labels(labels, actual), find_labels(labels, predicted))
    return frame.to_numpy()[cells], labels


def _plain(label: Any) -> Any:
    if isinstance(label, np.datetime64):
        return pd.Timestamp(label)
    return label.item() if hasattr(label, "item") else label


def _show_costs(values: np.ndarray) -> str:
    if values.size > 16:
        return f"<{' x '.join(map(str, values.shape))} from {values.min():g} to {values.max():g}>"
    if values.ndim:
        return f"[{', '.join(map(_show_costs, values))}]"
    return repr(float(values)).removesuffix(".0")

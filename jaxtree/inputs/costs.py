"""What each right or wrong prediction costs."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from jaxtree.inputs.class_order import as_ordered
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

    Args:
        matrix: [..., actual, predicted], whose leading axes hold scenarios. A DataFrame is aligned
            by its index (actual) and its columns (predicted), and any further columns are actions.
        labels: The classes of the matrix's rows and columns. By default, the data's, sorted.
        actions: Answers that are not classes, such as "review". Their columns come last.

    Examples:
        >>> Costs.binary(fn=400, fp=50).matrices([0, 1]).tolist()
        [[0.0, 50.0], [400.0, 0.0]]
        >>> Costs.binary(fn=[[200], [400]], fp=[10, 50, 90]).shape
        (2, 3)
    """

    _kind: Kind
    _values: dict[str, np.ndarray]
    _labels: tuple[Any, ...] | None = None
    _actions: tuple[Any, ...] = ()
    _columns: tuple[tuple[str, str], ...] = ()  # outcomes, each with the column that it names
    _pos_label: Any = None

    def __init__(self, matrix: Any, labels: Any = None, actions: Any = ()) -> None:
        actions = [actions] if isinstance(actions, str) else list(actions)
        if isinstance(matrix, pd.DataFrame):
            matrix, labels, actions = _align_frame(matrix, labels, actions)
        values = _read_amounts(matrix, "matrix")
        if values.ndim < 2 or values.shape[-1] != values.shape[-2] + len(actions):
            raise ValueError(
                f"A cost matrix must be square, [..., actual, predicted], but for a column for "
                f"each of its {len(actions)} further actions. It has shape {values.shape}. For two "
                "classes, Costs.binary(fn=..., fp=...) is simpler."
            )
        if labels is not None:
            labels = tuple(map(_plain, labels))
            if len(labels) != values.shape[-2] or len(set(labels)) != len(labels):
                raise ValueError(
                    f"A cost matrix of shape {values.shape} needs {values.shape[-2]} distinct "
                    f"labels, but got {show_labels(labels)}."
                )
        actions = tuple(map(_plain, actions))
        if actions and (labels is None or len({*labels, *actions}) < values.shape[-1]):
            raise ValueError(
                f"The actions {show_labels(actions)} need labels beside them, and must differ from "
                "those and from each other."
            )
        vars(self).update(
            _kind="matrix", _values={"matrix": values}, _labels=labels, _actions=actions
        )

    @classmethod
    def binary(cls, fn: Any, fp: Any, tp: Any = 0, tn: Any = 0, pos_label: Any = None) -> "Costs":
        """The costs of a miss, a false alarm, a catch and a rightly ignored row.

        Arrays broadcast together into scenarios.

        Args:
            fn: The cost of a positive row that is not flagged.
            fp: The cost of a negative row that is flagged.
            tp: The cost of a positive row that is flagged.
            tn: The cost of a negative row that is not.
            pos_label: The positive class. It may be left out for 0/1, -1/1 or boolean labels.
        """
        return cls._from_outcomes("binary", (fn, fp, tp, tn), pos_label)

    @classmethod
    def per_row(cls, fn: Any, fp: Any, tp: Any = 0, tn: Any = 0, pos_label: Any = None) -> "Costs":
        """One scenario in which costs differ from row to row.

        Each cost is a number, the name of a column of X, or a vector that is matched by position.
        A model's own `costs` take numbers and names, which follow the rows into any fold.

        Args:
            fn: The cost of a positive row that is not flagged.
            fp: The cost of a negative row that is flagged.
            tp: The cost of a positive row that is flagged.
            tn: The cost of a negative row that is not.
            pos_label: The positive class. It may be left out for 0/1, -1/1 or boolean labels.

        Examples:
            >>> Costs.per_row(fn="Amount", fp=20).columns
            {'fn': 'Amount'}
        """
        given = dict(zip(Outcomes._fields, (fn, fp, tp, tn), strict=True))
        columns = {name: cost for name, cost in given.items() if isinstance(cost, str)}
        amounts = given | dict.fromkeys(columns, 0)
        costs = cls._from_outcomes("per_row", tuple(amounts.values()), pos_label)
        vars(costs).update(_columns=tuple(columns.items()))
        if len(costs._extent) != 1 and (costs._extent or not columns):
            raise ValueError(
                "Costs.per_row takes numbers and at least one column or vector, but they "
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
        vars(costs).update(_kind=kind, _values=values, _pos_label=_plain(pos_label))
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
    def actions(self) -> tuple[Any, ...]:
        """The answers that are not classes."""
        return self._actions

    @property
    def columns(self) -> dict[str, str]:
        """The column of X that each of fn, fp, tp and tn names, for those that do."""
        return dict(self._columns)

    @property
    def holds_vectors(self) -> bool:
        """Whether some cost by row is matched by position, and so serves only one table."""
        return self.is_per_row and bool(self._extent)

    def with_columns(self, read: Callable[[str], Any]) -> "Costs":
        """The same costs, with `read(name)` in place of each column's name.

        Args:
            read: Gives a column's values from its name, as `lambda name: X[name]` does.
        """
        if not self._columns:
            return self
        found = {outcome: read(name) for outcome, name in self._columns}
        self.check_rows(len(next(iter(found.values()))))
        return Costs.per_row(**self._values | found, pos_label=self._pos_label)

    @property
    def _extent(self) -> tuple[int, ...]:
        if self.is_matrix:
            return self._values["matrix"].shape[:-2]
        return np.broadcast_shapes(*(cost.shape for cost in self._values.values()))

    def matrices(self, classes: Any, pos_label: Any = None) -> np.ndarray:
        """float64 [*shape, actual, predicted] in the order of `classes`; by row, [rows, 2, 2].

        The columns of any actions follow those of the classes.

        Args:
            classes: The labels of the data.
            pos_label: The positive class, if the costs do not name it.
        """
        classes = np.asarray(classes)
        if self.is_matrix:
            matrix, places = self._values["matrix"], self._places(classes)
        else:
            pos_label = self.resolve_pos_label(pos_label)
            fn, fp, tp, tn = self.outcomes(classes, pos_label)
            matrix = np.stack([tn, fp, fn, tp], axis=-1).reshape(*fn.shape, 2, 2)
            is_positive = np.arange(len(classes)) == positive_index(classes, pos_label)
            places = is_positive.astype(np.intp)
        actions = np.arange(*matrix.shape[-2:])
        return matrix[..., places[:, None], np.append(places, actions)]

    def outcomes(self, classes: Any, pos_label: Any = None) -> Outcomes:
        """fn, fp, tp and tn for two classes, shaped like the scenarios or with a value a row.

        Args:
            classes: The labels of the data.
            pos_label: The positive class, if the costs do not name it.
        """
        classes = np.asarray(classes)
        pos_label = self.resolve_pos_label(pos_label)
        if self._columns:
            raise ValueError(
                f"These costs name the column {self._columns[0][1]!r}, but there is no table here "
                "to read it from. Pass costs.with_columns(lambda name: X[name])."
            )
        self.refuse_actions("A choice between flagging a row and not")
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
        """The positive class named here or by the caller. The two may not differ.

        Args:
            pos_label: The positive class, if the costs do not name it.
        """
        if pos_label is None or self._pos_label is None or pos_label == self._pos_label:
            return self._pos_label if pos_label is None else pos_label
        raise ValueError(
            f"pos_label={pos_label!r} contradicts the costs, whose positive class is "
            f"{self._pos_label!r}. Name it in one place."
        )

    def refuse_actions(self, job: str) -> None:
        """Raise a `ValueError` if the costs hold further actions.

        Args:
            job: What cannot take them, as the message's first words.
        """
        if self._actions:
            raise ValueError(
                f"{job} cannot take the further actions {show_labels(self._actions)}. Pass those "
                "costs to predict, metrics.error_cost or compare."
            )

    def check_rows(self, row_count: int) -> None:
        """Refuse costs by row that were made for another number of rows.

        Args:
            row_count: How many rows the data has.
        """
        if self.holds_vectors and self._extent != (row_count,):
            raise ValueError(
                f"The costs are for {self._extent[0]} rows, but the data has {row_count}. "
                "Build Costs.per_row from the same rows, in the same order."
            )

    def require_known_order(self, y: object) -> None:
        """Refuse a matrix without labels if the target, as the user gave it, has its own order.

        Args:
            y: The target, which may be an ordered category.
        """
        if not self.is_matrix or self._labels is not None or (target := as_ordered(y)) is None:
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
        """One scenario.

        Args:
            flat_index: Its number, counting in C order. A negative one counts from the end.
        """
        count = int(np.prod(self.shape))
        if not -count <= flat_index < count:
            raise IndexError(f"There is no scenario {flat_index}: these costs have {count}.")
        if not self.shape:
            return self
        index = np.unravel_index(flat_index % count, self.shape)
        if self.is_matrix:
            return Costs(self._values["matrix"][index], self._labels, self._actions)
        chosen = tuple(cost[index] for cost in np.broadcast_arrays(*self._values.values()))
        return self._from_outcomes("binary", chosen, self._pos_label)

    def to_frame(self) -> pd.DataFrame:
        """A row a scenario, in C order. A matrix has a column a cell, "actual->predicted"."""
        if not self.is_matrix:
            columns = map(np.ravel, np.broadcast_arrays(*self._values.values()))
            return pd.DataFrame(dict(zip(Outcomes._fields, columns, strict=True)) | self.columns)
        matrix = self._values["matrix"]
        labels = self._labels or range(matrix.shape[-1])
        names = [
            f"{actual}->{predicted}" for actual in labels for predicted in (*labels, *self._actions)
        ]
        return pd.DataFrame(matrix.reshape(-1, len(names)), columns=names, copy=True)

    def state(self) -> dict[str, Any]:
        """A flat dict of plain values and float64 arrays, from which `from_state` rebuilds this."""
        if self.is_matrix:
            labels = None if self._labels is None else list(self._labels)
            actions = {"actions": list(self._actions)} if self._actions else {}
            return {"kind": self._kind, **self._values, "labels": labels, **actions}
        return {"kind": self._kind, **self._values, **self.columns, "pos_label": self._pos_label}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Costs":
        """The costs that `state` describes.

        Args:
            state: What the method `state` returned.
        """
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
        return self._kind, self._labels, self._actions, self._columns, self._pos_label, shape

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
            labels += f", actions={list(self._actions)!r}" if self._actions else ""
            return f"Costs({_show_costs(self._values['matrix'])}{labels})"
        parts = [
            f"{name}={repr(self.columns[name]) if name in self.columns else _show_costs(cost)}"
            for name, cost in self._values.items()
            if name in ("fn", "fp", *self.columns) or cost.ndim or cost != 0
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


def _read_amounts(given: Any, name: str) -> np.ndarray:
    if given is None:
        raise ValueError(f"The cost {name} is None. Give a number, or 0 where it costs nothing.")
    if isinstance(given, str):
        raise ValueError(
            f"The cost {name} is the text {given!r}. Only Costs.per_row names columns."
        )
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


def _align_frame(
    frame: pd.DataFrame, labels: Any, actions: list[Any]
) -> tuple[np.ndarray, list[Any], list[Any]]:
    actual, predicted = frame.index.tolist(), frame.columns.tolist()
    is_unlabelled = all(isinstance(axis, pd.RangeIndex) for axis in frame.axes)
    if is_unlabelled and (labels is not None or len(actual) != len(predicted)):
        return frame.to_numpy(), labels, actions
    labels = actual if labels is None else list(labels)
    actions = actions or [label for label in predicted if label not in labels]
    is_whole = set(actual) == set(labels) and set(predicted) == {*labels, *actions}
    if not (is_whole and len(predicted) == len(actual) + len(actions)):
        raise ValueError(
            f"A frame of costs needs the labels {show_labels(labels)} in both its index (actual) "
            f"and its columns (predicted), but they are {show_labels(actual)} and "
            f"{show_labels(predicted)}."
        )
    cells = np.ix_(find_labels(labels, actual), find_labels([*labels, *actions], predicted))
    return frame.to_numpy()[cells], labels, actions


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

"""What exports and plots need of a fitted tree, and the names they show for it."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from jaxtree.core.labelling import best_class
from jaxtree.core.tree import Tree
from jaxtree.inputs.labels import find_labels, show_labels
from jaxtree.inputs.outputs import only_classes
from jaxtree.inputs.schema import Schema


class TreeModel(Protocol):
    """A fitted tree or tree search. A classifier also has `classes_` and `cost_matrix_`."""

    tree_: Tree
    schema_: Schema
    max_features_: int

    @property
    def feature_importances_(self) -> np.ndarray: ...

    def node_predictions(self) -> np.ndarray: ...

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...


class Output(NamedTuple):
    """One of a model's several outputs."""

    name: str
    place: int
    tree: Tree  # with the values of this output alone


class NamedTree(NamedTuple):
    """Given an `output`, it reads like a model that has no other."""

    model: TreeModel
    feature_names: list[str]
    output: Output | None = None

    @property
    def tree(self) -> Tree:
        return self.model.tree_ if self.output is None else self.output.tree

    @property
    def is_classifier(self) -> bool:
        return hasattr(self.model, "classes_")

    @property
    def classes(self) -> np.ndarray | None:
        """None for a regressor."""
        if (classes := getattr(self.model, "classes_", None)) is None:
            return None
        return only_classes(classes if self.output is None else classes[self.output.place], "This")

    @property
    def output_names(self) -> tuple[str, ...]:
        """Empty unless there are several."""
        return output_names(self.model) if self.output is None else ()

    def by_output(self) -> list["NamedTree"]:
        return [self._only(place) for place in range(len(self.output_names))] or [self]

    def for_target(self, target: str | int | None) -> "NamedTree":
        """The output of this name or position, or else the whole model."""
        names = self.output_names
        if target is None:
            return self
        if not names:
            raise ValueError("target chooses among several outputs, but the model has one.")
        if isinstance(target, str) and target in names:
            return self._only(names.index(target))
        if isinstance(target, int | np.integer) and -len(names) <= target < len(names):
            return self._only(int(target) % len(names))
        raise ValueError(
            f"target must be one of the outputs {show_labels(names)}, or its position, but is "
            f"{target!r}."
        )

    def _only(self, place: int) -> "NamedTree":
        tree = self.tree
        own = np.s_[:, place, : tree.n_classes[place]]
        tree = tree.replace(
            value=tree.value[own], unshrunk_value=tree.observed_value[own], class_counts=()
        )
        return self._replace(output=Output(self.output_names[place], place, tree))

    def predictions(self) -> np.ndarray:
        """Each node's. An output's labels keep their type, which they may not beside others."""
        if self.output is None:
            return self.model.node_predictions()
        value, classes = self.tree.value, self.classes
        return value[:, 0] if classes is None else classes[best_class(value, None)]

    def predicted_places(self, nodes: Any) -> np.ndarray:
        """Where in `classes` each of these nodes' predictions is. Costs can overrule a majority."""
        return find_labels(self.predictions()[nodes], self.classes)

    def predicted_names(self, nodes: np.ndarray, class_names: Any = None) -> list[str]:
        """What a classifier's nodes predict. An action that is no class keeps its own name."""
        names = dict(zip(self.class_names(), self.class_names(class_names), strict=True))
        return [names.get(own, own) for own in map(str, self.predictions()[nodes])]

    def class_names(self, given: Any = None) -> list[str]:
        """A regressor has none, whatever is given."""
        if self.classes is None:
            return []
        if given is None:
            return [str(label) for label in self.classes]
        if self.output is not None:
            count = len(output_names(self.model))
            if len(given) != count or any(np.ndim(own) != 1 for own in given):
                raise ValueError(
                    f"class_names needs a list of names for each of the {count} outputs, but is "
                    f"{given!r}."
                )
            given = given[self.output.place]
        if isinstance(given, str) or len(given) != len(self.classes):
            raise ValueError(
                f"class_names needs a name for each of the classes {show_labels(self.classes)}, "
                f"in that order, but is {given!r}."
            )
        return [str(name) for name in given]


def output_names(model: object) -> tuple[str, ...]:
    """Empty unless there are several."""
    return getattr(model, "output_names_", None) or ()


def is_forest(model: object) -> bool:
    return hasattr(model, "estimators_") and hasattr(model, "schema_")


def read_tree(model: Any, feature_names: Any = None, *, must_predict: bool = False) -> NamedTree:
    """As `read_model`, where a forest will not do."""
    named = read_model(model, feature_names, must_predict=must_predict)
    if is_forest(named.model):
        raise TypeError("Expected one tree, but got a forest. Pick one from its estimators_.")
    return named


def read_model(model: Any, feature_names: Any = None, *, must_predict: bool = False) -> NamedTree:
    """Finds the tree or forest in a Pipeline or a `GridSearchCV` too.

    An export that `must_predict` would lose a pipeline's earlier steps, so it refuses them.
    """
    earlier_steps = None
    while not (isinstance(getattr(model, "tree_", None), Tree) or is_forest(model)):
        if isinstance(model, Pipeline):
            earlier_steps = model[:-1] if len(model) > 1 else earlier_steps
            model = model[-1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            if hasattr(model, "fit") and not isinstance(model, type):
                check_is_fitted(model)
            kind = type(model)
            raise TypeError(
                f"Expected a fitted jaxtree tree or tree search, but got a "
                f"{kind.__module__.partition('.')[0]} {kind.__name__}."
            )
    if must_predict and earlier_steps is not None:
        raise ValueError(
            "This export would leave out the pipeline's earlier steps, and so predict differently. "
            "Export pipeline[-1] and give it transformed columns, or fit the tree on the raw "
            "columns: it needs no scaling, imputing or encoding."
        )
    if feature_names is None and earlier_steps is not None and not model.schema_.is_named:
        feature_names = _names_after(earlier_steps)
    return NamedTree(model, _feature_names(model.schema_, feature_names))


def _names_after(steps: Pipeline) -> Any:
    can_name = all(hasattr(step, "get_feature_names_out") for step in steps)
    return steps.get_feature_names_out() if can_name else None


def _feature_names(schema: Schema, given: Any) -> list[str]:
    if given is None:
        return schema.names
    names = [given] if isinstance(given, str) else [str(name) for name in given]
    if len(names) != len(schema.features):
        raise ValueError(
            f"feature_names must contain {len(schema.features)} elements, one for each column "
            f"that the tree was fitted on, but has {len(names)}."
        )
    return names

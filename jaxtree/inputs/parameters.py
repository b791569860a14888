"""Estimators' parameters, checked."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from jax.sharding import Mesh

from jaxtree.inputs.costs import Costs
from jaxtree.inputs.labels import find_labels, show_labels
from jaxtree.inputs.outputs import Classes, by_output, most_classes
from jaxtree.kernels.blocks import padded
from jaxtree.kernels.devices import without_context_mesh
from jaxtree.kernels.threads import using_cores

MOST_BINS = 65535
MOST_TREES = 1_000_000


class Allowed(NamedTuple):
    description: str
    accepts: Callable[[Any], bool]


def one_of(*options: str) -> Allowed:
    return Allowed(" or ".join(map(repr, options)), lambda v: isinstance(v, str) and v in options)


def integer(least: int, most: float = math.inf) -> Allowed:
    extent = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
    return Allowed(f"an integer {extent}", lambda v: _is_number(v, Integral) and least <= v <= most)


def number(most: float = math.inf) -> Allowed:
    extent = "of at least 0" if most == math.inf else f"from 0 to {most}"
    return Allowed(
        f"a number {extent}", lambda v: _is_number(v, Real) and 0 <= v <= most and v < math.inf
    )


def fraction(up_to_one: bool) -> Allowed:
    return Allowed(
        f"a fraction in (0, 1{']' if up_to_one else ')'}",
        lambda v: is_fraction(v) and (0 < v < 1 or (up_to_one and v == 1)),
    )


def instance(kind: Any, description: str) -> Allowed:
    return Allowed(description, lambda value: isinstance(value, kind))


NONE = instance(type(None), "None")
SEQUENCE = Allowed("a list", lambda v: hasattr(v, "__len__") and not isinstance(v, str | Mapping))
BOOLEAN = Allowed("True or False", lambda value: isinstance(value, bool | np.bool_))
N_JOBS = [NONE, Allowed("an integer other than 0", lambda v: _is_number(v, Integral) and v != 0)]
COSTS = [NONE, instance(Costs, "a jaxtree.Costs")]
TREE_PARAMETERS: dict[str, list[Allowed]] = {
    "splitter": [one_of("best", "random")],
    "lookahead": [integer(1, 10_000)],
    "max_depth": [NONE, integer(1)],
    "min_samples_split": [integer(2), fraction(True)],
    "min_samples_leaf": [integer(1), fraction(False)],
    "min_weight_fraction_leaf": [number(0.5)],
    "max_features": [NONE, one_of("sqrt", "log2"), integer(1), fraction(True)],
    "random_state": [NONE, integer(0, 2**32 - 1), instance(np.random.RandomState, "a RandomState")],
    "max_leaf_nodes": [NONE, integer(2)],
    "min_impurity_decrease": [number()],
    "monotonic_cst": [NONE, SEQUENCE, instance(Mapping, "a dict by column name")],
    "max_bins": [one_of("auto"), NONE, integer(2, MOST_BINS)],
    "categorical_features": [one_of("from_dtype"), NONE, SEQUENCE],
    "mesh": [NONE, instance(Mesh, "a jax.sharding.Mesh")],
    "n_jobs": N_JOBS,
    "class_weight": [
        NONE,
        one_of("balanced"),
        instance(Mapping, "a dict by class"),
        Allowed(
            "a list of such dicts, one for each output",
            lambda v: isinstance(v, list | tuple) and all(isinstance(own, Mapping) for own in v),
        ),
    ],
    "quantile": [fraction(up_to_one=False)],
    "prune_criterion": [one_of("auto", "impurity", "error")],
    "costs": COSTS,
    "ccp_alpha": [number()],
    "shrinkage": [number()],
}
FOREST_PARAMETERS = TREE_PARAMETERS | {
    "n_estimators": [integer(1, MOST_TREES)],
    "bootstrap": [BOOLEAN],
    "max_samples": [
        NONE,
        integer(1),
        Allowed("a share above 0", lambda v: is_fraction(v) and 0 < v < math.inf),
    ],
    "oob_score": [BOOLEAN, Allowed("a metric", callable)],
    "class_weight": [*TREE_PARAMETERS["class_weight"], one_of("balanced_subsample")],
    "warm_start": [BOOLEAN],
    "verbose": [BOOLEAN, integer(0)],
}


def check_parameter(name: str, value: Any, allowed: list[Allowed]) -> None:
    if not any(option.accepts(value) for option in allowed):
        choices = ", or ".join(option.description for option in allowed)
        raise ValueError(f"{name} must be {choices}, but is {value!r}.")


def check_parameters(estimator: Any, allowed: Mapping[str, list[Allowed]]) -> None:
    for name, options in allowed.items():
        if hasattr(estimator, name):
            check_parameter(name, getattr(estimator, name), options)


@contextmanager
def hardware_of(estimator: object) -> Iterator[None]:
    """Its own parameters and its data say where an estimator runs."""
    n_jobs = getattr(estimator, "n_jobs", None)
    check_parameter("n_jobs", n_jobs, N_JOBS)
    with using_cores(n_jobs and int(n_jobs)), without_context_mesh():
        yield


def is_fraction(value: Any) -> bool:
    return _is_number(value, Real) and not isinstance(value, Integral)


def drawn_feature_count(max_features: Any, feature_count: int) -> int:
    if max_features is None:
        return feature_count
    if isinstance(max_features, str):
        return max(1, int({"sqrt": math.sqrt, "log2": math.log2}[max_features](feature_count)))
    wanted = int(max_features * feature_count) if is_fraction(max_features) else int(max_features)
    return min(max(wanted, 1), feature_count)


def find_columns(parameter: str, entries: Sequence[object], labels: Sequence[object]) -> list[int]:
    """Each entry is a column's name, or else its position."""
    place: dict[object, int] = {index: index for index in range(len(labels))}
    for index, label in enumerate(labels):
        place[label] = place[str(label)] = index
    if unknown := [e for e in entries if not isinstance(e, Hashable) or e not in place]:
        raise ValueError(
            f"{parameter} holds {unknown[0]!r}, which is neither the name nor the position of one "
            f"of X's {len(labels)} columns."
        )
    return [place[entry] for entry in entries]


def directions_by_position(monotonic_cst: Mapping[object, int], names: list[str]) -> list[int]:
    keys = [str(key) if str(key) in names else key for key in monotonic_cst]
    at = dict(zip(find_columns("monotonic_cst", keys, names), monotonic_cst.values(), strict=True))
    return [at.get(index, 0) for index in range(len(names))]


def read_directions(
    monotonic_cst: Any, names: list[str], is_categorical: np.ndarray, class_count: int
) -> np.ndarray | None:
    if monotonic_cst is None:
        return None
    if isinstance(monotonic_cst, Mapping):
        monotonic_cst = directions_by_position(monotonic_cst, names)
    directions = np.asarray(monotonic_cst)
    if directions.shape != (len(names),) or not np.isin(directions, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst needs -1, 0 or 1 for each of X's {len(names)} features, but is "
            f"{monotonic_cst!r}."
        )
    if class_count > 2:
        raise ValueError(
            f"monotonic_cst needs two classes or a regression, but y has {class_count}."
        )
    if (is_unordered := (directions != 0) & is_categorical).any():
        raise ValueError(
            f"monotonic_cst constrains {names[is_unordered.argmax()]!r}, whose levels have no "
            "order. Make it an ordered category, or convert it to numbers."
        )
    return directions.astype(np.int32)


def read_class_weights(
    class_weight: Mapping[Any, Any] | Sequence[Mapping[Any, Any]], classes: Classes
) -> np.ndarray:
    """[outputs, classes], where a lone class counts as two, as it does in growth."""
    given, each = (
        [class_weight] if isinstance(class_weight, Mapping) else class_weight,
        by_output(classes),
    )
    if len(given) != len(each):
        raise ValueError(
            f"class_weight needs a dict for each of y's {len(each)} outputs, in a list, but has "
            f"{len(given)}."
        )
    width = max(2, most_classes(classes))
    return np.array([padded(own, width, 1) for own in map(_weights_of_classes, given, each)])


def _weights_of_classes(class_weight: Mapping[Any, Any], classes: np.ndarray) -> np.ndarray:
    """As in scikit-learn, a label that y lacks is a mistake only if some class goes unnamed."""
    for label, weight in class_weight.items():
        check_parameter(f"class_weight[{label!r}]", weight, [number(1e50)])
    places = find_labels(classes, list(class_weight))
    if (places < 0).any() and (places >= 0).sum() < len(class_weight):
        raise ValueError(
            f"class_weight names {show_labels(list(class_weight))}, but the classes are "
            f"{show_labels(classes)}."
        )
    return np.array([*class_weight.values(), 1.0], np.float64)[places]


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)

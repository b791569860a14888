"""Each estimator as the named parts that its file holds, and back.

These names are the format, which docs/saved-files.md describes. To change one, raise
`FORMAT_VERSION`, go on reading the old form, and add files of the new version to the tests.
"""

import dataclasses
from numbers import Integral
from typing import Any

from sklearn.base import is_classifier, is_regressor

from jaxtree.core.tree import Tree
from jaxtree.engine.sampling import Bootstrap
from jaxtree.estimators.fitted import Fitted
from jaxtree.estimators.forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    Forest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from jaxtree.estimators.intervals import Calibration
from jaxtree.estimators.neighbours import WEIGHTS, KNeighborsClassifier
from jaxtree.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree.inputs.outputs import most_classes
from jaxtree.inputs.parameters import COSTS, N_JOBS, check_parameters
from jaxtree.inputs.schema import Feature, Schema
from jaxtree.search.neighbours import KNeighborsClassifierCV
from jaxtree.search.results import SearchResults, parameter_columns
from jaxtree.search.trees import DecisionTreeClassifierCV, DecisionTreeRegressorCV
from jaxtree.storage import checks
from jaxtree.storage.parameters import SPLITTERS, NotSaved
from jaxtree.storage.values import is_storable

Parts = dict[str, Any]

BEST_ESTIMATORS: dict[type, type] = {
    DecisionTreeClassifierCV: DecisionTreeClassifier,
    DecisionTreeRegressorCV: DecisionTreeRegressor,
    KNeighborsClassifierCV: KNeighborsClassifier,
}
FORESTS = (ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor)
OUT_OF_BAG = ("oob_score", "oob_decision_function", "oob_prediction")
ESTIMATORS = {
    kind.__name__: kind for kind in (*BEST_ESTIMATORS.values(), *BEST_ESTIMATORS, *FORESTS)
}


def take_apart(model: Any) -> Parts:
    if type(model) not in ESTIMATORS.values():
        raise TypeError(
            f"save takes one of jaxtree's own estimators ({', '.join(ESTIMATORS)}) and then a "
            f"path, but was given a {type(model).__module__}.{type(model).__name__}. Pipelines "
            "and subclasses hold code: save the estimator inside, or use pickle."
        )
    model._require_fitted()
    _check_parameters_of_prediction(model)
    parts = {"estimator": type(model).__name__, "parameters": _parameters(model)}
    if type(model) in BEST_ESTIMATORS:
        return parts | _search_parts(model)
    parts |= _schema_parts(model.schema_)
    if is_classifier(model):
        parts |= {"classes": model.classes_, "cost_matrix": model.cost_matrix_}
        parts["class_order"] = model.class_order_
    if isinstance(model, KNeighborsClassifier):
        rows, labels = model.training_rows_, model.training_labels_
        return parts | {"training_rows": rows, "training_labels": labels}
    parts["output_names"] = model.output_names_ and list(model.output_names_)
    return parts | (_forest_parts(model) if isinstance(model, Forest) else _tree_parts(model))


def _tree_parts(model: Any) -> Parts:
    return {
        "ccp_alpha": model.ccp_alpha_,
        "max_bins": model.max_bins_,
        "max_features": model.max_features_,
        "tree": {name: getattr(model.tree_, name) for name in checks.NODE_ARRAYS},
    }


def put_together(parts: Parts) -> Any:
    checks.require(parts["estimator"] in ESTIMATORS, f"it names {parts['estimator']!r}")
    model = ESTIMATORS[parts["estimator"]](**parts["parameters"])
    _check_parameters_of_prediction(model)
    if type(model) in BEST_ESTIMATORS:
        return _with_search(model, parts)
    model.schema_ = schema = _schema(parts)
    if (names := parts.get("output_names")) is not None:  # version 1 has none
        checks.check_output_names(names)
        has_costs = getattr(model, "costs", None) is not None
        is_possible = not (has_costs or isinstance(model, KNeighborsClassifier))
        checks.require(is_possible, "it has costs or neighbours beside several outputs")
        model.output_names_ = tuple(names)
    if is_classifier(model):
        # Version 1 has no order.
        labelling = parts["classes"], parts["cost_matrix"], parts.get("class_order")
        model.classes_, model.cost_matrix_, model.class_order_ = labelling
        if names is None:
            checks.check_classes(*labelling)
        else:
            checks.check_classes_by_output(*labelling, len(names))
    if isinstance(model, KNeighborsClassifier):
        rows, labels = parts["training_rows"], parts["training_labels"]
        checks.check_training_rows(rows, labels, schema, len(model.classes_))
        model.training_rows_, model.training_labels_ = rows, labels
        return model
    if isinstance(model, Forest):
        return _with_forest(model, parts)
    return _fitted(parts, model).give_to(model)


def _fitted(parts: Parts, model: Any) -> Fitted:
    """For a model that already has its schema, outputs and classes."""
    schema, names, classes = model.schema_, model.output_names_, getattr(model, "classes_", None)
    counts = tuple(map(len, classes)) if isinstance(classes, list) else ()
    tree = Tree(**parts["tree"], class_counts=counts)
    width = 1 if classes is None else most_classes(classes)
    checks.check_tree(tree, schema, (width,) if names is None else (len(names), width))
    read = {"schema": schema, "tree": tree, "ccp_alpha": float(parts["ccp_alpha"])}
    read["output_names"] = names
    return Fitted._make(map((parts | read).get, Fitted._fields))


def _forest_parts(forest: Forest) -> Parts:
    return {
        "trees": [_tree_parts(own) | {"seed": own.random_state} for own in forest],
        "training_row_count": forest.training_row_count_,
        "bootstrap": forest.bootstrap_ and forest.bootstrap_._asdict(),
        "out_of_bag": {
            name: getattr(forest, f"{name}_") for name in OUT_OF_BAG if hasattr(forest, f"{name}_")
        },
    } | _calibration_parts(forest)


def _with_forest(forest: Forest, parts: Parts) -> Forest:
    trees = [_fitted(parts | own, forest) for own in parts["trees"]]
    widths = {own.tree.level_set.shape[1] for own in trees}
    checks.require(len(widths) == 1, "its forest has no trees, or sets of several widths")
    forest._keep(trees, [int(own["seed"]) for own in parts["trees"]], forest.schema_)
    forest.training_row_count_ = row_count = int(parts["training_row_count"])
    checks.require(row_count > 0, "its forest has no training rows")
    forest.bootstrap_ = None if parts["bootstrap"] is None else Bootstrap(**parts["bootstrap"])
    if forest.bootstrap_ is not None:
        checks.check_bootstrap(forest.bootstrap_, row_count)
    return _with_calibration(_with_out_of_bag(forest, parts["out_of_bag"]), parts)


def _with_out_of_bag(forest: Forest, stored: Parts) -> Forest:
    if stored:
        shape = forest[0].tree_.value.shape[1:]
        name, row_shape = "oob_prediction", shape[:-1]
        if is_classifier(forest):
            name, row_shape = "oob_decision_function", shape[::-1]
        checks.check_out_of_bag(stored[name], name, forest.training_row_count_, row_shape)
        setattr(forest, f"{name}_", stored[name])
        forest.oob_score_ = float(stored["oob_score"])
    return forest


def _calibration_parts(model: Any) -> Parts:
    calibration = getattr(model, "calibration_", None)
    return {"calibration": calibration and calibration._asdict()}


def _with_calibration(model: Any, parts: Parts) -> Any:
    if is_regressor(model):
        stored = parts.get("calibration")  # version 1 has none
        model.calibration_ = None if stored is None else Calibration(**stored)
        if model.calibration_ is not None:
            checks.check_calibration(model.calibration_)
    return model


def _check_parameters_of_prediction(model: Any) -> None:
    check_parameters(model, {"costs": COSTS, "n_jobs": N_JOBS, "weights": WEIGHTS})


def _parameters(model: Any) -> Parts:
    parameters = model.get_params(deep=False)
    parameters.pop("mesh", None)
    for name, value in parameters.items():
        is_plain_cv = isinstance(value, Integral | NotSaved | None)
        holds_rows = name == "cv" and not (is_plain_cv or type(value) in SPLITTERS.values())
        if holds_rows or not is_storable(value):
            parameters[name] = NotSaved(name, type(value).__name__)
    return parameters


def _schema_parts(schema: Schema) -> Parts:
    columns = [
        {field.name: getattr(feature, field.name) for field in dataclasses.fields(Feature)}
        | {"levels": list(feature.levels)}
        for feature in schema.features
    ]
    return {"columns": columns, "columns_are_named": schema.is_named}


def _schema(parts: Parts) -> Schema:
    features = (
        Feature(**column | {"levels": tuple(column["levels"])}) for column in parts["columns"]
    )
    schema = Schema(tuple(features), bool(parts["columns_are_named"]))
    checks.check_schema(schema)
    return schema


def _search_parts(search: Any) -> Parts:
    return {
        "cv_results": {
            key: own for key, own in search.cv_results_.items() if not key.startswith("param_")
        },
        "scorer_name": search.scorer_name_,
        "best_index": search.best_index_,
        "best_estimator": take_apart(search.best_estimator_),
    } | _calibration_parts(search)


def _with_search(search: Any, parts: Parts) -> Any:
    expected = BEST_ESTIMATORS[type(search)].__name__
    checks.require(parts["best_estimator"]["estimator"] == expected, f"it lacks a {expected}")
    best = put_together(parts["best_estimator"])
    results = parts["cv_results"]
    for key, column in results.items():
        if key != "params":
            checks.check_array(column, key, (), len(results["params"]))
    columns = parameter_columns(results["params"])
    results = columns | results | columns  # first, and in place of those that version 1 holds
    _with_calibration(search, parts)
    return SearchResults(results, parts["scorer_name"], parts["best_index"], best).give_to(search)

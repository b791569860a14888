"""A few small models of several outputs or of quantiles, fitted once since each must compile."""

import copy
import functools

import numpy as np
import pandas as pd

import jaxtree as jt

_random = np.random.default_rng(0)
X = pd.DataFrame(_random.normal(size=(120, 3)).astype(np.float32), columns=list("abc"), dtype=float)
_noise = _random.normal(size=(2, len(X)))
AWKWARD = '<b>"$x$'
NUMBERS = pd.DataFrame({"price": 3 * X.a + X.c + _noise[0], AWKWARD: 2 * X.b + _noise[1]})
CLASSES = pd.DataFrame(
    {
        "size": np.digitize(NUMBERS["price"], [-1, 2]) * 10,
        AWKWARD: np.where(NUMBERS[AWKWARD] > 0, "yes, <i>", "no"),
    }
)
WEIGHTS = [{0: 1, 10: 2, 20: 1}, {"no": 1, "yes, <i>": 3}]
_FOREST = {
    "max_depth": 3,
    "max_features": None,
    "max_samples": 60,
    "oob_score": True,
    "random_state": 0,
}
_RECIPES = {
    "numbers": (jt.DecisionTreeRegressor(max_depth=3), NUMBERS),
    "classes": (jt.DecisionTreeClassifier(max_depth=3, class_weight=WEIGHTS), CLASSES),
    "forest of numbers": (jt.RandomForestRegressor(20, **_FOREST), NUMBERS),
    "forest of classes": (jt.RandomForestClassifier(20, class_weight=WEIGHTS, **_FOREST), CLASSES),
    "quantile": (
        jt.DecisionTreeRegressorCV(cv=2, max_depth=3, criterion="quantile", quantile=0.9),
        NUMBERS["price"],
    ),
}
NAMES = list(_RECIPES)


@functools.cache
def fitted(name):
    """Shared, so copy it before any change."""
    model, y = _RECIPES[name]
    return model.fit(X, y)


def with_many_outputs(count=20):
    """The tree of numbers with its outputs repeated, which needs no fit."""
    model = copy.copy(fitted("numbers"))
    model.tree_ = model.tree_.replace(value=model.tree_.value[:, np.arange(count) % 2])
    model.output_names_ = tuple(f"day {day}" for day in range(count))
    return model

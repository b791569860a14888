"""Bad input names its cause, before any work on a device."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import jaxtree as jt
from jaxtree.engine import coding

X = pd.DataFrame({"size": np.arange(300.0), "word": "a"})
Y = np.arange(300) % 2


def spoiled(values, value):
    return np.where(np.arange(300) >= 7, value, values)


@pytest.fixture(autouse=True)
def forbid_coding(monkeypatch):
    monkeypatch.setattr(coding, "Loader", lambda *_: pytest.fail("reached the device"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("criterion", "squared_error"),
        ("splitter", "fast"),
        ("max_depth", 0),
        ("max_depth", 2.0),
        ("min_samples_split", 1),
        ("min_samples_leaf", 1.0),
        ("min_weight_fraction_leaf", 0.6),
        ("max_features", "auto"),
        ("max_leaf_nodes", 1),
        ("min_impurity_decrease", np.nan),
        ("max_bins", 1),
        ("max_bins", True),
        ("monotonic_cst", [2, 0]),
        ("monotonic_cst", [0, 1]),
        ("categorical_features", ["colour"]),
        ("categorical_features", None),
        ("class_weight", {"yes": 2}),
        ("class_weight", {1: -2}),
        ("prune_criterion", "cost"),
        ("costs", [[0, 1], [1, 0]]),
        ("shrinkage", -1),
        ("mesh", 4),
        ("ccp_alphas", [0, -1]),
        ("ccp_alphas", []),
        ("cv", 1),
        ("scoring", 3),
        ("selection", "1se"),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        jt.DecisionTreeClassifierCV(**{name: value}).fit(X, Y)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (jt.DecisionTreeClassifier(), (X["size"], Y), "2D"),
        (jt.DecisionTreeClassifier(), (X, Y[:9]), "300 rows, but y has 9"),
        (jt.DecisionTreeClassifier(), (X.assign(size=spoiled(0, -np.inf)), Y), "'size'.*row 7"),
        (jt.DecisionTreeClassifier(), (X[["size", "size"]], Y), "several columns named 'size'"),
        (jt.DecisionTreeClassifier(), ([[1, 2], [3]], [0, 1]), "differ in length"),
        (jt.DecisionTreeClassifier(), (X, np.arange(300)), "300 classes.*regressor"),
        (jt.DecisionTreeClassifier(), (X, np.arange(300) / 7), "continuous"),
        (jt.DecisionTreeClassifier(), (X, spoiled(Y, np.nan)), "y.*row 7"),
        (jt.DecisionTreeClassifier(), (X, Y, spoiled(1, -1)), "Negative.*row 7"),
        (jt.DecisionTreeClassifier(), (X, Y, spoiled(1, np.nan)), "sample_weight.*row 7"),
        (jt.DecisionTreeClassifier(), (X, Y, Y * 0), "zero in every row"),
        (jt.DecisionTreeClassifier(ccp_alpha=-1), (X, Y), "ccp_alpha"),
        (jt.DecisionTreeRegressor(), (X, spoiled(Y, np.inf)), "y.*infinity.*row 7"),
        (jt.DecisionTreeRegressor(), (X, np.ones((len(Y), 2, 2))), "1d array"),
        (jt.DecisionTreeRegressor(), (X, Y * 1e200), "1e100"),
        (jt.DecisionTreeRegressor(criterion="quantile", quantile=1.0), (X, Y), "quantile must"),
        (jt.DecisionTreeRegressor(criterion="poisson"), (X, spoiled(Y, -1)), "negative in row 7"),
        (jt.DecisionTreeRegressorCV(cv=301), (X, Y), "301 folds"),
        (
            jt.DecisionTreeClassifier(costs=jt.Costs.binary(fn=2, fp=1), class_weight="balanced"),
            (X, Y),
            "twice",
        ),
    ],
)
def test_bad_data_names_its_cause(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    with pytest.raises(NotFittedError):
        model.predict(X)

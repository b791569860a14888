"""One tree from each peer that is installed, on all of its cores."""

import importlib.util
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import tree
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.data import Data
from benchmarks.measuring import Timed

RPART = """
library(rpart)
files <- commandArgs(TRUE)
train <- read.csv(files[1]); train$y <- factor(train$y)
control <- rpart.control(cp = 0, minsplit = 2, minbucket = 1, xval = 10, maxsurrogate = 0,
                         maxcompete = 0)
seconds <- system.time(fit <- rpart(y ~ ., train, control = control))[["elapsed"]]
best <- prune(fit, fit$cptable[which.min(fit$cptable[, "xerror"]), "CP"])
cat(seconds, as.character(predict(best, read.csv(files[2]), type = "class")))
"""


def has(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def scikit_learn(data: Data, **parameters: Any) -> Any:
    kind = tree.DecisionTreeRegressor if data.is_regression else tree.DecisionTreeClassifier
    return kind(**{"random_state": 0} | parameters)


def ways_with_text(data: Data, model: Any) -> dict[str, Any]:
    """A scikit-learn model behind an encoder, and also with its own categories if they serve."""
    ways, text = {"scikit-learn": encoding_text(data, model)}, _text_columns(data)
    if text and (data.is_regression or data.y.max() == 1) and data.X[text].nunique().max() < 256:
        ways["scikit-learn's categories"] = clone(model).set_params(categorical_features=text)
    return ways


def _text_columns(data: Data) -> list[str]:
    return list(data.X.select_dtypes(exclude="number")) if isinstance(data.X, pd.DataFrame) else []


def encoding_text(data: Data, model: Any) -> Any:
    """Behind a one-hot encoder where the table has text."""
    if not (text := _text_columns(data)):
        return model
    encoder = OneHotEncoder(
        handle_unknown="infrequent_if_exist", sparse_output=False, min_frequency=4
    )
    return make_pipeline(make_column_transformer((encoder, text), remainder="passthrough"), model)


def boosters(data: Data, depth: int, X: Any = None, **options: Any) -> dict[str, Callable[[], Any]]:
    """Squared error on 0/1 labels picks Gini's splits, and is their cheapest objective."""
    X = data.X if X is None else X
    found = {
        "LightGBM": lambda: _lightgbm(data, X, depth, **options),
        "XGBoost": lambda: xgboost_tree(data, xgboost_bins(X, data.y, **options), depth),
    }
    is_served = data.is_regression or data.y.max() == 1
    return {name: fit for name, fit in found.items() if is_served and has(name.lower())}


def boosting(data: Data, trees: int) -> dict[str, Callable[[], Any]]:
    """What a user might fit in place of a search."""

    def fit() -> Any:
        import lightgbm

        return lightgbm.LGBMClassifier(n_estimators=trees, verbose=-1).fit(data.X, data.y)

    return {f"LightGBM, {trees} trees": fit} if has("lightgbm") else {}


def xgboost_bins(X: Any, y: Any, weight: Any = None) -> Any:
    import xgboost

    return xgboost.QuantileDMatrix(
        _text_as_categories(X), y, weight=weight, enable_categorical=True
    )


def xgboost_tree(data: Data, bins: Any, depth: int, device: str = "cpu") -> Any:
    import xgboost

    options = {"max_depth": depth, "eta": 1, "lambda": 0, "min_child_weight": 0, "device": device}
    booster = xgboost.train(options, bins, 1)
    return _as_model(
        data, lambda X: booster.inplace_predict(_text_as_categories(X, data.X)), booster
    )


def _lightgbm(data: Data, X: Any, depth: int, weight: Any = None) -> Any:
    import lightgbm

    options = {"max_depth": depth, "num_leaves": 2**depth, "min_data_in_leaf": 1, "eta": 1}
    rows = lightgbm.Dataset(_text_as_categories(X), data.y, weight=weight)
    booster = lightgbm.train(options | {"verbose": -1}, rows, 1)
    return _as_model(data, lambda X: booster.predict(_text_as_categories(X, data.X)), booster)


def rpart_search(data: Data) -> dict[str, Callable[[], Any]]:
    """Timed inside R, so reading the table does not count."""

    def search() -> Timed:
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, name) for name in ("train.csv", "test.csv")]
            pd.DataFrame(data.X).assign(y=data.y).to_csv(files[0], index=False)
            pd.DataFrame(data.X_test).to_csv(files[1], index=False)
            seconds, *labels = subprocess.check_output(["Rscript", "-e", RPART, *files]).split()
        return Timed(
            SimpleNamespace(predict=lambda _: np.array(labels).astype(int)), float(seconds)
        )

    return {"rpart": search} if shutil.which("Rscript") else {}


def _as_model(data: Data, score: Callable[[Any], Any], booster: Any) -> Any:
    predict = score if data.is_regression else lambda X: score(X) > 0.5
    return SimpleNamespace(predict=predict, booster=booster)


def _text_as_categories(X: Any, training: Any = None) -> Any:
    if not isinstance(X, pd.DataFrame):
        return X
    text = X.select_dtypes(exclude=["number", "category"]).columns
    if training is None:
        return X.astype(dict.fromkeys(text, "category"))
    levels = {name: training[name].astype("category").dtype for name in text}
    return X.assign(**{n: X[n].where(X[n].isin(d.categories)).astype(d) for n, d in levels.items()})

"""Files of every format version, which every release must open. They are never written again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.model_selection import KFold

import jaxtree as jt
from jaxtree.storage import load, save
from jaxtree.storage.container import FORMAT_VERSION, read_container

FOLDERS = [Path(__file__).parent / f"version_{n}" for n in range(1, FORMAT_VERSION + 1)]
COSTS = jt.Costs.binary(fn=4, fp=1, pos_label="yes")
ESTIMATORS = [
    jt.DecisionTreeClassifier(costs=COSTS, shrinkage=0.5, prune_criterion="impurity"),
    jt.DecisionTreeRegressor(random_state=0),
    jt.DecisionTreeClassifierCV(
        [0.0, 0.4],
        KFold(2, shuffle=True, random_state=0),
        class_weight={"no": 1, "yes": 2},
        prune_criterion="impurity",
    ),
    jt.DecisionTreeRegressorCV([0.0, 9.0], KFold(2, shuffle=True, random_state=0)),
    jt.KNeighborsClassifier(1, weights="distance", costs=COSTS),
    jt.KNeighborsClassifierCV((1, 3), 2),
]
FORESTS = [  # from version 2
    jt.RandomForestRegressor(3, max_samples=20.0, random_state=0),
    jt.ExtraTreesClassifier(
        3, max_features=None, random_state=0, costs=jt.Costs.per_row("serial", 1, pos_label="yes")
    ),
]
OF_OTHER_TARGETS = {  # from version 2
    "quantile": jt.DecisionTreeRegressor(criterion="quantile", quantile=0.9),
    "several_numbers": jt.DecisionTreeRegressorCV(
        [0.0, 9.0], KFold(2, shuffle=True, random_state=0)
    ),
    "several_classes": jt.RandomForestClassifier(
        25,
        max_features=None,
        oob_score=True,
        class_weight=[{"no": 1, "yes": 2}, {0: 1, 1: 1, 2: 3}],
        random_state=0,
    ),
}
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)


def examples(estimator, sizes):
    """Rows, and targets by a rule that takes each kind of split."""
    if "Neighbors" in type(estimator).__name__:
        X = np.array([(size, other) for size in np.nan_to_num(sizes, nan=9) for other in range(6)])
        return X, np.where(X[:, 0] > 4, "yes", "no")
    days = pd.to_datetime(["2024-01-01", "2024-01-03"], utc=True)
    axes = {"size": sizes, "shop": list("abc"), "day": days, "serial": [2**60, 2**60 + 1]}
    X = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    signs = [~(X["size"] <= 4), X.shop == "b", X.day > days[0], X.serial > 2**60]
    if is_classifier(estimator):
        return X, np.where(np.all(signs, axis=0), "yes", "no")
    return X, np.dot([8.0, 4.0, 2.0, 1.0], signs)


def fit(estimator):
    return estimator.fit(*examples(estimator, [1.0, 1.5, 2.0, 6.0, 6.5, 7.0, np.nan]))


def path_of(folder, estimator):
    return folder / f"{type(estimator).__name__}.jaxtree"


@each_estimator
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_an_old_file_predicts_the_rule_that_it_was_fitted_on(folder, estimator):
    loaded = load(path_of(folder, estimator))
    X, y = examples(estimator, [0.0, 3.9, 4.1, 50.0, np.nan])
    assert repr(loaded) == repr(estimator)
    np.testing.assert_array_equal(loaded.predict(X), y)


@pytest.mark.parametrize("forest", FORESTS, ids=lambda forest: type(forest).__name__)
@pytest.mark.parametrize("folder", FOLDERS[1:], ids=lambda folder: folder.name)
def test_an_old_forest_predicts_the_rule_that_it_was_fitted_on(folder, forest):
    loaded = load(path_of(folder, forest))
    X, y = examples(forest, [0.0, 1.7, 6.2, 50.0, np.nan])
    assert repr(loaded) == repr(forest)
    np.testing.assert_array_equal(loaded.predict(X), y)


def other_examples(name):
    """Rows, their targets, and what the model of this name should predict for them."""
    X = pd.DataFrame({"size": np.arange(75) % 3})
    if name == "quantile":  # each size has 25 targets, of which the 23rd is the answer
        return X, 100 * X["size"] + X.index // 3, 100 * X["size"] + 22
    is_large = np.where(X["size"] == 2, "yes", "no") if "classes" in name else X["size"] // 2 / 4
    y = pd.DataFrame({"is large": is_large, "size": X["size"]})
    return X, y, y


@pytest.mark.parametrize("name", OF_OTHER_TARGETS)
@pytest.mark.parametrize("folder", FOLDERS[1:], ids=lambda folder: folder.name)
def test_an_old_file_predicts_its_quantile_or_outputs(folder, name):
    loaded, (X, y, expected) = load(folder / f"{name}.jaxtree"), other_examples(name)
    assert repr(loaded) == repr(OF_OTHER_TARGETS[name])
    assert loaded.output_names_ == (None if y.ndim == 1 else tuple(y))
    np.testing.assert_array_equal(loaded.predict(X), expected)


def level_examples():
    """Shops of which half are common and half have one row, and an ordered category."""
    shops = [f"common {row % 30}" for row in range(120)] + [f"rare {row}" for row in range(150)]
    axes = {"shop": [*shops, None], "size": pd.Categorical(list("SML"), list("SML"), ordered=True)}
    X = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    X = X[(X["size"].cat.codes == X.index // 3 % 3) | ~X["shop"].str.startswith("rare", na=False)]
    y = 4.0 * X["shop"].isna() + 2.0 * X["shop"].str.startswith("rare", na=False)
    return X, y + (X["size"] == "M")


@pytest.mark.filterwarnings("ignore:Column 'shop' holds levels")
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_an_old_file_reads_its_levels_as_it_did(folder):
    X, y = level_examples()
    model = load(folder / "levels.jaxtree")
    if folder.name == "version_1":  # which took rare levels for gaps, and knew no order
        is_gap = ~X["shop"].str.startswith("common", na=False)
        y = y.groupby([is_gap, X["size"]], observed=True).transform("mean")
        assert "size in {M}" in jt.export_text(model)
    np.testing.assert_allclose(model.predict(X), y)


def outline(stored):
    if isinstance(stored, dict):
        return {key: item if key == "$" else outline(item) for key, item in stored.items()}
    return [outline(item) for item in stored[:1]] if isinstance(stored, list) else None


@pytest.mark.parametrize("kept", sorted(FOLDERS[-1].glob("*")), ids=lambda path: path.stem)
def test_what_files_hold_changes_only_with_the_format_version(kept, tmp_path):
    save(load(kept), tmp_path / "again")
    assert outline(read_container(tmp_path / "again")[0]) == outline(read_container(kept)[0])


if __name__ == "__main__":
    FOLDERS[-1].mkdir()
    for estimator in ESTIMATORS + FORESTS:
        save(fit(estimator), path_of(FOLDERS[-1], estimator))
    for name, estimator in OF_OTHER_TARGETS.items():
        save(estimator.fit(*other_examples(name)[:2]), FOLDERS[-1] / f"{name}.jaxtree")
    save(jt.DecisionTreeRegressor().fit(*level_examples()), FOLDERS[-1] / "levels.jaxtree")

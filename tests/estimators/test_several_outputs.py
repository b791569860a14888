import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn import tree
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

import jaxtree as jt
from tests import reference
from tests.tables import mixed_table, numeric_table

ALPHAS = [0, 0.002, 0.02]


def table(class_count, rows=300, seed=0, **options):
    """Three outputs. Numbers differ in scale, and the last output of classes has only two."""
    X, y = numeric_table(seed, rows, class_count, **options)
    noise = np.random.default_rng(seed).normal(size=(2, rows))
    second, third = np.nan_to_num(X[:, 2:].T / np.nanstd(X)) + noise
    if class_count:
        return X, np.c_[y, (second > np.median(second)) * (class_count - 1), third > third.mean()]
    return X, np.c_[y, 3 * np.exp(second / 4), np.abs(third) / 5]


def tree_for(class_count, **parameters):
    return (jt.DecisionTreeClassifier if class_count else jt.DecisionTreeRegressor)(**parameters)


@pytest.mark.parametrize(
    ("criterion", "class_count", "scan", "is_messy"),
    [
        ("squared_error", 0, "sorted", False),
        ("gini", 3, "sorted", False),
        ("squared_error", 0, "both", True),
        ("entropy", 3, "both", True),
        ("chi2", 3, "dense", False),
        ("poisson", 0, "sorted", False),
        (0.8, 0, "sorted", True),
    ],
)
@pytest.mark.thorough_after(2)
def test_the_tree_is_the_plain_recursive_one(use_scan, criterion, class_count, scan, is_messy):
    use_scan(scan)
    X, y = table(class_count, 80, gaps=is_messy, distinct=12)
    weight = np.random.default_rng(0).integers(1, 9, len(y)) / 4 if is_messy else np.ones(len(y))
    named = {"criterion": "quantile", "quantile": 0.8} if criterion == 0.8 else {}
    model = tree_for(class_count, **{"criterion": criterion} | named)
    model.fit(X, y, weight if is_messy else None)
    if class_count:
        y = np.array([np.unique(own, return_inverse=True)[1] for own in y.T]).T
    expected = reference.grow(X, y, weight, criterion, class_count)
    reference.assert_matches_reference(model.tree_, expected)


@pytest.mark.parametrize(
    ("class_count", "options"),
    [
        (0, {"ccp_alpha": 0.002}),
        (3, {}),
        (3, {"class_weight": [{0: 1, 1: 2, 2: 3}, {0: 2, 2: 1}, {0: 1, 1: 5}]}),
        (3, {"class_weight": "balanced"}),
    ],
)
@pytest.mark.thorough_after(2)
def test_the_tree_and_its_shapes_are_scikit_learns(class_count, options):
    (X, y), options = table(class_count), {"max_depth": 4, "min_samples_leaf": 15} | options
    ours = tree_for(class_count, **options).fit(X, y)
    theirs = getattr(tree, type(ours).__name__)(**options, random_state=0).fit(X, y)
    reference.assert_matches_sklearn(ours.tree_, theirs.tree_)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), strict=True)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    for name in ("n_outputs", "n_classes", "max_n_classes"):
        np.testing.assert_array_equal(getattr(ours.tree_, name), getattr(theirs.tree_, name))
    if class_count:
        np.testing.assert_equal(*((own.classes_, own.n_classes_) for own in (ours, theirs)))
        for pair in zip(ours.predict_proba(X), theirs.predict_proba(X), strict=True):
            np.testing.assert_allclose(*pair, atol=1e-12, strict=True)
        assert ours.score(X, y) == pytest.approx((theirs.predict(X) == y).all(1).mean())
    else:
        assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


def test_each_output_keeps_its_own_precision():
    X, y = table(0)
    y = np.c_[1e15 * (X[:, 0] > 0), 1e-9 * y[:, 1], 1e9 + y[:, 2]]
    np.testing.assert_array_equal(jt.DecisionTreeRegressor().fit(X, y).predict(X), y)
    y[:, 2] = 7
    model = jt.DecisionTreeRegressor(max_depth=4).fit(X, y)
    for side in (X[:, 0] > 0, X[:, 0] <= 0):  # below the first split, only the tiny one varies
        alone = jt.DecisionTreeRegressor(max_depth=3).fit(X[side], y[side, 1])
        np.testing.assert_allclose(model.predict(X[side])[:, 1], alone.predict(X[side]), 1e-12)


def test_a_frames_columns_keep_their_names_and_labels(tmp_path):
    X, y = table(3)
    y = pd.DataFrame({"size": np.array(list("sml"))[y[:, 0]], "n": y[:, 1], "ok": y[:, 2] == 1})
    X = pd.DataFrame(X, columns=list("abcd"))
    model = jt.DecisionTreeClassifier().fit(X, y)
    assert model.output_names_ == ("size", "n", "ok") and model.n_outputs_ == 3
    assert model.predict(X).tolist() == y.to_numpy().tolist()
    assert model.score(X, y[["ok", "size", "n"]]) == 1
    pd.concat([X, y], axis=1).to_parquet(path := tmp_path / "table.parquet")
    reference.assert_same_tree(clone(model).fit(path, list(y)).tree_, model.tree_)
    days = pd.to_datetime(y.n, unit="D").astype("datetime64[ns]")
    assert model.fit(X, y.assign(n=days)).predict(X)[:, 1].tolist() == days.tolist()
    assert model.fit(X, y["size"]).output_names_ is None and model.tree_.value.ndim == 2


def test_jax_arrays_come_back_as_jax_arrays():
    X, y = map(jnp.asarray, table(3))
    model = jt.DecisionTreeClassifier().fit(X, y)
    assert all(isinstance(own, jax.Array) for own in (model.predict(X), *model.predict_proba(X)))
    np.testing.assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (jt.DecisionTreeClassifier(costs=jt.Costs.binary(fn=2, fp=1)), "costs is not.*several"),
        (jt.RandomForestRegressor(monotonic_cst=[1, 0, 0, 0]), "monotonic_cst is not.*several"),
        (jt.DecisionTreeClassifier(class_weight={0: 2}), "a dict for each of y's 3 outputs"),
    ],
)
def test_what_needs_one_output_is_refused_by_name(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*table(2))


def test_a_gap_names_its_column_and_a_threshold_is_refused():
    X, y = table(3)
    with pytest.raises(ValueError, match=r"threshold is not.*several"):
        jt.DecisionTreeClassifier().fit(X, y).predict(X, threshold=0.2)
    with pytest.raises(ValueError, match=r"column 'y2' contains NaN.*row 5"):
        jt.DecisionTreeRegressor().fit(X, np.where(np.arange(900).reshape(-1, 3) == 17, np.nan, y))


def mean_brier(model, X, y):
    each = zip(model.predict_proba(X), model.classes_, y.T, strict=True)
    squares = [np.square(shares - (own[:, None] == labels)).sum(1) for shares, labels, own in each]
    return -np.mean(squares / np.where(model.n_classes_ > 2, 1, 2)[:, None])


@pytest.mark.parametrize(
    ("class_count", "scoring", "options"),
    [
        (0, ["r2", "neg_root_mean_squared_error", "neg_mean_absolute_error"], {"shrinkage": 3.0}),
        (3, None, {}),
        (2, ["accuracy", "f1_macro", "roc_auc"], {"prune_criterion": "error"}),
    ],
)
@pytest.mark.thorough_after(2)
def test_a_search_scores_as_grid_search_does(class_count, scoring, options):
    X, y = table(class_count)
    kind = jt.DecisionTreeClassifierCV if class_count else jt.DecisionTreeRegressorCV
    ours = kind(ALPHAS, 3, scoring, **options).fit(X, y)
    theirs = GridSearchCV(
        tree_for(class_count, **options),
        {"ccp_alpha": ALPHAS},
        scoring=scoring or mean_brier,
        cv=KFold(3),
        refit=False,
        return_train_score=True,
    ).fit(X, y)
    for key in (key for key in theirs.cv_results_ if key.startswith("split")):
        np.testing.assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], 1e-9, 1e-7)
    assert ours.set_params(shrinkage="auto").fit(X, y).predict(X).shape == y.shape


@pytest.mark.thorough
@pytest.mark.parametrize("class_count", [0, 3])
def test_a_forest_is_the_mean_of_its_trees_in_and_out_of_bag(class_count):
    X, y = table(class_count)
    kind = jt.RandomForestClassifier if class_count else jt.ExtraTreesRegressor
    options = {"class_weight": "balanced"} if class_count else {"bootstrap": True}
    forest = kind(30, oob_score=True, max_features=1, random_state=0, **options).fit(X, y)
    values = np.array([own.tree_.value[own.apply(X)] for own in forest])
    is_out = np.array([np.bincount(own, minlength=300) == 0 for own in forest.estimators_samples_])
    out_of_bag = (values * is_out[..., None, None]).sum(0) / is_out.sum(0)[:, None, None]
    if class_count:
        np.testing.assert_allclose(forest.predict_proba(X)[2], values.mean(0)[:, 2, :2])
        np.testing.assert_allclose(forest.oob_decision_function_, out_of_bag.swapaxes(1, 2))
        assert forest.score(X, y) > 0.8 > forest.oob_score_ > 0.1
    else:
        np.testing.assert_allclose(forest.predict(X), values.mean(0)[..., 0])
        np.testing.assert_allclose(forest.oob_prediction_, out_of_bag[..., 0])


@pytest.mark.thorough
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_many_levels_are_ordered_by_the_output_that_they_decide(criterion):
    random = np.random.default_rng(0)
    codes = random.integers(30, size=900)
    is_high = random.random(30) < 0.5
    y = np.c_[random.normal(size=900), 5 * is_high[codes] + random.normal(size=900) / 9]
    X = pd.DataFrame({"level": pd.Categorical(codes)})
    model = jt.DecisionTreeRegressor(criterion=criterion, max_depth=1).fit(X, y)
    np.testing.assert_array_equal(model.predict(X)[:, 1] > 2, is_high[codes])


@pytest.mark.thorough
@pytest.mark.parametrize("class_count", [0, 3])
def test_a_mesh_and_an_accelerator_give_the_same_search(act_as_accelerator, use_scan, class_count):
    X, first, weight = mixed_table(0, 900, class_count)
    y = np.c_[first, X.b > 20]
    kind = jt.DecisionTreeClassifierCV if class_count else jt.DecisionTreeRegressorCV
    search = kind(ALPHAS, 2, max_bins=32)
    expected = clone(search).fit(X, y, weight)
    if class_count:
        act_as_accelerator()
    else:
        search.mesh = jax.make_mesh((2,), ("x",), devices=jax.devices("cpu")[:2])
    use_scan("both")
    reference.assert_same_tree(search.fit(X, y, weight).tree_, expected.tree_)
    np.testing.assert_equal(search.cv_results_, expected.cv_results_)


def test_a_tree_applies_itself_to_numbers():
    X, y = numeric_table(0, gaps=True)
    model = jt.DecisionTreeClassifier().fit(X, y)
    np.testing.assert_array_equal(model.tree_.apply(X.astype(np.float32)), model.apply(X))
    assert (model.tree_.decision_path(X) != model.decision_path(X)).nnz == 0
    assert (model.tree_.n_outputs, model.tree_.n_classes.tolist()) == (1, [2])
    with pytest.raises(ValueError, match="X has 2 features, but the tree splits on feature 3"):
        model.tree_.apply(X[:, :2])

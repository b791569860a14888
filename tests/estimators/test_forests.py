import copy
import pickle

import jax
import numpy as np
import pytest
from sklearn import ensemble
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

import jaxtree as jt
from tests.reference import assert_same_tree
from tests.tables import mixed_table, numeric_table
from tests.watching import watching

pytestmark = pytest.mark.filterwarnings("ignore:.*do not have OOB scores")


def is_drawn(forest):
    return np.array(
        [
            np.bincount(rows, minlength=forest.training_row_count_)
            for rows in forest.estimators_samples_
        ]
    )


@pytest.fixture(scope="module")
def fitted():
    X, y, weight = mixed_table(0, class_count=3)
    y = np.array(["low", "mid", "top"])[y]
    return (
        jt.RandomForestClassifier(11, oob_score=True, random_state=0).fit(X, y, weight),
        X,
        y,
        weight,
    )


def test_it_has_the_parameters_and_defaults_of_scikit_learns():
    for name in (
        "RandomForestClassifier",
        "RandomForestRegressor",
        "ExtraTreesClassifier",
        "ExtraTreesRegressor",
    ):
        theirs = getattr(ensemble, name)(categorical_features="from_dtype").get_params()
        assert getattr(jt, name)().get_params().items() >= theirs.items()


def test_it_is_the_mean_of_its_trees_and_each_holds_its_own_sample(fitted):
    forest, X, y, weight = fitted
    each = np.array([tree.predict_proba(X) for tree in forest])
    np.testing.assert_allclose(forest.predict_proba(X), each.mean(0))
    np.testing.assert_array_equal(forest.apply(X).T, [tree.apply(X) for tree in forest])
    assert forest.decision_path(X)[0].sum() == sum(tree.decision_path(X).sum() for tree in forest)
    counts = is_drawn(forest)
    assert not counts[:, weight == 0].any() and np.corrcoef(counts.sum(0), weight)[0, 1] > 0.8
    for tree, own in zip(forest, counts, strict=True):
        reached = np.bincount(tree.apply(X), own, tree.tree_.node_count)
        np.testing.assert_array_equal(
            reached, tree.tree_.weighted_n_node_samples * tree.tree_.is_leaf
        )
    with np.errstate(invalid="ignore"):
        unseen = (each * (counts == 0)[..., None]).sum(0) / (counts == 0).sum(0)[:, None]
    np.testing.assert_allclose(forest.oob_decision_function_, unseen)
    is_scored = (counts == 0).any(0)
    assert forest.oob_score_ == np.mean(
        (forest.classes_[unseen.round(9).argmax(1)] == y)[is_scored]
    )
    fewer = copy.copy(forest)
    fewer.estimators_ = forest.estimators_[:3]
    np.testing.assert_allclose(fewer.predict_proba(X), each[:3].mean(0))


@pytest.mark.parametrize("max_samples", [None, 20_000])
def test_trees_of_many_classes_take_the_best_cut_of_their_repeated_rows(max_samples, tune):
    """So many classes have their gains updated row by row, here across several blocks."""
    tune(most_block_rows=256)
    X, y = numeric_table(0, 900, 7)
    forest = jt.RandomForestClassifier(
        2, max_features=None, max_samples=max_samples, max_depth=4, random_state=0
    ).fit(X, y)
    for tree, counts in zip(forest, is_drawn(forest), strict=True):
        own, paths = tree.tree_, tree.decision_path(X).toarray().T
        risk = own.impurity * own.weighted_n_node_samples
        for node in np.flatnonzero(own.is_split):
            stump = DecisionTreeClassifier(max_depth=1).fit(X, y, counts * paths[node]).tree_
            least = stump.impurity[1:] @ stump.weighted_n_node_samples[1:]
            children = [own.children_left[node], own.children_right[node]]
            assert risk[children].sum() == pytest.approx(least, rel=1e-7)


def test_samples_are_even_and_unrelated():
    forest = jt.RandomForestClassifier(40, max_depth=1, random_state=0).fit(*numeric_table(0, 1000))
    counts = is_drawn(forest)
    assert (counts == 0).mean() == pytest.approx(np.exp(-1), abs=0.01)
    assert counts.var() == pytest.approx(1, abs=0.03)
    assert abs(np.corrcoef(counts) - np.eye(40)).max() < 0.15


@pytest.mark.thorough
def test_tied_features_go_by_the_seed():
    X, y = numeric_table(0)
    forest = jt.RandomForestClassifier(40, max_features=None, random_state=0).fit(X[:, [0] * 4], y)
    np.testing.assert_allclose(forest.feature_importances_, 0.25, atol=0.05)


@pytest.mark.thorough
def test_files_pickles_shap_and_warm_starts(fitted, tmp_path):
    forest, X, y, weight = fitted
    jt.save(forest, tmp_path / "forest")
    stepped = clone(forest).set_params(n_estimators=4, warm_start=True, n_jobs=1).fit(X, y, weight)
    first = stepped[0].tree_
    stepped.set_params(n_estimators=11).fit(X, y, weight)
    assert stepped[0].tree_ is first
    for other in (jt.load(tmp_path / "forest"), pickle.loads(pickle.dumps(forest)), stepped):
        np.testing.assert_array_equal(other.predict_proba(X), forest.predict_proba(X))
        np.testing.assert_array_equal(other.oob_decision_function_, forest.oob_decision_function_)
        np.testing.assert_array_equal(is_drawn(other), is_drawn(forest))
    with pytest.warns(UserWarning, match="grows no trees"):
        assert stepped.fit(X, y, weight)[0].tree_ is first
    with pytest.raises(ValueError, match="those of the last fit"):
        stepped.fit(X.assign(shade="grey"), y)
    found = jt.shap_values(forest, X[:5])
    np.testing.assert_allclose(
        found.base_values + found.values.sum(1), forest.predict_proba(X[:5]), atol=1e-12
    )


def test_a_sweep_prices_the_out_of_bag_rows(fitted):
    forest, X, y, weight = fitted
    forest = clone(forest).set_params(n_estimators=60).fit(X, y, weight)
    costs = jt.Costs(np.random.default_rng(0).uniform(1, 9, (5, 3, 3)) * (1 - np.eye(3)))
    sweep, matrices = jt.sweep_costs(forest, X, y, costs, weight), costs.matrices(forest.classes_)
    is_scored = ~np.isnan(forest.oob_decision_function_[:, 0])
    answers = forest.classes_[(forest.oob_decision_function_[is_scored] @ matrices).argmin(-1)]
    paid = (
        np.array(
            [jt.metrics.error_cost(y[is_scored], own, costs, weight[is_scored]) for own in answers]
        )
        / weight[is_scored].sum()
    )
    np.testing.assert_allclose(sweep.to_frame()["cv_cost"], np.diag(paid))
    np.testing.assert_allclose(sweep.regret(), paid - paid.min(0), atol=1e-12)
    np.testing.assert_array_equal(
        sweep.estimator(2).predict(X), forest.predict(X, costs=costs.scenario(2))
    )
    searched = jt.sweep_costs(jt.DecisionTreeClassifierCV(cv=2), X, y, costs)
    assert list(sweep.to_frame()) == list(searched.to_frame())


@pytest.mark.parametrize("name", ["RandomForestClassifier", "ExtraTreesRegressor"])
@pytest.mark.thorough
def test_it_is_as_good_as_scikit_learns_and_becomes_one(name):
    X, y = numeric_table(0, 5000, 2 * name.endswith("Classifier"))
    ours, theirs = (
        getattr(own, name)(40, random_state=0).fit(X[:1000], y[:1000]) for own in (jt, ensemble)
    )
    assert ours.score(X[1000:], y[1000:]) == pytest.approx(
        theirs.score(X[1000:], y[1000:]), abs=0.025
    )
    twin = ours.to_sklearn()
    assert type(twin) is type(theirs)
    np.testing.assert_allclose(twin.predict(X), ours.predict(X))
    np.testing.assert_allclose(ours.predict(jax.numpy.asarray(X)), ours.predict(X), 1e-6)


@pytest.mark.thorough
def test_a_seed_gives_the_same_forest_on_a_mesh_and_in_batches(fitted, act_as_accelerator):
    forest, X, y, weight = fitted
    mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")), ("rows",))
    others = [clone(forest).set_params(mesh=mesh).fit(X, y, weight)]
    act_as_accelerator()
    with watching() as seen:
        others.append(clone(forest).set_params(oob_score=False).fit(X, y, weight))
    assert seen.names().count("_counts") == seen.names().count("first_stage") == 1
    np.testing.assert_array_equal(others[0].oob_decision_function_, forest.oob_decision_function_)
    for other in others:
        for tree, expected in zip(other, forest, strict=True):
            assert_same_tree(tree.tree_, expected.tree_)


@pytest.mark.thorough
def test_intervals_cover_new_rows():
    X, y = numeric_table(0, 6000, class_count=0)
    low, high = (
        jt.RandomForestRegressor(40, random_state=0)
        .fit(X[:1000], y[:1000])
        .predict_interval(X[1000:])
        .T
    )
    assert 0.88 < np.mean((low <= y[1000:]) & (y[1000:] <= high)) < 0.93


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample"])
@pytest.mark.thorough
def test_classes_are_balanced(class_weight):
    X, y = numeric_table(0, 1000, 5)
    forest = jt.RandomForestClassifier(
        9, max_depth=1, class_weight=class_weight, random_state=0
    ).fit(X, y == 0)
    shares = [tree.tree_.value[0, 1] for tree in forest]
    np.testing.assert_allclose(shares, 0.5, atol=0.06 if class_weight == "balanced" else 1e-9)


def test_refusals(monkeypatch):
    X, y = numeric_table(0)
    with pytest.raises(ValueError, match="oob_score needs bootstrap=True"):
        jt.ExtraTreesClassifier(oob_score=True).fit(X, y)
    with pytest.raises(ValueError, match="needs bootstrap=True"):
        jt.sweep_costs(jt.ExtraTreesClassifier(), X, y, jt.Costs.binary(fn=[1, 2], fp=1))
    with pytest.raises(ValueError, match="Use more trees"):
        jt.sweep_costs(jt.RandomForestClassifier(2), X, y, jt.Costs.binary(fn=[1, 2], fp=1))
    with pytest.raises(TypeError, match="got a forest"):
        jt.export_text(jt.RandomForestClassifier(2).fit(X, y))
    monkeypatch.setattr("jaxtree.inputs.memory.free_bytes", lambda *_: 1 << 28)
    with pytest.raises(MemoryError, match="Keeping 30,000 trees"):
        jt.RandomForestClassifier(30_000).fit(X, y)

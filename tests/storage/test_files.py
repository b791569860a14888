import datetime
import decimal
import enum
import os
import zoneinfo

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, PredefinedSplit
from sklearn.pipeline import make_pipeline

import jaxtree as jt
from jaxtree.storage import load, save
from jaxtree.storage.parameters import SPLITTERS

RANDOM = np.random.default_rng(0)
ROWS = 240
NUMBERS = RANDOM.normal(size=(ROWS, 3))
SCORE = NUMBERS[:, 0] + NUMBERS[:, 1] + RANDOM.normal(size=ROWS)
FLAGS = (SCORE > 0).astype(int)
LABELS = np.where(FLAGS, "yes", "no")
FRAME = pd.DataFrame(
    {
        "amount": np.where(NUMBERS[:, 2] > 1, np.nan, NUMBERS[:, 0]),
        "serial": 2**60 + np.argsort(np.argsort(NUMBERS[:, 1])),
        "shop": RANDOM.choice([f'"{letter}"\né' for letter in range(35)], ROWS),
        "size": pd.Categorical(RANDOM.choice([1.5, 2, np.inf], ROWS)),
        "at": pd.Timestamp("2024-03-01", tz="Europe/Paris")
        + pd.to_timedelta(RANDOM.integers(999, size=ROWS), "ns"),
        "$": NUMBERS[:, 2] > 0,
    }
)
COSTS = jt.Costs.binary(fn=4, fp=1, pos_label="yes")


@pytest.fixture
def reload(tmp_path):
    def reload(model):
        save(model, tmp_path / "model.jaxtree")
        return load(tmp_path / "model.jaxtree")

    return reload


def assert_same(actual, expected):
    """Every attribute, so that one which the format forgets is noticed."""
    if isinstance(expected, jt.Tree) or hasattr(expected, "get_params"):
        assert type(actual) is type(expected)
        actual, expected = (
            {name: value for name, value in vars(side).items() if not name.startswith("_")}
            for side in (actual, expected)
        )
    if hasattr(expected, "_asdict"):
        assert type(actual) is type(expected)
        actual, expected = actual._asdict(), expected._asdict()
    if isinstance(expected, dict):
        assert set(actual) == set(expected)
        for name in expected:
            assert_same(actual[name], expected[name])
    elif isinstance(expected, np.ndarray):
        assert type(actual) is type(expected)
        np.testing.assert_array_equal(actual, expected, strict=True)
    else:
        assert actual == expected


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (jt.DecisionTreeClassifier(costs=COSTS, shrinkage=3.0), FRAME, LABELS),
        (jt.DecisionTreeClassifier(max_leaf_nodes=9, class_weight={0: 1, 1: 2.5}), NUMBERS, FLAGS),
        (jt.DecisionTreeClassifier(), NUMBERS, np.zeros(ROWS, int)),
        (jt.DecisionTreeRegressor(ccp_alpha=0.01, monotonic_cst={"$": 1}), FRAME, SCORE),
        (jt.DecisionTreeClassifierCV(cv=3, scoring=["accuracy", "f1_macro"]), FRAME, LABELS),
        (jt.DecisionTreeRegressorCV(np.array([0.1, 0.01]), 3, shrinkage=2.0), FRAME, SCORE),
        (jt.KNeighborsClassifier(3, weights="distance", costs=COSTS), NUMBERS, LABELS),
        (jt.KNeighborsClassifierCV((1, 5, 999), 3), NUMBERS, FLAGS),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.thorough_after(2)
def test_a_loaded_model_is_the_saved_one(reload, model, X, y):
    loaded = reload(model.fit(X, y))
    assert_same(loaded, model)
    assert_same(loaded.predict(X), model.predict(X))
    assert_same(clone(loaded).fit(X, y).predict(X), model.predict(X))


def test_a_loaded_tree_prunes_as_the_original(reload):
    model = jt.DecisionTreeClassifier(costs=COSTS, shrinkage=3.0).fit(FRAME, LABELS)
    assert model.tree_.is_categorical.any() and model.tree_.threshold_remainder.any()
    assert_same(reload(model).prune(0.01), model.prune(0.01))


@pytest.mark.thorough
def test_a_tree_thousands_of_levels_deep(reload):
    X, y = np.arange(2000.0)[:, None], np.arange(2000) % 2
    loaded = reload(jt.DecisionTreeClassifier().fit(X, y))
    assert loaded.get_depth() == 1999
    np.testing.assert_array_equal(loaded.predict(X), y)


def objects(*labels):
    return np.fromiter(labels, object)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([3, 2**64 - 1], np.uint64),
        np.array([-1, 1], np.float16),
        np.array(["a", "é\n"], "U9"),
        np.array([b"a", b"\xff"]),
        np.array(["a", "b"], "T"),
        np.array(["2024-01-01", "2024-01-02"], "M8[D]"),
        np.array([1, 2], "m8[s]"),
        objects("$", "b"),
        objects(1, 10**30),
        objects((1, "a"), (2, "b")),
        objects(decimal.Decimal(1), decimal.Decimal(2)),
        objects(datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)),
        objects(datetime.time(1), datetime.time(2)),
        objects(datetime.timedelta(1), datetime.timedelta(2)),
        objects(*(datetime.datetime(2024, m, 1, tzinfo=zoneinfo.ZoneInfo("CET")) for m in (1, 7))),
        objects(*pd.date_range("2024-01-01", periods=2, freq="ns", tz="Asia/Tokyo")),
        objects(*pd.period_range("2024-01", periods=2, freq="M")),
        objects(*pd.interval_range(0.0, 1.0, 2)),
    ],
    ids=lambda classes: f"{classes.dtype}-{type(classes[0]).__name__}",
)
def test_labels_come_back_as_given(reload, classes):
    weights = dict(zip(classes, (1, 2), strict=True))
    model = jt.DecisionTreeClassifier(class_weight=weights).fit(NUMBERS, classes[FLAGS])
    loaded = reload(model)
    assert_same(loaded.predict(NUMBERS), classes[FLAGS])
    assert loaded.class_weight == weights


def test_labels_that_are_code_are_refused_and_leave_the_old_file(tmp_path):
    class Grade(enum.Enum):
        LOW, HIGH = 0, 1

        def __lt__(self, other):
            return self.value < other.value

    model = jt.DecisionTreeClassifier().fit(NUMBERS, objects(*Grade)[FLAGS])
    (tmp_path / "model").write_text("old")
    with pytest.raises(TypeError, match="is a Grade, which a model file cannot hold"):
        save(model, tmp_path / "model")
    assert (tmp_path / "model").read_text() == "old"


@pytest.mark.thorough
def test_a_model_of_jax_arrays_on_a_mesh_loads_without_it(reload):
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("rows",))
    X, y = jnp.asarray(NUMBERS, jnp.float32), jnp.asarray(FLAGS, jnp.int32)
    for model in jt.DecisionTreeClassifier(mesh=mesh, max_depth=2), jt.KNeighborsClassifier():
        loaded = reload(model.fit(X, y))
        assert getattr(loaded, "mesh", None) is None
        np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


@pytest.fixture(scope="module")
def search():
    return jt.DecisionTreeClassifierCV(cv=3, max_depth=2).fit(NUMBERS, FLAGS)


@pytest.mark.parametrize("name", SPLITTERS)
def test_splitters_keep_their_arguments(reload, search, monkeypatch, name):
    splitter = SPLITTERS[name](**{} if "One" in name else {_first_argument(name): 3})
    monkeypatch.setattr(search, "cv", splitter)
    assert repr(reload(search).cv) == repr(splitter)


def _first_argument(name):
    return {"LeavePOut": "p", "LeavePGroupsOut": "n_groups"}.get(name, "n_splits")


def test_random_states_go_on_where_they_were(reload, search, monkeypatch):
    random = np.random.RandomState(5)
    random.normal()
    monkeypatch.setattr(search, "random_state", random)
    monkeypatch.setattr(search, "cv", KFold(3, shuffle=True, random_state=random))
    loaded = reload(search)
    expected = random.normal(size=5)
    np.testing.assert_array_equal(loaded.random_state.normal(size=5), expected)
    np.testing.assert_array_equal(loaded.cv.random_state.normal(size=5), expected)


def test_a_callable_scorer_must_be_set_again(reload, search, monkeypatch):
    monkeypatch.setattr(search, "scoring", lambda model, X, y: 1.0)
    loaded = reload(reload(search))
    assert_same(loaded.predict(NUMBERS), search.predict(NUMBERS))
    for use in loaded.score, loaded.fit:
        with pytest.raises(ValueError, match=r"was a function.*set_params\(scoring="):
            use(NUMBERS, FLAGS)


@pytest.mark.parametrize(
    "cv", [[(np.arange(50_000), np.arange(9))], PredefinedSplit(np.arange(50_000) % 3)]
)
def test_a_trees_file_holds_no_rows(tmp_path, search, monkeypatch, cv):
    monkeypatch.setattr(search, "cv", cv)
    save(search, tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    assert len(content) < 10_000
    assert not any(value.tobytes() in content for value in NUMBERS.ravel())
    with pytest.raises(ValueError, match=r"set_params\(cv="):
        load(tmp_path / "model").fit(NUMBERS, FLAGS)


def test_only_fitted_estimators_are_saved(tmp_path, search):
    with pytest.raises(NotFittedError):
        save(jt.DecisionTreeRegressor(), tmp_path / "model")
    with pytest.raises(TypeError, match="Pipeline"):
        save(make_pipeline(search), tmp_path / "model")
    assert os.listdir(tmp_path) == []

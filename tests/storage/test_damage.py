import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import jaxtree as jt
from jaxtree.storage import ModelFileError, load, save
from jaxtree.storage.container import Data, read_container, write_container
from jaxtree.storage.values import decode, encode

X = pd.DataFrame({"x": np.arange(12.0) % 4, "shop": list("aaaabbbbcccc")})
Y = np.array([0, 0, 1, 1, 2, 2, 2, 2, 0, 0, 1, 1])


@pytest.fixture(scope="module")
def model():
    model = jt.DecisionTreeClassifier().fit(X, Y)
    assert model.tree_.feature.tolist() == [1, 0, -2, -2, -2]
    return model


@pytest.fixture
def path(tmp_path, model):
    save(model, tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change):
    """Change a file's parts, and give it a checksum that fits."""
    parts, data = decode(*read_container(path)), Data()
    change(parts)
    with path.open("wb") as file:
        write_container(file, encode(parts, data), data)


@pytest.mark.thorough
def test_a_file_cut_anywhere_is_refused(path):
    content = path.read_bytes()
    for length in [*range(40), *range(40, len(content), 37), len(content) - 1]:
        path.write_bytes(content[:length])
        with pytest.raises(ModelFileError, match="is cut short"):
            load(path)


def test_a_change_to_any_byte_is_refused(path):
    content = path.read_bytes()
    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        with pytest.raises(ModelFileError, match="altered" if place >= 32 else None):
            load(path)
    path.write_bytes(content + b"\n")
    with pytest.raises(ModelFileError, match="altered"):
        load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    content = path.read_bytes()
    path.write_bytes(content[:8] + bytes([99]) + content[9:])
    with pytest.raises(ModelFileError, match=r"version 99, from a newer jaxtree.*upgrade"):
        load(path)


def test_a_pickle_is_not_opened(path, model):
    path.write_bytes(pickle.dumps(model))
    with pytest.raises(ModelFileError, match="not a model that jaxtree saved"):
        load(path)


@pytest.mark.parametrize(
    ("name", "node", "value", "message"),
    [
        ("children_left", 1, 0, "do not form a tree"),
        ("children_left", 1, 1, "do not form a tree"),
        ("children_left", 1, 4, "do not form a tree"),
        ("children_left", 4, -7, "do not form a tree"),
        ("parent", 3, 3, "do not form a tree"),
        ("parent", 0, 4, "do not form a tree"),
        ("depth", 4, 2**30, "do not form a tree"),
        ("feature", 1, 2, "column that does not exist"),
        ("feature", 1, -1, "column that does not exist"),
        ("level_set", 4, 2, "a leaf holds levels"),
        ("level_set", 1, 2, "unknown level"),
        ("level_set", 0, 16, "unknown level"),
        ("level_set", 0, 1, "unknown level"),
        ("threshold", 1, np.nan, "not finite"),
        ("value", 4, np.inf, "not finite"),
        ("n_node_samples", 4, 0, "no rows"),
    ],
)
def test_a_broken_tree_is_refused_despite_its_checksum(path, name, node, value, message):
    rewrite(path, lambda parts: parts["tree"][name].__setitem__(node, value))
    with pytest.raises(ModelFileError, match=message):
        load(path)


def test_a_neighbour_of_an_unknown_class_is_refused(path):
    save(jt.KNeighborsClassifier().fit(X[["x"]], Y), path)
    rewrite(path, lambda parts: parts["training_labels"].fill(3))
    with pytest.raises(ModelFileError, match="class does not exist"):
        load(path)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (jt.RandomForestClassifier, "oob_decision_function"),
        (jt.RandomForestRegressor, "oob_prediction"),
    ],
)
@pytest.mark.thorough_after(1)
@pytest.mark.parametrize("y", [Y, np.c_[Y, Y > 0]], ids=["one", "several"])
@pytest.mark.filterwarnings("ignore:.*OOB scores")
def test_a_forests_rows_must_fit_it(path, kind, name, y):
    forest = kind(2, oob_score=True, random_state=0).fit(X, y, 1 + Y)
    kept = getattr(forest, f"{name}_")
    save(forest, path)
    np.testing.assert_array_equal(getattr(load(path), f"{name}_"), kept, strict=True)
    for part, wrong, message in [
        ("out_of_bag", {name: kept[..., None]}, "wrong type or shape"),
        ("out_of_bag", {name: kept.tolist()}, "wrong type or shape"),
        ("out_of_bag", {name: kept.repeat(2, axis=0)}, "more rows"),
        ("out_of_bag", {"oob_score": None}, None),
        ("bootstrap", {"row_count": len(X) + 1}, "does not fit"),
        ("bootstrap", {"draw_count": 2**40}, "does not fit"),
        ("bootstrap", {"ends": np.ones(3)}, "wrong type or shape"),
        ("bootstrap", {"ends": np.zeros(len(X))}, "do not rise"),
    ]:
        save(forest, path)
        rewrite(path, lambda parts, part=part, wrong=wrong: parts[part].update(wrong))
        with pytest.raises(ModelFileError, match=message):
            load(path)


@pytest.mark.parametrize(
    "stored",
    [
        {"$": "function", "name": "print"},
        {"$": "splitter", "name": "GridSearchCV", "arguments": {}},
        {"$": "array", "dtype": "|O", "shape": [1], "offset": 0},
        {"$": "array", "dtype": "<f8", "shape": [2**40], "offset": 0},
    ],
)
def test_a_file_cannot_ask_for_other_types_or_more_than_it_holds(path, stored):
    with path.open("wb") as file:
        write_container(file, stored, Data())
    with pytest.raises(ModelFileError, match=r"unknown|outside"):
        load(path)


def places(stored, trail=()):
    if isinstance(stored, dict | list):
        for key in stored if isinstance(stored, dict) else range(len(stored)):
            yield (*trail, key)
            yield from places(stored[key], (*trail, key))


def test_any_wrong_entry_is_refused_or_leaves_a_model_that_predicts(path):
    original, raw = read_container(path)
    data = Data()
    data.add(raw)
    refused = 0
    for *trail, last in places(original):
        for wrong in None, -1, [], {"a": 1}:
            entry = description = copy.deepcopy(original)
            for key in trail:
                entry = entry[key]
            entry[last] = wrong
            with path.open("wb") as file:
                write_container(file, description, data)
            try:
                loaded = load(path)
            except ModelFileError:
                refused += 1
            else:
                assert len(loaded.predict(X.assign(shop=None))) == len(X)
    assert refused > 300

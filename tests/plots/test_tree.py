import itertools
import re

import numpy as np
import pandas as pd
import pytest
from sklearn import tree as sklearn_tree

import jaxtree as jt


def boxes(ax):
    return [text for text in ax.texts if text.get_bbox_patch() is not None]


def texts(ax):
    return [box.get_text() for box in boxes(ax)]


def test_an_ordered_category_shows_its_levels_name_as_it_is(pyplot):
    X = pd.DataFrame({"size": pd.Categorical(["1.50", "<b>"], ["1.50", "<b>"], ordered=True)})
    model = jt.DecisionTreeClassifier().fit(X, [0, 1])
    assert texts(jt.plot_tree(model))[0].startswith("size <= 1.50\n")
    assert "size &lt;= 1.50" in model._repr_html_()
    assert model.to_frame()["condition"].tolist()[1:] == ["size <= 1.50", "size > 1.50"]


@pytest.mark.parametrize("options", [{}, {"label": "root", "node_ids": True, "precision": 2}])
def test_boxes_say_what_scikit_learns_do(table, pyplot, options):
    X, y = table
    options |= {"feature_names": X.columns, "class_names": ["stays", "leaves"]}
    ours, theirs = (
        library.DecisionTreeClassifier(max_depth=1).fit(X, y) for library in (jt, sklearn_tree)
    )
    expected = [box.get_text() for box in sklearn_tree.plot_tree(theirs, **options)]
    ax = pyplot.subplots()[1]
    assert jt.plot_tree(ours, ax=ax, **options) is ax
    assert texts(ax) == [text for text in expected if "\n" in text]


@pytest.mark.parametrize("size", [None, (13, 6), (5, 3), (12, 2)])
@pytest.mark.parametrize("fontsize", [None, 14])
def test_boxes_never_overlap_even_after_a_resize(table, pyplot, size, fontsize):
    model = jt.DecisionTreeClassifier(max_leaf_nodes=24).fit(*table)
    ax = jt.plot_tree(model, filled=True, fontsize=fontsize, ax=size and pyplot.subplots()[1])
    if size:
        ax.figure.set_size_inches(size)
    ax.figure.canvas.draw()
    frames = [box.get_bbox_patch().get_window_extent() for box in boxes(ax)]
    assert len(frames) == 47
    assert not any(a.overlaps(b) for a, b in itertools.combinations(frames, 2))
    page = ax.figure.bbox
    assert all(page.contains(*frame.min) and page.contains(*frame.max) for frame in frames)


def test_a_big_tree_is_cut_off_and_accounts_for_every_leaf(table):
    X, _ = table
    model = jt.DecisionTreeRegressor().fit(X, X["age"])
    shown = texts(jt.plot_tree(model, class_names=["MEDV"]))
    hidden = [int(count) for text in shown for count in re.findall(r"(\d+) leaves", text)]
    assert len(shown) == 31
    assert sum(hidden) + 16 - len(hidden) == model.get_n_leaves() == 400
    assert len(texts(jt.plot_tree(model, max_depth=1))) == 3


def test_too_many_boxes_are_refused():
    model = jt.DecisionTreeRegressor().fit(np.arange(1024)[:, None], np.arange(1024))
    with pytest.raises(ValueError, match=r"2,047 boxes.*at most 9"):
        jt.plot_tree(model, max_depth=50)


def test_names_stay_text_and_gaps_have_a_side(awkward_model):
    ax = jt.plot_tree(awkward_model, filled=True)
    ax.figure.canvas.draw()
    root = texts(ax)[0].replace("\n", " ")
    assert root.startswith("$\\oops{$ <b> ") and "{<i>$^$}" in root
    side = "left" if awkward_model.tree_.missing_go_to_left[0] else "right"
    assert f"(missing go {side})" in root


def test_a_lone_leaf():
    model = jt.DecisionTreeRegressor().fit(pd.DataFrame({"x": [1, 1]}), [2, 4])
    ax = jt.plot_tree(model, filled=True, impurity=False)
    ax.figure.canvas.draw()
    assert texts(ax) == ["samples = 2\nvalue = 3.0"]


def test_a_blank_figure_is_used_but_a_drawn_one_is_left_alone(search, pyplot):
    figure = pyplot.figure(figsize=(10, 5))
    assert jt.plot_tree(search).figure is figure
    assert jt.plot_tree(search).figure is not figure

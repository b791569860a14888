import itertools
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.transforms import Bbox
from sklearn import tree as sklearn_tree
from sklearn.model_selection import train_test_split

import jaxtree as jt
from tests.tables import carseats


def said(ax, part):
    """By node. A part is "test", "heading", "body" or "column"."""
    pieces = ((*text.get_gid().split("-"), text.get_text()) for text in ax.texts)
    return {int(node): words for kind, node, words in pieces if kind == part}


def legend(ax):
    key = ax.get_legend()
    return key.get_title().get_text().replace("\n", " "), [t.get_text() for t in key.get_texts()]


def assert_tidy(ax):
    """Words stay in their boxes, nothing overlaps, and all is on the page. Returns the outline."""
    ax.figure.canvas.draw()
    frames, labels = [patch.get_window_extent() for patch in ax.patches], []
    for text in ax.texts:
        (kind, node), extent = text.get_gid().split("-"), text.get_window_extent()
        if kind in ("test", "column"):
            labels.append(extent)
        else:
            frame = frames[int(node)].padded(1)
            assert frame.contains(*extent.min) and frame.contains(*extent.max)
    parts = [part.padded(-0.5) for part in frames + labels]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(parts, 2))
    outline, page = Bbox.union(parts), ax.figure.bbox
    assert page.contains(*outline.min) and page.contains(*outline.max)
    return outline


@pytest.fixture(scope="module")
def loans():
    """Of 10 low earners, 3 default. Of 30 high earners, 3 do."""
    X = pd.DataFrame({"income": [1.0] * 10 + [2.0] * 30, "amount": 8.0})
    return X, np.array(["bad"] * 3 + ["good"] * 7 + ["bad"] * 3 + ["good"] * 27)


def test_a_cost_tree_shows_why_it_overrules_a_majority(loans):
    costs = jt.Costs.binary(fn=400, fp=100, pos_label="bad")
    ax = jt.plot_tree(jt.DecisionTreeClassifier(costs=costs).fit(*loans))
    assert said(ax, "column") == {0: "income"}
    assert said(ax, "test") == {1: "≤ 1.5", 2: "> 1.5"}
    assert said(ax, "heading") == {0: "good", 1: "bad", 2: "good"}
    assert said(ax, "body")[1] == "30% bad\n25% of rows"
    notes, names = legend(ax)
    assert "bad above a rate of 20%: a miss costs 400 and a false alarm 100" in notes
    assert names == ["bad", "good"]

    bar, tick = ax.collections[2], ax.lines[1].get_xdata()[0]
    start, middle, end = np.unique([path.vertices[:, 0] for path in bar.get_paths()])
    np.testing.assert_allclose((np.array([middle, tick]) - start) / (end - start), [0.3, 0.2])
    bad = ax.get_legend().legend_handles[0].get_facecolor()
    assert to_hex(bar.get_facecolor()[0]) == to_hex(ax.patches[1].get_edgecolor()) == to_hex(bad)


def test_costs_by_row_show_no_threshold(loans):
    costs = jt.Costs.per_row(fn="amount", fp=2, pos_label="bad")
    ax = jt.plot_tree(jt.DecisionTreeClassifier(costs=costs).fit(*loans))
    assert "average costs" in legend(ax)[0]
    assert "%" not in legend(ax)[0] and not ax.lines


def test_the_chapters_carseats_tree_is_legible(pyplot):
    X, _, y, _ = train_test_split(*carseats(), random_state=123)
    numbers = X.select_dtypes("number")
    X = pd.get_dummies(X.drop(columns=numbers.columns), dtype=float).join(numbers)
    model, ax = (
        jt.DecisionTreeClassifier(max_depth=5).fit(X, y),
        pyplot.subplots(figsize=(10, 6))[1],
    )
    jt.plot_tree(model, class_names=["0", "1"], filled=True, impurity=False, fontsize=6, ax=ax)
    outline = assert_tidy(ax)
    assert len(ax.patches) == 2 * 23 - 1
    assert {text.get_fontsize() for text in ax.texts} == {6}
    assert (outline.size > 0.95 * ax.bbox.size).all()
    assert "the rate of class 1 and the share of rows" in legend(ax)[0]
    assert ax.get_legend().get_window_extent().y0 > 0


def test_an_ordered_category_shows_its_levels_name_as_it_is():
    X = pd.DataFrame({"size": pd.Categorical(["1.50", "<b>"], ["1.50", "<b>"], ordered=True)})
    model = jt.DecisionTreeClassifier().fit(X, [0, 1])
    assert said(jt.plot_tree(model), "test") == {1: "≤ 1.50", 2: "> 1.50"}
    assert "size &lt;= 1.50" in model._repr_html_()
    assert model.to_frame()["condition"].tolist()[1:] == ["size <= 1.50", "size > 1.50"]


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([1, 2 / 3], "0.8333"),
        ([1e-7, 2e-7], "0.00000015"),
        ([1.00001, 1.00003], "1.00002"),
        ([1e300, 2e300], "1.5e+300"),
        ([2**60, 2**60 + 1], f"{2**60}.5"),
        ([17e11, 17e11 + 1], "1700000000000.5"),
    ],
)
def test_a_rounded_threshold_still_parts_the_rows(values, shown):
    model = jt.DecisionTreeClassifier().fit(np.array(values)[:, None], [0, 1])
    assert said(jt.plot_tree(model), "test")[1].split() == ["≤", shown]
    assert f"&lt;= {shown}" in model._repr_html_()


@pytest.mark.parametrize(
    "options",
    [
        {"proportion": False, "label": "all"},
        {"proportion": True, "label": "root", "node_ids": True, "precision": 4},
        {"proportion": False, "label": "none", "precision": 1},
    ],
)
def test_scikit_learns_arguments_keep_their_meaning(table, pyplot, options):
    X, y = (part[:397] for part in table)  # so that no share is a tie to round
    options = {"precision": 3, "impurity": True, "feature_names": ["a", "b", "c"]} | options
    options["class_names"] = ["stays", "leaves"]
    ours, theirs = (
        library.DecisionTreeClassifier(max_depth=1).fit(X, y) for library in (jt, sklearn_tree)
    )
    texts = (box.get_text() for box in sklearn_tree.plot_tree(theirs, **options))
    boxes = [re.sub(r"\.0(?=[],])", "", text).split("\n") for text in texts]  # whole counts
    ax = pyplot.subplots()[1]
    assert jt.plot_tree(ours, ax=ax, **options) is ax
    question = f"{said(ax, 'column')[0]} {said(ax, 'test')[1].replace('≤', '<=')}"
    for node, (*facts, answer) in enumerate(box for box in boxes if len(box) > 1):
        assert said(ax, "heading")[node] == answer.removeprefix("class = ")
        assert sorted(said(ax, "body")[node].split("\n") + [question] * (not node)) == sorted(facts)


def test_colours_classes_and_the_legend_can_be_left_out(search):
    ax = jt.plot_tree(search, filled=False, class_names=False, legend=False)
    assert {to_hex(patch.get_facecolor()) for patch in ax.patches} == {"#ffffff"}
    assert not said(ax, "heading") and ax.get_legend() is None


@pytest.mark.parametrize("size", [(13, 6), None, (5, 3), (12, 2)])
@pytest.mark.parametrize("fontsize", [None, 14])
@pytest.mark.thorough_after(2)
def test_boxes_never_overlap_even_after_a_resize(table, pyplot, size, fontsize):
    model = jt.DecisionTreeClassifier(max_leaf_nodes=24).fit(*table)
    ax = jt.plot_tree(model, fontsize=fontsize, ax=size and pyplot.subplots(dpi=300)[1])
    if size:
        ax.figure.set_size_inches(size)
    assert_tidy(ax)
    assert len(ax.patches) == 47


def test_a_big_tree_is_cut_off_and_accounts_for_every_leaf(table):
    X, _ = table
    model = jt.DecisionTreeRegressor().fit(X, X["age"])
    shown = said(jt.plot_tree(model, class_names=["MEDV"]), "body").values()
    hidden = [int(count) for text in shown for count in re.findall(r"(\d+) leaves", text)]
    assert len(shown) == 31
    assert sum(hidden) + 16 - len(hidden) == model.get_n_leaves() == 400
    assert len(jt.plot_tree(model, max_depth=1).patches) == 3


def test_among_many_classes_the_predicted_ones_get_the_colours():
    y = np.repeat(np.arange(20), np.arange(20) + 1)
    ax = jt.plot_tree(jt.DecisionTreeClassifier(max_depth=1).fit(y[:, None], y))
    assert said(ax, "body")[2] == "100% class 19\n10% of rows"
    assert legend(ax)[1] == ["18", "19", "18 more"]


def test_too_many_boxes_are_refused():
    model = jt.DecisionTreeRegressor().fit(np.arange(1024)[:, None], np.arange(1024))
    with pytest.raises(ValueError, match=r"2,047 boxes.*at most 9"):
        jt.plot_tree(model, max_depth=50)


def test_names_stay_text_and_gaps_have_a_side(awkward_model):
    ax = jt.plot_tree(awkward_model)
    assert_tidy(ax)
    assert said(ax, "column") == {0: "$\\oops{$ <b>"}
    by_class = {said(ax, "heading")[node]: test for node, test in said(ax, "test").items()}
    assert by_class == {"<script>": "<i>$^$", "$_$": "not in {<i>$^$}\nor missing"}
    assert legend(ax)[1] == ["$_$", "<script>"]


def test_a_lone_leaf():
    ax = jt.plot_tree(jt.DecisionTreeRegressor().fit(pd.DataFrame({"x": [1, 1]}), [2, 4]))
    assert_tidy(ax)
    assert [text.get_text() for text in ax.texts] == ["3", "100% of rows"]


def test_a_blank_figure_is_used_but_a_drawn_one_is_left_alone(search, pyplot):
    figure = pyplot.figure(figsize=(10, 5))
    assert jt.plot_tree(search).figure is figure
    assert jt.plot_tree(search).figure is not figure


def test_fill_colors_reach_the_boxes_and_the_legend():
    X = [[0], [1], [2], [3]]
    classifier = jt.DecisionTreeClassifier().fit(X, list("bbaa"))
    regressor = jt.DecisionTreeRegressor().fit(X, [0, 0, 1, 1])
    ax = jt.plot_tree(classifier, fill_colors=["red", (0, 0, 1)])
    assert [to_hex(box.get_edgecolor()) for box in ax.patches[1:]] == ["#0000ff", "#ff0000"]
    swatches = ax.get_legend().get_patches()
    assert [to_hex(own.get_facecolor()) for own in swatches] == ["#ff0000", "#0000ff"]
    ax = jt.plot_tree(regressor, fill_colors=["red"])
    drawn = [*ax.patches[1:], *ax.get_legend().get_patches()]
    assert {to_hex(own.get_edgecolor()) for own in drawn} == {"#ff0000"}

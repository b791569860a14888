import io
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest
from sklearn import tree as sklearn_tree

import jaxtree as jt
from tests.tables import numeric_table


def boxes(dot):
    plain = re.sub(r"\.0\b", "", dot)
    return dict(re.findall(r'^(\d+) \[label="(.*?)"[,\]]', plain, re.MULTILINE))


@pytest.mark.parametrize(
    "arguments",
    [{}, {"label": "root", "node_ids": True}, {"max_depth": 1, "impurity": False, "filled": True}],
)
def test_boxes_and_edges_match_scikit_learn(arguments):
    model = jt.DecisionTreeClassifier(max_depth=3).fit(*numeric_table(0, distinct=9))
    arguments |= {"feature_names": list("abcd"), "class_names": ["no", "yes"]}
    ours = jt.export_graphviz(model, **arguments)
    theirs = sklearn_tree.export_graphviz(model.to_sklearn(), **arguments)
    assert boxes(ours) == boxes(theirs) != {}
    assert set(re.findall(r"\d+ -> \d+", ours)) == set(re.findall(r"\d+ -> \d+", theirs))


def test_costs_files_and_refusals(tmp_path):
    model = jt.DecisionTreeClassifier(costs=jt.Costs.binary(fn=10, fp=1))
    dot = jt.export_graphviz(model.fit([[0]] * 4, [0, 0, 0, 1]), class_names=["né", "yes"])
    assert "class = yes" in dot and "class" not in jt.export_graphviz(model, class_names=False)
    for place in (path := tmp_path / "tree.dot", file := io.StringIO()):
        assert jt.export_graphviz(model, place, class_names=["né", "yes"]) is None
    assert path.read_text("utf-8") == file.getvalue() == dot
    with pytest.raises(TypeError, match="out_file"):
        jt.export_graphviz(model, 3)


@pytest.mark.skipif(shutil.which("dot") is None, reason="needs Graphviz")
@pytest.mark.parametrize("special_characters", [False, True])
def test_graphviz_draws_users_text_as_text(special_characters):
    name, labels = 'a "b" <b>&amp; \\N <= $x$\nz', ["<i>it's</i>", "ends\\"]
    model = jt.DecisionTreeClassifier().fit(pd.DataFrame({name: [0, 1]}), labels)
    options = dict.fromkeys(["filled", "rounded", "rotate", "leaves_parallel"], True)
    dot = jt.export_graphviz(model, special_characters=special_characters, **options)
    drawn = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    texts = {element.text for element in ElementTree.fromstring(drawn.stdout).iter()}
    question = name.replace("\n", "\\n") + (" ≤ 0.5" if special_characters else " <= 0.5")
    assert {question, *(f"class = {label}" for label in labels)} <= texts


def test_fill_colors_are_the_deepest_shades():
    X, chosen = [[0], [1], [2], [3]], ["red", (0, 0, 1)]

    def fills(model, colours):
        dot = jt.export_graphviz(model, filled=True, fill_colors=colours)
        return re.findall(r'fillcolor="(#\w+)"', dot)

    classifier = jt.DecisionTreeClassifier().fit(X, list("bbaa"))
    regressor = jt.DecisionTreeRegressor().fit(X, [0, 0, 1, 1])
    assert fills(classifier, chosen) == ["#ffbfbf", "#0000ff", "#ff0000"]
    assert fills(regressor, ["red"]) == ["#ff8080", "#ffffff", "#ff0000"]
    for wrong, cause in ((["red"], "each of 2 classes"), ("rb", "list"), (["r", "rde"], "'rde'")):
        with pytest.raises(ValueError, match=f"fill_colors.*{cause}"):
            fills(classifier, wrong)

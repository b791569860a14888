import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import jaxtree as jt


def page_of(thing):
    """A strict parser, so that an unescaped character or an unclosed tag fails."""
    return ElementTree.fromstring(thing._repr_html_().replace("<details open>", "<details>"))


def words(element):
    return "".join(element.itertext())


def test_a_search_shows_its_rules_and_its_choice(search):
    page = page_of(search)
    assert len(page.findall(".//*[@class='jt-leaf']")) == search.get_n_leaves()
    alpha, leaves, loss, _ = (float(words(c)) for c in page.find(".//tr[@class='jt-marked']"))
    expected = search.ccp_alpha_, search.get_n_leaves(), -search.best_score_
    assert (alpha, leaves, loss) == pytest.approx(expected, rel=1e-3)


def test_names_stay_text(awkward_model):
    page = page_of(awkward_model)
    assert not {"b", "i", "script"} & {element.tag for element in page.iter()}
    assert "$\\oops{$ <b> is <i>$^$ → <script> 100% <script>, 2 rows" in words(page)
    assert all(piece == "$" for piece in page.itertext() if "$" in piece)


@pytest.mark.parametrize("target", [np.arange(2000), np.arange(2000) % 2])
@pytest.mark.thorough
def test_bushy_and_deep_trees_give_small_pages(target):
    model = jt.DecisionTreeRegressor().fit(np.arange(2000)[:, None], target)
    assert len(model._repr_html_()) < 40_000
    assert "2,000 leaves" in words(page_of(model))


def test_neighbour_models(table):
    assert "7 neighbours · 400 rows" in words(page_of(jt.KNeighborsClassifier(7).fit(*table)))
    search = jt.KNeighborsClassifierCV(cv=3).fit(*table)
    chosen = page_of(search).find(".//tr[@class='jt-marked']/td")
    assert int(words(chosen)) == search.best_params_["n_neighbors"]


def test_a_sweep_shows_a_sample_with_its_safest_scenario(table):
    costs = jt.Costs.binary(fn=np.geomspace(0.01, 100, 200), fp=1)
    sweep = jt.sweep_costs(jt.DecisionTreeClassifierCV(cv=3), *table, costs)
    page, savings = page_of(sweep), sweep.to_frame()["savings"]
    assert len(page.findall(".//tr")) <= 12
    assert int(words(page.find(".//tr[@class='jt-marked']/td"))) == sweep.safest()
    assert f"at most {sweep.regret().max(1).min():.4g} a row more" in words(page)
    assert f"in {(savings > 0).sum()} of them" in words(page)


@pytest.mark.thorough
def test_displays_and_exports_load_neither_matplotlib_nor_duckdb():
    program = (
        "import sys, jaxtree as jt\n"
        "model = jt.DecisionTreeClassifier().fit([[0], [1]], [0, 1])\n"
        "model._repr_html_(), jt.export_text(model), jt.export_sql(model)\n"
        "assert not {'matplotlib', 'duckdb'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.thorough
def test_a_forest_and_its_sweep(table):
    costs = jt.Costs.binary(fn=4, fp=1)
    forest = jt.RandomForestClassifier(30, costs=costs, oob_score=True, random_state=0).fit(*table)
    shown, leaves = words(page_of(forest)), sum(tree.get_n_leaves() for tree in forest)
    assert f"30 trees · {leaves:,} leaves" in shown
    assert f"Out-of-bag cost a row: {-forest.oob_score_:.4g}" in shown
    widths = [bar.get_width() for bar in jt.plot_importances(forest).patches]
    assert widths == sorted(forest.feature_importances_, reverse=True)

    sweep = jt.sweep_costs(forest, *table, jt.Costs.binary(fn=[1, 4, 1e6], fp=1))
    assert "The forest beats every constant rule in" in words(page_of(sweep))
    flagged = (forest.oob_decision_function_[:, 1] > 0.2 + 1e-9).mean()
    assert sweep.plot().patches[0].get_data().values[1] == pytest.approx(flagged)

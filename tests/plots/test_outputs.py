"""Pictures and pages of several outputs, and of quantiles."""

import copy

import pytest

import jaxtree as jt
from jaxtree.plots import model_html
from tests.several_outputs import AWKWARD, NAMES, NUMBERS, fitted, with_many_outputs


def heading(ax):
    return next(text.get_text() for text in ax.texts if text.get_gid() == "heading-0")


def test_a_box_lists_the_first_outputs():
    ax = jt.plot_tree(with_many_outputs(), precision=2)
    means = NUMBERS.mean().round(2).tolist() * 2
    assert heading(ax).splitlines() == [f"day {day}: {mean}" for day, mean in enumerate(means)]
    assert "The first 4 of 20 outputs" in ax.get_legend().get_title().get_text()


def test_one_output_can_be_drawn_alone():
    model = fitted("classes")
    assert f"{AWKWARD}: yes, <i> (" in heading(jt.plot_tree(model, max_depth=1))
    ax = jt.plot_tree(model, max_depth=1, target=AWKWARD, pos_label="no", proportion=False)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["no", "yes, <i>"]
    with pytest.raises(ValueError, match="Choose it with target"):
        jt.plot_tree(model, pos_label="no")


@pytest.mark.parametrize("name", NAMES[:-1])
def test_a_page_counts_the_outputs_and_keeps_their_names_as_text(name):
    page = model_html(fitted(name))
    assert "2 outputs" in page
    assert "<b>" not in page
    assert "<i>" not in page
    assert ("&lt;b&gt;" in page) == ("forest" not in name)


def test_a_search_names_its_own_loss():
    search = copy.copy(fitted("quantile"))
    assert jt.plot_search(search).get_ylabel() == "Mean pinball loss at 0.9 (lower is better)"
    assert "Mean absolute error" in model_html(search.set_params(criterion="absolute_error"))

import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix

import jaxtree as jt


def drawn(ax):
    ax.figure.canvas.draw()
    return ax


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("options", [{}, {"normalize": "true", "labels": ["b", "$^$", "a"]}])
def test_confusion_matrix(options):
    actual, predicted = ["a", "a", "b", "b", "b"], ["a", "$^$", "b", "a", "b"]
    ax = drawn(jt.plot_confusion_matrix(actual, predicted, colorbar=True, **options))
    expected = confusion_matrix(actual, predicted, **options)
    np.testing.assert_allclose(ax.images[0].get_array(), expected)
    np.testing.assert_allclose([float(t.get_text()) for t in ax.texts], expected.ravel(), atol=0.01)
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == options.get("labels", ["$^$", "a", "b"])


def test_importances_are_sorted_and_the_rest_share_a_bar(table, awkward_model):
    model = jt.DecisionTreeClassifier().fit(*table)
    ax, top = drawn(jt.plot_importances(model, max_features=1)), model.feature_importances_.max()
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], [top, 1 - top])
    first = table[0].columns[model.feature_importances_.argmax()]
    assert [label.get_text() for label in ax.get_yticklabels()] == [first, "(2 more)"]
    assert len(drawn(jt.plot_importances(awkward_model)).patches) == 1
    assert not drawn(jt.plot_importances(model.prune(1.0))).patches


@pytest.mark.parametrize("is_per_row", [False, True])
def test_the_cost_curve_prices_each_threshold(is_per_row):
    random = np.random.default_rng(0)
    scores, weights = random.random(60).round(1), random.integers(3, size=60)
    y, miss = random.random(60) < scores, random.uniform(1, 9, 60) if is_per_row else 4
    costs = (jt.Costs.per_row if is_per_row else jt.Costs.binary)(fn=miss, fp=2)
    curve, choice, baseline = drawn(jt.plot_cost_curve(y, scores, costs, weights)).lines
    expected = [weights @ np.where(scores > x, 2 * ~y, miss * y) for x in curve.get_xdata()]
    np.testing.assert_allclose(curve.get_ydata(), expected)
    np.testing.assert_allclose(choice.get_ydata(), min(expected))
    np.testing.assert_allclose(baseline.get_ydata(), min(expected[0], expected[-1]))


def test_cost_curves_for_several_scenarios_from_jax_arrays():
    y, scores = jnp.array([0, 1, 0, 1]), jnp.array([0, 0.5, 0.75, 1])
    ax = drawn(jt.plot_cost_curve(y, scores, jt.Costs.binary(fn=[1, 400], fp=50)))
    assert legend(ax) == ["fn = 1: 1 at 0.875", "fn = 400: 50 at 0.25"]
    with pytest.raises(ValueError, match="11 scenarios"):
        jt.plot_cost_curve(y, scores, jt.Costs.binary(fn=np.arange(11), fp=1))


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_reliability_matches_scikit_learn(strategy):
    random = np.random.default_rng(0)
    chances = random.random(500).round(2)
    y = np.where(random.random(500) < chances, "gone", "kept")
    options = {"n_bins": 7, "strategy": strategy, "pos_label": "gone"}
    line = drawn(jt.plot_reliability(y, chances, label="$^$", **options)).lines[-1]
    np.testing.assert_allclose(line.get_data()[::-1], calibration_curve(y, chances, **options))
    with pytest.raises(ValueError, match="pos_label"):
        jt.plot_reliability(y, chances)
    with pytest.raises(ValueError, match="probabilities"):
        jt.plot_reliability(y, chances * 2, pos_label="gone")


def test_the_search_curve_shows_alpha_zero_the_band_and_the_choice(search):
    ax, results = drawn(search.plot()), search.cv_results_
    assert ax.get_xscale() == "symlog" and ax.get_xlim()[0] < 0
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), results["mean_test_score"])
    top = (results["mean_test_score"] + results["se_test_score"]).max()
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == top
    assert ax.lines[-1].get_xydata().tolist() == [[search.ccp_alpha_, search.best_score_]]
    assert f"{search.get_n_leaves()} leaves" in legend(ax)[-1]


@pytest.mark.parametrize("scale", [1e-6, 1, 1e5])
def test_scores_need_no_factor_among_the_leaf_counts(table, scale):
    X, y = table
    ax = drawn(jt.DecisionTreeRegressorCV(cv=3).fit(X, y * scale).plot())
    assert ax.yaxis.get_offset_text().get_text() == ""
    shown = [float(label.get_text()) for label in ax.get_yticklabels()]
    np.testing.assert_allclose(shown, ax.get_yticks(), atol=1e-9 * scale**2)


@pytest.mark.parametrize(
    "model",
    [
        jt.KNeighborsClassifierCV([21, 1, 1000, 5], cv=3),
        jt.DecisionTreeRegressorCV(ccp_alphas=[0.01], cv=3),
        jt.DecisionTreeClassifierCV(ccp_alphas=[0.1, 0, 0.01], cv=3, scoring=["f1", "accuracy"]),
    ],
)
def test_other_searches_are_drawn_in_rising_order(table, model):
    ax = drawn(model.fit(*table).plot())
    assert (np.diff(ax.lines[0].get_xdata()) > 0).all()
    assert ax.lines[-1].get_xydata().tolist() == [[*model.best_params_.values(), model.best_score_]]


def sweep(table, **costs):
    return jt.sweep_costs(jt.DecisionTreeClassifierCV(cv=3), *table, jt.Costs.binary(**costs))


def test_a_sweep_of_one_cost_shades_where_no_tree_pays(table):
    result = sweep(table, fn=np.geomspace(1e-3, 1e3, 13), fp=1)
    ax, frame = drawn(result.plot()), result.to_frame()
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), frame[["fn", "cv_cost"]])
    spans = [(span.get_x(), span.get_x() + span.get_width()) for span in ax.patches]
    is_shaded = [any(low < miss < high for low, high in spans) for miss in frame["fn"]]
    assert is_shaded == (frame["savings"] <= 0).tolist()
    assert 0 < sum(is_shaded) < 13 and ax.get_xscale() == "log"


def test_a_sweep_of_two_costs_is_a_map(table):
    result = sweep(table, fn=[[1000], [1], [2]], fp=[1, 3])
    cells = drawn(result.plot()).collections[0].get_array()
    expected = result.to_frame().pivot(index="fp", columns="fn", values="savings").to_numpy()
    np.testing.assert_array_equal(cells.filled(0), expected.clip(0))
    assert 0 < cells.mask.sum() < 6


def test_costs_that_vary_together_count_as_one(table):
    assert len(drawn(sweep(table, fn=[1, 2, 3], fp=[3, 2, 1]).plot()).lines[0].get_xdata()) == 3
    assert len(drawn(sweep(table, fn=1, fp=1).plot()).lines[0].get_xdata()) == 1
    assert (
        len(drawn(sweep(table, fn=[1, 1, 2], fp=[1, 2, 1]).plot()).collections[0].get_array()) == 3
    )
    with pytest.raises(ValueError, match="two costs"):
        sweep(table, fn=[[[1]], [[2]]], fp=[[1], [2]], tp=[0, -1]).plot()

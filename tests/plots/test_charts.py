import itertools

import jax.numpy as jnp
import numpy as np
import pandas as pd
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


def test_a_confusion_matrix_is_weighted_by_cost():
    actual, predicted = ["bad", "bad", "bad", "good"], ["good", "good", "bad", "bad"]
    costs = jt.Costs.binary(fn=400, fp=50, tp=-10, pos_label="bad")
    options = {"costs": costs, "sample_weight": [1, 2, 1, 4], "labels": ["good", "bad"]}
    ax = drawn(jt.plot_confusion_matrix(actual, predicted, **options))
    assert ax.images[0].get_array().tolist() == [[0, 200], [1200, -10]]
    assert [text.get_text() for text in ax.texts[4:6]] == ["1,200", "3 rows\nat 400 each"]
    assert ax.get_title() == "Total cost 1,390, or 173.8 a row"
    ax = jt.plot_confusion_matrix(actual, predicted, normalize="true", **options)
    assert ax.images[0].get_array().tolist() == [[0, 50], [300, -2.5]]
    with pytest.raises(ValueError, match="2 scenarios"):
        jt.plot_confusion_matrix([0, 1], [0, 1], costs=jt.Costs.binary(fn=[1, 2], fp=1))


def test_a_confusion_matrix_takes_costs_by_row_and_further_actions():
    costs = jt.Costs.per_row(fn=[10, 30, 500], fp=7)
    ax = jt.plot_confusion_matrix(jnp.array([1, 1, 0]), jnp.array([0, 0, 1]), costs=costs)
    assert ax.images[0].get_array().tolist() == [[0, 7], [40, 0]]
    costs = jt.Costs(pd.DataFrame([[0, 5, 1], [9, 0, 2]], [0, 1], [0, 1, "review"]))
    predicted = np.array(["review", 1, "review", "review"], object)
    ax = drawn(jt.plot_confusion_matrix([0, 0, 1, 1], predicted, costs=costs))
    assert ax.images[0].get_array().tolist() == [[0, 5, 1], [0, 0, 4]]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0", "1", "review"]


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
    losses = -results["mean_test_score"]
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), losses)
    top = (losses + results["se_test_score"]).max()
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == top
    assert ax.lines[-1].get_xydata().tolist() == [[search.ccp_alpha_, -search.best_score_]]
    assert f"{search.get_n_leaves()} leaves" in legend(ax)[-1]
    assert ax.get_ylabel() == "Brier score (lower is better)"
    assert ax.texts[0].get_text() == f"least: {losses.min():.4g}"


def test_a_grid_has_a_curve_for_each_combination(table):
    grid = {"min_samples_leaf": [1, 20], "max_depth": [1, None]}
    search = jt.DecisionTreeClassifierCV(cv=3, param_grid=grid).fit(*table)
    ax, results = drawn(search.plot()), pd.DataFrame(search.cv_results_)
    for leaf, depth in itertools.product(*grid.values()):
        words = f"min_samples_leaf={leaf},", f"max_depth={depth},"
        [line] = (own for own in ax.lines if all(w in f"{own.get_label()}," for w in words))
        settings = {"min_samples_leaf": leaf, "max_depth": depth}.items()
        own = results[[settings <= params.items() for params in results["params"]]]
        np.testing.assert_array_equal(line.get_ydata(), -own["mean_test_score"])
        assert (line.get_alpha() is None) == (settings <= search.best_params_.items())
    assert ax.lines[-1].get_xydata().tolist() == [[search.ccp_alpha_, -search.best_score_]]
    assert search._repr_html_().count("max_depth=None") >= 2


@pytest.mark.parametrize("scale", [1e-6, 1, 1e5])
def test_scores_need_no_factor_among_the_leaf_counts(table, scale):
    X, y = table
    ax = drawn(jt.DecisionTreeRegressorCV(cv=3).fit(X, y * scale).plot())
    assert ax.yaxis.get_offset_text().get_text() == ""
    shown = [float(label.get_text()) for label in ax.get_yticklabels()]
    np.testing.assert_allclose(shown, ax.get_yticks(), atol=1e-9 * scale**2)


@pytest.mark.parametrize(
    ("model", "name", "from_score"),
    [
        (jt.KNeighborsClassifierCV([21, 1, 1000, 5], cv=3), "Brier score", np.negative),
        (jt.DecisionTreeRegressorCV([0.01], cv=3), "Mean squared error", np.negative),
        (jt.DecisionTreeClassifierCV([0.1, 0, 0.01], cv=3, scoring=["f1", "accuracy"]), "f1", abs),
        (jt.DecisionTreeClassifierCV(cv=3, scoring="accuracy"), "Error rate", lambda own: 1 - own),
        (jt.DecisionTreeClassifierCV(cv=3, scoring={"a": "neg_log_loss"}), "Log loss", np.negative),
    ],
)
def test_other_searches_are_drawn_in_rising_order(table, model, name, from_score):
    ax = drawn(model.fit(*table).plot())
    assert (np.diff(ax.lines[0].get_xdata()) > 0).all()
    [(value, shown)] = ax.lines[-1].get_xydata()
    assert [value, shown] == [*model.best_params_.values(), from_score(model.best_score_)]
    assert ax.get_ylim()[0] < shown < ax.get_ylim()[1]
    assert ax.get_ylabel() == f"{name} ({'higher' if name == 'f1' else 'lower'} is better)"


def sweep(table, **costs):
    return jt.sweep_costs(jt.DecisionTreeClassifierCV(cv=3), *table, jt.Costs.binary(**costs))


def flagged(result):
    return result.predicted_shares(range(len(result)))[:, 1]


def test_a_sweep_of_one_cost_shows_decisions_and_regret(table):
    result = sweep(table, fn=np.geomspace(1e3, 1e-3, 13), fp=1)
    ax, frame = drawn(result.plot()), result.to_frame()
    flags, _, *hatched = ax.patches
    np.testing.assert_allclose(flags.get_data().values, flagged(result)[::-1])
    spans = [(span.get_x(), span.get_x() + span.get_width()) for span in hatched]
    is_hatched = [any(low < miss < high for low, high in spans) for miss in frame["fn"]]
    assert is_hatched == (frame["savings"] <= 0).tolist()
    assert 0 < sum(is_hatched) < 13 and ax.get_xscale() == "log"
    safest = ax.figure.axes[1].lines[0]
    np.testing.assert_array_equal(safest.get_ydata(), result.regret()[result.safest(), ::-1])
    assert safest.get_label().startswith("Safest guess")


def test_a_sweep_of_two_costs_is_two_maps(table, pyplot):
    result = sweep(table, fn=[[1000], [1], [2]], fp=[1, 3])
    figure = pyplot.figure()
    ax = drawn(result.plot(figure.add_axes((0.1, 0.3, 0.8, 0.6))))
    frame = result.to_frame().assign(flags=flagged(result), worst=result.regret().max(1))
    for panel, name in zip(figure.axes, ["flags", "worst"], strict=False):
        expected = frame.pivot(index="fp", columns="fn", values=name)
        np.testing.assert_allclose(panel.collections[0].get_array(), expected)
    star = figure.axes[1].lines[0].get_xydata()
    np.testing.assert_array_equal(star, frame.loc[[result.safest()], ["fn", "fp"]])
    assert not ax.bbox.overlaps(figure.axes[1].bbox)


@pytest.mark.thorough
def test_a_sweep_too_large_for_regret_still_shows_its_decisions(table):
    search = jt.DecisionTreeClassifierCV(cv=3, prune_criterion="impurity")
    result = jt.sweep_costs(search, *table, jt.Costs.binary(fn=np.linspace(1, 9, 5001), fp=1))
    assert len(drawn(result.plot()).figure.axes) == 1
    assert "safest" not in result._repr_html_()


def test_costs_that_vary_together_count_as_one(table):
    for costs, count in ({"fn": [1, 2, 3], "fp": [3, 2, 1]}, 3), ({"fn": 1, "fp": 1}, 1):
        assert len(drawn(sweep(table, **costs).plot()).patches[0].get_data().values) == count
    off_a_grid = drawn(sweep(table, fn=[1, 1, 2], fp=[1, 2, 1]).plot())
    assert len(off_a_grid.collections[0].get_array()) == 3
    with pytest.raises(ValueError, match="two costs"):
        sweep(table, fn=[[[1]], [[2]]], fp=[[1], [2]], tp=[0, -1]).plot()

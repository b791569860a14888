import jax
import numpy as np
import pytest

import jaxtree as jt
from jaxtree.core import binning
from tests.reference import assert_same_tree
from tests.tables import numeric_table


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(binning, "SAMPLE_ROWS", 1)
    monkeypatch.setattr(binning, "sample_rows", binning.sample_rows.__wrapped__)
    monkeypatch.setattr(binning, "quantile_levels", binning.quantile_levels.__wrapped__)


@pytest.mark.parametrize("accelerator", [False, True])
@pytest.mark.thorough
def test_few_values_lose_nothing_even_those_the_sample_missed(
    small_sample, act_as_accelerator, accelerator
):
    X, y = numeric_table(0, 4000, gaps=True, distinct=6)
    unsampled = np.setdiff1d(np.arange(4000), binning.sample_rows(4000, 9))[:3]
    X[unsampled, 1], y[unsampled] = [-4, 2.5, 50], 2
    exact = jt.DecisionTreeClassifier(max_bins=None).fit(X, y)
    if accelerator:
        act_as_accelerator()
    binned = jt.DecisionTreeClassifier(max_bins=9).fit(jax.numpy.asarray(X), y)
    assert_same_tree(exact.tree_, binned.tree_)


@pytest.mark.parametrize("max_bins", [2, 9, 300])
@pytest.mark.thorough_after(1)
def test_thresholds_send_the_training_rows_where_their_codes_went(small_sample, max_bins):
    X, y = numeric_table(0, 4000, gaps=True)
    X[:, 1] = np.where(np.arange(4000) % 200, 0, X[:, 1])  # few values in the sample, many in all
    model = jt.DecisionTreeClassifier(max_bins=max_bins).fit(X.astype(np.float32), y)
    tree = model.tree_
    counts = np.bincount(model.apply(X), minlength=tree.node_count)
    np.testing.assert_array_equal(counts[tree.is_leaf], tree.n_node_samples[tree.is_leaf])


@pytest.mark.thorough
def test_a_jax_table_stays_on_an_accelerator(act_as_accelerator, monkeypatch):
    X, y = numeric_table(0, 4000, gaps=True)
    expected = [
        jt.DecisionTreeClassifier(max_bins=bins, max_depth=4).fit(X, y) for bins in (None, 255)
    ]
    act_as_accelerator()
    monkeypatch.setattr("jaxtree.engine.ranking.rank_on_host", None)
    for model in expected:
        found = jt.DecisionTreeClassifier(**model.get_params()).fit(
            jax.numpy.asarray(X), jax.numpy.asarray(y)
        )
        assert_same_tree(model.tree_, found.tree_)
        predicted = found.predict(jax.numpy.asarray(X))
        assert (
            isinstance(predicted, jax.Array) and (np.asarray(predicted) == model.predict(X)).all()
        )


def test_a_very_common_value_leaves_the_bins_to_the_others():
    values = np.append(np.zeros(9500), np.arange(-250, 250) + 0.5)
    bins = binning.bins_between(binning.quantile_edges(np.sort(values), 50))
    sizes = np.bincount(np.searchsorted(bins.upper, values))
    assert 45 <= len(sizes) <= 50 and sizes.max() == 9500 and np.sort(sizes)[-2] < 25


@pytest.mark.thorough
def test_auto_is_exact_up_to_100_000_rows(tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "table.npy", "w+", np.float32, (100_001, 1))
    X[:, 0] = np.arange(100_001)
    y = X[:, 0] > 33_333
    exact, binned = (jt.DecisionTreeClassifier(max_depth=1).fit(X[n:], y[n:]) for n in (1, 0))
    assert (exact.max_bins_, exact.tree_.threshold[0]) == (None, 33_333.5)
    assert binned.max_bins_ == 255 and abs(binned.tree_.threshold[0] - 33_333) < 400


@pytest.mark.thorough_after(1)
@pytest.mark.parametrize(("max_bins", "order"), [(32, "C"), (32, "F"), (None, "C")])
def test_an_accelerator_finds_the_gaps_and_infinities_of_a_table_as_it_arrives(
    act_as_accelerator, max_bins, order
):
    X, y = numeric_table(0, 3000)
    X = np.array(X, np.float32, order=order)
    X[1500, 1] = X[-1, 2] = np.nan
    model = jt.DecisionTreeClassifier(max_depth=3, max_bins=max_bins)
    expected = model.fit(X, y).tree_
    act_as_accelerator(upload_cells=1)
    assert_same_tree(model.fit(X, y).tree_, expected)
    assert [i for i, own in enumerate(model.schema_.features) if own.has_gaps] == [1, 2]

    X[2999, 0], X[1234, 3] = np.inf, -np.inf
    with pytest.raises(ValueError, match=r"'feature_3' contains infinity, first in row 1234"):
        model.fit(X, y)
    for table in (X, jax.numpy.asarray(X)):
        with pytest.raises(ValueError, match=r"'feature_3' contains infinity, first in row 1234"):
            model.predict(table)

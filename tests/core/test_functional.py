import jax
import numpy as np
import pytest

import jaxtree as jt
from jaxtree import core
from jaxtree.core import binning
from tests.reference import assert_same_tree
from tests.tables import numeric_table


@pytest.mark.parametrize(("max_bins", "max_depth"), [(None, None), (16, 3)])
@pytest.mark.thorough
def test_vmapped_trees_are_the_estimators(max_bins, max_depth):
    X, y = numeric_table(0, 200, 3, gaps=True, distinct=12)
    weights = np.random.default_rng(0).poisson(1, (3, 200)).astype(float)
    binned = core.bin_features(X, max_bins)

    def fit(weight):
        tree = core.grow_tree(binned, y, weight, class_count=3, max_depth=max_depth)
        pruned = core.shrink(core.prune(tree, 0.01), 2.0)
        return core.predict(pruned, binned), core.path_sums(tree, tree.risk, np.array([0.01, 0]))

    with jax.enable_x64(True):
        probabilities, risks = jax.device_get(jax.jit(jax.vmap(fit))(weights))
    for weight, found, risk in zip(weights, probabilities, risks, strict=True):
        full = jt.DecisionTreeClassifier(max_depth=max_depth, shrinkage=2).fit(X, y, weight)
        pruned = full.prune(0.01)
        np.testing.assert_allclose(found, pruned.predict_proba(X))
        np.testing.assert_allclose(
            risk, [m.tree_.risk[m.tree_.is_leaf].sum() for m in (pruned, full)], atol=1e-12
        )


def test_bins_keep_order_and_serve_other_rows():
    X, _ = numeric_table(0, 2000, gaps=True)
    binned = core.bin_features(X, 20)
    for column, codes in zip(X.T, np.asarray(binned.codes).astype(int), strict=True):
        assert ((codes == 0) == np.isnan(column)).all()
        assert (np.diff(codes[np.argsort(column)][: (codes > 0).sum()]) >= 0).all()
        sizes = np.bincount(codes)[1:]
        assert len(sizes) == 20 and np.ptp(sizes) <= 0.1 * sizes.mean()
    np.testing.assert_array_equal(core.bin_like(binned, X[:50]).codes, binned.codes[:, :50])


def test_a_32_bit_transform_gets_a_clear_error():
    X, y = numeric_table(0, 200, 3, gaps=True, distinct=12)
    binned = core.bin_features(X, 16)
    with pytest.raises(RuntimeError, match="enable_x64"):
        jax.jit(lambda: core.grow_tree(binned, y, class_count=3))()
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize(
    ("class_count", "max_bins", "accelerator"),
    [
        (2, 100, False),
        (0, None, False),
        (3, 20, True),
    ],
)
@pytest.mark.thorough
def test_a_core_tree_is_the_estimators_on_continuous_columns(
    monkeypatch, act_as_accelerator, class_count, max_bins, accelerator
):
    monkeypatch.setenv("JAXTREE_CACHE_DIR", "")  # the sample is compiled in
    monkeypatch.setattr(binning, "SAMPLE_ROWS", 4000)
    monkeypatch.setattr(binning, "quantile_levels", binning.quantile_levels.__wrapped__)
    monkeypatch.setattr(binning, "sample_rows", binning.sample_rows.__wrapped__)
    X, y = numeric_table(0, 9001, class_count, gaps=True)
    X[:, 1] = np.where(np.arange(len(y)) % 70, np.rint(X[:, 1]), X[:, 1])  # the sample misses some
    X[:, 2] = np.rint(X[:, 2])
    kind = jt.DecisionTreeClassifier if class_count else jt.DecisionTreeRegressor
    expected = kind(max_bins=max_bins).fit(X, y)
    if accelerator:
        act_as_accelerator(dense_stages=((8, 8), (64, 64)))
    binned = core.bin_features(X, max_bins)
    tree = core.grow_tree(binned, y, class_count=class_count or None)
    model = jt.from_core(tree, binned)
    assert_same_tree(model.tree_, expected.tree_)
    assert jt.export_text(model) == jt.export_text(expected)
    np.testing.assert_array_equal(core.apply(tree, binned), expected.apply(X))


def test_wrong_arguments_are_refused_by_name():
    X, y = numeric_table(0, 200, 3, gaps=True, distinct=12)
    binned, model = core.bin_features(X, 16), jt.DecisionTreeClassifier().fit(X, y)
    coded = model.tree_.replace(has_coded_thresholds=True)
    for call, message in [
        (lambda: core.apply(model.tree_, binned), "thresholds are values"),
        (lambda: core.predict(coded, X), "binned must come from bin_features"),
        (lambda: core.prune(model, 0.1), "must be a jaxtree.Tree"),
        (lambda: core.bin_features(X, 1), "max_bins"),
        (lambda: core.bin_features(X[0]), "table of rows and features"),
        (lambda: core.bin_features([["a"]]), "finite numbers"),
        (lambda: core.bin_features([[2**60], [2**60 + 1]]), "past 2"),
        (lambda: core.grow_tree(binned, y / 2, class_count=3), "whole class numbers"),
        (lambda: core.bin_like(binned, X[:, :2]), "2 features"),
        (lambda: core.grow_tree(binned, y, class_count=2), "y must hold numbers from 0 to 1"),
        (lambda: core.grow_tree(binned, y[1:]), "y has shape"),
        (lambda: core.grow_tree(binned, y, -y), "sample_weight"),
        (lambda: core.grow_tree(binned, y, max_depth=jax.numpy.int32(2)), "max_depth"),
        (lambda: core.grow_tree(binned, y, min_samples_leaf=0.1), "min_samples_leaf"),
        (lambda: core.grow_tree(binned, y, criterion="gini"), "criterion"),
        (lambda: core.path_sums(coded, np.ones(2), np.ones(1)), "amounts"),
        (lambda: jt.from_core(model.tree_, binned), "one tree from jaxtree.core"),
        (lambda: jt.from_core(coded, binned, classes=["b", "a", "c"]), "sorted labels"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
    model.tree_ = coded
    with pytest.raises(ValueError, match="thresholds are codes"):
        model.predict(X)

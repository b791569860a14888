import jax
import numpy as np
import pytest

import jaxtree as jt
from jaxtree import core
from tests.tables import numeric_table


@pytest.mark.parametrize(("max_bins", "max_depth"), [(None, None), (16, 3)])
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
        np.testing.assert_allclose(found[weight > 0], pruned.predict_proba(X)[weight > 0])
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
        assert len(sizes) == 20 and np.ptp(sizes) <= 2
    np.testing.assert_array_equal(core.bin_like(binned, X[:50]).codes, binned.codes[:, :50])


def test_a_32_bit_transform_gets_a_clear_error():
    X, y = numeric_table(0, 200, 3, gaps=True, distinct=12)
    binned = core.bin_features(X, 16)
    with pytest.raises(RuntimeError, match="enable_x64"):
        jax.jit(lambda: core.grow_tree(binned, y, class_count=3))()
    assert not jax.config.jax_enable_x64

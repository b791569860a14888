import numpy as np
import pandas as pd
import pytest

import jaxtree as jt


@pytest.mark.thorough
def test_following_the_frame_reaches_the_leaves_that_apply_gives():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"size": random.normal(size=200), "kind": random.choice(list("abcde"), 200)})
    X, y = X.mask(random.random(X.shape) < 0.1), random.choice(["no", "yes"], 200)
    model = jt.DecisionTreeClassifier(max_depth=5).fit(X, y)
    nodes = model.to_frame()

    def leaf_of(row):
        node = nodes.loc[0]
        while not node.is_leaf:
            value, goes_left = row[node.feature], node.missing_go_to_left
            if node.levels is not None:
                goes_left ^= value in node.levels
            elif not pd.isna(value):
                goes_left = value <= node.threshold
            node = nodes.loc[node.left if goes_left else node.right]
        return node.name

    leaves = [leaf_of(row) for _, row in X.iterrows()]
    assert leaves == model.apply(X).tolist()
    assert set(nodes["feature"].dropna()) == {"size", "kind"}
    assert nodes.loc[leaves, "prediction"].tolist() == model.predict(X).tolist()
    by_leaf = pd.Series(y == "yes").groupby(np.array(leaves))
    np.testing.assert_allclose(nodes.loc[nodes.is_leaf, "probability_yes"], by_leaf.mean())
    np.testing.assert_array_equal(nodes.loc[nodes.is_leaf, "n_samples"], by_leaf.size())


def test_conditions_keep_every_digit_and_the_frame_is_a_copy():
    model = jt.DecisionTreeRegressor().fit(pd.DataFrame({"x": [1, 1 + 2**-29]}), [3, 5])
    nodes = model.to_frame()
    assert nodes["condition"][1:].tolist() == [f"x <= {1 + 2**-30}", f"x > {1 + 2**-30}"]
    nodes.loc[:, "prediction"] = 0.0
    assert model.node_predictions().tolist() == [4, 3, 5]

"""A recursive CART that is too plain to be wrong, and ways to compare trees with it."""

import dataclasses
import itertools

import numpy as np
import pytest
from scipy.special import xlogy

from jaxtree.core.tree import Tree, levels_against_gaps


@dataclasses.dataclass
class Node:
    rows: int
    value: np.ndarray
    risk: float
    feature: int | None = None
    threshold: float | None = None
    gaps_go_left: bool = False
    left: "Node | None" = None
    right: "Node | None" = None


def class_weights(y, weight, class_count):
    return np.bincount(y, weight, class_count)


def quantile_of(y, weight, share):
    """The middle of the targets at which the pinball loss is least, and that loss."""
    errors = y[:, None] - y
    losses = weight @ np.maximum(share * errors, (share - 1) * errors)
    best = y[losses <= losses.min() * (1 + 1e-12)]
    return (best.min() + best.max()) / 2, losses.min()


def value_of(criterion, y, weight, class_count):
    if y.ndim == 2:
        return np.array([value_of(criterion, own, weight, class_count) for own in y.T])
    if class_count:
        return class_weights(y, weight, class_count) / weight.sum()
    if isinstance(criterion, float):
        return np.array(quantile_of(y, weight, criterion)[:1])
    return np.array([np.average(y, weights=weight)])


def risk_of(criterion, y, weight, class_count, costs=None):
    """A number as the criterion stands for that quantile's pinball loss."""
    total = weight.sum()
    if y.ndim == 2:
        return np.mean([risk_of(criterion, own, weight, class_count) for own in y.T])
    if isinstance(criterion, float):
        return quantile_of(y, weight, criterion)[1]
    if criterion == "squared_error":
        return (weight * (y - np.average(y, weights=weight)) ** 2).sum()
    if criterion == "poisson":
        return (weight * xlogy(y, y / max(np.average(y, weights=weight), 1e-300))).sum()
    shares = class_weights(y, weight, class_count) / total
    if criterion == "entropy":
        return -total * xlogy(shares, shares).sum() / np.log(2)
    if criterion == "error":
        return total * (shares @ (1 - np.eye(class_count) if costs is None else costs)).min()
    return total * (1 - (shares**2).sum())


def gain_of(criterion, y, weight, left, class_count, costs=None):
    if y.ndim == 2:
        return np.mean([gain_of(criterion, own, weight, left, class_count) for own in y.T])
    if criterion == "chi2":
        observed = np.array([class_weights(y[s], weight[s], class_count) for s in (left, ~left)])
        observed = observed[:, observed.sum(0) > 0]
        expected = np.outer(observed.sum(1), observed.sum(0)) / observed.sum()
        return ((observed - expected) ** 2 / expected).sum()
    if criterion == "poisson" and min(y[left].sum(), y[~left].sum()) == 0:
        return -np.inf
    risks = [risk_of(criterion, y[s], weight[s], class_count, costs) for s in (left, ~left)]
    return risk_of(criterion, y, weight, class_count, costs) - sum(risks)


def numeric_cuts(column):
    """(threshold, whether gaps go left) in the order in which ties are settled."""
    has_gaps, values = np.isnan(column).any(), np.unique(column[~np.isnan(column)])
    for low, high in itertools.pairwise(values):
        for gaps_go_left in (False, True) if has_gaps else (None,):
            yield (low + high) / 2, gaps_go_left
    if has_gaps and len(values):
        yield np.inf, False


def grow(X, y, weight, criterion, class_count=0, max_depth=None, min_leaf=1, costs=None):
    value = value_of(criterion, y, weight, class_count)
    node = Node(len(y), value, risk_of(criterion, y, weight, class_count, costs))
    if max_depth == 0 or (y == y[0]).all():
        return node
    found = []
    for feature, column in enumerate(X.T):
        for threshold, gaps_go_left in numeric_cuts(column):
            left = (column <= threshold) | (np.isnan(column) & bool(gaps_go_left))
            if min(left.sum(), (~left).sum()) >= min_leaf:
                gain = gain_of(criterion, y, weight, left, class_count, costs)
                found.append((gain, feature, threshold, gaps_go_left, left))
    best = max((cut[0] for cut in found), default=-np.inf)
    if best == -np.inf:
        return node
    tie = 1e-11 * (weight.sum() if criterion == "chi2" else node.risk)
    _, node.feature, node.threshold, side, left = next(c for c in found if c[0] >= best - tie)
    node.gaps_go_left = weight[left].sum() > weight[~left].sum() if side is None else side
    rest = criterion, class_count, max_depth and max_depth - 1, min_leaf, costs
    node.left, node.right = (grow(X[s], y[s], weight[s], *rest) for s in (left, ~left))
    return node


def best_subset_gain(criterion, codes, y, weight, class_count):
    levels = np.unique(codes)
    subsets = (
        s for size in range(1, len(levels)) for s in itertools.combinations(levels[1:], size)
    )
    return max(gain_of(criterion, y, weight, np.isin(codes, s), class_count) for s in subsets)


def least_penalised_risk(tree, risk, alpha, node=0):
    """(risk + alpha * leaves, leaves) of the smallest best subtree."""
    left = tree.children_left[node]
    if left < 0:
        return risk[node] + alpha, 1
    cost, leaves = np.sum([least_penalised_risk(tree, risk, alpha, left + s) for s in (0, 1)], 0)
    return (cost, leaves) if cost < risk[node] + alpha - 1e-13 else (risk[node] + alpha, 1)


def assert_matches_reference(tree, expected, node=0):
    assert tree.n_node_samples[node] == expected.rows
    np.testing.assert_allclose(tree.value[node], expected.value, rtol=1e-12, atol=1e-12)
    risk = tree.impurity[node] * tree.weighted_n_node_samples[node]
    assert risk == pytest.approx(expected.risk, rel=1e-9, abs=1e-9)
    assert (tree.children_left[node] < 0) == (expected.left is None)
    if expected.left is not None:
        assert (tree.feature[node], tree.threshold[node]) == (expected.feature, expected.threshold)
        assert tree.missing_go_to_left[node] == expected.gaps_go_left
        assert_matches_reference(tree, expected.left, tree.children_left[node])
        assert_matches_reference(tree, expected.right, tree.children_right[node])


def assert_matches_sklearn(tree, theirs, node=0, their_node=0):
    assert tree.n_node_samples[node] == theirs.n_node_samples[their_node]
    np.testing.assert_allclose(
        tree.value[node], theirs.value[their_node].reshape(tree.value[0].shape), 1e-9, 1e-12
    )
    assert tree.impurity[node] == pytest.approx(theirs.impurity[their_node], abs=1e-9)
    assert tree.feature[node] == theirs.feature[their_node]
    if tree.children_left[node] >= 0:
        assert tree.threshold[node] == theirs.threshold[their_node]
        for side in ("children_left", "children_right"):
            children = getattr(tree, side)[node], getattr(theirs, side)[their_node]
            assert_matches_sklearn(tree, theirs, *children)


def assert_same_tree(first, second, exactly=True):
    for field in dataclasses.fields(Tree):
        one, other = getattr(first, field.name), getattr(second, field.name)
        if exactly:
            np.testing.assert_array_equal(one, other, err_msg=field.name)
        elif field.name != "n_node_samples" and one is not None:
            np.testing.assert_allclose(one, other, 1e-9, 1e-12, err_msg=field.name)


def left_levels(model, node):
    tree = model.tree_
    levels = model.schema_.features[tree.feature[node]].levels
    marked = {levels[code - 1] for code in levels_against_gaps(tree, node)}
    return set(levels) - marked if tree.missing_go_to_left[node] else marked

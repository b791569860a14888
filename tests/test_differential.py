"""Seeded mixes of column kinds, gaps, weights, criteria and constraints, around each size switch.

Each tree is checked against the rows that it was grown on, against brute force at some nodes, and
against its own SQL and saved file.
"""

import numpy as np
import pandas as pd
import pytest

import jaxtree as jt
from tests import reference
from tests.export.test_sql import in_duckdb

CRITERIA = ["gini", "squared_error", "entropy", "poisson", "chi2", "error"]
# Rows, the distinct values of a column of integers, the levels of a text column, and the bins.
SIZES = [
    (400, 7, 8, "auto"),
    (400, 255, 9, 255),
    (1024, 8, 20, 255),  # a new capacity begins above 1,024 rows
    (1025, 256, 21, "auto"),
    (4096, 255, 3, "auto"),  # the dense scan begins above 4,096
    (4097, 7, 8, "auto"),
    (4097, 8, 255, 255),  # codes widen above 255 values or levels
    (9000, 256, 256, 255),
    (9000, 300, 33, 300),
    (100_000, 7, 5, "auto"),  # bins begin above 100,000
    (100_001, 255, 8, "auto"),
]


def random_table(random, rows, values, levels):
    """Also the numbers that each column is cut by, and for categories the levels' numbers."""
    numbers = {
        "real": random.normal(size=rows),
        "narrow": random.exponential(size=rows).astype(np.float32).astype(float),
        "whole": random.permutation(np.arange(rows) % values),
        "huge": random.integers(50, size=rows),
        "when": random.integers(90, size=rows),
        "flag": random.integers(2, size=rows),
        "other flag": random.integers(2, size=rows),
        "grade": random.integers(5, size=rows),
        "text": random.permutation(np.arange(rows) % levels),
    }
    frame = pd.DataFrame(numbers).astype(
        {"narrow": np.float32, "whole": "Int64", "flag": "boolean"}
    )
    frame["huge"] += 2**60
    frame["when"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["when"], "s")
    frame["grade"] = pd.Categorical.from_codes(numbers["grade"], list("ECADB"), ordered=True)
    frame["text"] = "level " + frame["text"].astype(str)
    numbers = pd.DataFrame(numbers, dtype=float)
    signal = (numbers - numbers.mean()) / numbers.std() @ random.normal(size=len(numbers.columns))
    if random.random() < 0.7:
        for name in ("real", "whole", "when", "flag", "grade", "text"):
            is_gap = random.random(rows) < random.choice([0, 0.03, 0.3])
            frame.loc[is_gap, name], numbers.loc[is_gap, name] = None, np.nan
    return frame, numbers, signal.to_numpy() + 2 * random.normal(size=rows)


def best_gain(random, numbers, is_exact, gain, least_rows, tries_sets):
    """Of every cut in a small node, and of a sample of them in a large one."""
    sides = []
    for name in numbers.columns[is_exact].drop("text"):
        column = numbers[name].to_numpy()
        cuts = list(reference.numeric_cuts(column))
        for index in random.permutation(len(cuts))[: 20_000 // len(column) + 2]:
            sides.append((column <= cuts[index][0]) | (np.isnan(column) & bool(cuts[index][1])))
    levels, codes = np.unique(numbers["text"].fillna(-1), return_inverse=True)
    if tries_sets and (levels >= 0).sum() <= 8:
        subsets = random.permutation(2 ** len(levels))[: 40_000 // len(codes) + 2]
        sides += [subset >> codes & 1 == 1 for subset in subsets]
    allowed = [left for left in sides if least_rows <= left.sum() <= len(left) - least_rows]
    return max(map(gain, allowed), default=-np.inf)


@pytest.mark.parametrize("seed", range(18))
@pytest.mark.thorough_after(1)
def test_a_tree_agrees_with_its_rows_brute_force_its_sql_and_its_file(seed, tmp_path):
    random, criterion = np.random.default_rng(seed), CRITERIA[seed % len(CRITERIA)]
    rows, values, levels, max_bins = SIZES[seed % len(SIZES)]
    X, numbers, signal = random_table(random, rows, values, levels)
    class_count = (
        0 if criterion in ("squared_error", "poisson") else int(random.choice([2, 2, 3, 6]))
    )
    y = np.digitize(signal, np.quantile(signal, np.arange(1, class_count) / max(class_count, 1)))
    y = y if class_count else np.floor(np.exp(signal / 4)) if criterion == "poisson" else signal
    weight = [None, random.integers(4, size=rows) * 1.0, random.lognormal(size=rows)][
        random.integers(3)
    ]
    constraint = [
        {},
        {"min_samples_leaf": 7},
        {"max_leaf_nodes": 40},
        {"min_impurity_decrease": 1e-4},
        {"monotonic_cst": {"real": 1, "grade": -1}} if class_count <= 2 else {},
    ][seed % 5]
    kind = jt.DecisionTreeClassifier if class_count else jt.DecisionTreeRegressor
    model = kind(criterion=criterion, max_bins=max_bins, max_depth=14, **constraint).fit(
        X, y, weight
    )
    tree, is_free = model.tree_, "monotonic_cst" not in constraint
    weight = np.ones(rows) if weight is None else weight

    passes = model.decision_path(X).T.multiply(weight > 0).tocsr()
    passes.eliminate_zeros()
    np.testing.assert_array_equal(np.diff(passes.indptr), tree.n_node_samples)
    np.testing.assert_allclose(passes @ weight, tree.weighted_n_node_samples, 1e-9)
    if is_free:
        amounts = y[:, None] == np.arange(class_count) if class_count else y[:, None]
        means = passes @ (amounts * weight[:, None]) / (passes @ weight)[:, None]
        np.testing.assert_allclose(tree.value, means, 1e-8, 1e-9)

    splits = np.flatnonzero(tree.is_split)
    assert len(splits) > 5
    is_exact = (numbers.nunique() <= (model.max_bins_ or rows)).to_numpy() | (
        numbers.columns == "text"
    )
    least_rows = constraint.get("min_samples_leaf", 1)
    # The best set lies in the order of the means only where no cut is ruled out.
    tries_sets = levels <= 20 and (class_count > 2 or (least_rows == 1 and criterion != "poisson"))
    for node in [0, *random.choice(splits, 12)] if is_free else []:
        own, left = passes[[node]].indices, passes[[tree.children_left[node]]].indices

        def gain(goes_left, own=own):
            return reference.gain_of(criterion, y[own], weight[own], goes_left, class_count)

        best = best_gain(random, numbers.iloc[own], is_exact, gain, least_rows, tries_sets)
        assert gain(np.isin(own, left)) >= best - 1e-8 * max(abs(best), weight[own].sum())

    new = random_table(random, 500, values + 3, levels)[0]
    leaves = model.apply(new)
    assert in_duckdb(jt.export_sql(model, output="leaf"), new) == leaves.tolist()
    jt.save(model, tmp_path / "model.jaxtree")
    loaded = jt.load(tmp_path / "model.jaxtree")
    np.testing.assert_array_equal(loaded.apply(new), leaves)
    np.testing.assert_array_equal(loaded.predict(new), model.predict(new))

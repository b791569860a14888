"""Fitted models and sweeps as HTML for notebooks, of a bounded size and without scripts."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from jaxtree.export.models import read_tree
from jaxtree.export.shapes import deepest_level_within
from jaxtree.plots import markup
from jaxtree.plots.canvas import shorten, show_count, show_number
from jaxtree.plots.importances import ranked_importances
from jaxtree.plots.rules import rules_html
from jaxtree.plots.search import read_curve, show_leaves

MOST_ENDS, MOST_DEPTH, MOST_OPEN_ENDS = 64, 12, 12
MOST_ROWS = 10
MOST_COST_COLUMNS = 6


def model_html(model: Any) -> str:
    """A fragment that describes a fitted tree, neighbour classifier or search."""
    check_is_fitted(model)
    best = getattr(model, "best_estimator_", model)
    facts, sections = [show_count(len(model.schema_.features), "column")], []
    if hasattr(model, "classes_"):
        facts.append(show_count(len(model.classes_), "class", "classes"))
    if hasattr(model, "tree_"):
        named = read_tree(model)
        tree, (names, shares) = named.tree, ranked_importances(named, MOST_ROWS)
        rows = show_count(tree.n_node_samples[0], "row")
        facts = [show_leaves(int(tree.n_leaves)), f"depth {tree.max_depth:,}", rows, *facts]
        last_depth = min(deepest_level_within(tree, MOST_ENDS), MOST_DEPTH)
        sections.append(markup.section("Rules", rules_html(named, last_depth, MOST_OPEN_ENDS)))
        if names:
            sections.append(markup.section("Importances", markup.bars(names, shares)))
    else:
        neighbours = show_count(best.n_neighbors, "neighbour")
        facts = [neighbours, show_count(best.n_samples_fit_, "row"), *facts]
        sections.append(markup.section("Classes in training", _class_shares(best)))
    if hasattr(model, "cv_results_"):
        sections.append(markup.section(f"{model.n_splits_} folds", _search_table(model)))
    parameters = " ".join(repr(model).partition("(")[2].removesuffix(")").split())
    notes = [" · ".join(facts)] + [parameters] * bool(parameters)
    return markup.card(type(model).__name__, notes, sections)


def sweep_html(sweep: Any) -> str:
    """A fragment that says where a tree pays, with a sample of the scenarios."""
    frame, costs = sweep.to_frame(), sweep.costs.to_frame()
    savings = frame["savings"]
    notes = [f"A tree beats every constant rule in {(savings > 0).sum():,} of them."]
    if savings.max() > 0:
        most = show_number(savings.max())
        notes.append(f"It saves the most, {most} a row, in scenario {savings.argmax()}.")
    telling = sorted(costs.columns[costs.any()], key=lambda name: costs[name].nunique() == 1)
    hidden = set(costs) - set(telling[:MOST_COST_COLUMNS])
    columns = [name for name in frame if name not in hidden and frame[name].notna().any()]
    shown = np.union1d(markup.spread_rows(len(frame), MOST_ROWS), [savings.argmax()])
    rows = ([str(index), *map(show_number, frame.loc[index, columns])] for index in shown)
    marked = int(shown.searchsorted(savings.argmax())) if savings.max() > 0 else None
    body = markup.table(["scenario", *map(shorten, columns)], rows, marked)
    if len(shown) < len(frame):
        body += markup.note(f"{len(shown)} are shown. to_frame() has them all.")
    title = f"Sweep of {show_count(len(frame), 'scenario')}"
    return markup.card(title, notes, [markup.section("Mean costs a row, held out", body)])


def _class_shares(model: Any) -> str:
    counts = np.bincount(model.training_labels_, minlength=len(model.classes_))
    top = np.argsort(-counts, kind="stable")[:MOST_ROWS]
    return markup.bars(
        [str(label) for label in model.classes_[top]], list(counts[top] / counts.sum())
    )


def _search_table(search: Any) -> str:
    curve = read_curve(search)
    shown = np.union1d(markup.spread_rows(len(curve.values), MOST_ROWS), [curve.chosen])
    columns = {curve.parameter: curve.values, "leaves": curve.leaf_counts}
    columns |= {"score": curve.means, "standard error": curve.errors}
    kept = {name: column for name, column in columns.items() if column is not None}
    rows = ([show_number(column[index]) for column in kept.values()] for index in shown)
    table = markup.table(list(kept), rows, int(shown.searchsorted(curve.chosen)))
    sample = f"{len(shown)} of {len(curve.values):,} candidates are shown."
    return table + markup.note(f"{curve.score_name}. {sample * (len(shown) < len(curve.values))}")

"""Fitted models and sweeps as HTML for notebooks, of a bounded size and without scripts."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from jaxtree.export.models import NamedTree, read_tree
from jaxtree.export.shapes import deepest_level_within, leaves_below
from jaxtree.export.splits import describe_split
from jaxtree.plots import markup
from jaxtree.plots.canvas import shorten, show_number
from jaxtree.plots.importances import ranked_importances
from jaxtree.plots.nodes import MOST_LEVELS_SHOWN, node_tints
from jaxtree.plots.search import read_curve, show_leaves

MOST_ENDS, MOST_DEPTH, MOST_OPEN_ENDS = 64, 12, 12
MOST_ROWS = 10
MOST_COST_COLUMNS = 6


def model_html(model: Any) -> str:
    """A fragment that describes a fitted tree, neighbour classifier or search."""
    check_is_fitted(model)
    best = getattr(model, "best_estimator_", model)
    facts, sections = [_count(len(model.schema_.features), "column", "columns")], []
    if hasattr(model, "classes_"):
        facts.append(_count(len(model.classes_), "class", "classes"))
    if hasattr(model, "tree_"):
        named = read_tree(model)
        tree, (names, shares) = named.tree, ranked_importances(named, MOST_ROWS)
        rows = _count(tree.n_node_samples[0], "row", "rows")
        facts = [show_leaves(int(tree.n_leaves)), f"depth {tree.max_depth:,}", rows, *facts]
        sections.append(markup.section("Rules", _rules(named)))
        if names:
            sections.append(markup.section("Importances", markup.bars(names, shares)))
    else:
        neighbours = _count(best.n_neighbors, "neighbour", "neighbours")
        facts = [neighbours, _count(best.n_samples_fit_, "row", "rows"), *facts]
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
    title = f"Sweep of {_count(len(frame), 'scenario', 'scenarios')}"
    return markup.card(title, notes, [markup.section("Mean costs a row, held out", body)])


def _count(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def _rules(named: NamedTree) -> str:
    tree = named.tree
    last_depth = min(deepest_level_within(tree, MOST_ENDS), MOST_DEPTH)
    open_depth, leaf_counts = deepest_level_within(tree, MOST_OPEN_ENDS), leaves_below(tree)
    nodes = np.flatnonzero(tree.depth <= last_depth)
    predictions, tints = _predictions(named, nodes), node_tints(named, nodes)

    def branch(node: int, condition: str) -> str:
        size = _count(tree.n_node_samples[node], "row", "rows")
        is_end = leaf_counts[node] == 1 or tree.depth[node] == last_depth
        if is_end and leaf_counts[node] > 1:
            size += f", {leaf_counts[node]:,} leaves below"
        line = (
            f"{markup.text(condition)} {markup.tinted(predictions[node], *tints[node])} "
            f'<span class="jt-note">{size}</span>'
        )
        if is_end:
            return f'<div class="jt-leaf">{line}</div>'
        left, right = describe_split(named, node, ".12g", MOST_LEVELS_SHOWN).with_gaps()
        child, state = tree.children_left[node], " open" * bool(tree.depth[node] < open_depth)
        below = branch(child, left) + branch(child + 1, right)
        return f"<details{state}><summary>{line}</summary>{below}</details>"

    return branch(0, "All rows")


def _predictions(named: NamedTree, nodes: np.ndarray) -> list[str]:
    value = named.tree.value[nodes]
    if named.classes is None:
        return [show_number(mean) for mean in value[:, 0]]
    names, places = named.class_names(), named.predicted_places(nodes)
    return [
        f"{shorten(names[place])} ({value[node, place]:.0%})" for node, place in enumerate(places)
    ]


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

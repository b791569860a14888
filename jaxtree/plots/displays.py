"""Fitted models and sweeps as HTML for notebooks, of a bounded size and without scripts."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from jaxtree.export.models import is_forest, output_names, read_model
from jaxtree.export.shapes import deepest_level_within
from jaxtree.plots import markup
from jaxtree.plots.canvas import shorten, show_count, show_number, show_share
from jaxtree.plots.importances import ranked_importances
from jaxtree.plots.rules import rules_html
from jaxtree.plots.scenarios import (
    SweepResult,
    free_costs,
    read_regrets,
    read_verdicts,
    show_scenario,
)
from jaxtree.plots.search_curves import Curve, SearchCurves, read_curves

MOST_ENDS, MOST_DEPTH, MOST_OPEN_ENDS = 64, 12, 12
MOST_ROWS = 10
MOST_COST_COLUMNS = 6


def model_html(model: BaseEstimator) -> str:
    """Describe a model as its notebook display does.

    Args:
        model: A fitted tree, forest, neighbour classifier or search.

    Returns:
        A fragment of HTML.
    """
    check_is_fitted(model)
    best = getattr(model, "best_estimator_", model)
    facts, sections = [show_count(len(model.schema_.features), "column")], []
    if output_names(model):
        facts.append(show_count(model.n_outputs_, "output"))
    elif hasattr(model, "classes_"):
        facts.append(show_count(len(model.classes_), "class", "classes"))
    if is_forest(model):
        facts = [*_forest_facts(model), *facts]
        sections += _importances(model)
    elif hasattr(model, "tree_"):
        named = read_model(model)
        tree = named.tree
        rows = show_count(tree.n_node_samples[0], "row")
        leaves = show_count(int(tree.n_leaves), "leaf", "leaves")
        facts = [leaves, f"depth {tree.max_depth:,}", rows, *facts]
        last_depth = min(deepest_level_within(tree, MOST_ENDS), MOST_DEPTH)
        sections.append(markup.section("Rules", rules_html(named, last_depth, MOST_OPEN_ENDS)))
        sections += _importances(model)
    else:
        neighbours = show_count(best.n_neighbors, "neighbour")
        facts = [neighbours, show_count(best.n_samples_fit_, "row"), *facts]
        sections.append(markup.section("Classes in training", _class_shares(best)))
    if hasattr(model, "cv_results_"):
        curves = read_curves(model)
        sections.append(markup.section(f"{model.n_splits_} folds", _search_table(curves)))
        if curves.others:
            sections.append(markup.section("The best of each combination", _grid_table(curves)))
    parameters = " ".join(repr(model).partition("(")[2].removesuffix(")").split())
    notes = [" · ".join(facts), *_out_of_bag(model)] + [parameters] * bool(parameters)
    return markup.card(type(model).__name__, notes, sections)


def sweep_html(sweep: SweepResult) -> str:
    """Describe how a sweep's decision changes, and which guess at the costs is safest.

    Args:
        sweep: The result of `sweep_costs`.

    Returns:
        A fragment of HTML, with about 10 of the scenarios.
    """
    frame, costs, regrets = sweep.to_frame(), sweep.costs.to_frame(), read_regrets(sweep)
    shown = markup.spread_rows(len(frame), MOST_ROWS)
    notes, marked = [], None
    if regrets is not None:
        safest, worst = regrets.safest, regrets.worst
        shown = np.union1d(shown, [safest])
        marked, frame["worst regret"] = int(shown.searchsorted(safest)), worst
        guess = show_scenario(costs.loc[safest, free_costs(costs)[:MOST_COST_COLUMNS]])
        notes.append(f"The safest guess is scenario {safest}: {guess}.")
        notes.append(
            f"Whichever is true, it costs at most {show_number(worst[safest])} a row more than "
            f"the best guess. Another can cost {show_number(worst.max())} more."
        )
    telling = sorted(costs.columns[costs.any()], key=lambda name: costs[name].nunique() == 1)
    hidden = set(costs) - set(telling[:MOST_COST_COLUMNS])
    verdicts = read_verdicts(sweep, shown)
    if verdicts.is_forest:  # one forest serves every scenario
        hidden |= {"ccp_alpha", "n_leaves"}
    columns = [name for name in frame if name not in hidden and frame[name].notna().any()]
    cells = frame.loc[shown, columns].map(show_number)
    meaning, shares = verdicts.flagged()
    model, rows = ("The forest", "out-of-bag") if verdicts.is_forest else ("A tree", "held-out")
    saving_count = (frame["savings"] > 0).sum()
    notes.insert(0, f"{model} beats every constant rule in {saving_count:,} of them.")
    cells.insert(len(set(costs) - hidden), meaning, list(map(show_share, shares)))
    body = markup.table(["scenario", *map(shorten, cells)], cells.itertuples(), marked)
    if len(shown) < len(frame):
        body += markup.note(f"{len(shown)} are shown. to_frame() has them all.")
    title = f"Sweep of {show_count(len(frame), 'scenario')}"
    return markup.card(title, notes, [markup.section(f"Decisions, and {rows} costs a row", body)])


def _forest_facts(forest: BaseEstimator) -> list[str]:
    trees = [own.tree_ for own in forest.estimators_]
    return [
        show_count(len(trees), "tree"),
        show_count(sum(int(tree.n_leaves) for tree in trees), "leaf", "leaves"),
        f"depth up to {max(tree.max_depth for tree in trees):,}",
        show_count(forest.training_row_count_, "row"),
    ]


def _out_of_bag(model: BaseEstimator) -> list[str]:
    if (score := getattr(model, "oob_score_", None)) is None:
        return []
    measure = "accuracy" if hasattr(model, "classes_") else "R²"
    if output_names(model):
        measure = "share of rows with every output right" if measure == "accuracy" else "mean R²"
    if callable(model.oob_score):
        measure = "score"
    elif getattr(model, "costs", None) is not None:
        measure, score = "cost a row", -score
    return [f"Out-of-bag {measure}: {show_number(score)}"]


def _importances(model: BaseEstimator) -> list[str]:
    names, shares = ranked_importances(read_model(model), MOST_ROWS)
    return [markup.section("Importances", markup.bars(names, shares))] if names else []


def _class_shares(model: BaseEstimator) -> str:
    counts = np.bincount(model.training_labels_, minlength=len(model.classes_))
    top = np.argsort(-counts, kind="stable")[:MOST_ROWS]
    return markup.bars(
        [str(label) for label in model.classes_[top]], list(counts[top] / counts.sum())
    )


def _search_table(curves: SearchCurves) -> str:
    curve = curves.winner
    shown = np.union1d(markup.spread_rows(len(curve.values), MOST_ROWS), [curves.chosen])
    header, rows = _candidates(curves, [(curve, place) for place in shown])
    table = markup.table(header, rows, int(shown.searchsorted(curves.chosen)))
    notes = [f"With {curve.settings}."] * bool(curve.settings)
    if len(shown) < len(curve.values):
        notes.append(f"{len(shown)} of {len(curve.values):,} candidates are shown.")
    return table + "".join(map(markup.note, notes))


def _grid_table(curves: SearchCurves) -> str:
    others = curves.others[: MOST_ROWS - 1]
    best = [(curve, curves.measure.best_place(curve.means)) for curve in others]
    best.insert(0, (curves.winner, curves.chosen))
    header, rows = _candidates(curves, best)
    rows = [[curve.settings, *row] for (curve, _), row in zip(best, rows, strict=True)]
    left_out = len(curves.others) - len(others)
    note = markup.note(f"cv_results_ has {left_out:,} more.") if left_out else ""
    return markup.table(["combination", *header], rows, marked=0) + note


def _candidates(
    curves: SearchCurves, places: list[tuple[Curve, int]]
) -> tuple[list[str], list[list[str]]]:
    header = [curves.parameter, *["leaves"] * (curves.winner.leaf_counts is not None)]
    rows = [
        [
            show_number(column[place])
            for column in (curve.values, curve.leaf_counts, curve.means, curve.errors)
            if column is not None
        ]
        for curve, place in places
    ]
    return [*header, curves.measure.name, "standard error"], rows

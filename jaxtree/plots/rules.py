"""A tree's rules as an outline: folding branches for a page, and indented lines for a terminal."""

import numpy as np

from jaxtree.export.models import NamedTree
from jaxtree.export.row_costs import read_cost_cells, word_decision
from jaxtree.export.shapes import deepest_level_within, leaves_below
from jaxtree.export.splits import MOST_LISTED_LEVELS
from jaxtree.plots import markup
from jaxtree.plots.canvas import show_count
from jaxtree.plots.nodes import (
    MOST_LEVELS_SHOWN,
    Decision,
    condition,
    in_reading_order,
    read_decisions,
)

DIGITS_ON_A_PAGE = 12


def rules_html(
    named: NamedTree, last_depth: int | None, most_open_ends: int, pos_label: object = None
) -> str:
    """Without a `last_depth` nothing is left out: no leaf, no level and no letter of a name."""
    tree, leaf_counts = named.tree, leaves_below(named.tree)
    most_levels = None if last_depth is None else MOST_LEVELS_SHOWN
    most_letters = None if last_depth is None else markup.MOST_LETTERS
    last_depth = int(tree.max_depth) if last_depth is None else last_depth
    open_depth = deepest_level_within(tree, most_open_ends)
    decisions = read_decisions(named, np.flatnonzero(tree.depth <= last_depth), pos_label=pos_label)
    pieces = [markup.note(decisions.note)] if decisions.note else []
    open_count, by_row = 0, _decisions_by_row(named, last_depth)
    for node in in_reading_order(tree, last_depth):
        depth, decision = int(tree.depth[node]), decisions.nodes[node]
        is_end = leaf_counts[node] == 1 or depth == last_depth
        words = "All rows"
        if node:
            words = condition(
                named, node, least_digits=DIGITS_ON_A_PAGE, most_levels=most_levels, in_words=True
            )
        facts = _facts(decision, tree.n_node_samples[node], leaf_counts[node] if is_end else 1)
        facts += by_row.get(node, "")
        line = (
            f"{markup.text(words, most_letters)} → "
            f"{markup.tinted(decision.prediction, decision.colour, decision.strength)} "
            f'<span class="jt-note">{markup.text(facts, most_letters)}</span>'
        )
        pieces.append("</details>" * (open_count - depth))
        if is_end:
            pieces.append(f'<div class="jt-leaf">{line}</div>')
        else:
            pieces.append(f"<details{' open' * (depth < open_depth)}><summary>{line}</summary>")
        open_count = depth + (not is_end)
    return "".join(pieces) + "</details>" * open_count


def rules_text(named: NamedTree, last_depth: int, pos_label: object = None) -> str:
    """In `export_text`'s layout, with each end's rate and rows."""
    tree, leaf_counts = named.tree, leaves_below(named.tree)
    decisions = read_decisions(named, np.flatnonzero(tree.depth <= last_depth), pos_label=pos_label)
    kind = "class" if named.is_classifier else "value"
    by_row = _decisions_by_row(named, last_depth)
    lines = [decisions.note] if decisions.note else []
    for node in in_reading_order(tree, last_depth):
        depth, decision = int(tree.depth[node]), decisions.nodes[node]
        if node:
            words = condition(named, node, most_levels=MOST_LISTED_LEVELS)
            lines.append(f"{'|   ' * (depth - 1)}|--- {words}")
        if leaf_counts[node] == 1 or depth == last_depth:
            facts = _facts(decision, tree.n_node_samples[node], leaf_counts[node])
            facts += by_row.get(node, "")
            lines.append(f"{'|   ' * depth}|--- {kind}: {decision.prediction} ({facts})")
    return "\n".join(lines)


def _decisions_by_row(named: NamedTree, last_depth: int) -> dict[int, str]:
    """What follows each leaf's facts, where the costs name a column."""
    if (cells := read_cost_cells(named)) is None:
        return {}
    tree, names = named.tree, named.class_names()
    leaves = np.flatnonzero(tree.is_leaf & (tree.depth <= last_depth)).tolist()
    return {leaf: f"; {word_decision(cells, tree.value[leaf], names)}" for leaf in leaves}


def _facts(decision: Decision, row_count: int, leaf_count: int) -> str:
    facts = [f"{decision.rate} {decision.rated_class}"] if decision.rate else []
    facts.append(show_count(row_count, "row"))
    if leaf_count > 1:
        facts.append(f"{leaf_count:,} leaves below")
    return ", ".join(facts)

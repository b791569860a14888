"""An outcome as one HTML page that needs no other file, no network and no scripts."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jaxtree import plots
from jaxtree.cli import summary
from jaxtree.cli.messages import count
from jaxtree.cli.outcome import Outcome
from jaxtree.estimators.forests import Forest
from jaxtree.export.models import read_tree
from jaxtree.export.shapes import deepest_level_within
from jaxtree.inputs.cost_columns import costs_in
from jaxtree.inputs.costs import Costs
from jaxtree.plots import markup
from jaxtree.plots.canvas import BLUE, GREY, finish_chart
from jaxtree.plots.rules import rules_html
from jaxtree.storage.atomic import write_atomically

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ENDS_UNFOLDED = 128
MOST_POINTS = 2000
MOST_BOXES_ACROSS, MOST_DEPTH_DRAWN = 12, 7  # more would make their text too small to read
PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<h1>{title}</h1>
{body}
</body>
</html>
"""
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.7rem }
h2 { font-size: 1.2rem; margin-top: 2.5rem; border-bottom: 1px solid #d5dae1 }
p { white-space: pre-wrap; margin: .5rem 0 } .verdict { font-size: 1.15rem }
.opening { background: #f4f7fb; border-left: 4px solid #0072b2; padding: .5rem 1.2rem }
.aside { color: #566070 } .scroll { overflow-x: auto }
body .jaxtree { font-size: 15px; line-height: 1.7 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0 }
th, td { padding: .3rem .8rem; text-align: right; white-space: nowrap;
         border-bottom: 1px solid #e6e9ee }
tbody th { text-align: left; font-weight: 500 } tbody tr:first-child { background: #eef4fb }
.plots { display: grid; gap: 1rem 2rem;
         grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)) }
figure { margin: 1rem 0 } img { max-width: 100% } figcaption { color: #566070; font-size: .9rem }
"""


def write_report(outcome: Outcome, path: Path) -> None:
    task = outcome.task
    body = [
        _opening(outcome),
        _table(summary.comparison(outcome)),
        "<h2>The rules</h2>",
        *_rules(outcome),
        "<h2>The tree</h2>",
        _tree(outcome),
        "<h2>How it was chosen</h2>",
        f"<p>{escape(summary.choice(outcome))}</p>",
        _side_by_side(_choice_plots(outcome)),
        *(_forest(outcome.forest) if outcome.forest else []),
        "<h2>On the held-out rows</h2>",
        _side_by_side(_held_out_plots(outcome)),
        "<h2>The data</h2>",
        *(f"<p>{escape(line)}</p>" for line in summary.setting(task)),
    ]
    title = escape(f"Predicting {task.target.name} from {task.title}")
    page = PAGE.format(title=title, style=STYLE, body="\n".join(body))
    with write_atomically(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def _opening(outcome: Outcome) -> str:
    task = outcome.task
    lines = [f'<p class="verdict">{escape(summary.stakes(task))}</p>']
    if task.target.costs is not None:
        lines.append(f'<p class="aside">{escape(summary.errors_in_words(task.target))}</p>')
    lines.append(f'<p class="verdict"><strong>{escape(summary.verdict(outcome))}</strong></p>')
    return f'<div class="opening">{"".join(lines)}</div>'


def _rules(outcome: Outcome) -> list[str]:
    named, positive = read_tree(outcome.search), outcome.task.target.positive
    leaves = count(int(named.tree.n_leaves), "rule")
    return [
        f"<p>The tree has {leaves}. Each ends in a prediction, and holds the conditions above it. "
        "Rates and rows are those of the training rows. Click a line to fold or unfold it.</p>",
        markup.styled(rules_html(named, None, MOST_ENDS_UNFOLDED, positive)),
    ]


def _tree(outcome: Outcome) -> str:
    search, positive = outcome.search, outcome.task.target.positive
    depth = min(deepest_level_within(search.tree_, MOST_BOXES_ACROSS), MOST_DEPTH_DRAWN)

    def draw(ax: "Axes") -> None:
        plots.plot_tree(search, max_depth=depth, pos_label=positive, fontsize=10, ax=ax)

    caption = "The thicker an edge, the more rows take it."
    if depth < search.get_depth():
        caption += " Only the top is drawn, and a dashed box counts the leaves below it."
    return _figure(caption, draw, (11.3, 1.6 + 1.35 * depth))


def _choice_plots(outcome: Outcome) -> list[str]:
    return [
        _figure(
            "The cross-validated loss of each pruned tree.",
            lambda ax: plots.plot_search(outcome.search, ax=ax),
        ),
        _figure(
            "Each column's share of the fall in impurity.",
            lambda ax: plots.plot_importances(outcome.search, ax=ax),
        ),
    ]


def _forest(forest: Forest) -> list[str]:
    caption = "Each column's share of the fall in impurity, in the forest."
    return [
        "<h2>The forest</h2>",
        f"<p>{escape(summary.forest_size(forest))}</p>",
        _side_by_side([_figure(caption, lambda ax: plots.plot_importances(forest, ax=ax))]),
    ]


def _held_out_plots(outcome: Outcome) -> list[str]:
    target, actual = outcome.task.target, outcome.actual
    if target.classes is None:
        captions = {
            "tree": "Each leaf is a column of points. Those on the line are predicted exactly.",
            "forest": "The same rows, as the forest predicts them.",
        }
        return [
            _figure(captions[name], partial(_plot_fit, actual, predicted))
            for name, predicted in outcome.predicted.items()
        ]
    costs = None if target.costs is None else costs_in(target.costs, outcome.features)

    def draw_errors(name: str, ax: "Axes") -> None:
        plots.plot_confusion_matrix(
            actual,
            outcome.predicted[name],
            costs=costs,
            labels=target.classes,
            include_values=class_count <= summary.MOST_CLASSES_SHOWN,
            ax=ax,
        )

    class_count, cells = len(target.classes), "costs" if costs else "rows"
    figures = [
        _figure(f"The {name}'s {cells} by actual and predicted class.", partial(draw_errors, name))
        for name in outcome.predicted
    ]
    return figures if class_count > 2 else figures + _probability_plots(outcome, costs)


def _probability_plots(outcome: Outcome, costs: Costs | None) -> list[str]:
    actual, positive = outcome.actual, outcome.task.target.positive
    place = outcome.search.classes_.tolist().index(positive)
    scores = {
        name.capitalize(): model.predict_proba(outcome.features)[:, place]
        for name, model in outcome.models.items()
    }

    def draw_reliability(ax: "Axes") -> None:
        for name, own in scores.items():
            plots.plot_reliability(actual, own, pos_label=positive, label=name, ax=ax)

    figures = [_figure(f"Whether the probabilities of {positive!r} come true.", draw_reliability)]
    if costs is None:
        return figures

    def draw_cut_offs(ax: "Axes") -> None:
        for name, own in scores.items():
            plots.plot_cost_curve(actual, own, costs, label=name if outcome.forest else None, ax=ax)

    what = (
        "one cut-off for all rows, in place of each row's own,"
        if costs.is_per_row
        else "other cut-offs"
    )
    caption = f"What {what} would have cost. The cheapest is known only in hindsight."
    return [*figures, _figure(caption, draw_cut_offs)]


def _plot_fit(actual: np.ndarray, predicted: np.ndarray, ax: "Axes") -> None:
    step = -(-len(actual) // MOST_POINTS)
    ax.scatter(predicted[::step], actual[::step], 12, BLUE, alpha=0.4, linewidths=0)
    middle = predicted.mean()
    ax.axline((middle, middle), slope=1, color=GREY, linestyle="dashed", linewidth=1)
    finish_chart(ax, "Predicted", "Actual")


def _figure(
    caption: str, draw: Callable[["Axes"], object], inches: tuple[float, float] = (5.6, 4.2)
) -> str:
    """As an image, nothing that a plot quotes from the table can become part of the page."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure, image = Figure(inches, layout="constrained"), io.BytesIO()
    # The browser sets the text, since its fonts cover scripts that matplotlib's lacks.
    with warnings.catch_warnings(), rc_context({"svg.fonttype": "none"}):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        draw(figure.subplots())
        figure.savefig(image, format="svg", metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
    caption = escape(caption)
    return (
        f'<figure><img alt="{caption}" src="{source}"><figcaption>{caption}</figcaption></figure>'
    )


def _side_by_side(figures: list[str]) -> str:
    return f'<div class="plots">{"".join(figures)}</div>'


def _table(table: pd.DataFrame) -> str:
    return f'<div class="scroll">{table.to_html(border=0, escape=True)}</div>'

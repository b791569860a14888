"""The key below a tree. This module loads matplotlib, so import it only to draw."""

import textwrap

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from jaxtree.plots.boxes import END_TINT, tint
from jaxtree.plots.canvas import PALE_GREY
from jaxtree.plots.geometry import text_width
from jaxtree.plots.nodes import Decisions

SMALLEST_FONT_SIZE, LARGEST_FONT_SIZE = 7.0, 9.0
# In multiples of the font size: a swatch with its gaps, and an average letter.
SWATCH_WIDTH, LETTER_WIDTH = 3.0, 0.53


def draw_legend(
    ax: Axes,
    decisions: Decisions,
    notes: list[str],
    *,
    width: float,
    font_size: float,
    has_colours: bool,
) -> None:
    """`width` and `font_size` are the tree's, in points."""
    swatches = _swatches(decisions) if has_colours else {}
    if not (swatches or notes):
        return
    size = min(max(font_size, SMALLEST_FONT_SIZE), LARGEST_FONT_SIZE)
    room = width / size
    names = list(swatches.values())
    fitting = int(room / (text_width(names) + SWATCH_WIDTH))
    lines = [line for note in notes for line in textwrap.wrap(note, int(room / LETTER_WIDTH) + 1)]
    legend = ax.legend(
        list(swatches),
        [""] * len(names),
        title="\n".join(lines),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=max(min(fitting, len(names)), 1),
        fontsize=size,
        title_fontsize=size,
        frameon=False,
        handlelength=1.1,
        handletextpad=0.5,
        columnspacing=1.4,
        borderaxespad=0.2,
    )
    # Named afterwards, since some versions of matplotlib drop a label that starts with "_".
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False, usetex=False)
    legend.get_title().set(parse_math=False, usetex=False, multialignment="center")


def _swatches(decisions: Decisions) -> dict[Artist, str]:
    if not decisions.class_names:
        ranked = sorted(decisions.nodes, key=lambda node: node.strength)
        ends = {"Lowest": ranked[0], "Highest": ranked[-1]} if ranked[-1].strength else {}
        return {
            Patch(facecolor=tint(end.colour, end.strength * END_TINT), edgecolor=end.colour): (
                f"{word}: {end.prediction}"
            )
            for word, end in ends.items()
        }
    pairs = list(zip(decisions.class_colours, decisions.class_names, strict=True))
    kept = [(colour, name) for colour, name in pairs if colour != PALE_GREY]
    if others := len(pairs) - len(kept):
        kept.append((PALE_GREY, f"{others:,} more"))
    return {Patch(facecolor=colour): name for colour, name in kept}

"""Pieces of HTML. Each takes plain text, and escapes it."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from jaxtree.export.splits import one_line
from jaxtree.plots.canvas import shorten

MOST_LETTERS = 200
# Text takes the page's colour and every fill is translucent, so one style suits light and dark.
STYLE = """<style>
.jaxtree{font:13px/1.5 system-ui,sans-serif;text-align:left;overflow-wrap:anywhere}
.jaxtree .jt-title{font-size:15px;font-weight:600}
.jaxtree .jt-heading{font-weight:600;margin:12px 0 4px}
.jaxtree .jt-note{opacity:.7}
.jaxtree .jt-row{display:flex;flex-wrap:wrap;gap:0 36px}
.jaxtree .jt-row>div{max-width:100%;overflow-x:auto}
.jaxtree .jt-tint{border-radius:4px;padding:0 6px}
.jaxtree .jt-bar{height:10px;background:#2b8fd0;border-radius:2px}
.jaxtree .jt-leaf{padding-left:14px}
.jaxtree details{margin:0;padding:0;border:0}
.jaxtree details>:not(summary){margin-left:4px;border-left:1px solid #8886}
.jaxtree details>details{padding-left:14px}
.jaxtree details>.jt-leaf{padding-left:28px}
.jaxtree summary{cursor:pointer;display:list-item}
.jaxtree table{border-collapse:collapse;margin:0;width:auto;font:inherit;color:inherit}
.jaxtree th,.jaxtree td{padding:1px 8px;text-align:right;white-space:nowrap;border:0}
.jaxtree th{border-bottom:1px solid #8886}
.jaxtree tr.jt-marked{background:#2b8fd033;font-weight:600}
</style>"""


def text(value: object, most: int | None = MOST_LETTERS) -> str:
    line = one_line(str(value)) if most is None else shorten(value, most)
    # MathJax reads a pair of dollar signs as a formula, unless an element parts them.
    return escape(line).replace("$", "<span>$</span>")


def note(value: str) -> str:
    return f'<div class="jt-note">{text(value)}</div>'


def section(heading: str, markup: str) -> str:
    return f'<div><div class="jt-heading">{text(heading)}</div>{markup}</div>'


def card(title: str, notes: Iterable[str], sections: Iterable[str]) -> str:
    head = f'<div class="jt-title">{text(title)}</div>' + "".join(map(note, notes))
    body = f'<div class="jt-row">{"".join(sections)}</div>'
    return styled(head + body)


def styled(markup: str) -> str:
    return f'<div class="jaxtree tex2jax_ignore mathjax_ignore">{STYLE}{markup}</div>'


def tinted(value: str, colour: str, strength: float) -> str:
    background = f"{colour}{round(strength * 130):02x}"
    return f'<span class="jt-tint" style="background:{background}">{text(value)}</span>'


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], marked: int | None = None
) -> str:
    lines = ["<tr>" + "".join(f"<th>{text(name)}</th>" for name in header) + "</tr>"]
    for index, row in enumerate(rows):
        start = '<tr class="jt-marked">' if index == marked else "<tr>"
        lines.append(start + "".join(f"<td>{text(cell)}</td>" for cell in row) + "</tr>")
    return f"<table>{''.join(lines)}</table>"


def bars(names: Sequence[str], shares: Sequence[float]) -> str:
    rows = (
        f"<tr><td>{text(shorten(name))}</td><td>{share:.1%}</td>"
        f'<td><div class="jt-bar" style="width:{100 * share / max(shares):.0f}px"></div></td></tr>'
        for name, share in zip(names, shares, strict=True)
    )
    return f"<table>{''.join(rows)}</table>"


def spread_rows(count: int, most: int) -> np.ndarray:
    """Evenly spaced, with the first and the last."""
    return np.unique(np.linspace(0, count - 1, most).round().astype(int))

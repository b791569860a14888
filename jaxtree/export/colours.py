"""The colours that a user chooses for a drawn tree."""

from collections.abc import Sequence

import numpy as np

from jaxtree.export.models import NamedTree

Colour = str | tuple[float, ...]


def towards_white(rgb: np.ndarray, strength: np.ndarray | float) -> np.ndarray:
    """The colour itself at a strength of 1, and white at 0."""
    return 1 - (1 - rgb) * strength


def chosen_colours(named: NamedTree, fill_colors: Sequence[Colour] | None) -> list[str]:
    """In hex, for each class or for a regressor's one scale. Empty where none apply."""
    if fill_colors is None or named.output_names:
        return []
    from matplotlib.colors import is_color_like, to_hex  # slow to import

    count = len(named.class_names()) or 1
    if isinstance(fill_colors, str) or len(fill_colors) != count:
        wanted = f"a colour for each of {count} classes" if count > 1 else "one colour"
        raise ValueError(f"fill_colors must be a list of {wanted}, but is {fill_colors!r}.")
    if unknown := [colour for colour in fill_colors if not is_color_like(colour)]:
        raise ValueError(f"fill_colors holds {unknown[0]!r}, which is no colour of matplotlib's.")
    return [to_hex(colour) for colour in fill_colors]  # type: ignore[arg-type]

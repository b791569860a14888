"""The colour of a tree's nodes, in plots and pages alike."""

import numpy as np

from jaxtree.export.models import NamedTree
from jaxtree.plots.canvas import CLASS_COLOURS, ORANGE

MOST_LEVELS_SHOWN = 6


def node_tints(named: NamedTree, nodes: np.ndarray) -> list[tuple[str, float]]:
    """A colour for the predicted class, and a strength in [0, 1] for its purity or for the mean."""
    value = named.tree.value[nodes]
    if named.classes is None:
        halves = value[:, 0] / 2  # whose range cannot overflow
        strengths = (halves - halves.min()) / (np.ptp(halves) or 1.0)
        return [(ORANGE, strength) for strength in strengths.tolist()]
    places, even = named.predicted_places(nodes), 1 / max(len(named.classes), 2)
    shares = value[np.arange(len(nodes)), places]
    strengths = np.clip((shares - even) / (1 - even), 0, 1) * 0.85 + 0.15
    colours = [CLASS_COLOURS[place % len(CLASS_COLOURS)] for place in places]
    return list(zip(colours, strengths.tolist(), strict=True))

"""Where the boxes of a tree go, so that none overlaps another."""

import numpy as np


def place_boxes(children_left: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Each box's centre, with the leftmost edge at 0. Children must come after their parents.

    Two subtrees are pushed together until their outlines touch, with their parent midway between
    their roots (Reingold and Tilford, 1981).
    """
    offsets = np.zeros(len(widths))
    outlines: dict[int, np.ndarray] = {}  # [levels, 2]: a subtree's edges, from its root's centre
    for node in reversed(range(len(widths))):
        outline = np.array([[-0.5, 0.5]]) * widths[node]
        if (child := children_left[node]) >= 0:
            left, right = outlines.pop(child), outlines.pop(child + 1)
            shared = min(len(left), len(right))
            half = (left[:shared, 1] - right[:shared, 0]).max() / 2
            offsets[child : child + 2] = -half, half
            left, right = left - half, right + half
            both = np.column_stack([left[:shared, 0], right[:shared, 1]])
            outline = np.vstack([outline, both, left[shared:], right[shared:]])
        outlines[node] = outline
    centres = np.full(len(widths), -outlines[0][:, 0].min())
    for node in np.flatnonzero(children_left >= 0).tolist():
        children = slice(children_left[node], children_left[node] + 2)
        centres[children] = centres[node] + offsets[children]
    return centres

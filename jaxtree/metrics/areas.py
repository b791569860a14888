"""Areas under curves of running totals that start at zero, as NumPy or JAX arrays, [..., points].

A repeated point adds no area, so tied scores need not be merged first.
"""

from typing import Any

import numpy as np

from jaxtree.metrics.rates import divide, namespace


def roc_area(false_positives: Any, true_positives: Any, max_fpr: float | None = None) -> Any:
    """NaN without both classes. Up to `max_fpr`, it is rescaled so that chance stays at 0.5."""
    xp = namespace(true_positives)
    x, y = false_positives.astype(float), true_positives.astype(float)
    widths, whole = xp.diff(x), x[..., -1] * y[..., -1]
    if max_fpr is None:
        return divide((widths * (y[..., 1:] + y[..., :-1])).sum(-1) / 2, whole, np.nan)
    inside = xp.clip(max_fpr * x[..., -1:] - x[..., :-1], 0, widths)
    heights = y[..., :-1] + xp.diff(y) * divide(inside, widths, 0) / 2
    chance = max_fpr**2 / 2
    area = divide((inside * heights).sum(-1), whole, np.nan)
    return (1 + (area - chance) / (max_fpr - chance)) / 2


def average_precision(false_positives: Any, true_positives: Any) -> Any:
    """The mean, over positive rows, of the precision at their score. 0 if there are none."""
    xp = namespace(true_positives)
    caught = true_positives.astype(float)
    flagged = xp.maximum(caught[..., 1:] + false_positives[..., 1:], xp.finfo(caught.dtype).tiny)
    return divide((xp.diff(caught) * (caught[..., 1:] / flagged)).sum(-1), caught[..., -1], 0)

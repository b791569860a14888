import jax
import numpy as np
import pytest
from scipy.spatial import ConvexHull

from jaxtree.kernels.curves import class_curve, hull_corners


@pytest.mark.parametrize("convert", [np.asarray, jax.device_put])
def test_the_two_sides_hold_every_corner_of_the_hull_and_few_other_points(convert):
    random = np.random.default_rng(0)
    is_positive = random.random(20_000) < 0.4
    scores = (random.normal(size=20_000) * (1 + is_positive)).round(3)
    with jax.enable_x64(True):
        curve = class_curve(convert(scores), convert(is_positive), None)
        points = np.column_stack(curve.sums)
        sides = [hull_corners(curve, len(points), upper=upper) for upper in (True, False)]
    found = {point for _, x, y in sides for point in zip(x, y, strict=True)}
    corners = set(map(tuple, points[ConvexHull(points).vertices]))
    assert corners <= found
    assert len(found) < 2 * len(corners)

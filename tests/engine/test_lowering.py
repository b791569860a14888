"""Whole growth stages, lowered for accelerators that need not be present."""

import jax
import numpy as np
import pytest

from jaxtree.core.dense_scan import DenseShape
from jaxtree.core.settings import Columns, Plan, Rules, Targets
from jaxtree.engine import stages
from jaxtree.kernels.backend import Backend

ROWS = 1 << 16


def lowered(platform, backend, class_count, weighted):
    criterion = "gini" if class_count else "squared_error"
    plan = Plan(backend, criterion, class_count, 5, ROWS, 256, 16, True)
    features = np.arange(5, dtype=np.int32)
    columns = Columns(np.zeros((5, ROWS), np.uint8), features[:4], features[4:], features)
    targets = Targets(
        np.zeros(ROWS, np.uint8 if class_count else float), np.ones(ROWS) if weighted else None
    )
    given, until = (Rules(), columns, targets), np.int32(9)
    with jax.enable_x64(True):
        growth = stages.start.eval_shape(None, plan, 4096, Rules(), targets, np.ones(ROWS, bool))
        begin = None, plan, 2 * ROWS, weighted, False, Rules(), columns, growth
        traces = [
            stages.dense_levels.trace(
                None, plan, DenseShape(256, 1024, 4096), *given, growth, until
            ),
            stages.begin_sorted.trace(*begin),
            stages.sorted_levels.trace(
                None, plan, *given, *stages.begin_sorted.eval_shape(*begin), until
            ),
        ]
        return [trace.lower(lowering_platforms=(platform,)).as_text() for trace in traces]


@pytest.mark.skipif(jax.__version_info__ < (0, 11), reason="the kernel needs JAX 0.11")
@pytest.mark.parametrize(("class_count", "weighted"), [(2, False), (0, True)])
def test_the_hopper_kernel_lowers_for_cuda(class_count, weighted):
    assert "mosaic_gpu" in lowered("cuda", Backend.HOPPER, class_count, weighted)[0]


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize(("class_count", "weighted"), [(3, False), (0, True)])
def test_the_xla_path_lowers_without_callbacks(platform, class_count, weighted):
    dense, begin, levels = lowered(platform, Backend.XLA, class_count, weighted)
    assert "scatter" in dense and "sort" in begin and "while" in levels
    assert "callback" not in dense + begin + levels

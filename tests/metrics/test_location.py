"""Sharded input. Devices can be simulated only before JAX starts, so this file runs itself."""

import contextlib
import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding

from jaxtree import metrics
from jaxtree.inputs.costs import Costs
from jaxtree.inputs.labels import encode_labels
from jaxtree.kernels import totals


@pytest.mark.parametrize("axis_type", ["Auto", "Explicit"])
@pytest.mark.thorough
def test_sharded_rows_give_the_results_of_numpy_rows(axis_type):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    command = [sys.executable, __file__, axis_type]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def check_sharded(mesh):
    random = np.random.default_rng(0)
    binary, guess = random.integers(2, size=(2, 600), dtype=np.int32)
    classes, others = random.integers(3, size=(2, 600), dtype=np.int32)
    many = random.integers(900, size=600, dtype=np.int32)
    scores, weights = (random.integers(8, size=(2, 600)) / 8).astype(np.float32)
    table = (random.multinomial(8, [1 / 3] * 3, 600) / 8).astype(np.float32)
    sharding = NamedSharding(mesh, jax.P("rows"))
    for labels in (classes, many):
        assert encode_labels(jax.device_put(labels, sharding))[1].sharding == sharding
    tags = (table > 0.3, table[::-1] > 0.3)
    cases = [
        (metrics.confusion_matrix, (binary, guess), {}),
        (metrics.confusion_matrix, (classes, others), {}),
        (metrics.confusion_matrix, (classes, 2 * guess), {"sample_weight": weights}),
        (metrics.accuracy_score, (many, np.sort(many)), {}),
        (metrics.multilabel_confusion_matrix, tags, {"sample_weight": weights}),
        (metrics.multilabel_confusion_matrix, tags, {"samplewise": True, "labels": [2, 0]}),
        (metrics.f1_score, tags, {"average": "samples"}),
        (metrics.hamming_loss, tags, {}),
        (metrics.average_precision_score, (tags[1], table), {"average": "samples"}),
        (metrics.log_loss, (classes, table), {"sample_weight": weights}),
        (metrics.brier_score_loss, (binary, scores), {}),
        (metrics.r2_score, (scores, weights), {}),
        (metrics.error_cost, (binary, guess), {"costs": Costs.per_row(scores, 2)}),
        (metrics.roc_auc_score, (binary, scores), {"sample_weight": weights}),
        (metrics.roc_curve, (binary, scores), {}),
        (metrics.best_threshold, (binary, scores), {"costs": Costs.binary([1, 2], 1)}),
    ]
    for metric, rows, options in cases:
        result = metric(*jax.device_put(rows, sharding), **options)
        assert all(len(leaf.devices()) == 3 for leaf in jax.tree.leaves(result))
        np.testing.assert_allclose(jax.device_get(result), metric(*rows, **options), rtol=1e-6)
    block_rows = set()

    def note_rows(values):
        block_rows.add(len(values))
        return (values.sum(),)

    assert totals.sum_over_rows(note_rows, (jax.device_put(binary, sharding),))[0] == binary.sum()
    assert block_rows == {200}


if __name__ == "__main__":
    mesh = jax.make_mesh((3,), ("rows",), (AxisType[sys.argv[1]],))
    with jax.set_mesh(mesh) if sys.argv[1] == "Explicit" else contextlib.nullcontext():
        check_sharded(mesh)

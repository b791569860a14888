import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sklearn.metrics

from jaxtree import metrics
from jaxtree.inputs.costs import Costs
from jaxtree.metrics import arrays

RANDOM = np.random.default_rng(0)
BINARY, CLASSES = RANDOM.integers(2, size=200), RANDOM.integers(3, size=200)
GUESSES = RANDOM.integers(3, size=(2, 200))
SCORES = RANDOM.integers(1, 16, size=(2, 200)) / 16
PROBABILITIES = RANDOM.dirichlet(np.ones(3), (2, 200))

CASES = [
    ("confusion_matrix", CLASSES, GUESSES, {"class_count": 3}),
    ("confusion_matrix", BINARY, GUESSES % 2, {}),
    ("accuracy_score", CLASSES, GUESSES, {}),
    ("balanced_accuracy_score", CLASSES, GUESSES, {"class_count": 3}),
    ("precision_score", BINARY, GUESSES % 2, {}),
    ("recall_score", CLASSES, GUESSES, {"class_count": 3, "average": None}),
    ("f1_score", CLASSES, GUESSES, {"class_count": 3, "average": "macro"}),
    ("fbeta_score", BINARY, GUESSES % 2, {"beta": 2}),
    ("roc_auc_score", BINARY, SCORES, {}),
    ("roc_auc_score", BINARY, SCORES, {"max_fpr": 0.4}),
    ("average_precision_score", BINARY, SCORES, {}),
    ("log_loss", BINARY, SCORES, {}),
    ("log_loss", CLASSES, PROBABILITIES, {}),
    ("brier_score_loss", BINARY, SCORES, {}),
    ("brier_score_loss", CLASSES, PROBABILITIES, {}),
    ("mean_squared_error", CLASSES, SCORES, {}),
    ("root_mean_squared_error", CLASSES, SCORES, {}),
    ("mean_absolute_error", CLASSES, SCORES, {}),
    ("r2_score", CLASSES, SCORES, {}),
    ("mean_pinball_loss", CLASSES, SCORES, {"alpha": 0.9}),
    ("jaccard_score", CLASSES, GUESSES, {"class_count": 3, "average": "weighted"}),
]


@pytest.mark.parametrize(("name", "y", "batch", "options"), CASES, ids=[case[0] for case in CASES])
@pytest.mark.thorough_after(12)
def test_forms_match_scikit_learn_under_jit_and_vmap(name, y, batch, options, weights):
    def score(row):
        return getattr(arrays, name)(y, row, sample_weight=weights, **options)

    theirs = {key: value for key, value in options.items() if key != "class_count"}
    reference = getattr(sklearn.metrics, name)
    expected = [reference(y, row, sample_weight=weights, **theirs) for row in batch]
    for is_wide, rtol in [(False, 1e-5), (True, 1e-11)]:
        with jax.enable_x64(is_wide):
            np.testing.assert_allclose(jax.jit(jax.vmap(score))(batch), expected, rtol)


def test_costs_under_jit_and_vmap(weights):
    costs = Costs.binary(fn=[1, 2, 8], fp=2, tp=-1)
    matrices = costs.matrices([0, 1])
    total = jax.jit(arrays.error_cost)(BINARY, GUESSES[0] % 2, matrices, weights)
    expected = metrics.error_cost(BINARY, GUESSES[0] % 2, costs, weights)
    np.testing.assert_allclose(total, expected, rtol=1e-5)
    search = jax.vmap(lambda matrix: arrays.best_threshold(BINARY, SCORES[0], matrix, weights, 150))
    expected = metrics.best_threshold(BINARY, SCORES[0], costs, weights, 150)
    np.testing.assert_allclose(jax.jit(search)(matrices), expected, rtol=1e-5)


def test_32_bit_sums_do_not_stall():
    codes = jnp.zeros(2**24 + 1025, jnp.int8)
    assert arrays.confusion_matrix(codes, codes).tolist()[0][0] == len(codes)
    weighted = arrays.confusion_matrix(codes, codes, 3, jnp.ones(len(codes)))
    assert float(weighted[0, 0]) == pytest.approx(len(codes), rel=3e-5)


def test_codes_outside_the_classes_are_skipped():
    table = arrays.confusion_matrix(jnp.array([1, 1, 0, -1]), jnp.array([1, -1, 2, 1]))
    assert table.tolist() == [[0, 0], [0, 1]]

from contextlib import nullcontext
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics
from scipy import sparse

from jaxtree import metrics

RANDOM = np.random.default_rng(0)
# Some rows have no label, the fourth label is never predicted, and the fifth never occurs.
ACTUAL = (RANDOM.random((200, 5)) < [0.5, 0.3, 0.2, 0.1, 0]).astype(np.int64)
PREDICTED = (ACTUAL ^ (RANDOM.random((200, 5)) < 0.2)) * [1, 1, 1, 0, 0]
# Every row and column has both classes, and many scores tie.
RANKED = RANDOM.permuted(np.tile([0, 0, 0, 1, 1], (200, 1)), axis=1)
SCORES = (RANDOM.integers(6, size=(200, 5)) + 2 * RANKED) / 8
AVERAGES = ["micro", "macro", "weighted", "samples", None]
OVERALL = ["accuracy_score", "zero_one_loss", "hamming_loss", "multilabel_confusion_matrix"]
AREAS = ["roc_auc_score", "average_precision_score"]


@pytest.mark.parametrize("average", AVERAGES)
def test_rates_match_scikit_learn(agree, average, weights):
    options = {"average": average, "sample_weight": weights}
    agree("precision_recall_fscore_support", ACTUAL, PREDICTED, **options)
    agree("jaccard_score", ACTUAL, PREDICTED, **options)
    agree("f1_score", ACTUAL, PREDICTED, zero_division=np.nan, **options)
    agree("precision_score", ACTUAL, PREDICTED, zero_division=1, labels=[3, 0], **options)


@pytest.mark.parametrize("name", [*OVERALL, "classification_report"])
def test_other_label_metrics_match_scikit_learn(agree, name, weights):
    options = {"output_dict": True} if name == "classification_report" else {}
    agree(name, ACTUAL, PREDICTED, sample_weight=weights, **options)


def test_options_match_scikit_learn(agree, weights):
    pair, options = (ACTUAL, PREDICTED), {"sample_weight": weights}
    agree("multilabel_confusion_matrix", *pair, labels=[3, 0], samplewise=True, **options)
    agree("accuracy_score", *pair, normalize=False, **options)
    agree("zero_one_loss", *pair, normalize=False, **options)
    agree("precision_recall_fscore_support", *pair, beta=2, warn_for=(), **options)
    agree("classification_report", *pair, labels=[3, 0], target_names=["d", "a"])


@pytest.mark.parametrize("samplewise", [False, True])
def test_integer_weights_are_exact_or_refused(samplewise):
    pair, weights = (ACTUAL[:2], PREDICTED[:2]), [2**40 + 1, 1]
    count = partial(metrics.multilabel_confusion_matrix, samplewise=samplewise)
    expected = sklearn.metrics.multilabel_confusion_matrix(
        *pair, sample_weight=weights, samplewise=samplewise
    )
    found = count(*map(jnp.asarray, pair), sample_weight=weights)
    np.testing.assert_array_equal(np.asarray(found), expected, strict=True)
    with pytest.raises(ValueError, match=r"exact only below 2\^53"):
        count(*pair, sample_weight=[2**53, 1])


def test_metrics_for_indicators_also_take_a_class_a_row(agree, weights):
    pair = np.random.default_rng(0).choice([3, 7, 100], (2, 200))
    for name in OVERALL:
        agree(name, *pair, sample_weight=weights)
    agree("multilabel_confusion_matrix", *pair, labels=[100, 5], sample_weight=weights)
    agree("jaccard_score", *(pair == 7), sample_weight=weights)
    for name in ("jaccard_score", "precision_recall_fscore_support"):
        for average in ("micro", "weighted", None):
            agree(name, *pair, average=average, sample_weight=weights)


@pytest.mark.parametrize("name", AREAS)
def test_areas_match_scikit_learn(agree, name, weights):
    # scikit-learn takes milliseconds a row for "samples".
    rows, weights = (RANKED[:40], SCORES[:40]), None if weights is None else weights[:40]
    for average in AVERAGES:
        agree(name, *rows, average=average, sample_weight=weights)
        if name == "roc_auc_score" and average in ("macro", "samples"):
            agree(name, *rows, average=average, sample_weight=weights, max_fpr=0.4)


@pytest.mark.parametrize("name", AREAS)
@pytest.mark.parametrize("average", AVERAGES)
def test_areas_of_labels_and_rows_without_positives(name, average):
    options = {"average": average, "sample_weight": ACTUAL[:20].sum(1)}
    with pytest.warns() if average != "micro" else nullcontext():
        found = getattr(metrics, name)(ACTUAL[:20], SCORES[:20], **options)
        expected = getattr(sklearn.metrics, name)(ACTUAL[:20], SCORES[:20], **options)
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("name", ["log_loss", "brier_score_loss"])
def test_probability_scores_match_scikit_learn(agree, name, weights):
    agree(name, ACTUAL, SCORES, sample_weight=weights)


def with_stored_zeros(matrix):
    stored = sparse.csr_array(np.ones_like(matrix))
    stored.data[:] = matrix.ravel()
    return stored


FORMS = {
    "list": np.ndarray.tolist,
    "floats": lambda matrix: matrix.astype(np.float32),
    "signs": lambda matrix: 2 * matrix - 1,
    "pandas": lambda matrix: pd.DataFrame(matrix).astype({0: bool, 1: "Int64"}),
    "polars": pl.DataFrame,
    "csr_matrix": sparse.csr_matrix,
    "coo_array": sparse.coo_array,
    "stored zeros": with_stored_zeros,
    "jax": jnp.asarray,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_matrix_gives_the_same_result(form, weights):
    actual, predicted = FORMS[form](ACTUAL), FORMS[form](PREDICTED)
    cases = [(name, {}) for name in OVERALL]
    cases += [("f1_score", {"average": "samples", "labels": [2, 0], "zero_division": 0})]
    for name, options in cases:
        metric, options = getattr(metrics, name), options | {"sample_weight": weights}
        for other in (predicted, PREDICTED):
            found = metric(actual, other, **options)
            assert isinstance(found, jax.Array) == (form == "jax")
            np.testing.assert_allclose(found, metric(ACTUAL, PREDICTED, **options), rtol=1e-6)
    area = metrics.roc_auc_score(FORMS[form](RANKED), SCORES)
    assert float(area) == pytest.approx(metrics.roc_auc_score(RANKED, SCORES))


def test_stored_zeros_are_left_in_the_callers_matrix():
    stored = with_stored_zeros(ACTUAL)
    metrics.accuracy_score(stored, stored)
    assert stored.nnz == ACTUAL.size
    np.testing.assert_array_equal(stored.toarray(), ACTUAL)


def test_sparse_matrices_stay_sparse():
    identity = sparse.eye_array(10**6)
    assert metrics.f1_score(identity, identity, average="macro") == 1
    assert metrics.hamming_loss(identity, sparse.eye_array(10**6, k=1)) == pytest.approx(2e-6)


def test_blocks_of_rows_add_up():
    many = np.tile(ACTUAL, (400, 1)), np.tile(PREDICTED, (400, 1))
    expected = 400 * metrics.multilabel_confusion_matrix(ACTUAL, PREDICTED)
    np.testing.assert_array_equal(metrics.multilabel_confusion_matrix(*many), expected, strict=True)
    options = {"average": "samples", "zero_division": np.nan}
    expected = metrics.recall_score(ACTUAL, PREDICTED, **options)
    assert metrics.recall_score(*many, **options) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((ACTUAL, PREDICTED), {"average": "binary"}, "multilabel-indicator but average='binary'"),
        ((ACTUAL, PREDICTED), {"labels": [0, 5]}, r"positions below 5, but it holds \[5\]"),
        ((ACTUAL, PREDICTED[:, 0]), {}, "y_true has several columns, but y_pred does not"),
        ((ACTUAL, PREDICTED[:, :2]), {}, "y_true has 5 labels, but y_pred has 2"),
        ((ACTUAL, PREDICTED[:9]), {}, "y_true has 200 and y_pred has 9"),
        ((ACTUAL[:0], PREDICTED[:0]), {}, "at least one row"),
        ((ACTUAL * 2, PREDICTED), {}, "y_true.*such as 2. Multiclass-multioutput"),
        ((sparse.csr_array(ACTUAL * 2), PREDICTED), {}, "y_true.*such as 2"),
        ((ACTUAL, PREDICTED / 2), {}, "y_pred.*such as 0.5"),
        (([["a", "b"]], [["a", "b"]]), {}, "not numbers. Multiclass-multioutput"),
        (([[0, 1], [1, None]], [[0, 1], [1, 1]]), {}, "y_true contains NaN.*row 1"),
        (([[0, 1], [2]], [[0, 1], [2]]), {}, "MultiLabelBinarizer"),
        (([0, 1], [0, 1]), {"average": "samples"}, "needs multilabel"),
    ],
)
def test_bad_input_is_refused(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        metrics.f1_score(*arguments, **{"average": "macro"} | options)


@pytest.mark.parametrize(
    "name", ["confusion_matrix", "balanced_accuracy_score", "roc_curve", "precision_recall_curve"]
)
def test_metrics_of_one_output_refuse_a_matrix(name):
    with pytest.raises(ValueError, match="multilabel and multioutput targets are not supported"):
        getattr(metrics, name)(ACTUAL, PREDICTED)


@pytest.mark.parametrize("name", [*AREAS, "log_loss", "brier_score_loss"])
def test_scores_need_indicators_of_their_own_shape(name):
    with pytest.raises(ValueError, match="a column for each label"):
        getattr(metrics, name)(ACTUAL, SCORES[:, :3])
    with pytest.raises(ValueError, match="Multiclass-multioutput"):
        getattr(metrics, name)(ACTUAL + RANKED, SCORES)

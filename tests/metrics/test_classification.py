import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics

from jaxtree import metrics

RATES = ["precision_score", "recall_score", "f1_score"]
POOLS = {
    "binary": [0, 1],
    "signed": [-1, 1],
    "boolean": [False, True],
    "gapped": [3, 7, 100],
    "text": ["b", "a", "d", "c"],
    "floats": [0.0, 2.0, 5.0],
    "many": list(range(0, 3000, 3)),
}


def draw(pool):
    random = np.random.default_rng(0)
    y_true = random.choice(pool, 200)
    return y_true, np.where(random.random(200) < 0.6, y_true, random.choice(pool, 200))


@pytest.mark.parametrize("pool", POOLS.values(), ids=POOLS)
def test_scores_match_scikit_learn(agree, pool, weights):
    rows = draw(pool)
    options = {"sample_weight": weights, "warnings_too": len(pool) < 100}
    for normalize in (None, "true", "pred", "all"):
        agree("confusion_matrix", *rows, normalize=normalize, **options)
    for switch in (True, False):
        agree("accuracy_score", *rows, normalize=switch, **options)
        agree("balanced_accuracy_score", *rows, adjusted=switch, **options)
    for average in ["micro", "macro", "weighted", None] + ["binary"] * (len(pool) == 2):
        agree("fbeta_score", *rows, beta=0.5, average=average, **options)
        for name in RATES:
            agree(name, *rows, average=average, **options)
    agree("classification_report", *rows, output_dict=True, **options)


@pytest.mark.parametrize("labels", [[100, 3], [7, 5, 3, 100], [7]])
@pytest.mark.parametrize("zero_division", ["warn", 1, np.nan])
def test_labels_choose_and_order_the_classes(agree, labels, zero_division):
    rows = draw(POOLS["gapped"])
    agree("confusion_matrix", *rows, labels=labels, warnings_too=False)
    options = {"labels": labels, "zero_division": zero_division}
    agree("classification_report", *rows, **options)
    for average in ("micro", "macro", "weighted", None):
        agree("f1_score", *rows, average=average, **options)


@pytest.mark.parametrize("zero_division", ["warn", 0, 1, np.nan])
@pytest.mark.parametrize(
    "rows", [([0, 0], [0, 0]), ([1, 1], [1, 1]), ([0, 1], [0, 0]), ([0, 0], [1, 1])], ids=str
)
def test_one_label_or_nothing_flagged(agree, rows, zero_division):
    rows = np.array(rows)
    agree("confusion_matrix", *rows)
    agree("balanced_accuracy_score", *rows, warnings_too=False)
    for name in RATES:
        for average in ("binary", "micro", "macro", "weighted", None):
            agree(name, *rows, average=average, zero_division=zero_division)


@pytest.mark.parametrize("name", [*RATES, "precision_recall_fscore_support"])
def test_warnings_point_at_the_callers_line(name):
    with pytest.warns(UserWarning, match="pos_label|ill-defined") as caught:
        getattr(metrics, name)([0, 2], [0, 0], labels=[2, 5], pos_label=2, average="macro")
    assert len(caught) > 1
    assert {warning.filename for warning in caught} == {__file__}


def test_the_report_is_the_same_text(agree):
    rows = draw(POOLS["text"])
    agree("classification_report", *rows)
    agree("classification_report", *rows, digits=4, target_names=["a very long name", *"xyz"])
    agree("classification_report", *rows, sample_weight=np.arange(200) / 4)
    agree("classification_report", *draw(POOLS["boolean"]))


def test_whole_weights_give_whole_counts(agree):
    agree("confusion_matrix", *draw([0, 1, 2]), sample_weight=np.arange(200))


def test_labels_of_different_containers_match_by_value():
    y_true = pd.Series(pd.Categorical(["no", "yes", "yes"], categories=["yes", "no"]))
    assert metrics.recall_score(y_true, pl.Series(["no", "no", "yes"]), pos_label="yes") == 0.5
    assert metrics.accuracy_score([True, False], np.array([1.0, 1.0])) == 0.5


def test_counts_are_exact_past_float32(convert):
    y = np.zeros(2**24 + 4, np.int8)
    y[0] = 1
    table = metrics.confusion_matrix(convert(y), convert(y))
    assert table.tolist() == [[2**24 + 3, 0], [0, 1]]


@pytest.mark.filterwarnings("error")
def test_jax_arrays_on_the_cpu_give_results_usable_in_32_bits():
    table = metrics.confusion_matrix(jnp.array([0, 1, 1, 1]), jnp.array([0, 1, 0, 1]))
    assert isinstance(table, jax.Array)
    assert (table / table.sum()).tolist() == [[0.25, 0], [0.25, 0.5]]
    assert table.ravel()[3] + 1 == 3


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((["0", "1"], [0, 1]), {}, "y_true holds strings.*y_pred holds numbers"),
        (([0, 1, 1], [0, 1]), {}, "y_true has 3 and y_pred has 2"),
        (([0, 1], [0.2, 0.9]), {}, "continuous. y_pred"),
        (([0, 1, 2], [0, 1, 2]), {}, "multiclass but average='binary'"),
        ((["a", "b"], ["a", "b"]), {}, "pos_label=1 is not a valid label"),
        (([0, 1], [0, 1]), {"average": "mean"}, "average must be"),
        (([0, 1], [0, 1]), {"zero_division": 2}, "zero_division must be"),
    ],
)
def test_bad_input_is_refused(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        metrics.f1_score(*arguments, **options)


def test_traced_labels_are_pointed_to_the_array_forms():
    with pytest.raises(TypeError, match=r"metrics\.arrays"):
        jax.jit(metrics.accuracy_score)(jnp.zeros(2), jnp.zeros(2))


@pytest.mark.parametrize("weights", [[2**53 + 1, 0, 1], [2**52, 2**52 + 1, 1], [2**70, 1, 1]])
def test_integer_weights_are_exact_or_refused(weights):
    labels = [0, 0, 1]
    with pytest.raises(ValueError, match=r"exact only below 2\^53"):
        metrics.confusion_matrix(labels, labels, sample_weight=weights)
    largest = metrics.confusion_matrix(labels, labels, sample_weight=[2**53 - 2, 1, 2**53 - 1])
    assert largest.tolist() == [[2**53 - 1, 0], [0, 2**53 - 1]]


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [
        ([1], bool),
        ([0], np.int8),
        ([-1, 1], np.int8),
        ([1, 127], np.int8),
        ([1, 2], np.uint32),
        ([0, 2], np.uint32),
        ([1, 3, 4], np.int64),
        ([0, 1000], np.int64),
        ([2**63 - 2, 2**63 - 1], np.int64),
        ([-(2**63), 1], np.int64),
    ],
)
def test_whole_labels_are_counted_wherever_they_lie(agree, labels, dtype):
    pair = np.random.default_rng(0).choice(np.array(labels, dtype), (2, 200))
    agree("confusion_matrix", *pair)
    agree("confusion_matrix", pair[0], np.full(200, labels[0], dtype))


@pytest.mark.parametrize("labels", [[0, 1], [-1, 1], [1, 2], [False, True], [0, 2], [0, 1, 2]])
@pytest.mark.parametrize("normalize", [None, "true"])
def test_a_matrix_from_the_device_has_the_callers_precision(to_device, labels, normalize):
    pair = np.random.default_rng(0).choice(labels, (2, 200))
    expected = sklearn.metrics.confusion_matrix(*pair, normalize=normalize)
    found = metrics.confusion_matrix(*map(to_device, pair), normalize=normalize)
    assert found.dtype == (np.float32 if normalize else np.int32)
    np.testing.assert_allclose(found, expected, rtol=1e-6)

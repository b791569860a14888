import numpy as np
import pytest

from jaxtree import metrics


def draw(kind, share=0.3):
    random = np.random.default_rng(0)
    y = (random.random(200) < share).astype(int)
    scores = random.normal(size=200) + y
    kinds = {
        "distinct": scores,
        "tied": scores.round(),
        "close": 1 + scores.round(1) * 1e-13,
        "integers": (scores * 3).astype(int),
        "constant": np.ones(200),
    }
    return y, kinds[kind]


@pytest.mark.parametrize("kind", ["distinct", "tied", "close", "integers", "constant"])
def test_areas_match_scikit_learn(agree, kind, weights):
    for share in (0.3, 0.8):
        rows = draw(kind, share)
        for max_fpr in (None, 0.3):
            agree("roc_auc_score", *rows, sample_weight=weights, max_fpr=max_fpr)
        for pos_label in (0, 1):
            agree("average_precision_score", *rows, sample_weight=weights, pos_label=pos_label)


@pytest.mark.parametrize("kind", ["distinct", "tied"])
def test_curves_match_scikit_learn(agree, kind, weights):
    # Whether a point is dropped turns on exact sums, so the weights must add without rounding.
    weights = None if weights is None else np.ceil(weights * 4) / 4
    for name in ("roc_curve", "precision_recall_curve"):
        for drop in (True, False):
            agree(name, *draw(kind), sample_weight=weights, drop_intermediate=drop)


def test_text_labels(agree):
    y, scores = draw("tied")
    y = np.array(["stay", "churn"])[y]
    agree("roc_auc_score", y, scores)
    agree("roc_curve", y, scores, pos_label="churn")
    agree("average_precision_score", y, scores, pos_label="churn")


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize(
    "name", ["roc_curve", "precision_recall_curve", "roc_auc_score", "average_precision_score"]
)
def test_one_class(agree, name, label):
    agree(name, np.full(3, label), np.array([0.1, 0.5, 0.5]))


@pytest.mark.thorough_after(1)
def test_many_classes(agree, weights):
    random = np.random.default_rng(0)
    y = random.choice([2, 5, 6, 9], 200, p=[0.1, 0.2, 0.3, 0.4])
    scores = random.multinomial(8, [0.25] * 4, 200) / 8
    for average in ("micro", "macro", "weighted", None):
        agree("roc_auc_score", y, scores, multi_class="ovr", average=average, sample_weight=weights)
        agree("average_precision_score", y, scores, average=average, sample_weight=weights)
    agree("average_precision_score", y, scores, average="samples", sample_weight=weights)
    for average in ("macro", "weighted"):
        agree("roc_auc_score", y, scores, multi_class="ovo", average=average)
    for multi_class in ("ovo", "ovr"):
        options = {"multi_class": multi_class, "labels": [2, 5, 6, 9], "average": "weighted"}
        agree("roc_auc_score", np.maximum(y, 5), scores, **options)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("roc_curve", (["a", "b"], [0, 1]), "positive class is unclear"),
        ("roc_curve", ([0, 1], [0, np.nan]), "y_score contains NaN.*row 1"),
        ("roc_auc_score", ([0, 1], [[1, 0], [0, 1]]), r"\[:, 1\]"),
        ("roc_auc_score", ([0, 1, 2], np.eye(3)), "multi_class"),
        ("average_precision_score", ([0, 1, 2], [0, 1, 2]), "a column a class"),
        ("average_precision_score", ([0, 1], [0, 1, 2]), "y_true has 2 and y_score has 3"),
    ],
)
def test_bad_input_is_refused(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(metrics, name)(*arguments)

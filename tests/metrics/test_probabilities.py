import numpy as np
import pytest

from jaxtree import metrics


@pytest.mark.parametrize("pool", [[0, 1], [3, 7], ["b", "a", "c"]], ids=str)
@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-11), (np.float32, 1e-6)])
def test_losses_match_scikit_learn(agree, pool, dtype, rtol, weights):
    random = np.random.default_rng(0)
    y = random.choice(pool, 200)
    probabilities = random.dirichlet(np.ones(len(pool)), 200).astype(dtype)
    probabilities[:10] = np.eye(len(pool))[0]
    options = {"sample_weight": weights, "rtol": rtol}
    for given in [probabilities] + [probabilities[:, 1]] * (len(pool) == 2):
        for switch in (True, False):
            agree("log_loss", y, given, normalize=switch, **options)
            agree("brier_score_loss", y, given, scale_by_half=switch, **options)
        agree("brier_score_loss", y, given, pos_label=pool[0], **options)


@pytest.mark.parametrize("name", ["log_loss", "brier_score_loss"])
def test_labels_name_a_class_that_does_not_occur(agree, name):
    probabilities = np.array([[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]])
    agree(name, np.array([9, 4]), probabilities, labels=[1, 4, 9])
    agree(name, np.array([9, 4]), probabilities, labels=[9, 1, 4])
    agree(name, np.array([9, 4]), probabilities / 2, labels=[1, 4, 9])
    agree(name, np.array([0, 0]), np.array([0.2, 0.4]), labels=[0, 1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [0.5, 1.5]), "greater than 1"),
        (([0, 1], [-0.5, 0.5]), "lower than 0"),
        (([0, 1], [0.5, np.nan]), "NaN.*row 1"),
        (([0, 1], np.full((2, 3), 1 / 3)), "pass them all as labels"),
    ],
)
@pytest.mark.parametrize("name", ["log_loss", "brier_score_loss"])
def test_bad_probabilities_are_refused(convert, name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(metrics, name)(*(convert(np.array(values)) for values in arguments))

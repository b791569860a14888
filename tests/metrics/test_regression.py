import numpy as np
import pytest

from jaxtree import metrics

NAMES = ["mean_squared_error", "root_mean_squared_error", "mean_absolute_error", "r2_score"]
NAMES += ["mean_pinball_loss"]


@pytest.mark.parametrize("name", NAMES)
def test_scores_match_scikit_learn(agree, name, weights):
    y_true, y_pred = np.random.default_rng(0).normal(size=(2, 200, 3)) * [1, 5, 20]
    agree(name, y_true[:, 0], y_pred[:, :1], sample_weight=weights)
    agree(name, y_true[:, 0] + 1e9, y_pred[:, 0] + 1e9, sample_weight=weights)
    agree(name, *(abs(y[:, 2]).astype(np.uint8) for y in (y_true, y_pred)), sample_weight=weights)
    choices = ["uniform_average", "raw_values", [1, 2, 3]]
    for multioutput in choices + ["variance_weighted"] * (name == "r2_score"):
        agree(name, y_true, y_pred, sample_weight=weights, multioutput=multioutput)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-11), (np.float32, 1e-5)])
def test_blocks_of_rows_add_up(agree, name, dtype, rtol):
    y_true, noise = np.random.default_rng(0).normal(size=(2, 100_001)).astype(dtype)
    agree(name, y_true, y_true + noise / 2, rtol=rtol)


def test_pinball_loss_at_other_quantiles(agree, weights):
    y_true, y_pred = np.random.default_rng(0).normal(size=(2, 200, 3))
    for alpha in (0, 0.9, 1):
        agree("mean_pinball_loss", y_true, y_pred, alpha=alpha, sample_weight=weights)


def test_pinball_loss_refuses_a_bad_quantile_or_an_infinity_that_costs_nothing():
    with pytest.raises(ValueError, match="alpha must be a number from 0 to 1"):
        metrics.mean_pinball_loss([1], [1], alpha=90)
    with pytest.raises(ValueError, match="y_pred contains infinity"):
        metrics.mean_pinball_loss([1], [np.inf], alpha=1)


@pytest.mark.parametrize("force_finite", [True, False])
def test_r2_of_a_constant_or_single_target(agree, force_finite):
    for y_pred in ([2.0, 2.0], [2.0, 3.0]):
        agree("r2_score", np.array([2.0, 2.0]), np.array(y_pred), force_finite=force_finite)
    agree("r2_score", np.array([2.0]), np.array([3.0]), force_finite=force_finite)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_constant_whose_mean_rounds_is_still_constant(convert, dtype):
    y_true = np.full(100_003, 0.1, dtype)
    assert float(metrics.r2_score(convert(y_true), convert(y_true + 1))) == 0


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, np.nan], [1, 2]), "y_true contains NaN.*row 1"),
        (([1, 2], [np.inf, 2]), "y_pred contains infinity.*row 0"),
        (([1, 2], [1, 2, 3]), "y_true has 2 and y_pred has 3"),
        (([1, 2], [[1, 2], [3, 4]]), "numbers of outputs"),
        ((["a", "b"], [1, 2]), "y_true must hold numbers"),
    ],
)
def test_bad_input_is_refused(convert, name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(metrics, name)(*(convert(np.array(values)) for values in arguments))

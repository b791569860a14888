import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtree.kernels import nearest
from jaxtree.kernels.nearest import nearest_rows, prepare_rows
from jaxtree.kernels.tuning import ACCELERATOR, CPU

TUNINGS = [CPU, ACCELERATOR]


def brute_force(train, queries, k):
    train, queries = train.astype(np.float64), queries.astype(np.float64)
    squares = sum(
        (row - query[:, None]) ** 2 for row, query in zip(train.T, queries.T, strict=True)
    )
    indices = np.argsort(squares, axis=1, kind="stable")[:, :k]
    return np.sqrt(np.take_along_axis(squares, indices, axis=1)), indices


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual[1], expected[1])
    np.testing.assert_allclose(actual[0], expected[0], rtol=1e-15)


def make_rows(kind, count, feature_count=5):
    random = np.random.default_rng(0)
    rows = random.normal(size=(count, feature_count))
    match kind:
        case "offset":
            return rows + 1e9
        case "clusters":
            return rows * 1e-3 + random.normal(size=(4, feature_count))[np.arange(count) % 4] * 1e7
        case "nearly resolved clusters":
            return rows + 400 * (np.arange(count)[:, None] % 2)
        case "duplicates":
            return rows[random.integers(40, size=count)]
        case "grid":
            return np.round(rows) * 0.1
        case "scales":
            return rows * np.logspace(-8, 8, feature_count)
        case "outliers":
            rows[[3, -3], 0] = 1e12, -1e100
        case "far outlier":
            rows[3, 0] = 1e100
        case "last bits":
            return 1e3 * (np.arange(count)[:, None] < 40) + 1 + rows * 1e-15
        case "constant":
            return np.full_like(rows, 7.0)
    return rows


@pytest.mark.parametrize("tuning", TUNINGS)
@pytest.mark.parametrize(
    "kind",
    [
        "normal",
        "offset",
        "clusters",
        "nearly resolved clusters",
        "duplicates",
        "grid",
        "scales",
        "outliers",
        "far outlier",
        "last bits",
        "constant",
    ],
)
@pytest.mark.thorough_after(3)
def test_hard_data_matches_brute_force(kind, tuning):
    rows = make_rows(kind, 5060)
    train, queries = rows[:5000], rows[4980:]
    assert_same(nearest_rows(train, queries, 21, tuning), brute_force(train, queries, 21))


@pytest.mark.parametrize("kind", ["normal", "grid"])
@pytest.mark.parametrize(
    ("row_count", "feature_count", "k"),
    [(1, 1, 1), (7, 1, 7), (512, 2, 512), (1500, 70, 3), (3000, 3, 100)],
)
@pytest.mark.thorough_after(3)
def test_any_shape_matches_brute_force(kind, row_count, feature_count, k):
    rows = make_rows(kind, row_count + 9, feature_count).astype(np.float32)
    train, queries = rows[:row_count], rows[row_count:]
    assert_same(nearest_rows(train, queries, k, CPU), brute_force(train, queries, k))


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
@pytest.mark.parametrize("kind", ["normal", "duplicates"])
def test_squares_neither_overflow_nor_vanish(kind, scale):
    train, queries = np.split(make_rows(kind, 5020), [5000])
    distances, indices = nearest_rows(train * scale, queries * scale, 21, CPU)
    assert_same((distances / scale, indices), brute_force(train, queries, 21))


@pytest.mark.parametrize("kind", ["normal", "offset"])
def test_ordinary_data_needs_no_second_search(kind, monkeypatch):
    monkeypatch.setattr(nearest, "_search_every_row", None)
    train, queries = np.split(make_rows(kind, 5100), [5000])
    train[0] *= 1e6
    assert_same(nearest_rows(train, queries, 21, CPU), brute_force(train, queries, 21))


@pytest.mark.parametrize("query_count", [0, 2100])
@pytest.mark.thorough
def test_prepared_rows_serve_many_pieces_and_mixed_precision(query_count):
    train, queries = np.split(make_rows("normal", 300 + query_count), [300])
    train = train.astype(np.float32)
    train[:20] = train[0]
    prepared = prepare_rows(train, CPU)
    for k in (1, 5):
        assert_same(nearest_rows(prepared, queries, k, CPU), brute_force(train, queries, k))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.thorough
def test_jax_arrays_come_back_as_jax_arrays(dtype):
    rows = make_rows("grid", 330).astype(dtype)
    with jax.enable_x64(True):
        train, queries = jnp.asarray(rows[:300]), jnp.asarray(rows[300:])
    distances, indices = nearest_rows(train, queries, 5, CPU)
    assert isinstance(distances, jax.Array) and isinstance(indices, jax.Array)
    assert_same(
        (np.asarray(distances), np.asarray(indices)), brute_force(rows[:300], rows[300:], 5)
    )


def test_similar_sizes_share_compiled_code(caplog):
    rows = make_rows("normal", 500)
    nearest_rows(rows[:400], rows[400:], 5, CPU)
    with jax.log_compiles():
        nearest_rows(rows[:450], rows[450:], 3, CPU)
    assert not caplog.records


def test_impossible_requests_are_refused():
    rows = make_rows("normal", 4)
    with pytest.raises(ValueError, match="5 neighbours among 4"):
        nearest_rows(rows, rows, 5, CPU)
    with pytest.raises(ValueError, match="5 columns"):
        nearest_rows(rows, rows[:, :1], 1, CPU)

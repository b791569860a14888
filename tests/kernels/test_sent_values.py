import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtree.kernels import sent_values
from jaxtree.kernels.programs import Store, program
from tests.watching import using


@program()
def same(value):
    return value


@program(donate=("total",))
def added(total, value):
    return total + value


@pytest.fixture(autouse=True)
def accelerator(act_as_accelerator):
    act_as_accelerator()
    with using(Store()):
        yield


def arguments_seen(values):
    seen = []
    call = sent_values.SentValues().reused_by(seen.append, jax.devices()[0], ())
    for value in values:
        call(value)
    return seen


def test_a_value_stays_on_the_device_from_its_second_use():
    first, second, third = arguments_seen([np.arange(3) for _ in range(3)])
    assert isinstance(first, np.ndarray) and isinstance(second, jax.Array) and third is second


def test_large_values_and_old_ones_are_not_kept():
    large = np.zeros(sent_values.MOST_BYTES + 1, np.uint8)
    values = [large, large, *range(sent_values.MOST_VALUES + 1), 0]
    assert not any(isinstance(value, jax.Array) for value in arguments_seen(values))


def test_values_that_only_look_alike_stay_apart():
    square = np.arange(4, dtype=np.int32).reshape(2, 2)
    numbers = [0, False, 0.0, -0.0, np.nan, np.float64(0), np.int64(0), np.uint64(0), 0.1]
    for value in [*numbers, square, square.T, square.ravel()] * 3:
        for is_x64 in (True, False):
            with jax.enable_x64(is_x64):
                found, expected = same(value), jax.jit(lambda own: own)(value)
            assert jax.typeof(found) == jax.typeof(expected)
            assert np.asarray(found).tobytes() == np.asarray(expected).tobytes()


def test_writing_to_an_array_does_not_change_the_value_that_was_kept():
    spacious = np.ones(80, np.float32)
    values = spacious[-spacious.ctypes.data % 64 // 4 :][:64]  # which a CPU device would share
    assert same(values).sum() == same(values).sum() == 64
    values[:] = 2
    assert same(values).sum() == 128 and same(np.ones(64, np.float32)).sum() == 64


def test_a_kept_value_is_never_donated():
    ones = np.ones(4, np.float32)
    for _ in range(4):
        np.testing.assert_array_equal(added(ones, ones), 2 * ones)
        np.testing.assert_array_equal(added(same(ones), ones), 2 * ones)


def test_a_value_can_be_kept_inside_a_callers_jit():
    traced = jax.jit(lambda x: x + same(np.float32(2)) + same(np.float32(2)))
    assert traced(jnp.float32(1)) == 5 and same(np.float32(2)) == 2

"""Targets and predictions as checked vectors, and labels as small integer codes."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from jax import Array, lax
from jax.sharding import NamedSharding
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from jaxtree.inputs.warning import warn_caller
from jaxtree.kernels.programs import program
from jaxtree.kernels.threads import map_in_threads
from jaxtree.kernels.tuning import tuning_for

MOST_NARROW_CODES = 127
LABELS_SHOWN = 8
PIECE_ROWS = 1 << 19
PLAIN_NUMBERS = ("integer", "boolean", "floating", "mixed-integer-float")


def read_array(values: Any, name: str) -> np.ndarray | Array:
    """Any list, array, series or frame as an array of its own dtype. JAX arrays stay JAX."""
    if values is None:
        raise ValueError(f"This call requires {name} to be passed, but the target {name} is None.")
    if sparse.issparse(values):
        raise ValueError(f"{name} is a sparse matrix. Pass a dense one, from {name}.toarray().")
    if np.ma.is_masked(values):
        values = np.where(values.mask, np.array(None), values.data)
    array = read_jax_array(values, name) if isinstance(values, Array) else np.asarray(values)
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        # NumPy would turn a number or a NaN among strings into text.
        objects = np.asarray(values, object)
        array = array if pd.api.types.infer_dtype(objects, skipna=False) == "string" else objects
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}.")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def read_jax_array(array: Array, name: str) -> Array:
    """With known values, and in its devices' own memory, where programs can take it."""
    if isinstance(array, jax.core.Tracer):
        raise TypeError(
            f"{name} cannot be checked inside jax.jit or jax.vmap, where its values are unknown. "
            "Use the array-level forms there: jaxtree.metrics.arrays or jaxtree.core."
        )
    if array.sharding.memory_kind not in ("pinned_host", "unpinned_host"):
        return array
    with jax.enable_x64(True):
        return jax.device_put(array, array.sharding.with_memory_kind("device"))


def read_vector(values: Any, name: str) -> np.ndarray | Array:
    """One value a row. Gaps are left for the caller to find."""
    array = read_array(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        warn_caller(
            f"A column-vector y was passed when a 1d array was expected. {name} was flattened; "
            "pass it with shape (rows,) to avoid this warning.",
            DataConversionWarning,
        )
        with jax.enable_x64(True):
            return array.reshape(-1)
    if array.ndim != 1:
        cause = (
            "several outputs are not supported here"
            if array.ndim == 2
            else "it needs a value a row"
        )
        raise ValueError(f"{name} should be a 1d array, but has shape {array.shape}: {cause}.")
    return array


def encode_labels(y: Any, name: str = "y") -> tuple[np.ndarray, np.ndarray | Array]:
    """The sorted classes, and each row's place among them: int8 up to 127 classes, else int32.

    A JAX array's codes lie where it does, and only its classes reach the host.
    """
    is_array = isinstance(y, np.ndarray | Array)  # which narwhals is slow to rule out
    series = None if is_array else nw.from_native(y, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) and series.dtype in (nw.String, nw.Categorical, nw.Enum):
        _reject_empty(series, name)
        return _sort_classes(*_factorize_series(series), name)
    values = read_vector(y, name)
    _reject_empty(values, name)
    if not isinstance(values, Array):
        return _encode_on_host(values, name)
    with jax.enable_x64(True):
        if not is_host_memory(values):
            return _encode_on_device(values, name)
        classes, codes = _encode_on_host(np.asarray(values), name)
        return classes, jax.device_put(codes, values.sharding if values.committed else None)


def positive_index(classes: np.ndarray, pos_label: Any) -> int:
    """Where the positive class is in `classes`, or 1 (past the end) if they hold only the other."""
    labels = np.asarray(classes).tolist()
    if pos_label is None:
        if not has_usual_positive(classes):
            raise ValueError(
                f"The positive class is unclear among the labels {show_labels(classes)}. Name it "
                "with pos_label, which may be left out only for 0/1, -1/1 or boolean labels."
            )
        pos_label = 1
    index = int(find_labels([pos_label], classes)[0])
    if index >= 0:
        return index
    if len(labels) == 1 and isinstance(labels[0], str) == isinstance(pos_label, str):
        return 1
    raise ValueError(
        f"pos_label={pos_label!r} is not a valid label. It should be one of {show_labels(classes)}."
    )


def has_usual_positive(classes: np.ndarray) -> bool:
    labels = set(np.asarray(classes).tolist())
    return labels <= {0, 1} or labels <= {-1, 1}


def find_labels(wanted: Any, labels: Any) -> np.ndarray:
    """The place of each wanted label in `labels`, or -1. As in Python, 1, 1.0 and True match."""
    place = {label: index for index, label in enumerate(_hashable(labels))}
    return np.array([place.get(label, -1) for label in _hashable(wanted)], np.intp)


def with_actions(classes: np.ndarray, actions: tuple[Any, ...]) -> np.ndarray:
    """All the answers that a model may give. Objects, where numbers would otherwise become text."""
    if not actions:
        return classes
    is_text = {isinstance(label, str) for label in (classes[0], *actions)}
    is_alike = len(is_text) == 1 and classes.dtype.kind in "iufU"
    return (
        np.append(classes, actions)
        if is_alike
        else np.array([*_hashable(classes), *actions], object)
    )


def show_labels(labels: Any) -> str:
    shown = ", ".join(map(repr, _hashable(labels[:LABELS_SHOWN])))
    return f"[{shown}, ... {len(labels)} in all]" if len(labels) > LABELS_SHOWN else f"[{shown}]"


def is_host_memory(array: Array) -> bool:
    """Whether NumPy can read the array in place."""
    device, *others = array.devices()
    return array.is_fully_addressable and not others and tuning_for(device).is_scalar


def as_numbers(values: np.ndarray | Array, name: str) -> np.ndarray | Array:
    """Objects become float64, with NaN at gaps. Numeric arrays keep their dtype."""
    if isinstance(values, Array) or values.dtype.kind in "biuf":
        return values
    if values.dtype.kind != "O":
        raise ValueError(f"{name} must hold numbers, but has dtype {values.dtype}.")
    try:
        return np.where(pd.isna(values), np.nan, values).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}.") from error


def reject_non_finite(values: np.ndarray | Array, name: str) -> None:
    """Refuse NaN and infinity in an array of floats, naming the first row that holds one."""
    with jax.enable_x64(True):
        xp = values.__array_namespace__()
        if xp.isfinite(values).all():
            return
        columns = tuple(range(1, values.ndim))
        if (is_gap := xp.isnan(values).any(axis=columns)).any():
            raise _gap_error(name, int(is_gap.argmax()))
        row = int(xp.isinf(values).any(axis=columns).argmax())
    raise ValueError(f"{name} contains infinity, first in row {row}. Correct or drop those rows.")


def _hashable(labels: Any) -> list[Any]:
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "mM":
        return list(pd.Index(labels))
    return labels.tolist() if hasattr(labels, "tolist") else list(labels)


def _reject_empty(values: Any, name: str) -> None:
    if len(values) == 0:
        raise ValueError(f"{name} has no rows, while a minimum of 1 is required.")


def _gap_error(name: str, row: int) -> ValueError:
    return ValueError(
        f"{name} contains NaN or another missing value, first in row {row}. "
        "Fill or drop those rows."
    )


def _reject_fractions(values: np.ndarray | Array, name: str) -> None:
    reject_non_finite(values, name)
    is_fraction = values != values.round()
    if is_fraction.any():
        raise ValueError(
            f"Unknown label type: continuous. {name} holds fractions, first in row "
            f"{int(is_fraction.argmax())}, where class labels are expected. Use a regressor for "
            "a numeric target, or turn the values into classes."
        )


def _code_type(class_count: int) -> type:
    return np.int8 if class_count <= MOST_NARROW_CODES else np.int32


def _encode_on_host(values: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    if jnp.issubdtype(values.dtype, jnp.floating):
        _reject_fractions(values, name)
    elif values.dtype.kind in "US":
        return _sort_classes(*_factorize_fixed_width(values), name)
    elif values.dtype.kind not in "biu":
        return _sort_classes(*_factorize(values, name), name)
    ends = _for_pieces(lambda rows: (values[rows].min(), values[rows].max()), len(values))
    low, high = min(own[0] for own in ends), max(own[1] for own in ends)
    span = int(high) - int(low) + 1
    if span <= 2:
        is_high = np.empty(len(values), bool)
        _for_pieces(lambda rows: np.not_equal(values[rows], low, is_high[rows]), len(values))
        return np.unique(np.array([low, high])), is_high.view(np.int8)
    if span > MOST_NARROW_CODES:
        return _sort_classes(*_factorize(values, name), name)
    offsets = np.subtract(values, low, out=np.empty(len(values), np.int8), casting="unsafe")
    is_present = np.zeros(span, bool)
    # A sample usually shows every class, which saves a pass.
    is_present[offsets[:: len(values) // 4096 + 1]] = True
    if not is_present.all():
        is_present[offsets] = True
    classes = low + np.flatnonzero(is_present).astype(values.dtype)
    if is_present.all():
        return classes, offsets
    return classes, (np.cumsum(is_present) - 1).astype(np.int8)[offsets]


def _for_pieces[Result](function: Callable[[slice], Result], row_count: int) -> list[Result]:
    pieces = [slice(first, first + PIECE_ROWS) for first in range(0, row_count, PIECE_ROWS)]
    return map_in_threads(function, pieces, row_count) if pieces[1:] else [function(pieces[0])]


def _factorize(values: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    try:
        codes, distinct = pd.factorize(values)
    except TypeError as error:
        raise ValueError(f"Unknown label type: each row of {name} must be one label.") from error
    return np.asarray(distinct, values.dtype), codes


def _factorize_fixed_width(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Arrow hashes the bytes in place, where pandas would make an object of every row."""
    buffer = pa.py_buffer(np.ascontiguousarray(values).view(np.uint8))
    raw = pa.Array.from_buffers(pa.binary(values.itemsize), len(values), [None, buffer])
    encoded = raw.dictionary_encode()
    distinct = np.frombuffer(encoded.dictionary.buffers()[1], values.dtype, len(encoded.dictionary))
    return distinct, encoded.indices.to_numpy()


def _factorize_series(series: nw.Series[Any]) -> tuple[np.ndarray, np.ndarray]:
    column = series.to_native()
    if not isinstance(column, pd.Series):
        column = series.to_arrow()
        is_text = series.dtype == nw.String
        column = pd.arrays.ArrowExtensionArray(column) if is_text else column.to_pandas()
    codes, distinct = pd.factorize(column)
    return np.asarray(distinct), codes


def _sort_classes(
    distinct: np.ndarray, codes: np.ndarray, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """From labels in any order, and codes that are -1 at gaps."""
    if codes.min() < 0:
        raise _gap_error(name, int(codes.argmin()))
    inferred = pd.api.types.infer_dtype(distinct)
    if inferred in ("floating", "mixed-integer-float", "decimal"):
        numbers = distinct.astype(np.float64)
        if not (np.isfinite(numbers) & (numbers == numbers.round())).all():
            _reject_fractions(numbers[codes], name)
    if distinct.dtype == object and inferred in PLAIN_NUMBERS:  # scikit-learn cannot score objects
        plain = np.array(distinct.tolist())
        distinct = plain if plain.tolist() == distinct.tolist() else distinct
    try:
        order = np.argsort(distinct)
    except TypeError as error:
        kinds = " and ".join(sorted({type(label).__name__ for label in distinct}))
        raise ValueError(
            f"Unknown label type: {name} mixes {kinds}. Convert the labels to one type."
        ) from error
    return distinct[order], np.argsort(order).astype(_code_type(len(order)))[codes]


def _encode_on_device(values: Array, name: str) -> tuple[np.ndarray, Array]:
    if jnp.issubdtype(values.dtype, jnp.floating):
        _reject_fractions(values, name)
    found, codes = _peel_classes(values)
    smallest, count, is_complete = jax.device_get(found)
    if is_complete:
        return smallest[:count], codes
    # Sorting needs the labels side by side.
    together = values
    if isinstance(values.sharding, NamedSharding):
        together = jax.device_put(values, NamedSharding(values.sharding.mesh, jax.P()))
    classes = jnp.unique(together)
    codes = jnp.searchsorted(classes, together).astype(jnp.int32)
    return np.asarray(classes), jax.device_put(codes, values.sharding)


@program()
def _peel_classes(values: Array) -> tuple[tuple[Array, Array, Array], Array]:
    """Find the classes from the smallest up, a pass each: no sort, and rows stay where they lie."""
    low, high = values.min(), values.max()

    def add_next(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        classes, count, codes = state
        is_above = values > classes[count - 1]
        following = jnp.where(is_above, values, high).min()
        return classes.at[count].set(following), count + 1, codes + is_above

    classes, count, codes = lax.while_loop(
        lambda state: (state[0][state[1] - 1] < high) & (state[1] < MOST_NARROW_CODES),
        add_next,
        (jnp.full(MOST_NARROW_CODES, low), jnp.int32(1), jnp.zeros_like(values, jnp.int8)),
    )
    return (classes, count, classes[count - 1] == high), codes

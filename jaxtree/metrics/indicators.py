"""Multilabel targets as checked boolean matrices, [rows, labels]."""

from operator import length_hint
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from jaxtree.inputs.labels import as_numbers, read_array, reject_non_finite
from jaxtree.kernels.blocks import AnyArray
from jaxtree.metrics.location import Location, evaluate
from jaxtree.metrics.rates import namespace

type Target = ArrayLike | sparse.sparray | sparse.spmatrix
type Indicators = AnyArray | sparse.csr_array


def is_matrix(values: object) -> bool:
    """Whether there are several columns, judged without reading the rows."""
    if isinstance(values, list | tuple):
        first = values[0] if values else None
        return len(first) > 1 if isinstance(first, list | tuple) else _width(first, 1) > 1
    return _width(values, 2) > 1


def reject_matrix(values: object, name: str) -> None:
    if is_matrix(values):
        raise ValueError(
            f"{name} should be a 1d array, but has several columns: multilabel and multioutput "
            "targets are not supported here. Score one column at a time, or use a metric that "
            "takes them, such as multilabel_confusion_matrix."
        )


def read_indicators(values: Target, name: str, location: Location) -> AnyArray:
    """True where a row has a label. The matrix may hold booleans, 0/1 or -1/1."""
    if sparse.issparse(values):
        return location.put(read_sparse_indicators(values, name).toarray())
    if isinstance(values, list | tuple) and len(set(map(length_hint, values))) > 1:
        raise ValueError(
            f"The rows of {name} differ in length. Turn lists of labels into an indicator matrix "
            "with scikit-learn's MultiLabelBinarizer."
        )
    matrix = read_array(values, name)
    _require_rows(matrix.shape, name)
    try:
        matrix = location.put(as_numbers(matrix, name))
    except ValueError as error:
        raise _not_indicators(name, "labels that are not numbers") from error
    if matrix.dtype == bool:
        return matrix
    is_on, is_zero_or_one = evaluate(_find_ones, matrix)
    if not is_zero_or_one and not (abs(matrix) == 1).all():
        reject_non_finite(matrix, name)
        raise _not_indicators(name, _describe_strays(np.asarray(matrix)))
    return is_on


def read_sparse_indicators(values: Target, name: str) -> sparse.csr_array:
    """`read_indicators` for a sparse matrix, which stays sparse and stores no zeros."""
    matrix = sparse.csr_array(values)
    _require_rows(matrix.shape, name)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    is_on, is_zero_or_one = _find_ones(matrix.data)
    if not is_zero_or_one:
        raise _not_indicators(name, _describe_strays(matrix.data))
    # Dropping zeros writes to the indices, which are still the caller's.
    has_zeros = not is_on.all()
    found = sparse.csr_array((is_on, matrix.indices, matrix.indptr), matrix.shape, copy=has_zeros)
    if has_zeros:
        found.eliminate_zeros()
    return found


def _width(values: object, axis_count: int) -> int:
    shape: tuple[int, ...] = getattr(values, "shape", ())
    return shape[-1] if len(shape) == axis_count else 0


def _require_rows(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2 or shape[0] == 0:
        raise ValueError(
            f"{name} has shape {shape}, where [rows, labels] is expected, with at least one row."
        )


def _find_ones(values: AnyArray) -> tuple[AnyArray, Any]:
    """Where the ones are, and whether all the rest is zero."""
    xp, is_on = namespace(values), values == 1
    return is_on, xp.count_nonzero(is_on) == xp.count_nonzero(values != 0)


def _describe_strays(values: np.ndarray) -> str:
    strays = values[(values != 0) & (values != 1)]
    return f"values such as {strays[0]}"


def _not_indicators(name: str, found: str) -> ValueError:
    return ValueError(
        f"{name} has several columns, so it must be a multilabel indicator matrix of 0 and 1, but "
        f"it holds {found}. Multiclass-multioutput and continuous-multioutput targets are not "
        "supported: score one column at a time, or turn probabilities into 0 and 1."
    )

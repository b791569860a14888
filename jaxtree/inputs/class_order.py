"""The order that a target declares for its classes."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from jaxtree.inputs.labels import find_labels


def declared_order(y: object, classes: np.ndarray) -> np.ndarray | None:
    """Places in `classes`, in the order that the target declares, if it does."""
    if (target := as_ordered(y)) is None:
        return None
    places = find_labels(classes, target.categories.to_numpy())
    return places[places >= 0].astype(np.int64)


def as_ordered(y: Any) -> pd.Categorical | None:
    """`y`, if it is an ordered pandas or Arrow category or a Polars enum."""
    if isinstance(y, np.ndarray):  # which narwhals is slow to rule out
        return None
    column = nw.from_native(y, allow_series=True, eager_only=True, pass_through=True)
    if isinstance(column, nw.DataFrame) and column.shape[1] == 1:
        column = column[:, 0]
    if isinstance(column, nw.Series) and column.dtype in (nw.Categorical, nw.Enum):
        y = column.to_native() if column.implementation.is_pandas() else column.to_arrow()
    if isinstance(getattr(y, "dtype", None), pd.ArrowDtype):
        y = pa.array(y)
    if isinstance(y, pa.Array | pa.ChunkedArray) and pa.types.is_dictionary(y.type):
        y = y.to_pandas()
    return pd.Categorical(y) if getattr(getattr(y, "dtype", None), "ordered", False) else None

"""The short cuts for plain numbers read every cell as the whole procedure does."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from jaxtree.cli import spellings


@pytest.mark.parametrize("mark", ".,")
def test_short_cuts_change_no_reading(mark):
    random, parts = np.random.default_rng(0), [*"-+.,e( )_'", "1", "0", "23", "456", "inf", "nan"]
    texts = ["".join(random.choice(parts, random.integers(1, 6))) for _ in range(20_000)]
    cells, whole = duckdb.from_arrow(pa.table({"cell": texts})), spellings._respelt("cell", mark)
    assert len(cells.filter(f"isfinite(TRY_CAST({whole} AS DOUBLE))")) > 1000
    differs = (
        f"{spellings.as_digits('cell', mark)} IS DISTINCT FROM {whole} OR "
        f"{spellings.as_number('cell', mark)} IS DISTINCT FROM TRY_CAST({whole} AS DOUBLE)"
    )
    assert cells.filter(differs).fetchall() == []

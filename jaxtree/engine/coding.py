"""A table as codes on its devices."""

from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxtree.engine.binning import bin_table, wide_bins
from jaxtree.engine.code_book import CodeBook
from jaxtree.engine.loading import Loader
from jaxtree.engine.pieces import map_pieces
from jaxtree.engine.placement import (
    Placement,
    together,
)
from jaxtree.engine.ranking import rank_table
from jaxtree.inputs.tables import Piece, Table, find_gaps
from jaxtree.kernels.blocks import bucket, round_up

MOST_ROWS_ALWAYS_SORTED = 4096  # so small tables share one compiled program


class Survey(NamedTuple):
    """What one pass over the table found, on all processes together."""

    has_gaps: np.ndarray  # by column
    wide: list[int]  # the columns that float64 cannot hold
    dtype: np.dtype


class CodedTable(NamedTuple):
    codes: Array  # [columns, slots]
    book: CodeBook
    numeric_codes: int
    level_codes: int
    top_codes: np.ndarray  # by column; an upper bound


def survey_table(table: Table, placement: Placement) -> Survey:
    def check(start: int, piece: Piece) -> tuple[np.ndarray, list[int]]:
        return find_gaps(piece, start, table.schema), list(piece.remainders)

    found = together(placement.mesh, lambda: map_pieces(check, table, table.spans()))
    has_gaps = np.any([gaps for gaps, _ in found], axis=0)
    own = Survey(has_gaps, [index for _, wide in found for index in wide], table.dtype)
    gaps, wide, dtypes = zip(*placement.gather(own), strict=True)
    return Survey(np.any(gaps, axis=0), sorted(set().union(*wide)), np.result_type(*dtypes))


def code_table(
    table: Table, placement: Placement, survey: Survey, max_bins: int | None
) -> CodedTable:
    level_count = max(
        (len(f.levels) for f in table.schema.features if f.kind == "category"), default=-1
    )
    level_codes = 0 if level_count < 0 else bucket(level_count + 1, 4)
    wide = {index: wide_bins(table, placement, index, max_bins) for index in survey.wide}
    loader = Loader(table, placement, survey.dtype, wide)
    if max_bins is None:
        codes, book, top_codes = rank_table(loader)
    else:
        codes, book, top_codes = bin_table(
            loader, max_bins, code_type(max(max_bins + 1, level_codes))
        )
    top_codes[list(wide)] = [len(bins.upper) for bins in wide.values()]
    top_code = int(top_codes[~table.schema.is_categorical].max(initial=0))
    numeric_codes = min(
        bucket(top_code + 1, 4), round_up(top_code + 1, 8) if top_code < 32 else 2**31
    )
    if max_bins is None and (top_code > 255 or placement.slot_count <= MOST_ROWS_ALWAYS_SORTED):
        numeric_codes = placement.slot_count + 1
    elif max_bins is None:
        codes = codes.astype(code_type(max(numeric_codes, level_codes)))
    if isinstance(codes, np.ndarray):
        blocks = np.split(codes, len(placement.shares), axis=1)
        codes = placement.join(jax.device_put(blocks, [share.device for share in placement.shares]))
    return CodedTable(codes, book, numeric_codes, level_codes, top_codes)


def code_type(code_count: int) -> np.dtype:
    return np.dtype(
        np.uint8 if code_count <= 256 else np.uint16 if code_count <= 65536 else np.int32
    )

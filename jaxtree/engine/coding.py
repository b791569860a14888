"""A dataset as codes on its devices."""

from typing import NamedTuple

import numpy as np
from jax import Array
from jax.sharding import Mesh

from jaxtree.core.criteria import Criterion
from jaxtree.core.growth.problem import Targets
from jaxtree.core.growth.quantiles import target_ranks
from jaxtree.engine.binning import bin_table, sample_bytes, wide_bins
from jaxtree.engine.code_book import CodeBook
from jaxtree.engine.dataset import Dataset, survey_table
from jaxtree.engine.loading import Loader, checks_on_arrival, loading_bytes
from jaxtree.engine.placement import EVERYWHERE, Placement, on_mesh
from jaxtree.engine.ranking import rank_table
from jaxtree.inputs.memory import require_memory
from jaxtree.inputs.outputs import most_classes
from jaxtree.inputs.schema import Schema, with_gaps
from jaxtree.kernels.blocks import bucket, round_up
from jaxtree.kernels.coding import code_type
from jaxtree.kernels.programs import program
from jaxtree.kernels.tuning import Tuning

FEWEST_CHECKED_BYTES = 1 << 22  # asking for the free memory would slow a small fit
ADVICE = "Lower max_depth or max_bins, use fewer rows or columns, or spread the rows with mesh=."


class Coded(NamedTuple):
    codes: Array  # [columns, slots]
    targets: Targets
    placement: Placement
    book: CodeBook
    schema: Schema
    numeric_codes: int  # numeric columns' codes lie below this
    category_codes: int  # likewise for categorical columns; 0 when there are none
    top_codes: np.ndarray  # by column; an upper bound

    def ready_for(self, criterion: Criterion) -> "Coded":
        """With the targets' ranks, if it needs them."""
        if not criterion.single.is_ranked or self.targets.rank is not None:
            return self
        rank = _ranks(self.targets.y, tuning=self.placement.tuning, mesh=self.placement.mesh)
        return self._replace(targets=self.targets._replace(rank=rank))


def code_dataset(dataset: Dataset, max_bins: int | None) -> Coded:
    """Ranks for exact search, where `max_bins` is None, and otherwise bins. Code 0 is a gap."""
    table, placement = dataset.table, dataset.placement
    sizes = [len(f.levels) + 1 for f in table.schema.features if f.kind == "category"]
    category_codes = bucket(max(sizes), 4, finely_above=256) if sizes else 0
    dtype = code_type(max(max_bins + 1, category_codes)) if max_bins else np.dtype(np.int32)
    _require_room(dataset, max_bins, dtype)
    survey = survey_table(table, placement.mesh, first_row_only=checks_on_arrival(table, placement))
    wide = {index: wide_bins(table, placement, index, max_bins) for index in survey.wide}
    loader = Loader(table, placement, survey.dtype, wide)
    codes, book, top_codes, has_gaps = (
        rank_table(loader) if max_bins is None else bin_table(loader, max_bins, dtype)
    )
    top_codes[list(wide)] = [len(bins.upper) for bins in wide.values()]
    top = int(top_codes[~table.schema.is_categorical].max(initial=0))
    numeric_codes = min(bucket(top + 1, 4), round_up(top + 1, 8) if top < 32 else 2**31)
    is_small = placement.slot_count <= placement.tuning.always_sorted_rows
    if max_bins is None and (top > 255 or is_small):
        numeric_codes = placement.slot_count + 1
    elif max_bins is None:
        codes = codes.astype(code_type(max(numeric_codes, category_codes)))
    if isinstance(codes, np.ndarray):
        codes = placement.join(np.split(codes, len(placement.shares), axis=1))
    y_type = np.float64 if dataset.classes is None else code_type(most_classes(dataset.classes))
    weights = None if dataset.weights is None else placement.place(dataset.weights, np.float64)
    return Coded(
        codes=codes,
        targets=Targets(placement.place(dataset.y, y_type), weights),
        placement=placement,
        book=book,
        schema=with_gaps(table.schema, survey.has_gaps | has_gaps),
        numeric_codes=numeric_codes,
        category_codes=category_codes,
        top_codes=top_codes,
    )


@program()
def _ranks(y: Array, *, tuning: Tuning, mesh: Mesh | None) -> Array:
    return on_mesh(mesh, lambda y: target_ranks(y, tuning), EVERYWHERE, EVERYWHERE)(y)


def _require_room(dataset: Dataset, max_bins: int | None, dtype: np.dtype) -> None:
    table, placement = dataset.table, dataset.placement
    # Exact search holds the values and their sorted copy, and sorts one column at a time.
    cell_bytes = dtype.itemsize if max_bins else 8 + 3 * table.dtype.itemsize
    needed = placement.capacity * (table.column_count * cell_bytes + (24 if max_bins else 64))
    job = f"Coding {placement.row_count:,} rows of {table.column_count:,} columns"
    needed += loading_bytes(table, placement) + (sample_bytes(table, placement) if max_bins else 0)
    if needed > FEWEST_CHECKED_BYTES:
        require_memory(needed, job, ADVICE, placement.free_bytes())

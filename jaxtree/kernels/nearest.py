"""Exact Euclidean nearest neighbours by brute force, in tiles.

A float32 matrix product shortlists rows, float64 differences rank them, and a bound on the
product's rounding proves that no row left out is as near. Queries without that proof (many ties,
tight clusters far apart) are measured against every row in float64.

Both searches keep only the best value of each block of consecutive rows at first: the n best rows
lie in the n best blocks.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Float32, Float64, Int32

from jaxtree.kernels.blocks import (
    AnyArray,
    bucket,
    for_blocks,
    positions,
    put_window,
    round_up,
    take,
    window,
)
from jaxtree.kernels.ordering import magnitude_bits, power_of_two
from jaxtree.kernels.programs import MEDIUM, program
from jaxtree.kernels.threads import in_threads
from jaxtree.kernels.tuning import Tuning

# Centred rows are scaled to below 2^30, so that with queries below 2^50 every float32 score is
# finite and above the score of padding.
ROW_EXPONENT = 30
LARGEST_QUERY = 2.0**50
PADDING_SCORE = -(2.0**120)
# Differences are scaled to about 2^480 at most, so that neither end of their squares is lost.
DIFFERENCE_EXPONENT = 480


class PreparedRows(NamedTuple):
    """Training rows on the device, ready for any queries and any `k`."""

    rows: Float[Array, "capacity features"]  # as given; zeros from `row_count` on
    row_count: int
    centre: Float64[Array, " features"]
    spread: Float64[Array, ""]  # the largest difference from the centre
    # Centred, scaled rows with a last feature of -|row|^2 / 2, in two layouts. Within a tile, the
    # first rows of all blocks come first, so that block maxima are elementwise.
    blocks: Float32[Array, "blocks features+1 block_size"]
    tiles: Float32[Array, "tiles features+1 tile_size"]


def prepare_rows(train: AnyArray, tuning: Tuning) -> PreparedRows:
    """Upload and arrange finite float32 or float64 rows, to pass to `nearest_rows` many times."""
    count = len(train)
    tile_size = tuning.nearest_tiling[0]
    capacity = bucket(count, smallest=512)
    with jax.enable_x64(True):
        prepared = _prepare(_pad(train, capacity), count, tile_size=min(tile_size, capacity))
    return prepared._replace(row_count=count)


def nearest_rows(
    train: AnyArray | PreparedRows, queries: AnyArray, k: int, tuning: Tuning
) -> tuple[AnyArray, AnyArray]:
    """The float64 distances and int32 indices of each query's `k` nearest rows, nearest first.

    `train` is an array or `PreparedRows`; all values must be finite. Results are NumPy or JAX
    arrays as `queries` is. Squared distances are summed in float64 in column order, and equal ones
    go to the lowest index. The search waits on the device, so it cannot run inside `jit`.
    """
    if not isinstance(train, PreparedRows):
        train = prepare_rows(train, tuning)
    if not 1 <= k <= train.row_count:
        raise ValueError(f"Cannot find {k} neighbours among {train.row_count} training rows.")
    if queries.shape[1:] != train.rows.shape[1:]:
        raise ValueError(
            f"Queries of shape {queries.shape} do not match training rows with "
            f"{train.rows.shape[1]} columns."
        )
    with jax.enable_x64(True):
        distances, indices, proven = _in_pieces(_search_shortlist, train, queries, k, tuning)
        if (doubtful := np.flatnonzero(~np.asarray(proven))).size:
            # Repeating the last one gives JAX arrays a few shapes to compile for.
            if isinstance(queries, Array):
                padding = bucket(doubtful.size, smallest=16) - doubtful.size
                doubtful = np.pad(doubtful, (0, padding), mode="edge")
            exact = _in_pieces(_search_every_row, train, queries[doubtful], k, tuning)
            distances = _replace_rows(distances, doubtful, exact[0])
            indices = _replace_rows(indices, doubtful, exact[1])
        return distances[:, :k], indices[:, :k]


def _pad(rows: AnyArray, capacity: int) -> AnyArray:
    if len(rows) == capacity:
        return rows
    return rows.__array_namespace__().pad(rows, ((0, capacity - len(rows)), (0, 0)))


def _replace_rows(table: AnyArray, rows: np.ndarray, values: AnyArray) -> AnyArray:
    if isinstance(table, Array):
        return table.at[rows].set(values)
    table[rows] = values
    return table


def _in_pieces(
    search: Callable, train: PreparedRows, queries: AnyArray, k: int, tuning: Tuning
) -> list[AnyArray]:
    """Run `search` over pieces of one size, so that the number of queries compiles nothing."""
    _, most_queries, piece_size, most_cells = tuning.nearest_tiling
    block_count, depth, block_size = train.blocks.shape
    capacity = len(train.rows)
    # The spare rows leave room for the proof, and let neighbouring values of k share code.
    width = min(round_up(k + 3 + k // 32, 8), capacity)
    cells = max(block_count, train.tiles.shape[2], min(width * block_size, capacity) * depth)
    tile = min(most_queries, max(capacity // 4, 128), max(most_cells // cells, 1))
    tile = 1 << (tile.bit_length() - 1)
    numbers = queries.__array_namespace__()

    def run(first: int) -> list[AnyArray]:
        piece = queries[first : first + piece_size]
        found = _over_tiles(
            train, _pad(piece, piece_size), len(piece), k, search=search, width=width, tile=tile
        )
        return [numbers.asarray(part)[: len(piece)] for part in found]

    firsts = range(0, max(len(queries), 1), piece_size)
    # XLA selects and gathers on one core.
    pieces = list(in_threads(run, firsts, len(firsts) if tuning.is_scalar else 1))
    return [numbers.concatenate(parts) for parts in zip(*pieces, strict=True)]


@program(MEDIUM)
def _prepare(rows: Array, count: Any, *, tile_size: int) -> PreparedRows:
    capacity, feature_count = rows.shape
    # Rounding grows with the distance from the centre, and a median is not dragged off by outliers.
    sample = rows[jnp.arange(63) * count // 63]
    centre = jnp.sort(sample, axis=0)[31].astype(jnp.float64)
    is_real = positions(0, capacity)[:, None] < count
    centred = jnp.where(is_real, rows - centre, 0)
    spread = jnp.abs(centred).max()
    scaled = centred * _scale(spread, ROW_EXPONENT)
    offset = jnp.where(is_real, -0.5 * (scaled**2).sum(axis=1, keepdims=True), PADDING_SCORE)
    # Fused into the transposes, this would be worked out twice and out of memory order.
    extended = lax.optimization_barrier(jnp.hstack([scaled, offset]).astype(jnp.float32))
    # Larger blocks leave fewer maxima to choose among, but more rows to score a second time.
    block_size = min(1 << (capacity.bit_length() // 2 - 4), 128)
    blocks = extended.reshape(-1, block_size, feature_count + 1).transpose(0, 2, 1)
    tiles = jax.vmap(_interleave, (0, None))(
        extended.reshape(-1, tile_size, feature_count + 1), block_size
    )
    return PreparedRows(rows, count, centre, spread, blocks, tiles)


def _interleave(rows: Array, block_size: int) -> Array:
    """[rows, features] -> [features, rows], with the first row of every block first."""
    return rows.reshape(-1, block_size, rows.shape[1]).T.reshape(rows.shape[::-1])


def _scale(size: Array, exponent: int) -> Array:
    """The power of two that brings `size` just below 2^exponent. Multiplying by it is exact."""
    return power_of_two(jnp.clip(1022 + exponent - (magnitude_bits(size) >> 52), -1022, 1022))


@program(MEDIUM)
def _over_tiles(
    train: PreparedRows,
    queries: Array,
    count: Array,
    k: Array,
    *,
    search: Callable,
    width: int,
    tile: int,
) -> tuple[Array, Array, Array]:
    def search_tile(first: Array, found: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        some = window(queries, first, tile).astype(jnp.float64)
        return put_window(found, first, search(train, some, k, width))

    shape = (len(queries), width)
    found = (jnp.zeros(shape, jnp.float64), jnp.zeros(shape, jnp.int32), jnp.zeros(shape[0], bool))
    return for_blocks(count, tile, search_tile, found)


def _search_shortlist(
    train: PreparedRows, queries: Float64[Array, "queries features"], k: Array, width: int
) -> tuple[Array, Array, Array]:
    """Distances and indices of `width` near rows, and whether the first `k` are proven nearest."""
    scale = _scale(train.spread, ROW_EXPONENT)
    scaled = (queries - train.centre) * scale
    extended = jnp.pad(scaled.astype(jnp.float32), ((0, 0), (0, 1)), constant_values=1)
    candidates, cutoff = _shortlist(train, extended, width)
    distances, indices = _rank(train, queries, candidates)

    # A row's score is query.row - |row|^2 / 2 = (|query|^2 - distance^2) / 2. A row as near as the
    # k-th is no longer than |query| + that distance, which bounds the rounding of its score
    # (Higham 2002, section 3.1) whatever outliers the table holds. The bound is doubled, and its
    # last term covers underflow.
    length = jnp.linalg.norm(scaled, axis=1)
    radius = distances[:, k - 1] * scale
    reach = length + radius
    error = (queries.shape[1] + 4) * (2.0**-23 * reach * (length + reach / 2) + 2.0**-120)
    lowest_score = (length**2 - radius**2) / 2 - error
    is_in_range = (length < LARGEST_QUERY) & jnp.isfinite(train.spread)
    is_complete = (lowest_score > cutoff) | (train.row_count <= width)
    return distances, indices, is_in_range & is_complete


def _shortlist(train: PreparedRows, queries: Array, width: int) -> tuple[Array, Array]:
    """The `width` best-scoring rows of each query, and a score that no other row exceeds."""
    block_count, _, block_size = train.blocks.shape
    # A GPU's default precision is TF32, which the error bound does not allow for.
    product = partial(jnp.einsum, precision=lax.Precision.HIGHEST)
    if block_size == 1 or 4 * width > block_count:
        scores = product("qf,bfr->qbr", queries, train.blocks).reshape(len(queries), -1)
        best, rows = lax.top_k(scores, width)
        return rows, best.min(axis=1)

    maxima = _block_maxima(
        train, lambda tile: product("qf,fr->qr", queries, train.tiles[tile]), PADDING_SCORE
    )
    best_maxima, blocks = lax.top_k(maxima, width)
    members = take(train.blocks, blocks)
    scores = _sum_in_order(lambda f: members[:, :, f] * queries[:, f, None, None], queries.shape[1])
    best, places = lax.top_k(scores.reshape(len(queries), -1), width)
    rows = jnp.take_along_axis(blocks, places // block_size, axis=1) * block_size
    return rows + places % block_size, jnp.maximum(best.min(axis=1), best_maxima.min(axis=1))


def _block_maxima(train: PreparedRows, score: Callable[[Array], Array], lowest: float) -> Array:
    """[queries, blocks], where `score(tile)` scores a tile's rows in interleaved order."""
    block_count, _, block_size = train.blocks.shape
    tile_size = train.tiles.shape[2]

    def add_tile(first: Array, maxima: Array) -> Array:
        scores = score(first // tile_size)
        best = scores.reshape(len(scores), block_size, -1).max(axis=1)
        return lax.dynamic_update_slice_in_dim(maxima, best, first // block_size, axis=1)

    scores = jax.eval_shape(score, jnp.int32(0))
    maxima = jnp.full((scores.shape[0], block_count), lowest, scores.dtype)
    return for_blocks(train.row_count, tile_size, add_tile, maxima)


def _search_every_row(
    train: PreparedRows, queries: Float64[Array, "queries features"], k: Array, width: int
) -> tuple[Array, Array, Array]:
    """As `_search_shortlist`, from float64 differences alone, which need no proof."""
    block_count, _, block_size = train.blocks.shape
    tile_size = train.tiles.shape[2]
    scale = _difference_scale(train, queries)

    def closeness(tile: Array) -> Array:
        first = tile * tile_size
        columns = _interleave(window(train.rows, first, tile_size), block_size)
        rows = _interleave(positions(first, tile_size)[:, None], block_size)
        squares = _squared_distances(queries, lambda f: columns[f], scale)
        return -jnp.where(rows < train.row_count, squares, jnp.inf)

    # Blocks and rows stay in index order throughout, which settles ties.
    blocks = _smallest(-_block_maxima(train, closeness, -jnp.inf), min(width, block_count))
    rows = (blocks[:, :, None] * block_size + positions(0, block_size)).reshape(len(queries), -1)
    places = _smallest(_measure(train, queries, rows, scale), width)
    distances, indices = _rank(train, queries, jnp.take_along_axis(rows, places, axis=1))
    return distances, indices, jnp.ones(len(queries), bool)


def _smallest(values: Float64[Array, "queries items"], count: int) -> Int32[Array, "queries count"]:
    """Ascending positions of the `count` smallest non-negative values; ties go to the first.

    Only float32 has a fast `top_k`, so this selects on three 21-bit digits in turn.
    """
    bits = magnitude_bits(jnp.abs(values))
    verdict = jnp.zeros(values.shape, jnp.float32)  # 1 is chosen, -1 is out, 0 is still open
    for shift in (42, 21, 0):
        digit = ((bits >> shift) & ((1 << 21) - 1)).astype(jnp.float32)
        key = jnp.where(verdict == 0, -1 - digit, verdict * 2.0**22)
        best, places = lax.top_k(key, count)
        verdict = jnp.sign(key - best.min(axis=1, keepdims=True))
    return jnp.sort(places, axis=1)


def _rank(train: PreparedRows, queries: Array, rows: Array) -> tuple[Array, Array]:
    """The distances and indices of each query's distinct `rows`, in that order of precedence."""
    scale = _difference_scale(train, queries)
    squares = _measure(train, queries, rows, scale)
    if rows.shape[1] > 64:
        squares, rows = lax.sort((squares, rows), num_keys=2)
    else:
        # Comparing all pairs of so few is faster than XLA's sort.
        mine, other = squares[:, None, :], squares[:, :, None]
        is_behind = (other < mine) | ((other == mine) & (rows[:, :, None] < rows[:, None, :]))
        place = (positions(0, len(rows))[:, None], is_behind.sum(axis=1, dtype=jnp.int32))
        squares, rows = squares.at[place].set(squares), rows.at[place].set(rows)
    return jnp.sqrt(squares) / scale, rows


def _difference_scale(train: PreparedRows, queries: Array) -> Float64[Array, "queries 1"]:
    size = jnp.abs(queries - train.centre).max(axis=1, keepdims=True)
    return _scale(jnp.maximum(size, train.spread), DIFFERENCE_EXPONENT)


def _measure(train: PreparedRows, queries: Array, rows: Array, scale: Array) -> Array:
    """Scaled squared distances from each query to its own `rows`; infinite for padding."""
    values = take(train.rows, rows)
    squares = _squared_distances(queries, lambda f: values[:, :, f], scale)
    return jnp.where(rows < train.row_count, squares, jnp.inf)


def _squared_distances(
    queries: Array, column: Callable[[Array | int], Array], scale: Array
) -> Array:
    def square(feature: Array | int) -> Array:
        value = ((column(feature) - queries[:, feature, None]) * scale) ** 2
        # The choice stops a fused multiply-add, whose rounding would vary with the device and
        # break the tie between differences (a, b) and (b, a).
        return jnp.where(value < 2.0**1000, value, 2.0**1000)

    return _sum_in_order(square, queries.shape[1])


def _sum_in_order(term: Callable[[Array | int], Array], count: int) -> Array:
    """Unlike a reduction, this rounds the same way for every shape, and fuses with its terms."""
    return lax.fori_loop(1, count, lambda index, total: total + term(index), term(0), unroll=32)

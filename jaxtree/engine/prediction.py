"""Sending a table's rows down a fitted tree, or several, a piece at a time."""

import functools
import threading
import weakref
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxtree.core.routing import Routes, routes_of
from jaxtree.core.tree import Tree
from jaxtree.engine.pieces import Span, map_pieces, padded_block
from jaxtree.engine.subtrees import node_bucket
from jaxtree.engine.walking import walk_piece
from jaxtree.inputs.features import match_table
from jaxtree.inputs.schema import Feature, Schema, default_names
from jaxtree.inputs.sources import open_source
from jaxtree.inputs.tables import Piece, Table, find_gaps
from jaxtree.kernels.blocks import (
    AnyArray,
    padded,
    power_below,
    take,
)
from jaxtree.kernels.devices import (
    committed_to,
    default_device,
    host_device,
    is_one_device,
    is_still_kept,
    kept_on,
    without_context_mesh,
)
from jaxtree.kernels.ordering import bits_at_or_below
from jaxtree.kernels.programs import program
from jaxtree.kernels.threads import core_count
from jaxtree.kernels.tuning import Tuning, tuning_for

SMALL_PIECES = (8, 1024)  # rows
MOST_ROWS_IN_NUMPY = 1 << 18  # a JAX array of each new length would need a program of its own
FEWEST_CELLS_WORTH_UPLOADING = 1 << 22

ByNode = Callable[[Tree], np.ndarray]  # [nodes, channels]
OnGaps = Callable[[int, Piece, np.ndarray], None]
Then = Callable[[AnyArray], AnyArray]


class Grove:
    """Trees on the same columns."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self.trees = trees


# What each tree or grove has on a device.
_uploads = weakref.WeakKeyDictionary[Tree | Grove, dict[object, object]]()


def find_leaves(
    tree: Tree | Grove, table: Table, on_gaps: OnGaps | None = None, then: Then | None = None
) -> AnyArray:
    """Each row's leaf, or [rows, trees] for a grove. JAX results lie like the rows.

    `on_gaps` gets the first row, the piece and `find_gaps` of it, for each piece that has any.
    `then` makes another result from the leaves, while an accelerator is still finding them.
    """
    if isinstance(tree, Tree) and tree.has_coded_thresholds:
        raise ValueError(
            "This tree's thresholds are codes, so it cannot route values. Pass it to "
            "jaxtree.core.apply, or make it a model with jaxtree.from_core."
        )
    return _walk(tree, table, on_gaps=on_gaps, then=then)


def leaves_of_numbers(tree: Tree, X: object) -> AnyArray:
    """For a tree without its model, which knows no names or levels."""
    if tree.is_categorical.any():
        raise ValueError("This tree splits on categories, so use the apply of its estimator.")
    count, needed = open_source(X).shape[1], int(tree.feature.max()) + 1
    if count < needed:
        raise ValueError(f"X has {count} features, but the tree splits on feature {needed - 1}.")
    schema = Schema(tuple(Feature(name, "number") for name in default_names(count)), False)
    return find_leaves(tree, match_table(X, schema, "Tree"))


def mean_over_trees(
    grove: Grove, table: Table, by_node: ByNode, voters: np.ndarray | None = None
) -> AnyArray:
    """[rows, channels]: the mean of what each row's leaves hold, added up in the trees' order.

    `voters` is [trees, rows], as bits packed along the trees, and says which trees count for each
    row. A row with none gets NaN. `by_node` is called once for each tree, and then remembered.
    """
    return _walk(grove, table, by_node=by_node, voters=voters)


def _walk(
    tree: Tree | Grove,
    table: Table,
    *,
    on_gaps: OnGaps | None = None,
    by_node: ByNode | None = None,
    voters: np.ndarray | None = None,
    then: Then | None = None,
) -> AnyArray:
    cells = (
        table.row_count * table.column_count * (1 if isinstance(tree, Tree) else len(tree.trees))
    )
    device = default_device() if cells >= FEWEST_CELLS_WORTH_UPLOADING else host_device()
    size, rows = _piece_rows(table, tuning_for(device), is_grove=isinstance(tree, Grove))
    walkers: dict[object, Callable[..., tuple[Array, Array | None]]] = {}
    lock = threading.Lock()
    unread: list[tuple[Span, Array]] = []  # whether each piece on an accelerator holds infinity

    def walk(start: int, piece: Piece) -> AnyArray:
        count, place = len(piece.values), piece.values.device if table.is_resident else device
        # A look of its own would take an accelerator as long as the walk.
        checks, has_gaps = on_gaps is None and not tuning_for(place).is_scalar, True
        if not checks:
            gaps = find_gaps(piece, start, table.schema)
            if (has_gaps := bool(gaps.any())) and on_gaps is not None:
                on_gaps(start, piece, gaps)
        leaves, has_infinity = descend_piece(start, piece, place, has_gaps=has_gaps, checks=checks)
        if has_infinity is not None:
            has_infinity.copy_to_host_async()
            if table.is_resident:
                unread.append(((start, start + count), has_infinity))
            elif has_infinity:
                find_gaps(piece, start, table.schema)  # which names its first row
        return leaves if table.is_resident else np.asarray(leaves)[:count]

    def descend_piece(
        start: int, piece: Piece, place: jax.Device, *, has_gaps: bool, checks: bool
    ) -> tuple[Array, Array | None]:
        count = len(piece.values)
        values, by_column = padded_block(piece.values, size)
        remainder = None
        if piece.remainders:
            remainder = np.zeros((size, table.column_count))
            for index, column in piece.remainders.items():
                remainder[:count, index] = column
        kind = values.shape, values.dtype, by_column, has_gaps, remainder is None, place
        votes = (
            None
            if voters is None
            else padded(voters[:, start : start + count], values.shape[by_column], axis=1)
        )
        given = values, remainder, np.int32(count), votes
        with lock:  # or each thread would upload the trees
            if kind not in walkers:  # looking a program up takes a tenth as long as a piece does
                routes = _uploaded(tree, place, _routes, values.dtype, remainder is not None)
                amounts = None if by_node is None else _uploaded(tree, place, by_node)
                form = {"tuning": tuning_for(place), "by_column": by_column, "has_gaps": has_gaps}
                compiled = walk_piece.compiled(routes, amounts, *given, **form, checks=checks)
                walkers[kind] = functools.partial(compiled, routes, amounts)
        return walkers[kind](*given)

    with jax.enable_x64(True):
        spans = table.spans() if table.is_resident else table.aligned_spans(rows)
        parts = map_pieces(walk, table, list(spans), cells)
        found = np.concatenate(parts) if table.source is None else like_rows(table.source, parts)
        found = found if then is None else then(found)
        for span in sorted(span for span, has_infinity in unread if has_infinity):
            find_gaps(table.piece(*span), span[0], table.schema)
        return found


def _piece_rows(table: Table, tuning: Tuning, *, is_grove: bool) -> tuple[int, int]:
    """The rows that a piece is padded to, and those that it holds, so that each core has one."""
    most_rows = tuning.predicted_cells // table.column_count
    if tuning.is_scalar and table.row_count > 16 * most_rows:  # so padding is no matter
        most_rows *= 2
    largest = max(SMALL_PIECES[-1], power_below(most_rows))
    size = next((size for size in SMALL_PIECES if size >= table.row_count), largest)
    worth_a_thread = SMALL_PIECES[-1] * (1 if is_grove else 4)
    return size, min(size, max(worth_a_thread, -(-table.row_count // core_count())))


def look_up(by_node: np.ndarray, leaves: AnyArray) -> AnyArray:
    """`by_node[leaves]`, where the leaves lie. Text labels can only come back in NumPy."""
    if isinstance(leaves, np.ndarray) or by_node.dtype.kind not in "biuf":
        return by_node.take(np.asarray(leaves), axis=0)

    def look_up_block(block: Array) -> Array:
        if tuning_for(block.device).is_scalar and block.size <= MOST_ROWS_IN_NUMPY:
            return jax.device_put(by_node.take(np.asarray(block), axis=0), block.device)
        return _take(padded(by_node, node_bucket(len(by_node))), block)

    with jax.enable_x64(True), without_context_mesh():
        if is_one_device(leaves.sharding):
            return look_up_block(leaves)
        blocks = [look_up_block(shard.data) for shard in leaves.addressable_shards]
        shape = leaves.shape + by_node.shape[1:]
        return jax.make_array_from_single_device_arrays(shape, leaves.sharding, blocks)


def like_rows(source: Array, parts: list[AnyArray]) -> Array:
    """An array from pieces of this process's rows, sharded as the rows of `source` are."""
    sharding = source.sharding
    if is_one_device(sharding) and len(parts) == 1:
        return committed_to(parts[0], *sharding.device_set)
    if isinstance(sharding, jax.NamedSharding):
        sharding = sharding.update(spec=jax.P(*tuple(sharding.spec)[:1]))
    indices = sharding.addressable_devices_indices_map(source.shape[:1])
    size = sharding.shard_shape(source.shape[:1])[0]
    starts = sorted({index[0].start or 0 for index in indices.values()})  # type: ignore[index]
    if isinstance(parts[0], np.ndarray):
        parts = [*np.split(np.concatenate(parts), len(starts))]
    owners = np.cumsum([0, *map(len, parts[:-1])]) // size
    blocks = []
    for device, index in indices.items():
        owner = starts.index(index[0].start or 0)  # type: ignore[index]
        own = jax.device_put([parts[part] for part in np.flatnonzero(owners == owner)], device)
        blocks.append(own[0] if len(own) == 1 else jnp.concatenate(own))
    return jax.make_array_from_single_device_arrays(
        source.shape[:1] + parts[0].shape[1:], sharding, blocks
    )


def threshold_bits(
    threshold: np.ndarray, remainder: np.ndarray, dtype: np.dtype, has_remainder: bool
) -> np.ndarray:
    """To compare with the ordered bits of rows of `dtype`, which may have remainders or not."""
    if not has_remainder:  # a value equal to the float part then lies above the threshold
        threshold = np.where(remainder < 0, np.nextafter(threshold, -np.inf), threshold)
    return bits_at_or_below(threshold, dtype)


def _routes(tree: Tree, dtype: np.dtype, has_remainder: bool) -> Routes:
    bits = threshold_bits(tree.threshold, tree.threshold_remainder, dtype, has_remainder)
    return routes_of(tree, bits, tree.threshold_remainder if has_remainder else None)


def _uploaded(
    tree: Tree | Grove, device: jax.Device, arrays_of: Callable[..., object], *options: object
) -> object:
    """`arrays_of(tree, *options)`, which are by node; and for a grove, stacked."""
    known, key = _uploads.setdefault(tree, {}), (arrays_of, *options, device)
    if not is_still_kept(known.get(key)):
        trees = [tree] if isinstance(tree, Tree) else tree.trees
        size = node_bucket(max(len(own.parent) for own in trees))
        each = [padded(arrays_of(own, *options), size) for own in trees]
        found = (
            each[0] if isinstance(tree, Tree) else jax.tree.map(lambda *own: np.stack(own), *each)
        )
        known[key] = kept_on(found, device)
    return known[key]


@program()
def _take(by_node: Array, leaves: Array) -> Array:
    return take(by_node, leaves)

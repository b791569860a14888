"""Scores and errors that need each row, rather than the tally of its leaf."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from jaxtree.engine.held_out import counted_rows
from jaxtree.engine.probe import Probe
from jaxtree.engine.processes import gather
from jaxtree.estimators.intervals import Calibration, spreads_of
from jaxtree.search.fold_trees import FoldTree
from jaxtree.search.folds import Side
from jaxtree.search.grid_leaves import GridLeaves
from jaxtree.search.scoring import RowLoss, Summed
from jaxtree.search.setup import Search

# From rows' numbers, predicted values, targets and weights: [rows, channels].
Amounts = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class HeldOutErrors(NamedTuple):
    """Each entry holds for the alphas from `start` to before `stop`, in the sorted grid."""

    fold: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    error: np.ndarray
    spread: np.ndarray
    weight: np.ndarray

    @classmethod
    def joined(cls, parts: "Iterable[HeldOutErrors]") -> "HeldOutErrors":
        nothing = [np.empty(0, np.int32)] * len(cls._fields)
        return cls._make(map(np.concatenate, zip(nothing, *parts, strict=True)))

    def at(self, place_by_fold: np.ndarray) -> "HeldOutErrors":
        place = place_by_fold[self.fold]
        is_held = (self.start <= place) & (place < self.stop)
        return HeldOutErrors(*(array[is_held] for array in self))


def mean_row_loss(
    search: Search, scorer: RowLoss, fold: FoldTree, side: Side, leaves: GridLeaves
) -> np.ndarray:
    def amounts(_: np.ndarray, value: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):  # a score that is not finite is never chosen
            loss = weight * scorer.of_rows(y, value)
        return np.stack([np.where(np.isfinite(loss), loss, 0), ~np.isfinite(loss)], axis=1)

    sums, weight = sums_over_rows(search, amounts, fold, side, leaves)
    return np.where(sums[:, 1] > 0, np.nan, -sums[:, 0] / weight)


def score_by_own_costs(
    search: Search, scorer: Summed, fold: FoldTree, side: Side, leaves: GridLeaves
) -> np.ndarray:
    """Each row is a group of its own, and is decided by its own costs."""
    costs, everyone = np.asarray(search.recipe.row_costs), fold.tallies[side][0]

    def amounts(
        rows: np.ndarray, value: np.ndarray, y: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        tally = (y[:, None] == np.arange(len(everyone))) * weight[:, None]
        return scorer.amounts(value, tally, costs[rows])

    return scorer.finish(sums_over_rows(search, amounts, fold, side, leaves)[0], everyone)


def held_out_errors(
    search: Search, probe: Probe, fold: FoldTree, leaves: GridLeaves
) -> HeldOutErrors:
    counts = search.coded.placement.own_rows(search.folds.row_counts(fold.number, "test"))
    members = np.flatnonzero(counts[probe.rows])
    nodes, found = probe.leaves(fold.routable(), search.coded.schema, members), []
    spreads = spreads_of(fold.tree, search.model.criterion)
    for rows, entry in leaves.climb(fold.tree.parent, nodes):
        own = HeldOutErrors(
            fold=np.full(len(rows), fold.number, np.int32),
            start=leaves.start[entry],
            stop=leaves.stop[entry],
            error=probe.y[members[rows]] - leaves.values(entry)[:, 0],
            spread=spreads[leaves.node[entry]],
            weight=probe.weights[members[rows]],
        )
        found.append(own)
    return HeldOutErrors.joined(found)


def calibration_of(search: Search, errors: HeldOutErrors, places: np.ndarray) -> Calibration | None:
    """From each fold's errors at its own place in the grid."""
    own = HeldOutErrors.joined(gather(search.coded.placement.mesh, errors.at(places)))
    return Calibration.of(own.error, own.spread, own.weight) if len(own.error) else None


def sums_over_rows(
    search: Search, amounts: Amounts, fold: FoldTree, side: Side, leaves: GridLeaves
) -> tuple[np.ndarray, float]:
    """[grid, channels], over the rows of all processes; and those rows' weight."""
    counts = search.folds.row_counts(fold.number, side)
    numbers, node, y, weight = counted_rows(search.coded, fold.routable(), fold.last_codes, counts)
    width = amounts(numbers[:0], leaves.values(numbers[:0]), y[:0], weight[:0]).shape[1]
    by_entry = np.zeros((width, len(leaves.node)))
    for rows, entry in leaves.climb(fold.tree.parent, node):
        found = amounts(numbers[rows], leaves.values(entry), y[rows], weight[rows])
        for total, column in zip(by_entry, found.T, strict=True):
            np.add.at(total, entry, column)
    own = leaves.sums(by_entry.T), weight.sum()
    sums, weights = zip(*gather(search.coded.placement.mesh, own), strict=True)
    return np.sum(sums, axis=0), sum(weights)

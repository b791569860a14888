"""The gains of cuts under a quantile's loss, which no running sum can give.

Some rows' least loss is `share * (their sum) - (the sum of their lowest share)`. The first term is
the same for every cut of a node, so a gain is the two sides' lowest sums, less the node's.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float64, Int32, Int64

from jaxtree.core.criteria.base import real
from jaxtree.core.growth.accumulators import units_of, whole_node
from jaxtree.core.growth.category_sets import OccupiedLevels, rows_before_levels
from jaxtree.core.growth.cuts import Known
from jaxtree.core.growth.level import Frontier, in_groups
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Problem
from jaxtree.core.growth.quantiles import NUDGES, Ladder, Runs, mass_below, outputs_first
from jaxtree.core.growth.rows import RowBlock, Rows
from jaxtree.core.growth.sorted.order import Order, block_shape, lanes_of
from jaxtree.core.tree import GAP
from jaxtree.kernels.blocks import for_blocks, positions, put, put_window, take
from jaxtree.kernels.quantiles import Items, Quantiles, suffix_quantiles
from jaxtree.kernels.scans import offsets_in_runs, running_sums

# From positions in an arrangement of each node's rows, and their nodes' starts and stops: the rows.
Arrangement = Callable[[Array, Array, Array], Array]


class _Suffixes(NamedTuple):
    """Of the rows from each position to the end of its node."""

    lowest_sum: Float64[Array, "... rows"]  # pooled over the outputs
    value: Float64[Array, "... rows"] | None  # under monotonic constraints


class QuantileSearch(NamedTuple):
    """What all the lanes of a level share."""

    plan: Plan
    problem: Problem
    frontier: Frontier
    places: Rows  # the open nodes' positions, in place
    node: Int32[Array, " rows"]
    start: Int32[Array, " rows"]
    stop: Int32[Array, " rows"]
    weight: Int64[Array, " rows"]  # of the whole node
    rung_weight: Int64[Array, "outputs rows"] | None
    scale: Float64[Array, "outputs rows"] | None  # with several outputs
    rung_value: Float64[Array, " rows"] | None  # in the node's units, under monotonic constraints

    @classmethod
    def of(cls, plan: Plan, problem: Problem, frontier: Frontier, count: Array) -> "QuantileSearch":
        (nodes, _, node_of_row), ladder = frontier.growth, cast(Ladder, frontier.ladder)
        node = take(node_of_row, ladder.row[0])
        start, own = take((nodes.measured.first, nodes.accumulators), node)
        total, units = whole_node(plan, own), units_of(plan, own)
        scale, value = plan.criterion.output_scales(units), None
        if problem.rules.monotonic_cst is not None:
            value = (take(problem.targets.y, ladder.row[0]) - units.origin) / units.mean
        return cls(
            plan,
            problem,
            frontier,
            Rows(count, len(node), block_shape(plan)[0]),
            node,
            start,
            start + total.rows,
            total.weight.astype(jnp.int64),
            take(frontier.addends.weight, ladder.row),
            None if scale is None else scale.T / scale.shape[1],
            value,
        )

    def of_numbers(self, order: Order, half: Array) -> Known:
        """[lanes, 1 or 2, rows]: for the cut after each position, with gaps left and then right."""
        plan, places, lanes = self.plan, self.places, lanes_of(self.plan, self.problem.columns)
        sides = 1 + plan.has_gaps

        def blank(lane_count: int) -> Known:
            each = lax.empty((lane_count, sides, places.capacity), jnp.float64)
            return Known(each) if self.rung_value is None else Known(each, each, each)

        def fill_lane(lane: Array, known: Known, target: Array) -> Known:
            def entries_at(place: Array) -> Array:
                return take(order.entries, lane, half, place)

            def count_gaps(block: RowBlock, counts: Array) -> Array:
                code, following = (lanes.packing.code(entries_at(block.rows + n)) for n in (0, 1))
                start, stop = block.read((self.start, self.stop))
                is_last = (code == GAP) & ((following != GAP) | (block.rows + 1 == stop))
                is_last &= block.rows < places.stop
                return put(counts, jnp.where(is_last, start, -1), block.rows + 1 - start)

            gaps = None
            if plan.has_gaps:  # at each node's start
                gaps = places.for_each_block(count_gaps, jnp.zeros_like(self.start))

            def fill_side(side: Array, known: Known) -> Known:
                def shift_of(start: Array) -> Array | int:
                    return 0 if gaps is None else side * take(gaps, start)

                def gaps_moved(place: Array, start: Array, stop: Array) -> Array:
                    place += shift_of(start)
                    return lanes.packing.row(entries_at(place - (place >= stop) * (stop - start)))

                suffixes = self._both_ways(gaps_moved)

                def write(block: RowBlock, known: Known) -> Known:
                    start, stop = block.read((self.start, self.stop))
                    found = _cut_after(suffixes, block.rows - shift_of(start), start, stop)
                    return jax.tree.map(
                        lambda all, own: lax.dynamic_update_slice(
                            all, own[None, None], (target, side, block.first)
                        ),
                        known,
                        found,
                    )

                return places.for_each_block(write, known)

            if gaps is None:
                return fill_side(jnp.int32(0), known)
            return for_blocks(1 + gaps.any(), 1, fill_side, known)

        def fill_group(first: Array, known: Known) -> Known:
            if width == 1:  # in place, which a CPU needs
                return fill_lane(first, known, first)
            first = jnp.minimum(first, count - width)
            alone = jax.vmap(lambda lane: take(fill_lane(lane, blank(1), jnp.int32(0)), 0))
            return put_window(known, first, alone(positions(first, width)))

        count = lanes.numeric_groups.size
        width = in_groups(lanes.numeric_groups.ravel(), most_ranked_lanes(plan)).shape[1]
        return for_blocks(count * (places.stop > 0), width, fill_group, blank(count))

    def of_levels(
        self, cells: OccupiedLevels, cell_count: Array, column: Array, row: Array, code: Array
    ) -> OccupiedLevels:
        """`cells` with their quantiles' ranks and their gains. `row` and `code` are a lane's."""
        plan, problem, here = self.plan, self.problem, positions(0, len(row))
        is_live, cell_places = here < self.places.stop, positions(0, len(cells.node))
        starts = (here == self.start) | (code != jnp.roll(code, 1))
        cell = jnp.where(is_live, running_sums(starts.astype(jnp.int32), plan.tuning) - 1, -1)
        cell_of_row = put(jnp.full_like(cell, -1), jnp.where(is_live, row, -1), cell)

        def quantile_ranks(rank: Array) -> Array:
            runs, share = Runs.of(plan, cell_of_row, rank), jnp.asarray(problem.rules.quantile)
            upper = runs.quantile_places(self.frontier.addends.weight, share, plan.tuning)[1]
            return put(cell_places, runs.group, take(rank, take(runs.row, upper)))

        ranks = lax.map(quantile_ranks, outputs_first(jnp.asarray(problem.targets.rank)))
        cells = cells._replace(order=ranks.T.reshape(-1, *plan.criterion.output_shape))
        nodes = self.frontier.growth.nodes
        before = rows_before_levels(plan, problem, nodes, column, cells, cell_count)
        place = self.start + take(before, cell) + offsets_in_runs(starts, plan.tuning)
        arranged = put(row, jnp.where(is_live, place, -1), row)
        suffixes = self._both_ways(lambda place, *_: take(arranged, place))
        is_last = (here + 1 == self.stop) | (code != jnp.roll(code, -1))
        found = _cut_after(suffixes, place, self.start, self.stop)
        blank = jax.tree.map(lambda _: jnp.zeros(len(cells.node)), found)
        return cells._replace(known=put(blank, jnp.where(is_last, cell, -1), found))

    def _both_ways(self, row_at: Arrangement) -> _Suffixes:
        """[2, rows]: of the arrangement, and of its mirror image within each node."""
        share = jnp.asarray(self.problem.rules.quantile)

        def fill_way(way: Array, found: _Suffixes) -> _Suffixes:
            def turned(place: Array, start: Array, stop: Array) -> Array:
                return row_at(jnp.where(way == 0, place, start + stop - 1 - place), start, stop)

            def add(table: Array, block: RowBlock, amounts: Array, is_first: Array) -> Array:
                earlier = lax.dynamic_slice(table, (way, block.first), (1, block.size))
                amounts = amounts + jnp.where(is_first, 0, earlier)
                return lax.dynamic_update_slice(table, amounts, (way, block.first))

            def add_output(output: Array, sums: Array) -> Array:
                items, quantiles, weights = self._quantiles(turned, output, share)

                def add_block(block: RowBlock, sums: Array) -> Array:
                    own, weight = block.read((quantiles, weights))
                    amounts = _lowest_sums(items, own, weight, share)
                    if self.scale is not None:
                        amounts *= take(self.scale, output, block.rows)
                    return add(sums, block, amounts, is_only | (output == 0))

                return self.places.for_each_block(add_block, sums)

            def add_half(turn: Array, values: Array) -> Array:
                nudged = share * jnp.array(NUDGES)[turn]
                rungs = self._quantiles(turned, jnp.int32(0), nudged)[1].rank

                def add_block(block: RowBlock, values: Array) -> Array:
                    half = take(jnp.asarray(self.rung_value), block.read(rungs)) / 2
                    return add(values, block, half, turn == 0)

                return self.places.for_each_block(add_block, values)

            return _Suffixes(
                for_blocks(outputs, 1, add_output, found.lowest_sum, outputs),
                None if found.value is None else for_blocks(2, 1, add_half, found.value),
            )

        outputs = len(cast(Ladder, self.frontier.ladder).row)
        blank, is_only = lax.empty((2, self.places.capacity), jnp.float64), outputs == 1
        return for_blocks(
            2, 1, fill_way, _Suffixes(blank, None if self.rung_value is None else blank)
        )

    def _quantiles(
        self, row_at: Arrangement, output: Array, share: Array
    ) -> tuple[Items, Quantiles, Array]:
        """One output's items, and each suffix's quantile and weight."""
        ladder, tuning = cast(Ladder, self.frontier.ladder), self.plan.tuning
        weight, amount = jax.tree.map(lambda own: own[output], (self.rung_weight, ladder.deviation))
        items = Items(self.start, self.stop, weight, amount, self.places.stop)
        Listed = tuple[tuple[Array, Array, Array], Array]

        def list_block(block: RowBlock, state: Listed) -> Listed:
            start, stop, whole = block.read((self.start, self.stop, self.weight))
            row = row_at(block.rows, start, stop)
            rung, carried = take(jnp.asarray(ladder.rung_of_row), output, row), state[1]
            left = (stop - block.rows).astype(jnp.int64)
            if weight is not None:
                own = take(weight, rung)
                passed = running_sums(own, tuning, starts=block.rows == start, carried=carried)
                left, carried = whole - passed + own, passed[-1]
            return block.write(state[0], (rung, mass_below(left, share), left)), carried

        blank = tuple(lax.empty(self.start.shape, own) for own in (jnp.int32, jnp.int64, jnp.int64))
        (rungs, masses, weights), _ = self.places.for_each_block(list_block, (blank, jnp.int64(0)))
        return items, suffix_quantiles(items, rungs, masses, tuning), weights


def most_ranked_lanes(plan: Plan) -> int:
    """A lane takes hundreds of kernels, which a small table would leave nearly idle."""
    return max(1, plan.tuning.ranked_cells // plan.row_capacity)


def read_known(known: Known, lane: Array, lane_count: int, block: RowBlock) -> list[Known]:
    """A block of some lanes: with the gaps on the left, and then perhaps on the right."""
    shape, start = (lane_count, known.gain.shape[1], block.size), (lane, jnp.int32(0), block.first)
    own = jax.tree.map(lambda array: lax.dynamic_slice(array, start, shape), known)
    return [take(own, slice(None), side) for side in range(shape[1])]  # type: ignore[arg-type]


def _lowest_sums(items: Items, found: Quantiles, weight: Array, share: Array) -> Array:
    """The quantile's own row makes up the rest of the share."""
    mass = mass_below(weight, share)
    rest = real(mass - found.weight_below) + (share * real(weight) - real(mass))
    own_weight, amount = take((items.weight, items.amount), found.rank)
    each = real(amount) if own_weight is None else real(amount) / real(own_weight)
    return real(found.amount_below) + rest * each


def _cut_after(suffixes: _Suffixes, place: Array, start: Array, stop: Array) -> Known:
    left, right = take(suffixes, 1, start + stop - 1 - place), take(suffixes, 0, place + 1)
    gain = left.lowest_sum + right.lowest_sum - take(suffixes.lowest_sum, 0, start)
    return Known(gain, left.value, right.value)

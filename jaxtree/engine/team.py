"""One tree on several cores: each thread searches its own share of the columns at every level."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxtree.core.growth import stages
from jaxtree.core.growth.candidates import BestCuts
from jaxtree.core.growth.level import Frontier, Growth
from jaxtree.core.growth.nodes import with_best_of
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Columns, Problem
from jaxtree.core.growth.rows import Rows, rows_in_place
from jaxtree.core.growth.sorted.order import Order
from jaxtree.core.growth.stages import StageState
from jaxtree.kernels.programs import LARGE, MEDIUM, program
from jaxtree.kernels.threads import in_threads


class Member(NamedTuple):
    """What one thread keeps from level to level."""

    best: BestCuts
    order: Order | None


class Team:
    _open: Callable[..., Frontier]
    _search: Callable[..., Member]
    _close: Callable[..., Growth]

    def __init__(self, shares: list[Columns]) -> None:
        self._shares = jax.device_put(shares, shares[0].codes.device)  # once, not at each call
        self._members: list[Member] = []

    def begin_stage(
        self, problem: Problem, state: StageState, plan: Plan, at_root: bool
    ) -> StageState:
        growth = state.growth
        if not at_root:
            growth = _with_room(problem, growth, plan=plan)

        def join(columns: Columns) -> Member:
            own = problem._replace(columns=columns)
            return jax.block_until_ready(_new_member(own, growth, plan=plan, at_root=at_root))

        self._members.clear()
        self._members += in_threads(join, self._shares, len(self._shares))
        own, order = problem._replace(columns=self._shares[0]), self._members[0].order
        bests = [member.best for member in self._members]
        self._open = _open.compiled(own, growth, order, plan=plan)
        frontier = self._open.out_info  # type: ignore[attr-defined]

        def prepare(is_search: bool) -> None:
            if is_search:
                self._search = _search.compiled(own, frontier, self._members[0], plan=plan)
            else:
                self._close = _close.compiled(own, growth, bests, order, plan=plan)

        list(in_threads(prepare, (True, False), 2))  # they compile side by side
        return StageState(growth)

    def grow_level(self, problem: Problem, state: StageState) -> StageState:
        members, problems = self._members, [problem._replace(columns=own) for own in self._shares]
        frontier = self._open(problems[0], state.growth, members[0].order)

        def search(index: int) -> Member:
            found = self._search(problems[index], frontier, members[index])
            found.best.packed.block_until_ready()
            return found

        if np.asarray(frontier.open_count):
            members[:] = in_threads(search, range(len(members)), len(members))
        bests, order = [member.best for member in members], members[0].order
        return StageState(self._close(problems[0], frontier.growth, bests, order))


def shares_of(kind: np.ndarray, count: int) -> np.ndarray:
    """[count, each] of some columns. The last is repeated, so that all shares run one program."""
    each = -(-len(kind) // count)
    return kind[np.minimum(np.arange(each * count), len(kind) - 1)].reshape(count, each)


def _rows(plan: Plan, growth: Growth) -> Rows:
    return rows_in_place(growth.node_of_row, plan.tuning)


@program(MEDIUM)
def _with_room(problem: Problem, growth: Growth, *, plan: Plan) -> Growth:
    state = stages.next_stage(plan, problem, StageState(growth), at_root=False, in_batch=False)
    return state.growth


@program(MEDIUM)
def _new_member(problem: Problem, growth: Growth, *, plan: Plan, at_root: bool) -> Member:
    state = stages.next_stage(plan, problem, StageState(growth), at_root=at_root, in_batch=False)
    return Member(jax.tree.map(jnp.zeros_like, growth.nodes.best), state.order)


@program(MEDIUM, donate=("growth",))
def _open(problem: Problem, growth: Growth, order: Order | None, *, plan: Plan) -> Frontier:
    return stages.open_step(plan, problem, growth, order, _rows(plan, growth))


@program(LARGE, donate=("member",))
def _search(problem: Problem, frontier: Frontier, member: Member, *, plan: Plan) -> Member:
    own = frontier.with_nodes(frontier.growth.nodes._replace(best=member.best))
    nodes, order = stages.search_step(plan, problem, own, member.order, _rows(plan, own.growth))
    return Member(nodes.best, order)


@program(MEDIUM, donate=("growth",))
def _close(
    problem: Problem, growth: Growth, bests: list[BestCuts], order: Order | None, *, plan: Plan
) -> Growth:
    growth = growth._replace(nodes=with_best_of(plan, growth.nodes, growth.level, bests))
    return stages.close_step(plan, problem, growth, order, _rows(plan, growth))

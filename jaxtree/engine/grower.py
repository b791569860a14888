"""A growing tree, or a group of them, taken through its stages a few levels at a time."""

from collections.abc import Callable

import numpy as np
from jax.sharding import Mesh

from jaxtree.core.growth.level import Growth, has_room
from jaxtree.core.growth.nodes import Level
from jaxtree.core.growth.plan import Plan, Scan
from jaxtree.core.growth.problem import Columns, Problem
from jaxtree.core.growth.stages import StageState
from jaxtree.engine import steps
from jaxtree.engine.coding import ADVICE
from jaxtree.engine.team import Team
from jaxtree.kernels.blocks import AnyArray
from jaxtree.kernels.devices import to_host
from jaxtree.kernels.threads import stop_if_abandoned


class Grower:
    """Begin with `plant` or `take_over`. `columns` gives them for the dense scan, or the sorted."""

    state: StageState
    level: Level  # in NumPy

    def __init__(
        self,
        stages: list[Plan],
        problem: Problem,
        columns: Callable[[bool], Columns],
        mesh: Mesh | None = None,
        team: Team | None = None,
    ) -> None:
        self.problem, self._columns, self._mesh, self._team = problem, columns, mesh, team
        self._plan, *self._later = stages
        self.max_depth = np.asarray(problem.rules.max_depth)

    def plant(self, is_included: AnyArray) -> None:
        self.state = steps.first_stage(self.problem, is_included, plan=self._plan, mesh=self._mesh)
        self.level = Level(*np.array([0, 1, 0]))
        if self._team or not self._plan.stage.scan.is_dense:
            self._begin_stage(at_root=True)

    def take_over(self, growth: Growth) -> None:
        self.state, self.level = StageState(growth), to_host(growth.level)
        self._begin_stage(at_root=False)

    @property
    def is_growing(self) -> bool:
        return bool((self.level.start < self.level.stop).any())

    def step(self, most_levels: int | None = None) -> None:
        """By default, as many levels as the tuning allows between two looks."""
        stop_if_abandoned()
        while not has_room(self._plan, self.max_depth, self.level).all():
            if not self._later:
                raise MemoryError(
                    f"The tree has {self.level.stop.max():,} nodes at depth "
                    f"{self.level.depth.max()}, and there is no memory for another level. {ADVICE}"
                )
            self._plan = self._later.pop(0)
            self._begin_stage(at_root=False)
        plan, mesh = self._plan, self._mesh
        if self._team:
            self.state = self._team.grow_level(self.problem, self.state)
        else:
            cells = plan.row_capacity * plan.feature_count * plan.sums_per_cut
            levels = plan.tuning.step_cells * (mesh.size if mesh else 1) // cells
            until = np.int32(int(self.level.depth.max()) + (most_levels or max(1, levels)))
            self.state = steps.grow_levels(self.problem, self.state, until, plan=plan, mesh=mesh)
        self.level = to_host(self.state.growth.level)

    def release(self) -> Growth:
        """Lets go of the rest, since the order of the rows is large."""
        growth, self._team = self.state.growth, None
        del self.state
        return growth

    def _begin_stage(self, at_root: bool) -> None:
        plan, mesh, scan = self._plan, self._mesh, self._plan.stage.scan
        if self._team:
            self.state = self._team.begin_stage(self.problem, self.state, plan, at_root)
            return
        if self.state.parents is not None and scan is not Scan.SUBTRACTING:
            self.state = steps.end_subtracting(self.problem, self.state, mesh=mesh)
        self.problem = self.problem._replace(columns=self._columns(scan.is_dense))
        begin = steps.next_stage_in_place if at_root and mesh is None else steps.next_stage
        self.state = begin(self.problem, self.state, plan=plan, mesh=mesh, at_root=at_root)

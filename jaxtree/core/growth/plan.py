"""Everything about a fit that is compiled in."""

import dataclasses
import enum
from typing import NamedTuple

from jaxtree.core.criteria import Criterion
from jaxtree.core.tree import set_words
from jaxtree.kernels.tuning import Tuning


class Weighing(enum.Enum):
    NONE = "every row weighs 1"
    COUNTS = "whole numbers, summed as they are"
    REAL = "floats, made fixed point"


class Scan(enum.Enum):
    SUBTRACTING = "dense, keeping each level's counts so that only smaller children are counted"
    DENSE = "dense, in passes over some of a level's nodes"
    SORTED = "sorted once, carrying the order down"
    RESORTED = "sorted afresh for each column and level, where the order would be too large"

    @property
    def is_dense(self) -> bool:
        return self in (Scan.SUBTRACTING, Scan.DENSE)


class Stage(NamedTuple):
    """A run of levels that one program grows. It ends at a level that it has no room for."""

    scan: Scan
    node_capacity: int
    widest_level: int
    slots: int = 0  # how many nodes one pass of the dense scan counts


@dataclasses.dataclass(frozen=True)
class Plan:
    tuning: Tuning
    criterion: Criterion
    weighing: Weighing
    feature_count: int
    row_capacity: int  # on all devices together
    numeric_codes: int  # numeric columns' codes lie below this
    category_codes: int = 0  # likewise for categorical columns
    few_codes: int = 0  # and for `Columns.few_valued`
    target_codes: int = 0  # and for `Targets.rank`
    has_gaps: bool = True  # in a numeric column
    has_small_counts: bool = False  # whether `Weighing.COUNTS` sum to at most `MOST_WEIGHT`
    random_cuts: bool = False
    ties_by_seed: bool = False  # rather than to the lowest feature
    drawn_count: int = 0  # `max_features`, where so few that only the drawn columns are read
    group_size: int = 1  # of the trees that grow in one program
    # The mesh axis that splits the rows in the dense scan, and the features in the sorted scan.
    axis: str | None = None
    stage: Stage = Stage(Scan.SORTED, 0, 1)  # noqa: RUF009 (immutable)

    def at(self, stage: Stage) -> "Plan":
        return dataclasses.replace(self, stage=stage)

    @property
    def is_scaled(self) -> bool:
        """Whether the sums are fixed point, rather than counts."""
        return self.criterion.scales_targets or self.weighing is Weighing.REAL

    @property
    def is_ranked(self) -> bool:
        return self.criterion.single.is_ranked

    @property
    def sums_per_cut(self) -> int:
        return self.criterion.sums_per_cut

    @property
    def code_count(self) -> int:
        return max(self.numeric_codes, self.category_codes)

    @property
    def set_words(self) -> int:
        return set_words(self.category_codes)

    @property
    def most_level_nodes(self) -> int:
        """The children of a stage's widest level are summed in that stage, if they are leaves."""
        return min(2 * self.stage.widest_level, max(self.row_capacity, 2))

    @property
    def node_block(self) -> int:
        """How many nodes are handled at once: an even number, to keep siblings together."""
        width = max(self.sums_per_cut, self.set_words, self.feature_count)
        most = min(self.tuning.node_block, self.tuning.node_block_cells // width)
        return max(2, min(most, self.most_level_nodes + 1) // 2 * 2)

"""The parameters that trees, searches and forests share."""

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from jax.sharding import Mesh
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from jaxtree.core.criteria import CLASSIFICATION_CRITERIA, REGRESSION_CRITERIA
from jaxtree.inputs.costs import Costs
from jaxtree.inputs.parameters import TREE_PARAMETERS, Allowed, check_parameters, one_of


@dataclass(kw_only=True, repr=False, eq=False)
class GrowthParameters(BaseEstimator):
    if TYPE_CHECKING:  # as a field here, it would hide each subclass's own default
        criterion: str = ""
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: int | float | str | None = None
    random_state: Any = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    monotonic_cst: Any = None
    max_bins: int | str | None = "auto"
    categorical_features: Any = "from_dtype"
    shrinkage: Any = 0.0
    mesh: Mesh | None = None
    n_jobs: int | None = None

    _criteria: ClassVar[tuple[str, ...]]
    _allowed: ClassVar[dict[str, list[Allowed]]] = TREE_PARAMETERS
    _most_rows_searched_exactly: ClassVar[int] = 100_000

    @property
    def _cuts_at_random(self) -> bool:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        check_parameters(self, self._allowed | {"criterion": [one_of(*self._criteria)]})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = True
        return tags

    # Devices can be neither copied nor pickled: a copy shares the mesh, and a pickle drops it.
    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "mesh": None}

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = copy.copy(self)
        twin.__dict__.update(copy.deepcopy(self.__dict__, memo | {id(self.mesh): self.mesh}))
        return twin

    def __sklearn_clone__(self) -> Self:
        meshless = copy.copy(self)
        meshless.mesh = None
        twin = super(GrowthParameters, meshless).__sklearn_clone__()
        twin.mesh = self.mesh
        return twin


@dataclass(kw_only=True, repr=False, eq=False)
class TreeParameters(GrowthParameters):
    """Those that a forest lacks."""

    splitter: str = "best"
    lookahead: int = 1

    @property
    def _cuts_at_random(self) -> bool:
        return self.splitter == "random"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.lookahead > 1 and self.max_depth is None:
            raise ValueError("lookahead finishes each cut down to max_depth, so give a max_depth.")


@dataclass(kw_only=True, repr=False, eq=False)
class ClassifierParameters(GrowthParameters):
    criterion: str = "gini"
    class_weight: Any = None
    costs: Costs | None = None

    _criteria = tuple(CLASSIFICATION_CRITERIA)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.costs is not None and self.class_weight is not None:
            raise ValueError(
                "costs and class_weight cannot be combined, since that would count the imbalance "
                "twice. Keep the costs."
            )
        if self.costs is not None and self.costs.columns:
            for name in ("criterion", "prune_criterion"):
                if getattr(self, name, None) == "error":
                    raise ValueError(
                        f"{name}='error' needs costs that all rows share. Where they differ by "
                        f"row, a leaf has no one decision. Leave {name} at its default."
                    )


@dataclass(kw_only=True, repr=False, eq=False)
class RegressorParameters(GrowthParameters):
    criterion: str = "squared_error"
    quantile: float = 0.5

    _criteria = tuple(REGRESSION_CRITERIA)

"""Parameters that are objects: splitters are stored by name, and code leaves a placeholder."""

import dataclasses
import inspect
from typing import Any, NoReturn

from sklearn import model_selection

# PredefinedSplit is left out, since it holds a number for each training row.
SPLITTERS: dict[str, Any] = {
    splitter.__name__: splitter
    for splitter in (
        model_selection.GroupKFold,
        model_selection.GroupShuffleSplit,
        model_selection.KFold,
        model_selection.LeaveOneGroupOut,
        model_selection.LeaveOneOut,
        model_selection.LeavePGroupsOut,
        model_selection.LeavePOut,
        model_selection.RepeatedKFold,
        model_selection.RepeatedStratifiedKFold,
        model_selection.ShuffleSplit,
        model_selection.StratifiedGroupKFold,
        model_selection.StratifiedKFold,
        model_selection.StratifiedShuffleSplit,
        model_selection.TimeSeriesSplit,
    )
}


@dataclasses.dataclass(frozen=True, repr=False)
class NotSaved:
    """Stands for a parameter that was code or row numbers, and refuses to be used in its place.

    Falling back on the default would silently fit or score in another way.
    """

    parameter: str
    was: str

    def __repr__(self) -> str:
        return f"<not saved: {self.was}>"

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise ValueError(
            f"{self.parameter} was a {self.was}, which a model file does not hold. Set it again "
            f"with set_params({self.parameter}=...)."
        )

    split = __call__


def splitter_arguments(splitter: Any) -> dict[str, Any]:
    known = getattr(splitter, "cvargs", {}) | vars(splitter)
    return {name: known[name] for name in inspect.signature(type(splitter)).parameters}


def build_splitter(name: str, arguments: dict[str, Any]) -> Any:
    if name not in SPLITTERS:
        raise ValueError(f"it names the unknown splitter {name!r}")
    if not set(arguments) <= set(inspect.signature(SPLITTERS[name]).parameters):
        return NotSaved("cv", f"{name} from another release of scikit-learn")
    return SPLITTERS[name](**arguments)

"""What a fitted tree can do. The trees and their searches share all of it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import get_config
from sklearn.base import RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_html_repr

from jaxtree import explanations, export, metrics, plots
from jaxtree.core.passes.pruning import split_gains
from jaxtree.core.tree import Tree, paths_to
from jaxtree.engine.prediction import Then, find_leaves
from jaxtree.engine.subtrees import with_shrinkage
from jaxtree.estimators.deciding import DecidingClassifier, answers, decide, differs_by_row
from jaxtree.inputs.features import match_table
from jaxtree.inputs.outputs import Classes, in_fitted_order, labels_at
from jaxtree.inputs.parameters import hardware_of
from jaxtree.inputs.schema import Schema
from jaxtree.metrics.precision import in_64_bits


class Fitted(NamedTuple):
    """All that a tree estimator learns. Each field is its attribute of that name with a `_`."""

    schema: Schema
    tree: Tree
    max_bins: int | None
    max_features: int
    ccp_alpha: float
    classes: Classes | None = None
    cost_matrix: np.ndarray | None = None
    class_order: np.ndarray | None = None
    output_names: tuple[str, ...] | None = None  # where there are several

    @classmethod
    def of(cls, model: object) -> "Fitted":
        return cls._make(getattr(model, f"{name}_", None) for name in cls._fields)

    def shrunk(self, strength: float) -> "Fitted":
        return self._replace(tree=with_shrinkage(self.tree, strength))

    def give_to[Model](self, model: Model) -> Model:
        for name, value in self._asdict().items():
            if self.classes is not None or name not in ("classes", "cost_matrix", "class_order"):
                setattr(model, f"{name}_", value)
        return model


class FittedColumns:
    """The attributes that scikit-learn expects, from the schema."""

    schema_: Schema
    output_names_: tuple[str, ...] | None = None  # where there are several

    def __sklearn_is_fitted__(self) -> bool:
        return "schema_" in vars(self)

    def _repr_html_(self) -> str | None:
        if get_config()["display"] != "diagram":
            return None
        return plots.model_html(self) if self.__sklearn_is_fitted__() else estimator_html_repr(self)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """Notebooks ask for this first, and scikit-learn's would show only the parameters."""
        html = self._repr_html_()
        return {"text/plain": repr(self)} | ({"text/html": html} if html else {})

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    @property
    def n_outputs_(self) -> int:
        self._require_fitted()
        return 1 if self.output_names_ is None else len(self.output_names_)

    @property
    def n_features_in_(self) -> int:
        self._require_fitted()
        return len(self.schema_.features)

    @property
    def is_categorical_(self) -> np.ndarray | None:
        """Which columns are split by sets of levels, or None if none is."""
        self._require_fitted()
        return mask if (mask := self.schema_.is_categorical).any() else None

    @property
    def feature_names_in_(self) -> np.ndarray:
        self._require_fitted()
        if not self.schema_.is_named:
            raise AttributeError("This model was fitted on columns without names.")
        return np.array(self.schema_.names, object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Iterable[str] | None) -> None:
        """Renames the columns. SHAP sets None, to have them matched by position."""
        count, features = self.n_features_in_, self.schema_.features
        given = self.schema_.names if names is None else list(map(str, names))
        if not len(given) == len(set(given)) == count:
            raise ValueError(f"feature_names_in_ needs {count} distinct names, but got {given}.")
        features = tuple(replace(own, name=name) for own, name in zip(features, given, strict=True))
        self.schema_ = replace(self.schema_, features=features, is_named=names is not None)
        for inner in (vars(self).get("best_estimator_"), *vars(self).get("estimators_", ())):
            if inner is not None:
                inner.schema_ = self.schema_


class FittedTree(FittedColumns):
    tree_: Tree
    max_bins_: int | None
    max_features_: int
    ccp_alpha_: float

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the fall in impurity."""
        tree = self._tree()
        gains = split_gains(tree.children_left, tree.risk)[tree.is_split]
        totals = np.bincount(tree.feature[tree.is_split], gains, self.n_features_in_)
        return totals / (totals.sum() or 1.0)

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return int(self._tree().max_depth)

    def get_n_leaves(self) -> int:
        """How many leaves the tree has, after pruning."""
        return int(self._tree().n_leaves)

    @in_64_bits
    def apply(self, X: Any) -> Any:
        """Each row's leaf, as its number in `tree_`.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
        """
        return self._from_leaves(X)

    def decision_path(self, X: Any) -> sparse.csr_matrix:
        """[rows, nodes], with a 1 for each node that a row passes.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
        """
        return paths_to(self._tree(), self.apply(X))

    def rules(self) -> pd.DataFrame:
        """A row for each leaf, indexed by the numbers that `apply` gives.

        Returns:
            The columns `rule`, with one condition for each column on the leaf's path; `n_samples`
            and `share`, of the training rows; and `prediction`. A classifier adds
            `probability_<class>`, and with costs the `mean_cost` of the leaf's training rows.
            Where the costs name a column, `decision` replaces that, and `prediction` is for the
            average costs. With several outputs the columns are `prediction_<output>` and
            `probability_<output>_<class>`.
        """
        return explanations.rules(self)

    @in_64_bits
    def explain(self, X: Any, **decision: Any) -> pd.DataFrame:
        """Each row's prediction, and the rule that led to it.

        Args:
            X: Rows with the columns of the fit. A pandas frame keeps its index.
            **decision: Further arguments of a classifier's `predict`, such as `threshold`.

        Returns:
            The columns `leaf`, `rule` and `prediction`, and a classifier's `probability_<class>`.
            `rule` is categorical. Several outputs have a column each, as in `rules`.
        """
        is_by_leaf = not decision and not differs_by_row(getattr(self, "costs", None))
        predictions = None if is_by_leaf else self.predict(X, **decision)  # type: ignore[attr-defined]
        with hardware_of(self):
            return explanations.explain(self, X, predictions)

    def to_frame(self) -> pd.DataFrame:
        """A row for each node, as `jaxtree.to_frame` describes."""
        return export.to_frame(self)

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn tree that predicts the same, for SHAP, dtreeviz or skl2onnx."""
        return export.to_sklearn(self)

    def _from_leaves(self, X: Any, then: Then | None = None) -> Any:
        with hardware_of(self):
            tree, table = self._tree(), match_table(X, self.schema_, type(self).__name__)
            return find_leaves(tree, table, then=then)

    def _tree(self) -> Tree:
        self._require_fitted()
        return self.tree_


class FittedClassifier(DecidingClassifier, FittedTree):
    def node_predictions(self) -> np.ndarray:
        """The label that each node of `tree_` would predict as a leaf, for each output."""
        chosen = decide(self, self._tree().value)
        return labels_at(self.classes_, chosen)

    @in_64_bits
    def predict_proba(self, X: Any) -> Any:
        """[rows, classes], in the order of `classes_`; or a list of these, for several outputs.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
        """
        return self._by_output(self._from_leaves(X, partial(answers, self._tree().value)))

    @in_64_bits
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
        """
        with np.errstate(divide="ignore"):
            logarithms = np.log(self._tree().value)
        return self._by_output(self._from_leaves(X, partial(answers, logarithms)))


class ScoredRegressor(RegressorMixin):
    @in_64_bits
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared, or its mean over several outputs.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
            y: Each row's true value.
            sample_weight: Each row's weight. By default, 1.
        """
        y = in_fitted_order(y, self.output_names_)
        return float(metrics.r2_score(y, self.predict(X), sample_weight=sample_weight))


class FittedRegressor(ScoredRegressor, FittedTree):
    def node_predictions(self) -> np.ndarray:
        """The value that each node of `tree_` would predict as a leaf, for each output."""
        return self._tree().value[..., 0]

    @in_64_bits
    def predict(self, X: Any) -> Any:
        """The value of each row's leaf: [rows], or [rows, outputs] where there are several.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
        """
        return self._from_leaves(X, partial(answers, self.node_predictions()))

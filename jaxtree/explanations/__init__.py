"""Why a tree says what it does: a rule for each leaf, and each feature's part in a prediction."""

from jaxtree.explanations.rules import explain, rules
from jaxtree.explanations.shapley import ShapValues, shap_values

__all__ = ["ShapValues", "explain", "rules", "shap_values"]

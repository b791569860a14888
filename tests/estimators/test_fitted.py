import copy

import numpy as np
import pandas as pd
import pytest
import sklearn

import jaxtree as jt
from tests.tables import numeric_table


@pytest.mark.parametrize("model", [jt.DecisionTreeClassifier(), jt.KNeighborsClassifierCV(cv=2)])
def test_feature_names_can_be_replaced_or_dropped(model):
    X, y = numeric_table(0)
    expected = model.fit(pd.DataFrame(X, columns=list("abcd")), y).predict_proba(X)
    twin = copy.deepcopy(model)
    twin.feature_names_in_ = list("wxyz")
    np.testing.assert_array_equal(
        twin.predict_proba(pd.DataFrame(X[:, ::-1], columns=list("zyxw"))), expected
    )
    twin.feature_names_in_ = None  # as SHAP does
    assert not hasattr(twin, "feature_names_in_") and list(model.feature_names_in_) == list("abcd")
    np.testing.assert_array_equal(twin.predict_proba(X), expected)
    with pytest.raises(ValueError, match="4 distinct names"):
        twin.feature_names_in_ = list("aabc")


def test_notebooks_show_the_tree_unless_text_is_asked_for():
    model = jt.DecisionTreeClassifier(max_depth=2).fit(*numeric_table(0))
    assert model._repr_mimebundle_()["text/html"] == jt.plots.model_html(model)
    with sklearn.config_context(display="text"):
        assert model._repr_mimebundle_() == {"text/plain": repr(model)}

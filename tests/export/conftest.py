import numpy as np
import pandas as pd
import pytest

import jaxtree as jt


@pytest.fixture(scope="session")
def deep_model():
    x = np.arange(2500)
    model = jt.DecisionTreeClassifier().fit(pd.DataFrame({"x": x}), x % 2)
    assert model.get_depth() > 2000
    return model

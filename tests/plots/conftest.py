import matplotlib
import numpy as np
import pandas as pd
import pytest

import jaxtree as jt


@pytest.fixture(autouse=True)
def pyplot():
    matplotlib.use("Agg")
    from matplotlib import pyplot

    pyplot.close("all")
    yield pyplot
    pyplot.close("all")


@pytest.fixture(scope="session")
def table():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(400, 3)), columns=["age", "income", "noise"])
    return X, (X["age"] + X["income"] + random.normal(size=400) > 0.5).to_numpy(int)


@pytest.fixture(scope="session")
def search(table):
    return jt.DecisionTreeClassifierCV(cv=3).fit(*table)


@pytest.fixture(scope="session")
def awkward_model():
    """Each name would be a broken formula or a tag if it were not kept as text."""
    X = pd.DataFrame({"$\\oops{$ <b>": ["<i>$^$", "<i>$^$", "b", None]})
    return jt.DecisionTreeClassifier().fit(X, ["<script>", "<script>", "$_$", "$_$"])

import pytest

import jaxtree as jt
from tests.several_outputs import CLASSES, X, fitted


def test_several_outputs_are_refused_by_name():
    with pytest.raises(ValueError, match="sweep_costs is not supported with several outputs"):
        jt.sweep_costs(jt.DecisionTreeClassifierCV(), X, CLASSES, jt.Costs.binary(fn=[1, 2], fp=1))
    with pytest.raises(ValueError, match="compare is not supported with several outputs"):
        jt.compare({"guess": CLASSES}, X, CLASSES)
    with pytest.raises(ValueError, match=r"models\['tree'\] is not supported with several"):
        jt.compare({"tree": fitted("classes")}, X, CLASSES["size"])

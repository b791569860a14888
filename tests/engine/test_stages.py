import jax

import jaxtree as jt
from jaxtree.engine import stages
from tests.tables import numeric_table


def test_old_compiled_stages_are_let_go(monkeypatch, caplog):
    monkeypatch.setattr(stages, "MOST_KINDS", 1)
    monkeypatch.setattr(stages, "_kinds", set())
    X, y = numeric_table(0)
    for columns in (4, 3):
        jt.DecisionTreeClassifier().fit(X[:, :columns], y)
    with jax.log_compiles():
        jt.DecisionTreeClassifier().fit(X[:, :3], y)
        assert not caplog.records
        jt.DecisionTreeClassifier().fit(X, y)
    assert "XLA compilation of jit(sorted_levels)" in caplog.text

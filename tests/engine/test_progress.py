import sys
import threading

import pytest

import jaxtree as jt
from jaxtree.engine import progress
from jaxtree.kernels import threads
from tests.tables import numeric_table


@pytest.mark.parametrize("is_watched", [False, True])
def test_a_bar_shows_only_to_someone_watching(monkeypatch, capsys, is_watched):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_watched)
    jt.DecisionTreeClassifierCV(cv=3).fit(*numeric_table(0))
    assert ("Growing 4 trees" in capsys.readouterr().err) == is_watched


@pytest.mark.skipif(threads.core_count() < 2, reason="needs two cores")
def test_an_interrupt_ends_the_other_threads():
    has_started, finished = threading.Event(), []

    def task(index):
        if index == 0:
            has_started.wait(5)
            raise KeyboardInterrupt
        has_started.set()
        for _ in range(2000):
            threading.Event().wait(0.005)
            threads.stop_if_abandoned()
        finished.append(index)

    with pytest.raises(KeyboardInterrupt):
        threads.map_in_threads(task, range(5), 10**9)
    assert not finished

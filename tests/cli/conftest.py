import os

import numpy as np
import pandas as pd
import pytest

from jaxtree.cli.main import main


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def run(capsys):
    """What a command that succeeds prints. Arguments that hold spaces are passed separately."""

    def run(line, *more):
        status, (printed, errors) = main([*line.split(), *more]), capsys.readouterr()
        assert (status, errors) == (0, "")
        return printed

    return run


@pytest.fixture
def fail(capsys):
    """The one line of a command that fails, and leaves no file behind."""

    def fail(line, *more, status=1):
        before = sorted(os.listdir())
        assert main([*line.split(), *more]) == status
        [message] = capsys.readouterr().err.splitlines()
        assert sorted(os.listdir()) == before
        return message

    return fail


@pytest.fixture
def table(scratch_folder):
    """table.csv, in which `left` is "yes" where the plan is monthly and the fee above 50."""
    random = np.random.default_rng(0)
    fee, plan = random.choice([20.5, 40, 60, 80], 200), random.choice(["monthly", "yearly"], 200)
    left = np.where((plan == "monthly") & (fee > 50), "yes", "no")
    table = pd.DataFrame(
        {"fee": fee, "plan": plan, "age": random.integers(18, 80, 200), "left": left}
    )
    table.to_csv("table.csv", index=False)
    return table

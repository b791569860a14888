import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import jaxtree
from jaxtree.cli import main


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required"),
        ("fit table.csv", "--target"),
        ("fit table.csv --target y --cost-fn nan", "--cost-fn"),
        ("fit table.csv --target y --max-depth 0", "--max-depth"),
        ("fit table.csv --target y --time a --group b", "not allowed with"),
    ],
)
def test_wrong_arguments_take_one_line(fail, line, message):
    assert message in fail(line, status=2)


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(KeyboardInterrupt(), 130, "Interrupted"), (RuntimeError("a\nb\x1b"), 1, "Error: a b\\x1b")],
)
def test_no_failure_shows_a_traceback(fail, monkeypatch, error, status, message):
    def command(arguments):
        raise error

    monkeypatch.setitem(main.COMMANDS, "demo", command)
    assert message in fail("demo", status=status)


def test_a_warning_takes_one_line(monkeypatch, capsys):
    monkeypatch.setitem(main.COMMANDS, "demo", lambda _: warnings.warn("Odd.", stacklevel=1))
    assert main.main(["demo"]) == 0
    assert capsys.readouterr().err == "jaxtree: Odd.\n"


@pytest.mark.thorough
def test_the_module_runs_on_a_terminal_that_lacks_the_tables_letters():
    Path("table.csv").write_text("größe,y\n1,2\n", "utf-8")
    settings = {"PYTHONIOENCODING": "ascii", "PYTHONPATH": str(Path(jaxtree.__file__).parents[1])}
    command = [sys.executable, "-m", "jaxtree", "fit", "table.csv", "--target", "z"]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(
        "jaxtree: --target 'z' is not among the columns 'gr\\xf6\\xdfe', 'y'."
    )

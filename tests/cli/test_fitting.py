import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss

from jaxtree import DecisionTreeClassifierCV
from jaxtree.cli.arguments import build_parser
from jaxtree.cli.holdout import at_random
from jaxtree.cli.task import read_task
from jaxtree.storage import load
from tests import several_outputs

FIT = "fit table.csv --target left"
COSTS = "--cost-fn 400 --cost-fp 50"


@pytest.mark.thorough
def test_the_demo_beats_the_constant_rules(run):
    printed = run("demo")
    assert "|--- " in printed
    assert "the tree beats 'always malignant'" in printed


def test_the_printed_costs_are_those_of_the_printed_counts(run, table):
    printed = run(f"{FIT} --positive yes {COSTS} --max-depth 1 --save model")
    assert "Read 200 rows and 4 columns" in printed
    (right_no, alarms), (misses, caught) = (
        map(int, re.search(rf"actual {label} +(\d+) +(\d+)", printed).groups())
        for label in ("no", "yes")
    )
    assert right_no + alarms + misses + caught == 50
    assert alarms > 0 == misses
    assert f"a cost of {50 * alarms:,} against {50 * (right_no + alarms):,}" in printed
    leaves = re.findall(r"class: (\w+) \((\d+)% yes, (\d+) rows\)", printed)
    tree = load("model").tree_
    assert [int(rows) for *_, rows in leaves] == tree.n_node_samples[1:].tolist()
    assert [int(rate) for _, rate, _ in leaves] == (100 * tree.value[1:, 1]).round().tolist()
    assert load("model").prune_criterion == DecisionTreeClassifierCV().prune_criterion
    assert load("model").cost_matrix_.tolist() == [[0, 50], [400, 0]]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--target left", "Classification of 'left' into 2 classes"),
        ("--target fee", "Regression of 'fee', since it holds fractions"),
        ("--target age", "Regression of 'age'"),
        ("--target grade", "Classification of 'grade' into 3 classes"),
        ("--target grade --task regression", "Regression of 'grade'"),
    ],
)
def test_the_task_is_inferred_and_stated(table, flags, said):
    table.assign(grade=table.age % 3 * 1.0).to_csv("table.csv", index=False)
    task = read_task(build_parser().parse_args(f"fit table.csv {flags}".split()))
    assert said in "\n".join(task.notes)
    assert (task.target.classes is None) == said.startswith("Regression")


def test_a_file_as_people_save_it_gives_the_clean_result(run, table):
    table.loc[::9, "left"] += " "
    text = table.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    totals = f"{table.fee.sum():.0f};Summe;{table.age.sum()};no"
    Path("messy.csv").write_text(f"Kündigungen;;;\r\n{text}{totals}\r\n", "utf-8", newline="")
    notes = "Passed over 1 line above the column names.\n"
    notes += "Left out 1 row, the last, which holds totals.\n"
    before, after = run("fit messy.csv --target LEFT --save model").split(notes)
    assert run("predict model messy.csv --output out.csv").startswith(f"{notes}Wrote 200 rows")
    assert pd.read_csv("out.csv").prediction.tolist() == table.left.str.strip().tolist()
    assert before + after == run(f"{FIT} --save model")


def test_saved_row_labels_and_dropped_columns_are_not_features(table):
    table = table.sort_values("left", ignore_index=True).assign(note="NA", seen="01/02/2024")
    table.to_csv("table.csv")
    task = read_task(build_parser().parse_args(f"{FIT} --drop note seen --drop age".split()))
    assert "Left out 'column0'" in "\n".join(task.notes)
    assert task.features.column_names == ["fee", "plan"]


@pytest.mark.thorough
def test_a_column_of_values_that_never_recur_is_named(run, table):
    table.assign(age=[f"{row} years" for row in range(200)]).to_csv("table.csv", index=False)
    assert "no value of 'age' is common enough" in run(FIT)


@pytest.mark.thorough
def test_a_class_that_goes_untested_is_named(run, table):
    table.assign(left=["yes"] + ["no"] * 199).to_csv("table.csv", index=False)
    assert "no held-out row has the class 'yes'" in run(FIT)


@pytest.mark.thorough
def test_declared_columns_are_categorical(run, table):
    run(f"{FIT} --categorical fee --save model")
    assert load("model").schema_.features[0].levels == (20.5, 40, 60, 80)


@pytest.mark.parametrize("flag", [pytest.param("--group", marks=pytest.mark.thorough), "--time"])
def test_repeated_rows_leak_into_neither_the_folds_nor_the_hold_out(run, flag):
    """The target is noise, which a tree can only learn by having seen the same day."""
    random = np.random.default_rng(0)
    days = pd.DataFrame({"x": random.normal(size=80), "y": random.normal(size=80)})
    days["day"] = pd.date_range("2024-01-01", periods=80).strftime("%d.%m.%Y")
    pd.concat([days] * 6).sample(frac=1, random_state=0).to_csv("table.csv", index=False)

    def errors(flags):
        printed = run(f"fit table.csv --target y --date-format %d.%m.%Y --save model {flags}")
        return float(re.search(r"RMSE of (\S+)", printed)[1]), -load("model").best_score_

    assert max(errors("--drop day")) < 0.3
    assert min(errors(f"{flag} day")) > 0.6
    assert load("model").feature_names_in_.tolist() == ["x"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target lefft", "Did you mean 'left'?"),
        ("--target left --drop nothing", "--drop 'nothing' is not among the columns"),
        ("--target left --drop left", "both --target and --drop"),
        ("--target left --drop fee plan age", "No column is left"),
        (f"--target left {COSTS}", "Pass --positive"),
        ("--target left --cost-fn 4", "both --cost-fn and --cost-fp"),
        ("--target left --positive Yes", "not among the classes 'no', 'yes'"),
        (f"--target age {COSTS}", "are for two classes"),
        ("--target fee --task classification", "holds fractions"),
        ("--target left --task regression", "must hold numbers"),
        ("--target age --task regression --positive 30", "--positive is for classes"),
        ("--target left --time plan", "--time needs dates or numbers"),
        ("--target left --group plan", "at least three groups"),
        ("--target left --save table.csv", "would overwrite the table"),
        ("--target left --save out --report ./out", "would overwrite the file of --save"),
        ("--target left --report nowhere/out.html", "there is no folder"),
    ],
)
def test_wrong_flags_are_named(fail, table, flags, message):
    assert message in fail(f"fit table.csv {flags}")


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("fee", np.inf, "'fee' holds infinity, first in data row 151"),
        ("fee", "?", "Pass --na '?'"),
    ],
)
def test_a_bad_cell_is_named(fail, table, column, cell, message):
    table = table.astype(object)
    table.loc[150, column] = cell
    table.to_csv("table.csv", index=False)
    assert message in fail(f"{FIT} --save model")


def test_a_gap_in_the_groups_is_named_by_its_row_in_the_file(fail, table):
    table.loc[3, "left"] = table.loc[150, "plan"] = None
    table.to_csv("table.csv", index=False)
    assert "'plan' is empty in 1 of 199 rows, first in data row 151" in fail(f"{FIT} --group plan")


def test_the_librarys_advice_is_given_as_flags(fail, table):
    extra = {"paid": [f"${row}" for row in range(200)], "name": [f"n{row}" for row in range(200)]}
    table.assign(**extra).to_csv("table.csv", index=False)
    assert fail(FIT).endswith("pass --categorical 'paid', or --drop 'paid'.")
    assert "pass --task classification" in fail("fit table.csv --target paid")
    assert "Check --target and --task" in fail("fit table.csv --target name")


@pytest.mark.parametrize(
    ("flags", "cell", "words"),
    [
        ("--cost-fn AGE", "", "is empty in data row 7"),
        ("--cost-fn age", "12 EUR", "holds '12 EUR' in data row 7"),
        ("--cost-fn agee", "1", "Did you mean 'age'?"),
        ("--cost-fn age --drop age", "1", "both --drop and --cost-fn"),
        ("--cost-fn 4 --lookahead 4", "1", "--lookahead needs --max-depth"),
    ],
)
def test_cost_columns_and_lookahead_are_checked_before_fitting(fail, table, flags, cell, words):
    table.assign(age=table.age.astype(str).mask(table.index == 6, cell)).to_csv(
        "table.csv", index=False
    )
    assert words in fail(f"fit table.csv --target left --positive yes --cost-fp 1 {flags}")


@pytest.mark.thorough
def test_lookahead_finds_what_a_greedy_tree_misses(run):
    X = np.random.default_rng(0).integers([2, 2, 50], size=(400, 3))
    pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=X[:, 0] ^ X[:, 1]).to_csv(
        "table.csv", index=False
    )
    command = "fit table.csv --target y --max-depth 2"
    assert "accuracy of 100.0%" not in run(command)
    assert "accuracy of 100.0%" in run(f"{command} --lookahead 8")


@pytest.mark.thorough_after(1)
@pytest.mark.parametrize(
    ("flags", "loss", "verdict"),
    [
        ("--quantile 0.9", "pinball loss", "'always the 0.9 quantile', with a pinball loss of"),
        (
            "--criterion absolute_error --forest",
            "absolute error",
            "'always the median', with an MAE of",
        ),
    ],
)
def test_a_regression_is_fitted_and_judged_by_the_chosen_loss(run, flags, loss, verdict):
    table = several_outputs.X.assign(price=several_outputs.NUMBERS["price"])
    table.to_csv("table.csv", index=False)
    printed = run(f"fit table.csv --target price {flags} --max-depth 3 --save model")
    assert f"The least {loss} over 10 folds" in printed
    held = table.iloc[at_random(len(table), None).test]
    if (model := load("model")).criterion == "quantile":
        paid = mean_pinball_loss(held.price, model.predict(held[["a", "b", "c"]]), alpha=0.9)
        verdict += f" {paid:.4g}"
    assert verdict in printed


def test_a_loss_that_contradicts_other_flags_is_refused(fail, table):
    assert "are for regression" in fail(f"{FIT} --criterion absolute_error --positive yes")
    assert "not absolute_error" in fail(f"{FIT} --criterion absolute_error --quantile 0.9")
    assert "between 0 and 1" in fail(f"{FIT} --quantile 90", status=2)

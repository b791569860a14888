import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import jaxtree as jt
from jaxtree.cli import predicting
from jaxtree.storage import save
from tests import several_outputs

PREDICT = "predict model table.csv --output out.csv"


def written():
    return pd.read_csv("out.csv")


def cells():
    with open("out.csv", newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.fixture
def model(table):
    costs = jt.Costs.binary(fn=8, fp=1, pos_label="yes")
    model = jt.DecisionTreeClassifier(max_depth=1, costs=costs).fit(table.iloc[:, :3], table.left)
    save(model, "model")
    return model


@pytest.mark.thorough
def test_pieces_add_up_to_the_models_own_predictions(run, table, model, monkeypatch):
    monkeypatch.setattr(predicting, "PIECE_CELLS", 250)
    table = table.iloc[:, ::-1]
    table.to_csv("table.csv", index=False)
    assert run(PREDICT) == "Wrote 200 rows with predictions to out.csv\n"
    no, yes = model.predict_proba(table).T
    expected = table.assign(prediction=model.predict(table), probability_no=no, probability_yes=yes)
    pd.testing.assert_frame_equal(written(), expected, rtol=1e-14)


COLUMNS = {
    "digits as text": ["007", "7"],
    "large integers": [2**60, 2**60 + 1],
    "integer levels": pd.Categorical([3, 10]),
    "ordered levels": pd.Categorical([10.0, 2.5], [10.0, 2.5], ordered=True),
    "mixed levels": np.array([3, "a"], object),
    "booleans": [False, True],
    "booleans as text": ["FALSE", "TRUE"],
    "dates": pd.date_range("2024-01-01", periods=2).date,
    "times": pd.date_range("2024-01-01", periods=2, freq="us"),
    "zoned times": pd.date_range("2024-01-01", periods=2, freq="min", tz="Asia/Tokyo"),
    "durations": pd.to_timedelta([1, 2], "h"),
}


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.thorough_after(3)
def test_each_column_is_read_as_it_was_fitted(run, kind):
    X = pd.DataFrame({"x": COLUMNS[kind]})
    save(jt.DecisionTreeRegressor().fit(X, [-1.5, 2.5]), "model")
    if kind == "booleans as text":
        X = pd.DataFrame({"x": ["false", "true"]})
    X.to_csv("table.csv", index=False)
    run(PREDICT)
    assert written().prediction.tolist() == [-1.5, 2.5]


@pytest.mark.thorough
def test_a_model_from_csv_predicts_parquet(run, table):
    table["when"] = pd.date_range("2024-01-01 01:00", periods=200, tz="Asia/Tokyo")
    table["plan"] = table.plan == "monthly"
    table.to_csv("table.csv", index=False)
    table.to_parquet("table.parquet")
    run("fit table.csv --target left --save model")
    run("predict model table.parquet --output out.csv")
    assert written().prediction.tolist() == table.left.tolist()


@pytest.mark.thorough
def test_unnamed_columns_are_matched_by_position(run, fail, table):
    X = table[["fee", "age"]]
    search = jt.KNeighborsClassifierCV((1, 3), 2).fit(X.to_numpy(), table.left == "yes")
    save(search, "model")
    assert "2 unnamed columns, but the table has 4" in fail(PREDICT)
    X.to_csv("table.csv", index=False)
    run(PREDICT)
    assert written().prediction.tolist() == search.predict(X.to_numpy()).tolist()


@pytest.mark.filterwarnings("error::UserWarning")
def test_new_levels_are_counted(run):
    save(jt.DecisionTreeRegressor().fit(pd.DataFrame({"x": ["a", "b"]}), [0, 1]), "model")
    Path("table.csv").write_text("x,other\na,1\nB,1\n,1\nB,1\n")
    assert "'x' has a level that the model does not know in 2 rows" in run(PREDICT)


@pytest.mark.thorough
def test_levels_that_look_the_same_are_matched(run):
    X = pd.DataFrame({"x": ["Köln", " Oslo", "Rome", "Rome "]})
    save(jt.DecisionTreeRegressor().fit(X, [0, 1, 2, 3]), "model")
    Path("table.csv").write_text("x\nKo\u0308ln \nOslo\nRome\nRome \n", "utf-8")
    assert "Note" not in run(PREDICT)
    assert written().prediction.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("odd", ["-inf", "-nan", "+Infinity", "-1+1"])
def test_one_formula_among_plain_numbers_stays_text(odd):
    numbers = ["-1.5", "+3", "-2e-3", None]
    assert predicting._as_text(pa.array(numbers)).to_pylist() == numbers
    assert predicting._as_text(pa.array([*numbers, odd])).to_pylist() == [*numbers, f"'{odd}"]


def test_text_stays_text_in_a_spreadsheet(run):
    notes = ["=1+1", "+A1", "-2+3", "@SUM(1)", " =1", "\tx", "-1.5", "+3", "-", 'a,"b"\nc', "007"]
    X = pd.DataFrame({"x": np.arange(len(notes)), "=note": notes})
    save(jt.DecisionTreeClassifier().fit(X[["x"]], ["=yes"] + ["no"] * 10), "model")
    X.to_csv("table.csv", index=False)
    run(PREDICT)
    header, *rows = cells()
    assert header == ["x", "'=note", "prediction", "probability_=yes", "probability_no"]
    assert [row[1] for row in rows] == ["'" + note for note in notes[:6]] + notes[6:]
    assert [row[2] for row in rows[:2]] == ["'=yes", "no"]


def test_a_late_failure_leaves_the_old_output(fail, table, model, monkeypatch):
    monkeypatch.setattr(predicting, "PIECE_CELLS", 250)
    Path("out.csv").write_text("old")
    table.loc[180, "fee"] = np.inf
    table.to_csv("table.csv", index=False)
    assert "'fee' holds infinity, first in data row 181" in fail(PREDICT)
    assert Path("out.csv").read_text() == "old"


def test_mistakes_are_named(fail, table, model):
    Path("link.csv").symlink_to("table.csv")
    assert "overwrite the table" in fail("predict model table.csv --output link.csv")
    assert "overwrite the model" in fail("predict model table.csv --output model")
    assert "plain CSV" in fail("predict model table.csv --output out.parquet")
    assert "not a model" in fail("predict table.csv model --output out.csv")
    assert "Cannot open 'absent'" in fail("predict absent table.csv --output out.csv")
    table.assign(prediction=1).to_csv("table.csv", index=False)
    assert "already has a column 'prediction'" in fail(PREDICT)
    table.drop(columns="age").to_csv("table.csv", index=False)
    assert "lacks 'age'" in fail(PREDICT)
    table.assign(fee="free").to_csv("table.csv", index=False)
    assert "'fee' must hold numbers, but holds 'free'" in fail(PREDICT)


@pytest.mark.parametrize("most", [0, 30, 1000])
def test_the_cap_holds_over_all_pieces_and_uses_each_rows_costs(run, table, monkeypatch, most):
    monkeypatch.setattr(predicting, "PIECE_CELLS", 400)
    costs = jt.Costs.per_row(fn="age", fp=40, pos_label="yes")
    model = jt.DecisionTreeClassifier(max_depth=1, costs=costs).fit(table.iloc[:, :3], table.left)
    save(model, "model")
    run(f"{PREDICT} --max-flagged {most}")
    no, yes = model.predict_proba(table).T
    saving = yes * table.age - no * 40
    best = saving[saving > 0].sort_values(ascending=False, kind="stable").index[:most]
    assert written().query("prediction == 'yes'").index.tolist() == sorted(best)


def test_rules_stay_text(run, table):
    table = table.rename(columns={"fee": "=fee", "plan": "=plan"})
    table.to_csv("table.csv", index=False)
    save(jt.DecisionTreeClassifier().fit(table.iloc[:, :3], table.left), "model")
    run(f"{PREDICT} --explain")
    [rule] = set(written().rule[table.left == "yes"])
    assert rule.startswith("'=")
    assert set(rule[1:].split(" and ")) == {"=fee > 50", "=plan is monthly"}


def test_flags_that_do_not_suit_the_model_or_the_table(fail, table):
    X, y = table.iloc[:, :3], table.left
    save(jt.DecisionTreeClassifier(max_depth=1).fit(X, y), "model")
    assert "needs --positive" in fail(f"{PREDICT} --max-flagged 3")
    costs = jt.Costs.per_row(fn="age", fp=40, pos_label="yes")
    save(jt.DecisionTreeClassifier(max_depth=1, costs=costs).fit(X, y), "model")
    table.assign(age=table.age.mask(table.index == 6)).to_csv("table.csv", index=False)
    assert "is empty in data row 7" in fail(PREDICT)


@pytest.mark.thorough
def test_a_forest_predicts_but_has_no_rules(run, fail, table):
    run("fit table.csv --target left --forest --save model")
    assert "is a forest" in fail(f"{PREDICT} --explain")
    run(PREDICT)
    assert written().prediction.tolist() == table.left.tolist()


@pytest.mark.parametrize("name", ["numbers", "classes"])
def test_several_outputs_get_the_columns_that_explain_gives(run, name):
    save(model := several_outputs.fitted(name), "model")
    several_outputs.X.to_csv("table.csv", index=False)
    run(PREDICT, "--explain")
    expected = model.explain(several_outputs.X).drop(columns="leaf").astype({"rule": str})
    assert set(written()) == {*several_outputs.X, *expected}
    expected["rule"] = expected["rule"].str.replace("^-", "'-", regex=True)  # or it is a formula
    pd.testing.assert_frame_equal(written()[expected.columns], expected)


def test_several_outputs_cannot_be_capped(fail):
    save(several_outputs.fitted("classes"), "model")
    assert "--max-flagged is not supported with several" in fail(PREDICT, "--max-flagged", "1")

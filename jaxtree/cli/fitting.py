"""`jaxtree fit` and `jaxtree demo`."""

from argparse import Namespace

import numpy as np
import pyarrow as pa

from jaxtree.cli import holdout, summary
from jaxtree.cli.destinations import check_destinations
from jaxtree.cli.messages import say
from jaxtree.cli.outcome import Recipe, solve
from jaxtree.cli.report import write_report
from jaxtree.cli.target import Target, check_target_flags
from jaxtree.cli.task import Task, read_task
from jaxtree.inputs.costs import Costs
from jaxtree.inputs.labels import encode_labels
from jaxtree.storage import save

MOST_ENDS_PRINTED = 24


def run_fit(arguments: Namespace) -> None:
    check_target_flags(arguments)
    if arguments.lookahead > 1 and arguments.max_depth is None:
        raise ValueError(
            "--lookahead needs --max-depth, since it finishes each cut that it tries to that "
            "depth. Try --max-depth 4."
        )
    outputs = {"--save": arguments.save, "--report": arguments.report}
    check_destinations(outputs, {"the table": arguments.table})
    recipe = Recipe(arguments.max_depth, arguments.lookahead, arguments.forest)
    _run(read_task(arguments), arguments, recipe)


def run_demo(arguments: Namespace) -> None:
    from sklearn.datasets import load_breast_cancer

    check_destinations({"--save": arguments.save, "--report": arguments.report}, {})
    bundle = load_breast_cancer()
    features = pa.table(list(bundle.data.T), bundle.feature_names.tolist())
    values = bundle.target_names[bundle.target].astype(object)
    classes, codes = encode_labels(values)
    costs = Costs.binary(fn=400, fp=50, pos_label="malignant")
    target = Target("diagnosis", values, classes, np.asarray(codes), "malignant", costs)
    notes = [
        f"scikit-learn's breast-cancer table: {features.num_rows} tumours, "
        f"{features.num_columns} measurements of each.",
        "The positive class is 'malignant', and the costs are made up for this demo.",
    ]
    held = holdout.at_random(features.num_rows, target.codes)
    _run(Task("the breast-cancer table", features, target, held, notes), arguments, Recipe())


def _run(task: Task, arguments: Namespace, recipe: Recipe) -> None:
    say("\n".join(summary.setting(task)))
    outcome = solve(task, recipe)
    say(f"\n{summary.choice(outcome)}\n\n{summary.rules(outcome, MOST_ENDS_PRINTED)}")
    if (confusion := summary.confusion(outcome)) is not None:
        say(f"\n{confusion.to_string()}")
    if outcome.forest:
        say(f"\n{summary.forest_size(outcome.forest)}")
    say(f"\n{summary.comparison(outcome).to_string()}")
    say(f"\n{summary.verdict(outcome)}")
    if arguments.save:
        save(outcome.forest or outcome.search, arguments.save)
        saved = "forest, not the tree," if outcome.forest else "model"
        say(f"Saved the {saved} to {arguments.save}")
    if arguments.report:
        write_report(outcome, arguments.report)
        say(f"Wrote the report to {arguments.report}")

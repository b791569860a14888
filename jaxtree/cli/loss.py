"""What a regression is fitted and judged by."""

from argparse import Namespace
from typing import NamedTuple

import numpy as np


class Loss(NamedTuple):
    """The fields are the regressors' parameters."""

    criterion: str = "squared_error"
    quantile: float = 0.5

    @property
    def name(self) -> str:
        return "pinball loss" if self.criterion == "quantile" else self.criterion.replace("_", " ")

    @property
    def column(self) -> str:
        """In the comparison on the held-out rows."""
        return COLUMNS[self.criterion]

    @property
    def stakes(self) -> str:
        if self.criterion == "squared_error":
            return (
                "An error costs its square, so one large error counts for more than many small "
                "ones."
            )
        if self.criterion == "absolute_error":
            return "An error costs its size, so each leaf predicts its median."
        return (
            f"Each unit too low costs {self.quantile:g} and each unit too high costs "
            f"{1 - self.quantile:g}, so each leaf predicts its {self.quantile:g} quantile."
        )

    def best_constant(self, known: np.ndarray) -> tuple[str, float]:
        """Its name and its value."""
        if self.criterion == "squared_error":
            return "mean", float(known.mean())
        name = f"{self.quantile:g} quantile" if self.criterion == "quantile" else "median"
        return name, float(np.quantile(known, self.quantile, method="averaged_inverted_cdf"))


COLUMNS = {"squared_error": "rmse", "absolute_error": "mae", "quantile": "pinball"}


def read_loss(arguments: Namespace) -> Loss | None:
    """None unless a flag names one."""
    criterion, quantile = arguments.criterion, arguments.quantile
    if criterion is None and quantile is None:
        return None
    for_classes = arguments.positive, arguments.cost_fn, arguments.cost_fp
    if arguments.task == "classification" or any(flag is not None for flag in for_classes):
        raise ValueError(
            "--criterion and --quantile are for regression, so they cannot go with --task "
            "classification, --positive or costs."
        )
    if quantile is None:
        return Loss(criterion)
    if criterion not in (None, "quantile"):
        raise ValueError(f"--quantile is for --criterion quantile, not {criterion}. Choose one.")
    return Loss("quantile", quantile)

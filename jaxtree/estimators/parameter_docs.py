"""What the estimators' shared parameters mean, written once for all of their docstrings."""

import inspect
import re
import textwrap

SHARED = """
max_depth: The most splits between the root and a leaf. None sets no limit.
min_samples_split: The fewest rows that a node needs to be split, as a count or a share.
min_samples_leaf: The fewest rows in a leaf, as a count or a share.
min_weight_fraction_leaf: The least share of the total weight in a leaf.
max_features: How many columns each node draws: a count, a share, "sqrt", "log2", or None
    for all.
random_state: The seed of `max_features` and of random cuts.
max_leaf_nodes: The most leaves. The splits that gain most are made first.
min_impurity_decrease: The least fall in impurity, weighted by the node's share of the
    weight, for which a node is split.
monotonic_cst: For each column, 1 if the prediction may only rise with it, -1 if it may
    only fall, and otherwise 0; or a dict of these by name. A classifier must have two
    classes, and the prediction is then the probability of the second.
max_bins: How many bins each column gets, up to 65,535. None tries every threshold. "auto"
    does so up to 100,000 rows, and uses 255 bins above that.
categorical_features: Names or positions of further columns to treat as categories. Text
    and category columns already are, unless this is None.
shrinkage: Pulls each node's prediction towards its parent's, in units of weight.
mesh: A `jax.sharding.Mesh` to spread the rows over.
n_jobs: How many cores to use; by default, all that the process may. It never changes a
    result.
splitter: "best" tries every cut of a column, and "random" tries one.
lookahead: How many cuts each node tries. Above 1, each is finished greedily to
    `max_depth`, which must be given, and the one whose subtree has the least risk after
    pruning is kept.
ccp_alpha: The price of a leaf. A subtree that saves less for each leaf it adds is pruned.
"""
CLASSIFIER = """
criterion: The impurity that growth lowers: "gini", "entropy", "log_loss", "error" or
    "chi2".
class_weight: A weight for each class, as a dict, or "balanced". With several outputs, a list
    of dicts, whose weights are multiplied. Not together with `costs`.
costs: One scenario of `Costs`, which may name columns of X. The model then predicts the
    cheapest class.
prune_criterion: "impurity", or "error" to prune on the error rate or the mean cost. "auto"
    prunes on the mean cost given `costs` that all rows share, and otherwise on impurity.
"""
REGRESSOR = """
criterion: The impurity that growth lowers: "squared_error"; "poisson" for counts and rates;
    "absolute_error", whose leaves hold the median; or "quantile" for the pinball loss.
quantile: The one that leaves hold under `criterion="quantile"`, between 0 and 1.
"""
SEARCH = """
ccp_alphas: The alphas to try. By default, up to 200 along the full tree's pruning path.
    Above 20,000 rows they end where the held-out curve has clearly turned.
cv: By default, 10 shuffled folds, stratified for classes, that keep `groups` together. A
    number of folds keeps them together too. Otherwise as in `GridSearchCV`.
scoring: As in `GridSearchCV`; of several, the first chooses. The default is minus the mean
    cost given `costs`, accuracy under `prune_criterion="error"`, and otherwise minus the
    Brier score, the squared error, or a quantile criterion's own loss.
selection: "best", or "one_se" for the smallest tree within a standard error of the best.
param_grid: Other parameters to cross with the alphas: a dict of lists, or a list of such.
shrinkage: Pulls each node's prediction towards its parent's, in units of weight. "auto"
    fits it for each alpha.
"""
FOREST = """
n_estimators: How many trees to grow.
min_samples_leaf: The fewest rows in a leaf, as a count or a share. Under
    `criterion="quantile"`, 1 stands for enough rows to show that quantile: 25 for 0.9.
bootstrap: Whether each tree is grown on a sample of the rows, drawn with repeats and by
    weight. Without it there are no out-of-bag rows.
max_samples: The size of that sample, as a count or a share of the weight.
oob_score: Whether to keep the out-of-bag predictions and their score, or a metric for it.
max_bins: How many bins each column gets, up to 65,535. None tries every threshold. "auto"
    does so up to 20,000 rows, and uses 255 bins above that.
class_weight: A weight for each class, as a dict or a list of one for each output;
    "balanced"; or "balanced_subsample", which balances each tree's sample. Not
    together with `costs`.
ccp_alpha: The price of a leaf, at which each tree is pruned on its impurity.
random_state: The seed. It gives the same forest on any number of cores or devices.
warm_start: Whether another `fit` keeps the trees, and adds more up to `n_estimators`.
verbose: Above 0, the progress bar always shows.
"""


class explained_by:
    """Gives a class's docstring an `Args:` entry for each parameter. Later texts win."""

    def __init__(self, *texts: str) -> None:
        entries = re.finditer(r"^(\w+): .*\n(?: .*\n)*", "".join((SHARED, *texts)), re.MULTILINE)
        self.entries = {entry[1]: entry[0] for entry in entries}

    def __call__[Class: type](self, estimator: Class) -> Class:
        prose, heading, examples = inspect.cleandoc(estimator.__doc__ or "").partition("Examples:")
        listed = "".join(
            f"{self.entries[name]}    Default: `{parameter.default!r}`.\n"
            for name, parameter in inspect.signature(estimator).parameters.items()
        )
        arguments = textwrap.indent(listed, "    ")
        estimator.__doc__ = f"{prose.rstrip()}\n\nArgs:\n{arguments}\n{heading}{examples}".rstrip()
        return estimator

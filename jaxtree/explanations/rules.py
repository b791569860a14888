"""A tree's leaves as a list of rules, and the rule behind each row's prediction."""

import dataclasses
import functools
import weakref
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxtree.core.labelling import best_class, expected_costs
from jaxtree.core.tree import Tree
from jaxtree.engine.prediction import find_leaves
from jaxtree.explanations.paths import trace_paths
from jaxtree.explanations.wording import finely_cut_columns, word_condition
from jaxtree.export.columns import prediction_columns
from jaxtree.export.models import NamedTree, read_tree
from jaxtree.export.row_costs import named_columns, read_cost_cells, word_decision
from jaxtree.inputs.features import match_table
from jaxtree.inputs.schema import Schema
from jaxtree.inputs.tables import Piece

NO_CONDITION = "all rows"


class RuleBook:
    """Words a tree's rules. It holds no reference to the tree, so that it can be cached by it."""

    def __init__(self, tree: Tree, schema: Schema) -> None:
        self.schema, self.paths = schema, trace_paths(tree, schema)
        self.place_of_leaf = np.cumsum(tree.is_leaf, dtype=np.int32) - 1
        self._fine_columns = finely_cut_columns(tree)
        self._words: dict[tuple[int, bool], str] = {}

    @functools.cached_property
    def rules(self) -> pd.Categorical:
        """One for each leaf."""
        return _categorical([self.rule(place) for place in range(len(self.paths.leaves))])

    def rule(self, place: int, gaps: Collection[int] = ()) -> str:
        """Also mentions gaps in the columns `gaps`, whether or not training had any."""
        feature = self.paths.conditions.feature
        steps = filter(None, self.paths.steps[place].tolist())
        words = [self._word(step, bool(gaps) and feature[step] in gaps) for step in steps]
        return " and ".join(words) or NO_CONDITION

    def _word(self, node: int, has_new_gap: bool) -> str:
        if (node, has_new_gap) not in self._words:
            index = self.paths.conditions.feature[node]
            feature = self.schema.features[index]
            self._words[node, has_new_gap] = word_condition(
                self.paths.conditions,
                node,
                dataclasses.replace(feature, has_gaps=True) if has_new_gap else feature,
                needs_every_digit=index in self._fine_columns,
            )
        return self._words[node, has_new_gap]


class NewGaps(NamedTuple):
    """Rows with a gap or a new level in a column where training had no gaps."""

    rows: np.ndarray
    is_gap: np.ndarray  # [rows, watched columns]


_books = weakref.WeakKeyDictionary[Tree, RuleBook]()


def rules(model: Any) -> pd.DataFrame:
    """A row for each leaf, as `FittedTree.rules` describes."""
    named = read_tree(model)
    tree, book = named.tree, _book_of(named)
    leaves = book.paths.leaves
    columns = {
        "rule": book.rules.categories.take(book.rules.codes).array,
        "n_samples": tree.n_node_samples[leaves],
        "share": tree.n_node_samples[leaves] / tree.n_node_samples[0],
        **prediction_columns(named, leaves),
    }
    if (cells := read_cost_cells(named)) is not None:
        names = named.class_names()
        decisions = [word_decision(cells, shares, names) for shares in tree.value[leaves]]
        columns = {"rule": columns["rule"], "decision": decisions} | columns
    elif (
        not named_columns(named.model)
        and (costs := getattr(named.model, "cost_matrix_", None)) is not None
    ):
        columns["mean_cost"] = _mean_costs(tree, leaves, costs)
    return pd.DataFrame(columns, pd.Index(leaves, name="leaf"))


def explain(model: Any, X: Any, predictions: Any = None) -> pd.DataFrame:
    """A row for each row of `X`. `predictions` are needed where leaves alone do not decide them."""
    named = read_tree(model, must_predict=True)
    book, schema = _book_of(named), named.model.schema_
    is_watched = np.zeros(len(schema.features), bool)
    is_watched[named.tree.feature[named.tree.is_split]] = True
    is_watched &= [not feature.has_gaps for feature in schema.features]
    watched, new_gaps = np.flatnonzero(is_watched), list[NewGaps]()

    def note_gaps(start: int, piece: Piece, has_gaps: np.ndarray) -> None:
        if has_gaps[watched].any():
            values = piece.values[:, watched]
            is_gap = np.asarray(values != values)
            rows = np.flatnonzero(is_gap.any(axis=1))
            new_gaps.append(NewGaps(start + rows, is_gap[rows]))

    table = match_table(X, schema, type(named.model).__name__)
    leaves = np.asarray(find_leaves(named.tree, table, on_gaps=note_gaps))
    places = book.place_of_leaf.take(leaves)
    rule = book.rules.take(places)
    if new_gaps:
        found = NewGaps(*map(np.concatenate, zip(*new_gaps, strict=True)))
        rule = _with_new_gaps(rule, book, places[found.rows], found, watched)
    columns = {"leaf": leaves, "rule": rule} | prediction_columns(named, leaves)
    if predictions is not None and not named.output_names:  # whose leaves always decide
        columns["prediction"] = np.asarray(predictions)
    return pd.DataFrame(columns, X.index if isinstance(X, pd.DataFrame) else None, copy=False)


def _book_of(named: NamedTree) -> RuleBook:
    """Kept, since wording a large tree's rules takes longer than routing a million rows."""
    book = _books.get(named.tree)
    if book is None or book.schema is not named.model.schema_:
        book = _books[named.tree] = RuleBook(named.tree, named.model.schema_)
    return book


def _mean_costs(tree: Tree, leaves: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """What each leaf's decision costs its training rows, whatever shrinkage makes it expect."""
    chosen = best_class(tree.value[leaves], costs)
    return expected_costs(tree.observed_value[leaves], costs)[np.arange(len(leaves)), chosen]


def _with_new_gaps(
    rule: pd.Categorical, book: RuleBook, places: np.ndarray, gaps: NewGaps, watched: np.ndarray
) -> pd.Categorical:
    """Rewords the rules of these rows, so that each is true of its row."""
    features = book.paths.conditions.feature[book.paths.steps]
    cases = pd.factorize(places)[0]  # rows that share a leaf, and gaps on the path to it
    for column, is_gap in zip(watched, gaps.is_gap.T, strict=True):
        if is_gap.any():
            is_on_path = (features == column).any(axis=1)[places]
            cases = pd.factorize(2 * cases + (is_gap & is_on_path))[0]
    examples = np.unique(cases, return_index=True)[1]
    texts = [book.rule(places[row], set(watched[gaps.is_gap[row]].tolist())) for row in examples]
    known = rule.categories.tolist()
    both = _categorical(known + texts)
    codes = rule.codes.astype(both.codes.dtype)
    codes[gaps.rows] = both.codes[len(known) :][cases]
    return pd.Categorical.from_codes(codes, dtype=both.dtype)


def _categorical(texts: list[str]) -> pd.Categorical:
    """With the categories in order of appearance."""
    return pd.Categorical.from_codes(*pd.factorize(pd.Index(texts)))

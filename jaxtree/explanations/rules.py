"""A tree's leaves as a list of rules, and the rule behind each row's prediction."""

import dataclasses
import enum
import functools
import itertools
import weakref
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxtree.core.labelling import best_class, expected_costs
from jaxtree.core.tree import Tree
from jaxtree.engine.pieces import map_pieces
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


class Novelty(enum.Enum):
    GAP = enum.auto()  # or a new level, in a column that had no gaps
    FRACTION = enum.auto()  # in a column of integers


class Surprise(NamedTuple):
    """What a row holds that training lacked, and that could make its leaf's rule untrue of it."""

    column: int
    novelty: Novelty


Sightings = list[tuple[Surprise, np.ndarray]]  # each with some of the rows that hold it


class RuleBook:
    """Words a tree's rules. It holds no reference to the tree, so that it can be cached by it."""

    def __init__(self, tree: Tree, schema: Schema) -> None:
        self.schema, self.paths = schema, trace_paths(tree, schema)
        self.place_of_leaf = np.cumsum(tree.is_leaf, dtype=np.int32) - 1
        self._fine_columns = finely_cut_columns(tree)
        self._words: dict[tuple[int, bool, bool], str] = {}

    @functools.cached_property
    def rules(self) -> pd.Categorical:
        """One for each leaf."""
        return _categorical([self.rule(place) for place in range(len(self.paths.leaves))])

    def rule(self, place: int, surprises: Collection[Surprise] = ()) -> str:
        """Worded as if training had held the `surprises` too."""
        feature = self.paths.conditions.feature
        words = [
            self._word(step, *(Surprise(feature[step], what) in surprises for what in Novelty))
            if surprises
            else self._word(step, False, False)
            for step in filter(None, self.paths.steps[place].tolist())
        ]
        return " and ".join(words) or NO_CONDITION

    def _word(self, node: int, has_new_gap: bool, has_fraction: bool) -> str:
        if (key := (node, has_new_gap, has_fraction)) not in self._words:
            index = self.paths.conditions.feature[node]
            feature = self.schema.features[index]
            if has_new_gap:
                feature = dataclasses.replace(feature, has_gaps=True)
            if has_fraction:
                feature = dataclasses.replace(feature, kind="number")
            self._words[key] = word_condition(
                self.paths.conditions, node, feature, needs_every_digit=index in self._fine_columns
            )
        return self._words[key]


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
    used = np.flatnonzero(np.bincount(named.tree.feature[named.tree.is_split])).tolist()
    gapless = [column for column in used if not schema.features[column].has_gaps]
    whole = [column for column in used if schema.features[column].kind == "integer"]
    sightings: Sightings = []

    def note(start: int, column: int, novelty: Novelty, is_found: Any) -> None:
        if is_found.any():
            sightings.append((Surprise(column, novelty), start + np.flatnonzero(is_found)))

    def note_gaps(start: int, piece: Piece, has_gaps: np.ndarray) -> None:
        for column in itertools.compress(gapless, has_gaps[gapless]):
            values = piece.values[:, column]
            note(start, column, Novelty.GAP, values != values)

    def note_fractions(start: int, piece: Piece) -> None:
        floor = piece.values.__array_namespace__().floor
        for column in whole:
            values = piece.values[:, column]
            note(start, column, Novelty.FRACTION, floor(values) < values)

    table = match_table(X, schema, type(named.model).__name__)
    leaves = np.asarray(find_leaves(named.tree, table, on_gaps=note_gaps))
    if whole:
        map_pieces(note_fractions, table, list(table.spans()))
    places = book.place_of_leaf.take(leaves)
    rule = book.rules.take(places)
    if sightings:
        rule = _reworded(rule, book, places, sightings)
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


def _reworded(
    rule: pd.Categorical, book: RuleBook, places: np.ndarray, sightings: Sightings
) -> pd.Categorical:
    """Rewords the rules of these rows, so that each is true of its row."""
    is_surprising = np.zeros(len(places), bool)
    for _, own in sightings:
        is_surprising[own] = True
    rows, position = np.flatnonzero(is_surprising), np.cumsum(is_surprising) - 1
    marks = {surprise: np.zeros(len(rows), bool) for surprise, _ in sightings}
    for surprise, own in sightings:
        marks[surprise][position[own]] = True
    features, places = book.paths.conditions.feature[book.paths.steps], places[rows]
    cases = pd.factorize(places)[0]  # rows that share a leaf, and surprises on the path to it
    for surprise, is_marked in marks.items():
        is_on_path = (features == surprise.column).any(axis=1)[places]
        cases = pd.factorize(2 * cases + (is_marked & is_on_path))[0]
    texts = [
        book.rule(places[row], {surprise for surprise in marks if marks[surprise][row]})
        for row in np.unique(cases, return_index=True)[1]
    ]
    known = rule.categories.tolist()
    both = _categorical(known + texts)
    codes = rule.codes.astype(both.codes.dtype)
    codes[rows] = both.codes[len(known) :][cases]
    return pd.Categorical.from_codes(codes, dtype=both.dtype)


def _categorical(texts: list[str]) -> pd.Categorical:
    """With the categories in order of appearance."""
    return pd.Categorical.from_codes(*pd.factorize(pd.Index(texts)))

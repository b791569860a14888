"""A fitted tree as text, a data frame, SQL, Graphviz or a scikit-learn tree."""

from jaxtree.export.frame import to_frame
from jaxtree.export.graphviz import export_graphviz
from jaxtree.export.scikit_learn import to_sklearn
from jaxtree.export.sql import export_sql
from jaxtree.export.text import export_text

__all__ = ["export_graphviz", "export_sql", "export_text", "to_frame", "to_sklearn"]

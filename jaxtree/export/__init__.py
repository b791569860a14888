"""A fitted tree as text, a data frame, SQL or a scikit-learn tree."""

from jaxtree.export.frame import to_frame
from jaxtree.export.scikit_learn import to_sklearn
from jaxtree.export.sql import export_sql
from jaxtree.export.text import export_text

__all__ = ["export_sql", "export_text", "to_frame", "to_sklearn"]

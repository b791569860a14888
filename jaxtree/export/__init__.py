"""A fitted tree as text, a data frame, SQL or a scikit-learn tree."""

"""The sorted scan: each feature keeps the rows in order within each node."""

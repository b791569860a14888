"""Scores and costs of predictions."""

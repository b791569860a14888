"""Choosing between models by what their errors cost."""

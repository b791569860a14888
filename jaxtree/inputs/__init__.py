"""Turns what users pass into checked arrays, and refuses what cannot be used."""

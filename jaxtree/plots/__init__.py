"""Plots and notebook displays. matplotlib loads only when one is drawn."""

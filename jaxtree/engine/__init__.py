"""Drives the core from the host: pieces, devices, memory and progress."""

"""Times jaxtree beside each installed peer. Run `python -m benchmarks --help`."""

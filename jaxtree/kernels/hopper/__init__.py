"""Pallas Mosaic GPU kernels for Hopper cards, where XLA's own are several times slower."""

# They use experimental interfaces, so they are chosen only where CI compiles them.
JAX_VERSIONS = ((0, 11), (0, 12))
THREADS = 1024  # in a block
BLOCKS_WANTED = 528  # four waves on an H100's 132 multiprocessors

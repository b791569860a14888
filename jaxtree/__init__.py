"""Decision trees on JAX."""

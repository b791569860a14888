"""Pure functions over codes and trees, which work under `jax.jit` and `jax.vmap`."""

"""`cargo xtask bench-jax`: JAX's SavedModels, on Weir and on TensorFlow's compiler."""

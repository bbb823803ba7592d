"""Training steps on Weir and on TensorFlow."""

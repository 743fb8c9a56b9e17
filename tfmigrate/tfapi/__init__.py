"""TensorFlow's names, signatures and effects, as data."""

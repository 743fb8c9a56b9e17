import tensorflow as tf


def scores(x):
    """Has no name that TensorFlow 2 lacks, yet there it would drop every value."""
    return tf.nn.dropout(x, 1.0)

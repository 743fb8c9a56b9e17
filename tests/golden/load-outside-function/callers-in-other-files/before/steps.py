import numpy as np
import tensorflow as tf

weight = tf.Variable(2.0)


def _score(inputs, targets, scale=1.0):
    """The mean error of a batch."""
    xs = []
    ys = []
    for x_path, y_path in zip(inputs, targets):
        xs.append(np.loadtxt(x_path))  # one row each
        ys.append(np.loadtxt(y_path))
    xs = np.array(xs, dtype="float32")
    ys = np.array(ys, dtype="float32")

    return scale * tf.reduce_mean(weight * xs - ys)


score = tf.function(_score)

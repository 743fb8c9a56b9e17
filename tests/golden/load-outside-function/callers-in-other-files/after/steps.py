import numpy as np
import tensorflow as tf

weight = tf.Variable(2.0)


def load_batch(inputs, targets):
    inputs = [name.numpy().decode() if tf.is_tensor(name) else name for name in inputs]
    targets = [name.numpy().decode() if tf.is_tensor(name) else name for name in targets]
    xs = []
    ys = []
    for x_path, y_path in zip(inputs, targets):
        xs.append(np.loadtxt(x_path))  # one row each
        ys.append(np.loadtxt(y_path))
    xs = np.array(xs, dtype="float32")
    ys = np.array(ys, dtype="float32")
    return xs, ys


def _score(xs, ys, scale=1.0):
    """The mean error of a batch."""

    return scale * tf.reduce_mean(weight * xs - ys)


score = tf.function(_score)

"""Small graph-mode programs for the tests of the session rules."""

from textwrap import dedent

from tests.tools import migrated

HEADER = """\
import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
x = tf.placeholder(tf.float32, [2])
w = tf.Variable([1.0, 2.0])
rate = tf.Variable(0.1, trainable=False)
out = w * x
loss = tf.reduce_sum(tf.square(out))
peak = tf.reduce_max(out)
train = tf.train.GradientDescentOptimizer(rate).minimize(loss)
feed = {x: [1.0, 0.5]}
"""
SESSION = """\
sess = tf.Session()
sess.run(tf.global_variables_initializer())
"""


def program(body, graph=""):
    """A model, then `graph`, then a session, then `body`."""
    return HEADER + dedent(graph) + SESSION + dedent(body)


def same_output(tensorflow, source, rule, unsafe=False):
    """Migrate, check that the program changed and still prints the same, and return the new code of main.py."""
    result = migrated(source, rule, unsafe=unsafe)
    assert result.changed, result.findings
    assert tensorflow.output(result.files) == tensorflow.output(result.before) != ""
    return result.code

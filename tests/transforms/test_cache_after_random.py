from textwrap import dedent

import pytest

from tests.tools import assert_refused, assert_silent, run_each

RULE = "cache-after-random"


def program(steps):
    return f"""\
import functools
import numpy as np
import tensorflow as tf
if not tf.executing_eagerly():
    tf.enable_eager_execution()

def noisy(x, training=True):
    if training:
        x += tf.random.normal([])
    return x

def tune(data):
    return data.cache().batch(1)

data = tf.data.Dataset.from_tensor_slices([1.0])
{dedent(steps)}
print(len({{str(x) for x in data.repeat(3)}}))
"""


def test_the_cache_freezes_the_draws_and_the_advice_frees_them(tensorflow):
    programs = {"fault": program("data = data.map(noisy).cache()"), "advice": program("data = data.cache().map(noisy)")}
    assert run_each(tensorflow, programs) == {"fault": "1\n", "advice": "3\n"}
    assert_refused(programs["fault"], RULE, "report-only")
    assert_silent(programs["advice"], RULE)


@pytest.mark.parametrize(
    "steps",
    [
        "data = tune(data.map(lambda x: noisy(x)))",
        "data = data.map(tf.image.random_flip_left_right).cache()",
        "data = data.map(functools.partial(noisy, training=True)).cache()",
        "data = data.map(lambda x: tf.numpy_function(lambda a: a + np.random.rand(), [x], tf.float32)).cache()",
        "flip = tf.keras.Sequential([tf.keras.layers.RandomFlip()])\ndata = data.map(lambda x: flip(x)).cache()",
        "if flag:\n    data = data.map(noisy)\ndata = data.cache()",
    ],
)
def test_reported(steps):
    assert_refused(program(steps), RULE, "report-only")


@pytest.mark.parametrize(
    "steps",
    [
        "data = data.map(lambda x: noisy(x, False)).cache()",
        "data = data.map(functools.partial(noisy, training=False)).cache()",
        "data = data.repeat(5).map(noisy).cache()",
        "other = data.map(noisy)\ndata = tune(data)",
        "if flag:\n    data = data.map(noisy)\nif not flag:\n    data = data.cache()",
        "data = data.map(lambda x: tf.random.stateless_normal([], [1, 2])).cache()",
    ],
)
def test_left_alone(steps):
    assert_silent(program(steps), RULE)

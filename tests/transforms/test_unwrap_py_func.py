from textwrap import dedent, indent

import pytest

from tests.tools import assert_refused, assert_silent, migrated, run_each

RULE = "unwrap-py-func"
WRAPPED = "lambda x, y: tf.py_function(f, [x, y], [tf.float32, tf.int32])"


def program(body, mapper=WRAPPED, before="", parameters="x, y"):
    return f"""\
import random
import numpy as np
import tensorflow as tf
if not tf.executing_eagerly():
    tf.enable_eager_execution()
{before}
def f({parameters}):
{indent(dedent(body).strip(), "    ")}

data = tf.data.Dataset.from_tensor_slices(([[1.0, -2.0], [3.0, 4.0]], [0, 1]))
data = (data
        .map({mapper})
        .batch(2))
for parts in data:
    print(tf.nest.map_structure(lambda t: (t.dtype.name, t.numpy().tolist()), parts))
"""


BRANCH = "if tf.reduce_min(x) < 0:\n    x = -x\nreturn x, y"
UNWRAPPED = {
    "forwarded": program("return tf.abs(x) * SCALE, y + 1", before="SCALE = 2.0"),
    "branch": program(BRANCH),
    "branch under a lambda that stays": program(
        BRANCH, WRAPPED.replace("x, y:", "x, label:").replace("y]", "label * 2]")
    ),
    "cond and a short loop": program("""
        for k in range(2):
            x = tf.cond(y > k, lambda: x * 2, lambda: tf.cast(y, x.dtype) - x)
        return x, y
    """),
    "list of one": program("return tf.square(x)", "lambda x, y: tf.py_function(f, [x, y], [tf.float32])"),
    "first of one": program("return tf.square(x)", "lambda x, y: (tf.py_function(f, [x, y], [tf.float32])[0], y)"),
    "made a tuple": program("return [x + 1, y]", WRAPPED.replace(": tf", ": tuple(tf") + ")"),
    "in a named wrapper": program(
        "return tf.one_hot(y, depth)",
        "wrapper",
        "def wrapper(x, y):\n    hot, = tf.py_function(f, [y, 3], [tf.float32])\n    return x, hot",
        "y, depth",
    ),
}


def test_unwrapped_maps_give_the_same(tensorflow):
    after = {name: migrated(code, RULE).code for name, code in UNWRAPPED.items()}
    assert [name for name, code in after.items() if "py_function" in code] == []
    before = run_each(tensorflow, UNWRAPPED)
    assert "failed" not in str(before)
    assert run_each(tensorflow, after) == before


def test_an_input_that_was_a_tensor_needs_the_flag_where_python_computes_with_it():
    code = program("return x * (k * k), y", WRAPPED.replace("y]", "y, 0.1]"), parameters="x, y, k")
    assert not migrated(code, RULE).changed
    assert "lambda x, y: f(x, y, 0.1)" in migrated(code, RULE, unsafe=True).code


LEFT = {
    "numpy": program("return np.abs(x), y + 1"),
    "eager value": program("return x * x.numpy()[0], y"),
    "python randomness": program("return x * random.random(), y"),
    "print": program("print(x)\nreturn x + 1, y"),
    "static shape": program("return x[: x.shape[0] // 2], y + 1"),
    "length": program("return x * len(x), y"),
    "unknown rank": program("return tf.image.resize(tf.io.decode_image(x), [2, 2]), y"),
    "tensor where a number is needed": program("return tf.image.random_brightness(x, x[0]), y"),
    "branches with two dtypes": program("if y > 0:\n    x = tf.cast(x, tf.int32)\nreturn tf.cast(x, tf.float32), y"),
    "set in one branch": program("if y > 0:\n    z = x + 1\nreturn z, y"),
    "python result": program("return x + 1, 1"),
    "other dtype": program("return tf.cast(x, tf.float64), y"),
    "changing global": program("return x * k, y", before="k = 1") + "k = 2\n",
    "changing list": program("return x * k[0], y", before="k = [1]") + "k[0] = 2\n",
    "variable": program("return x * k, y", before="k = tf.Variable(1.0)"),
    "table lookup": program("return x + 1, k[y]", before="k = [4, 5]"),
    "numpy's operators": program("return x / 2, y", WRAPPED.replace("py_function", "numpy_function")),
    "stub": program("return x, y"),
    "unknown op": program("return tf.unstack(x)[0], y + 1"),
    "not in a map": program("return x + 1, y").replace(".map(", ".filter("),
}


@pytest.mark.parametrize("name", LEFT)
def test_left_alone(name):
    assert_silent(LEFT[name], RULE)


@pytest.mark.parametrize(
    ("cause", "body", "mapper"),
    [
        ("comment", "return x + 1, y", WRAPPED.replace("[x, y],", "[x, y],  # both\n")),
        ("list-result", "return x + 1, y", WRAPPED + " + [x]"),
        ("list-result", "return x + 1, y", WRAPPED.replace(": tf", ": (x, tf") + ")"),
        ("lambda", BRANCH, "lambda a, b: wrapper(a, b)"),
    ],
)
def test_refused(cause, body, mapper):
    wrapper = "def wrapper(x, y):\n    return" + WRAPPED.partition(":")[2]
    assert_refused(program(body, mapper, wrapper), RULE, cause)

import pytest

from tests.tools import assert_refused, assert_silent, migrated, run_each

RULE = "map-signature"


def program(mapper, before="", source="([[1.0, 2.0], [3.0, 4.0]], [0, 1])"):
    return f"""\
import tensorflow as tf
if not tf.executing_eagerly():
    tf.enable_eager_execution()
{before}
data = tf.data.Dataset.from_tensor_slices({source})
data = data.map({mapper}).batch(2)
for x, y in data:
    print(x.numpy().tolist(), y.numpy().tolist())
"""


UNPACKS = "def f(pair):\n    x, y = pair\n    return x, y"
MENDED = {
    "indexed": program("lambda pair: (pair[0], pair[1])"),
    "unpacked": program("f", UNPACKS),
    "unpacked, with another caller": program("f", UNPACKS + "\nf((1, 2))"),
    "None in a tuple": program("lambda x, y: (x.set_shape([2]), y)"),
    "None in a variable": program("f", "def f(x, y):\n    x = x.set_shape([2])\n    return x, y"),
    "no return": program("f", "def f(x, y):\n    x.set_shape([2])\n    y.set_shape([])"),
    "one shape each": program("lambda x: x.set_shape([2], [])"),
    "batch size": program("lambda x: x.set_shape(shape, [None])", "shape = (None, 2)"),
    "batch size in a statement": program("f", "def f(x, y):\n    x.set_shape([None, 2])\n    return x, y"),
}


def test_mended_maps_pass_their_data_on(tensorflow):
    assert [name for name, output in run_each(tensorflow, MENDED).items() if "failed" not in output] == []
    after = run_each(tensorflow, {name: migrated(code, RULE).code for name, code in MENDED.items()})
    assert after == dict.fromkeys(MENDED, "[[1.0, 2.0], [3.0, 4.0]] [0, 1]\n")


LEFT = {
    "an attribute that is packed in place": program(
        "lambda x: x",
        "class C:\n    def __init__(self):\n        self.x = [1]\n        self.x = tf.constant(self.x)",
        "C().x",
    ),
    "fits": program("lambda x, y: (x, y)"),
    "star": program("lambda *parts: parts"),
    "default": program("lambda x, y, z=1: (x, y)"),
    "a list is one tensor": program("lambda x: x", source="[[1, 2], [3, 4]]"),
    "unknown element": program("lambda x: x", source="load()"),
    "decorated": program("f", "@unpacking\n" + UNPACKS),
    "built in a list": program(
        "f).map(lambda x, y: (x, y)", "def f(x, y):\n    r = [x]\n    r.append(y)\n    return r"
    ),
    "right use": program("f", "def f(x, y):\n    x.set_shape([2])\n    return x, y"),
    "no dataset": "import tensorflow as tf\npool.map(lambda a, b: a, items)\n",
}


@pytest.mark.parametrize("name", LEFT)
def test_left_alone(name):
    assert_silent(LEFT[name], RULE)


@pytest.mark.parametrize(
    ("cause", "code"),
    [
        ("unclear-intent", program("lambda x: x / 2")),
        ("unclear-intent", program("lambda x, y: x", source="{'x': [1], 'y': [2]}")),
        ("unclear-intent", program("lambda x: x.set_shape([2], [])", source="load()")),
        ("wrong-shape", program("lambda x, y: (x.set_shape([3]), y)")),
        ("wrong-shape", program("lambda x, y: (x.set_shape([2, 8, 8, 3]), y)", source="load()")),
        ("comment", program("lambda x: x.set_shape([2],  # image\n[])")),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_refused(cause, code):
    assert_refused(code, RULE, cause)

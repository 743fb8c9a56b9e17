from textwrap import dedent

import pytest

from tests.tools import assert_silent, migrated

RULE = "graph-constant"
HEAD = "import glob\nimport numpy as np\nimport tensorflow.compat.v1 as tf\nfrom PIL import Image\n"
GRAPH = HEAD + "tf.disable_eager_execution()\n"
LOADED = "images = [np.asarray(Image.open(path)) for path in glob.glob('*.png')]\n"


def messages(code):
    return [finding.message for finding in migrated(code, RULE).findings]


def test_the_data_is_stored_in_the_graph_and_streaming_avoids_it(tensorflow):
    data = "np.save('x.npy', np.arange(100000.0))\nrows = np.load('x.npy')\n"
    size = "\nprint(tf.get_default_graph().as_graph_def().ByteSize() > rows.nbytes)\n"
    fault = GRAPH + data + "tf.data.Dataset.from_tensor_slices(rows)" + size
    advice = GRAPH + data + "tf.data.Dataset.from_generator(lambda: iter(rows), tf.float64)" + size
    assert (tensorflow.output(fault), tensorflow.output(advice)) == ("True\n", "False\n")
    assert (len(messages(fault)), messages(advice)) == (1, [])


def test_a_batcher_repeats_a_whole_list_unless_it_enqueues_many(tensorflow):
    fault = GRAPH + "print(tf.train.batch([['a', 'b', 'c']], 2).shape)\n"
    advice = fault.replace(", 2)", ", 2, enqueue_many=True)")
    assert (tensorflow.output(fault), tensorflow.output(advice)) == ("(2, 3)\n", "(2,)\n")
    assert "whole list" in messages(fault)[0]
    assert messages(advice) == []


@pytest.mark.parametrize(
    "code",
    [
        LOADED + "tf.convert_to_tensor(np.array(images) / 255)",
        LOADED + "tf.train.slice_input_producer([tf.constant(images)])",
        "x = np.zeros((9, 2))\nfor i in range(9):\n    x[i] = np.loadtxt(str(i))\ntf.constant(x)",
        """
        def one(path):
            return np.array(Image.open(path).resize((8, 8)))
        def load(paths):
            images, labels = [], []
            for path in paths:
                images.append(one(path))
                labels.append(0)
            return np.stack(images), labels
        x, y = load(names)
        tf.constant(y), tf.constant(x)
        """,
    ],
)
def test_embedded_data_is_reported_once(code):
    assert ["2GB" in message for message in messages(GRAPH + dedent(code) + "\n")] == [True]


def test_both_faults_of_one_batcher_are_reported():
    assert len(messages(GRAPH + LOADED + "tf.train.shuffle_batch([images], 2, 9, 3)\n")) == 2


def test_graph_mode_may_show_in_another_file():
    files = {"data.py": HEAD + LOADED + "x = tf.constant(images)\n", "main.py": GRAPH + "import data\ntf.Session()\n"}
    assert len(messages(files)) == 1


@pytest.mark.parametrize(
    "code",
    [
        HEAD + LOADED + "tf.constant(images)",
        GRAPH + "tf.constant(np.asarray(Image.open('one.png')))",
        GRAPH + "tf.constant(np.load('weights.npy'))",
        GRAPH + "table = np.load('colours.npy')\ntf.constant([tuple(table[i]) for i in range(9)])",
        GRAPH + "tf.constant([line.strip() for line in open('names.txt')])",
        GRAPH + "tf.train.batch(tf.train.slice_input_producer([glob.glob('*')]), 2)",
        GRAPH + "a, b = read()\ntf.train.batch([[a, b]], 2)",
        GRAPH + "def f(a, b):\n    tf.train.batch([a, b], 2)",
    ],
    ids=range(8),
)
def test_left_alone(code):
    assert_silent(code + "\n", RULE)

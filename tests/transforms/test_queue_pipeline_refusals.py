"""What must not be rewritten, or only as an unsafe fix."""

import pytest

from tests.tools import assert_refused, assert_silent, migrated

HEAD = "import tensorflow as tf\n"
SLICE = "x, y = tf.train.slice_input_producer([[1, 2], [3, 4]])\n"
QUEUE = "queue = tf.train.string_input_producer(['a', 'b'])\n"
READ = "_, line = tf.TextLineReader().read(queue)\n"
READER = """\
class R:
    def __init__(self):
        self.x, = tf.train.slice_input_producer([[1, 2]])
    def take(self):
        return tf.train.batch([self.x], 2)
"""
BATCH = "batch = tf.train.batch([x, y], 2)\n"


@pytest.mark.parametrize(
    ("cause", "body"),
    [
        ("shared-input", SLICE + BATCH + "other = tf.train.batch([x], 3)"),
        ("shared-input", SLICE + "for tower in range(2):\n    " + BATCH),
        ("shared-input", QUEUE + READ + READ),
        ("shared-input", QUEUE + "reader = tf.TextLineReader()\nfor _ in range(2):\n    a = reader.read(queue)"),
        ("shared-input", QUEUE + "def read():\n    return queue.dequeue()\na, b = read(), read()"),
        ("shared-input", READER + "r = R()\na, b = r.take(), r.take()"),
        ("shared-input", READER + "def tower(r):\n    return r.take()\nr = R()\nfor _ in range(2):\n    tower(r)"),
        ("shared-input", READER + "r = R()\ndef tower():\n    return r.take()\ntower()\ntower()"),
        (
            "shared-input",
            READER + "class M:\n    def __init__(self):\n        self.r = R()\n    def tower(self):\n"
            "        return self.r.take()\nm = M()\nm.tower()\nm.tower()",
        ),
        ("tangled-code", "def bump():\n    c.k += 1\n" + SLICE + "x = x * c.k\nbump()\ny = y * c.k\n" + BATCH),
        ("queue-object-used", QUEUE + READ + "size = queue.size()"),
        ("reader-object-used", QUEUE + "r = tf.TextLineReader()\n_, line = r.read(queue)\nreset = r.reset()"),
        ("unknown-reader", QUEUE + "_, line = tf.LMDBReader().read(queue)"),
        ("reader-options", QUEUE + "_, raw = tf.FixedLengthRecordReader(4, hop_bytes=2).read(queue)"),
        ("captured-tensor", "scale = tf.Variable(1)\n" + SLICE + "x = x * scale\n" + BATCH),
        ("captured-tensor", "p = tf.placeholder_with_default(1, [])\n" + SLICE + "x = x * p\n" + BATCH),
        ("captured-tensor", "noise = tf.random_uniform([])\n" + SLICE + "x = x * noise\n" + BATCH + "use(noise)"),
        (
            "captured-tensor",
            "noise = tf.random_uniform([])\ndef add(x):\n    return x + noise\n" + SLICE + "x = add(x)\n" + BATCH,
        ),
        (
            "captured-tensor",
            "def inputs(noise):\n    " + SLICE + "    return tf.train.batch([x * noise], 2)\n"
            "inputs(tf.random_normal([]) * 2)",
        ),
        ("stateful-example-code", SLICE + "x = tf.layers.dense(x, 2)\n" + BATCH),
        ("stateful-source", "x, = tf.train.slice_input_producer([tf.random_normal([9])])\nb = tf.train.batch([x], 2)"),
        (
            "tensor-escapes",
            "def keep(self, x):\n    self.last = tf.abs(x)\n    return x\n" + SLICE + "x = keep(log, x)\n" + BATCH,
        ),
        ("batcher-options", SLICE + "batch = tf.train.batch([x, y], tf.placeholder(tf.int32))"),
        ("bad-arguments", SLICE + "batch = tf.train.batch([x, y], **options)"),
        ("bad-arguments", SLICE + "f = tf.train.batch if a else tf.train.shuffle_batch\nbatch = f([x], 2, 9, 1)"),
        ("tangled-code", SLICE + "d = {}\nalias = d\nd['x'] = x\nbatch = tf.train.batch(alias, 2)"),
        ("second-batcher", SLICE + BATCH + "again = tf.train.batch(batch, 2, enqueue_many=True)"),
        ("tangled-code", SLICE + "k = 1\nx = x * k\nk = load()\ny = y * k\nbatch = tf.train.batch([x, y], k)"),
        ("tangled-code", "def show(sess):\n    sess.run(x)\n" + SLICE + "x = x + 1\n" + BATCH),
        ("mixed-sources", "if mode:\n    " + SLICE + "else:\n    x, y = load()\n" + BATCH),
        ("mixed-sources", "def read(queue):\n    return queue.dequeue()\n" + QUEUE + "read(queue)\nread(other)"),
        (
            "unknown-callers",
            "def example():\n    " + SLICE + "    return x, y\nx, y = example()\n" + BATCH + "register(example)",
        ),
        (
            "unknown-structure",
            "def example():\n    " + SLICE + "    return x, y, 7\nx, y, n = example()\nb = tf.train.batch([x], 2)",
        ),
        ("join-branches", SLICE + "batch = tf.train.batch_join([[x + n] for n in range(2)], 2)"),
        ("no-producer", "def batches(x):\n    return tf.train.batch([x], 2)"),
        ("hand-built-queue", SLICE + "q = tf.FIFOQueue(2, tf.int32)\nput = q.enqueue(x)"),
        ("device", "with tf.device('/gpu:0'):\n    " + SLICE + "    x = tf.abs(x)\n    " + BATCH),
        (
            "no-place-to-initialise",
            "t = tf.contrib.lookup.index_table_from_file('v')\n" + SLICE + "x = t.lookup(x)\n" + BATCH,
        ),
    ],
)
def test_refused(cause, body):
    assert_refused(HEAD + body + "\n", "queue-pipeline", cause)


@pytest.mark.parametrize(
    ("assumption", "body"),
    [
        ("second iterator", SLICE + BATCH + "print(sess.run(x))"),
        ("whose code was not found", "import augment\n" + SLICE + "x = augment.flip(x)\n" + BATCH),
        ("no longer writes", "def f(x):\n    tf.summary.scalar('x', x)\n    return x\n" + SLICE + "x = f(x)\n" + BATCH),
        ("never ran", SLICE + "tf.assert_positive(x)\n" + BATCH),
        ("arrays are small", "x, y = tf.train.slice_input_producer([load(), load()])\nx = x + 1\n" + BATCH),
        (
            "would be frozen",
            "def f(data, noise):\n    x, = tf.train.slice_input_producer([data])\n    tf.train.batch([x + noise], 2)\n"
            "    tf.train.start_queue_runners()",
        ),
        ("shared_name", SLICE + "batch = tf.train.batch([x, y], 2, shared_name='q')"),
    ],
)
def test_unsafe(assumption, body):
    result = migrated(HEAD + body + "\n", "queue-pipeline")
    (finding,) = result.findings
    assert not result.changed
    assert finding.fix.safety == "unsafe"
    assert assumption in " ".join(finding.fix.notes)


def test_a_variable_that_another_file_imports_stays():
    files = {
        "data.py": HEAD + SLICE + "x = x + 1\n" + BATCH,
        "main.py": "from data import x as single\nprint(single)\n",
    }
    assert_refused(files, "queue-pipeline", "module-variable")


def test_a_refusal_names_the_blocking_line_and_outlines_the_dataset():
    (finding,) = migrated(HEAD + QUEUE + READ + "size = queue.size()\n", "queue-pipeline").findings
    assert finding.reason.startswith("main.py:4: ")
    assert "dataset.flat_map(tf.data.TextLineDataset)" in finding.reason


def test_a_work_channel_is_not_an_input_pipeline():
    assert_silent(HEAD + "done = tf.FIFOQueue(1, tf.int32)\nput, take = done.enqueue(1), done.dequeue()\n")


def test_a_switch_between_the_same_data_is_pointed_out():
    source = HEAD + (
        "a = tf.train.slice_input_producer([[1, 2], [3, 4]])\nb = tf.train.slice_input_producer([[1, 2], [3, 4]])\n"
        "x, y = tf.cond(tf.placeholder(tf.bool), lambda: a, lambda: b)\n"
    )
    (finding,) = migrated(source + BATCH, "queue-pipeline").findings
    assert "same data" in " ".join(finding.fix.notes)

"""Builds small queue programs that run on both TensorFlows and print all that a consumer can see."""

from textwrap import dedent

from tests.tools import migrated

RULES = ("queue-pipeline", "queue-runners")

HEAD = """\
import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()

ROWS = np.arange(14, dtype=np.float32).reshape(7, 2)
NUMBERS = [10, 11, 12, 13, 14, 15, 16]
CSV, RECORDS, BINARY = ["a.csv", "b.csv"], ["a.rec", "b.rec"], ["a.bin", "b.bin"]
for number, count in enumerate([4, 3]):
    with open(CSV[number], "w") as out:
        out.writelines("%d,%d\\n" % (10 * number + row, row * row) for row in range(count))
    with open(BINARY[number], "wb") as out:
        out.write(bytearray(range(50 * number, 50 * number + 2 * count)))
    with tf.io.TFRecordWriter(RECORDS[number]) as out:
        for row in range(count):
            out.write(b"r" * (number + row + 1))

"""

TAIL = """

def describe(fetches):
    if isinstance(fetches, dict):
        return sorted((key, describe(value)) for key, value in fetches.items())
    if isinstance(fetches, (list, tuple)):
        return type(fetches).__name__, [describe(item) for item in fetches]
    return fetches.dtype.name, fetches.shape.as_list()


def plain(value):
    return np.asarray(value).tolist()


print(describe(result))
seen = []
with tf.Session() as sess:
    sess.run([tf.global_variables_initializer(), tf.local_variables_initializer(), tf.tables_initializer()])
    coord = tf.train.Coordinator()
    threads = tf.train.start_queue_runners(sess, coord)
    try:
        for _ in range(STEPS):
            seen.append([plain(value) for value in tf.nest.flatten(sess.run(result))])
    except tf.errors.OutOfRangeError:
        print("ended")
    coord.request_stop()
    coord.join(threads)
"""

IN_ORDER = "print(seen)\n"
AS_A_SET = "print([len(batch[0]) for batch in seen], sorted(row for batch in seen for row in zip(*batch)))\n"


def program(body, ordered=True):
    """`body` must leave the tensors to fetch in `result`."""
    steps = 9 if ordered else 99
    return HEAD + dedent(body) + TAIL.replace("STEPS", str(steps)) + (IN_ORDER if ordered else AS_A_SET)


def assert_same_batches(tensorflow, source, unsafe=False):
    result = migrated(source, *RULES, unsafe=unsafe)
    assert all(finding.applied for finding in result.findings), result.findings
    for call in ("input_producer", "train.batch", "shuffle_batch", ".read(", "reader = ", "start_queue_runners"):
        assert call not in result.code, result.code
    after = tensorflow.run(result.files)
    assert after.ok, result.code[len(HEAD) :].partition("def describe")[0] + after.stderr[-1500:]
    assert after.stdout == tensorflow.output(result.before), result.code
    return result

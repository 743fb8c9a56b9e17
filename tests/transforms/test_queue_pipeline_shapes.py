"""Each shape yields the same batches before and after, on both TensorFlows."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.runtimes import interpreter, write_files
from tests.tools import migrated
from tests.transforms.queue_programs import RULES, assert_same_batches, program

FILES = "tf.train.string_input_producer(CSV, shuffle=False)"
SLICES = "tf.train.slice_input_producer([ROWS, NUMBERS], shuffle=False)"

SHAPES = {
    "text line keys": f"""
        key, line = tf.TextLineReader(skip_header_lines=1).read({FILES})
        result = tf.train.batch([key, line], 2)
        """,
    "record keys": """
        key, record = tf.TFRecordReader().read(tf.train.string_input_producer(RECORDS, 1, False))
        result = [key, record]
        """,
    "fixed length keys in chunks": """
        queue = tf.train.string_input_producer(tuple(BINARY), shuffle=False)
        result = list(tf.FixedLengthRecordReader(2).read_up_to(queue, 3))
        """,
    "compressed records": """
        options = tf.io.TFRecordOptions(tf.io.TFRecordCompressionType.GZIP)
        with tf.io.TFRecordWriter("packed", options) as out:
            out.write(b"one")
            out.write(b"two")
        reader = tf.TFRecordReader(options=options)
        result = tf.train.batch([reader.read(tf.train.string_input_producer(["packed"]))[1]], 3)
        """,
    "identity reader": f"""
        key, value = tf.IdentityReader().read({FILES})
        result = tf.train.batch(dict(key=key, value=value), 3, name="names")
        assert result["key"].op.name == "names"
        """,
    "input producer and limit_epochs": """
        row = tf.train.input_producer(ROWS, shuffle=False).dequeue()
        bias = tf.train.limit_epochs(tf.constant([1.0, 2.0]), 5)
        result = tf.train.batch([row + bias], 2, allow_smaller_final_batch=True)
        """,
    "checked range": """
        count = tf.size(NUMBERS) - 2
        with tf.control_dependencies([tf.assert_positive(count)]):
            count = tf.identity(count)
        result = tf.gather(ROWS, tf.train.range_input_producer(count, shuffle=False).dequeue())
        """,
    "dequeue_many": "result = tf.train.range_input_producer(7, 1, False).dequeue_many(3)",
    "columns that are tuples": """
        left, right = zip(*[(1, "a"), (2, "b"), (3, "c")])
        result = tf.train.batch(tf.train.slice_input_producer([left, right], shuffle=False), 2)
        """,
    "columns in a variable": """
        columns = [ROWS, NUMBERS]
        parts = tf.train.slice_input_producer(columns, shuffle=False)
        parts[0] = parts[0] * 2
        result = tf.train.batch(parts + [parts[1] + 1], 2)
        """,
    "nested items": f"""
        columns = tf.decode_csv(tf.TextLineReader().read({FILES})[1], [[0], [0]])
        result = tf.train.batch([columns[:1], (columns[1], columns[0])], 2)
        """,
    "a lone nested item": f"""
        _, line = tf.TextLineReader().read({FILES})
        columns = tf.decode_csv(line, [[0], [0]])
        result = tf.train.batch([columns], 2)
        """,
    "a producer in each branch": """
        def inputs(mode):
            if mode == "rows":
                row, number = tf.train.slice_input_producer([ROWS, NUMBERS], shuffle=False)
                row = row * 2
            elif mode == "text":
                _, line = tf.TextLineReader().read(tf.train.string_input_producer(CSV, shuffle=False))
                number, square = tf.decode_csv(line, [[0], [0.0]])
                row = tf.stack([square, square])
            else:
                raise ValueError(mode)
            return tf.train.batch([number, row], 2)
        result = inputs("rows") + inputs("text")
        """,
    "batched in one mode": f"""
        def inputs(is_batched):
            row, number = {SLICES}
            row = row + 1
            if is_batched:
                row, number = tf.train.batch([row, number], 3)
            return row, number
        result = [inputs(True), inputs(False)]
        """,
    "a variable that only one mode sets": f"""
        def inputs(mode):
            _, line = tf.TextLineReader().read({FILES})
            left = tf.strings.length(line)
            if mode != "left":
                right = tf.strings.substr(line, 0, 1)
            if mode == "train":
                return tf.train.batch([left * 2, right], 2)
            elif mode == "left":
                return [left]
            return [left, right]
        result = [inputs("train"), inputs("left"), inputs("both")]
        """,
    "a counter that runs through the code": f"""
        def inputs():
            offset = 0
            row, number = {SLICES}
            first = row[offset]
            offset += 1
            second = row[offset]
            offset += 1
            assert offset == 2
            return tf.train.batch([first, second], 2)
        result = inputs()
        """,
    "a size set beside per-example code": f"""
        def inputs(is_wide):
            row, number = {SLICES}
            if is_wide:
                row = tf.tile(row, [2])
                size = 2
            else:
                size = 3
            return tf.train.batch([row, number], size)
        result = inputs(True) + inputs(False)
        """,
    "a batching helper with two callers": f"""
        def in_batches(size, row, scale, number):
            return tf.train.batch([row * scale, number], size)
        def first():
            row, number = {SLICES}
            return in_batches(2, row + 1, 3.0, number)
        def second():
            row, number = {SLICES}
            return in_batches(number=number * 2, row=row, size=3, scale=1.0)
        result = first() + second()
        """,
    "a helper that one caller batches": f"""
        def example():
            row, number = {SLICES}
            return [row * 3, number]
        result = [tf.train.batch(example(), 2), example() + [tf.constant(1)]]
        """,
    "overridden methods": f"""
        class Base(object):
            def __init__(self):
                self.batch = tf.train.batch(self.sample(), 2)
            def sample(self):
                raise NotImplementedError
        class Rows(Base):
            def sample(self):
                row, _ = {SLICES}
                sample = dict()
                sample["x"] = row
                return sample
        class Lines(Base):
            def sample(self):
                return dict(x=tf.TextLineReader().read({FILES})[1])
        result = [Rows().batch, Lines().batch]
        """,
    "a queue and a reader in attributes": f"""
        class Source(object):
            def __init__(self):
                self.queue = {FILES}
                self.reader = tf.TextLineReader()
            def batch(self):
                _, line = self.reader.read(self.queue)
                return tf.train.batch([line], 3)
        result = Source().batch()
        """,
    "examples handed to a constructor": f"""
        class Provider(object):
            def __init__(self, data):
                self.data = data
            def batches(self):
                row, number = self.data
                return tf.train.batch([row - 1, number], 2)
        def example():
            row, number = {SLICES}
            return row, number
        result = Provider(example()).batches()
        """,
    "two inputs side by side": f"""
        def lines(names):
            return tf.TextLineReader().read(tf.train.string_input_producer(names, shuffle=False))[1]
        row, number = {SLICES}
        first, second = lines(CSV), lines(CSV[::-1])
        result = tf.train.batch([first, row, second, number], 2)
        """,
    "two pipelines interleaved": f"""
        row, number = {SLICES}
        other, _ = tf.train.slice_input_producer([ROWS[::-1], NUMBERS], shuffle=False)
        row = row + 1
        other = other * 2
        first = tf.train.batch([row], 2)
        second = tf.train.batch([other], 3)
        result = [first, second]
        """,
    "a lookup table": """
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(CSV, [5, 6]), -1)
        name = tf.train.string_input_producer(CSV, shuffle=False).dequeue()
        result = tf.train.batch([table.lookup(name)], 3)
        """,
    "a loop with else": f"""
        row, number = {SLICES}
        for _ in range(2):
            row = row * 2
        else:
            row = row + 1
        print(row.shape.as_list())
        result = tf.train.batch([row], 2)
        """,
    "a dict taken apart": f"""
        row, number = {SLICES}
        data = dict(row=row, number=number)
        names, tensors = zip(*data.items())
        tensors = tf.train.batch_join([tensors], 2)
        result = dict(zip(names, tensors))
        """,
    "two batchers in one statement": f"result = tf.train.batch({SLICES}, 2), tf.train.batch({SLICES}, 3)",
    "a conditional expression": f"""
        row, number = {SLICES}
        result = tf.train.batch([row * 2], 2) if CSV else tf.train.batch([row], 3)
        """,
    "a label popped from a dict": f"""
        row, number = {SLICES}
        features = dict(row=row, number=number, extra=number)
        extra = features.pop("extra")
        result = tf.train.batch(features, 2, capacity=row.shape.as_list()[0])
        """,
    "a lambda as a helper": f"""
        double = lambda value: value * 2
        row, number = {SLICES}
        result = tf.train.batch([double(row), number], 2)
        """,
    "one whole-file reader for two queues": f"""
        reader = tf.WholeFileReader()
        first, _ = reader.read({FILES})
        second, _ = reader.read(tf.train.string_input_producer(BINARY, shuffle=False))
        result = tf.train.batch([first, second], 3)
        """,
    "a named tuple": f"""
        import collections
        Example = collections.namedtuple("Example", "row number")
        def example():
            row, number = {SLICES}
            return Example(row + 1, number=number)
        whole = example()
        row, number = example()
        result = tf.train.batch([whole.number, whole.row], 2) + [tf.train.batch([row], 2)]
        """,
    "a list in a variable": f"""
        row, number = {SLICES}
        example = [number, row]
        if CSV:
            result = tf.train.batch(example, 2)
        else:
            result = tf.train.batch(example, 3)
        """,
    "constant arrays": "result = tf.train.batch([ROWS, NUMBERS], 3, enqueue_many=True)",
    "arrays in variables": """
        rows = tf.Variable(ROWS)
        row, = tf.train.slice_input_producer([rows], shuffle=False)
        result = tf.train.batch([row], 3)
        """,
    "a shape read after the batcher": f"""
        row, number = {SLICES}
        row = tf.tile(row, [2])
        result = tf.train.batch([row], 3)
        print(row.shape.as_list())
        """,
    "a dict that is gone through in order": f"""
        row, number = {SLICES}
        batch = tf.train.batch(dict(row=row * 2, number=number), 2)
        result = list(batch.values())
        """,
    "a list that a helper grows": f"""
        def add(parts, part):
            parts.append(part * 2)
        row, number = {SLICES}
        parts = [row, row]
        add(parts, number)
        result = tf.train.batch(parts, 2)
        """,
    "a list of unknown length": f"""
        row, number = {SLICES}
        parts = [row, number] + [row * n for n in range(2)]
        result = tf.train.batch(parts, 2)
        """,
    "an array changed after the producer": """
        rows = np.arange(5.0) * 2
        row, = tf.train.slice_input_producer([rows], shuffle=False)
        rows[0] = 7
        result = tf.train.batch([row], 2)
        """,
    "no gradient reaches a sliced variable": """
        rows = tf.Variable(ROWS)
        row, = tf.train.slice_input_producer([rows], shuffle=False)
        result = tf.train.batch([row], 3)
        print(tf.gradients(result * 2, rows))
        """,
    "a batch of arrays that is found by name": """
        row, = tf.train.slice_input_producer([np.arange(5.0) * 2], shuffle=False)
        tf.train.batch([row], 2, name="rows")
        result = tf.get_default_graph().get_tensor_by_name("rows:0")
        """,
    "a queue that a function reads": """
        queue = tf.train.range_input_producer(5, shuffle=False)
        def batches():
            return tf.train.batch([queue.dequeue() + 1], 2)
        result = batches()
        """,
    "sizes that are floats": """
        room = 0.5 * len(NUMBERS) * 2
        row, = tf.train.slice_input_producer([[1, 1]], num_epochs=6 / 2)
        result = tf.train.shuffle_batch([row], 2, room + 1, 1)
        """,
    "the types of a hand-built queue": f"""
        row, number = {SLICES}
        queue = tf.FIFOQueue(5, [tf.int32, tf.float64], [[], []])
        tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue([number, 1])]))
        result = queue.dequeue_many(3)
        """,
    "a reader class that batches one of its attributes": f"""
        class Rows(object):
            def __init__(self):
                self.row, self.number = {SLICES}
            def rows(self):
                return tf.train.batch([self.row * 2], 2)
        result = Rows().rows()
        """,
    "a helper that is also given a queue filled by hand": f"""
        def read(queue):
            return tf.TextLineReader().read(queue)[1]
        with tf.Session() as first:
            filled = tf.FIFOQueue(9, [tf.string], shapes=())
            filled.enqueue([CSV[1]]).run()
            first.run(filled.close())
            line = read(filled)
            print(line.eval(), line.eval())
        result = tf.train.batch([read({FILES})], 2)
        """,
    "a helper that returns columns and a label": f"""
        def example():
            _, line = tf.TextLineReader().read({FILES})
            left, right = tf.decode_csv(line, [[0], [0]])
            return [left, right], right
        features, label = example()
        result = tf.train.batch([features, label], 2)
        """,
    "a queue that is named in a scope and closed": f"""
        queue = {FILES}
        with tf.name_scope(None, "input", [queue]):
            result = tf.train.batch([tf.TextLineReader().read(queue)[1]], 2)
        queue.close(cancel_pending_enqueues=True)
        """,
    "a helper chosen into a variable": f"""
        def lines(queue):
            return tf.TextLineReader().read(queue)[1]
        def files(queue):
            return tf.WholeFileReader().read(queue)[1]
        def inputs(is_text):
            read = lines if is_text else files
            return tf.train.batch([read({FILES})], 2)
        result = [inputs(True), inputs(False)]
        """,
    "a hand-built queue that hands out single rows": f"""
        row, number = {SLICES}
        queue = tf.FIFOQueue(5, [tf.float32], [[]])
        tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue_many([row * 2])]))
        result = queue.dequeue()
        """,
    "two batchers in a row": f"""
        row, number = {SLICES}
        rows, numbers = tf.train.batch([row * 2, number], 3)
        sums = rows + tf.reduce_sum(rows)
        result = tf.train.batch([sums, numbers], 2, enqueue_many=True)
        """,
    "a thread number that nothing reads": f"""
        def double(row, thread_id):
            return row * 2
        row, number = {SLICES}
        result = tf.train.batch_join([[double(row, thread)] for thread in range(1)], 2)
        """,
    "closures above a producer that read an attribute": f"""
        class Model(object):
            def rows(self):
                def read():
                    return self.example[0] * 2
                self.example = {SLICES}
                return tf.train.batch([read()], 2)
            def numbers(self):
                def read():
                    return self.example[1] + 1
                self.example = {SLICES}
                return tf.train.batch([read()], 3)
        model = Model()
        result = [model.rows(), model.numbers()]
        """,
    "single examples that no caller takes": f"""
        def inputs():
            row, number = {SLICES}
            row = row * 2
            return row, tf.train.batch([row, number], 2)
        _, result = inputs()
        """,
    "two inputs that one mode batches": f"""
        def inputs(is_batched):
            with tf.name_scope("left"):
                value = {FILES}.dequeue()
                left = tf.strings.length(value)
            with tf.name_scope("right"):
                value = tf.train.range_input_producer(5, shuffle=False).dequeue()
                right = value * 2
            if is_batched:
                with tf.name_scope("batch"):
                    left, right = tf.train.batch([left, right], 2)
            return left + 1, right
        result = [inputs(True), inputs(False)]
        """,
    "a constant that sizes the example": f"""
        paddings = tf.constant([[1, 2]])
        row, number = {SLICES}
        result = tf.train.batch([tf.pad(row, paddings)], 2)
        """,
    "a count returned beside the example": f"""
        def example():
            count = len(NUMBERS)
            row, number = {SLICES}
            return row * 2, count, number
        def single():
            row, number = {SLICES}
            return row, 3
        row, count, number = example()
        first, size = single()
        other, _, last = example()
        result = tf.train.batch([row, number], count - 5) + [tf.train.batch([first], size), other, last]
        """,
    "the fields of a read": f"""
        pair = tf.TextLineReader().read({FILES})
        result = tf.train.batch([pair.value, pair.key], 2)
        """,
    "padded words from a table": f"""
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["0", "1"], [5, 6]), -1)
        words = tf.string_split([tf.TextLineReader().read({FILES})[1]], ",").values
        result = tf.train.batch({{"ids": table.lookup(words), "count": tf.size(words)}}, 2, dynamic_pad=True)
        """,
    "a hand-built queue that a mode chooses": f"""
        def inputs(is_padded):
            row, number = {SLICES}
            if is_padded:
                queue = tf.PaddingFIFOQueue(5, [tf.float32], [[2]])
            else:
                queue = tf.FIFOQueue(5, [tf.float32], [[2]])
            puts = [queue.enqueue([row * 2])] * 1
            tf.train.add_queue_runner(tf.train.QueueRunner(queue, puts))
            rows = queue.dequeue_many(3)
            return rows
        result = [inputs(True), inputs(False)]
        """,
    "a py_func that makes each example": """
        numbers = iter(range(10000))
        def load():
            number = np.int64(next(numbers))
            return number, number * 2
        number, double = tf.py_func(load, [], [tf.int64, tf.int64])
        result = tf.train.batch([tf.reshape(number, []), tf.reshape(double, [])], 3)
        """,
    "a hand-built padding queue": f"""
        _, line = tf.TextLineReader().read({FILES})
        codes = tf.decode_raw(line, tf.uint8)
        queue = tf.PaddingFIFOQueue(5, [codes.dtype], [[None]])
        runner = tf.train.QueueRunner(queue, [queue.enqueue([codes])])
        result = queue.dequeue_many(3)
        tf.add_to_collection(tf.GraphKeys.QUEUE_RUNNERS, runner)
        """,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_same_batches(tensorflow, shape):
    assert_same_batches(tensorflow, program(SHAPES[shape]))


@pytest.mark.parametrize("is_training", [True, False])
def test_readers_fill_a_queue_for_threads_that_differ(tensorflow, is_training):
    body = f"""
        def new_reader():
            return tf.TextLineReader()
        def inputs(is_training, reader_count):
            files = tf.train.string_input_producer(CSV, num_epochs=2)
            if is_training:
                lines = tf.RandomShuffleQueue(9, 2, [tf.string])
            else:
                lines = tf.FIFOQueue(9, [tf.string])
            if reader_count > 1:
                puts = []
                for _ in range(reader_count):
                    reader = new_reader()
                    _, value = reader.read(files)
                    puts.append(lines.enqueue([value]))
                tf.train.add_queue_runner(tf.train.QueueRunner(lines, puts))
                line = lines.dequeue()
            else:
                reader = new_reader()
                _, line = reader.read(files)
            examples = []
            for thread_id in range(4):
                left, right = tf.decode_csv(tf.reshape(line, []), [[0], [0]])
                total = left + right if thread_id % 2 else right + left
                examples.append([total, left])
            return tf.train.batch_join(examples, 2)
        result = inputs({is_training}, 2)
        """
    assert "switch_case" in assert_same_batches(tensorflow, program(body, ordered=False)).code


@pytest.mark.parametrize("branches", ["[read(CSV[0]), read(CSV[1])]", "[read(name) for name in CSV]"])
def test_a_join_of_separate_sources_drains_each(tensorflow, branches):
    body = f"""
        def read(name):
            _, line = tf.TextLineReader().read(tf.train.string_input_producer([name], num_epochs=2))
            left, right = tf.decode_csv(line, [[0], [0]])
            return left, right
        result = tf.train.batch_join({branches}, 2)
        """
    assert_same_batches(tensorflow, program(body, ordered=False))


@pytest.mark.parametrize(
    "switch",
    [
        "x = tf.cond(flag, lambda: a[0], lambda: b[0])\ny = tf.cond(flag, lambda: a[1], lambda: b[1])\nx = x * 1",
        "def first():\n    return a\ndef second():\n    return b\nx, y = tf.cond(flag, first, second)",
        "both = tf.cond(flag, lambda: a, lambda: b)\nx = tf.cond(flag, lambda: both[0], lambda: -both[0])\n"
        "y = tf.cond(flag, lambda: x * 10, lambda: both[1])\nx = tf.abs(x)",
    ],
)
def test_the_feed_picks_the_side(tensorflow, switch):
    source = (
        "import tensorflow.compat.v1 as tf\ntf.disable_v2_behavior()\nflag = tf.placeholder(tf.bool, [])\n"
        "a = tf.train.slice_input_producer([[1, 2], [10, 20]], shuffle=False)\n"
        "b = tf.train.slice_input_producer([[7, 8], [70, 80]], shuffle=False)\n"
        f"{switch}\nxs, ys = tf.train.batch([x, y], 1)\nsess = tf.Session()\n"
        "print([int(sum(sess.run([xs, ys], {flag: side}))[0]) for side in (True, False, False, True)])\n"
    )
    assert tensorflow.output(migrated(source, *RULES).files) == "[11, 77, 88, 22]\n"


def test_a_shuffling_queue_of_single_examples(tensorflow):
    body = """
        number, = tf.train.slice_input_producer([[1, 2, 3, 4]], 1, shuffle=False)
        queue = tf.RandomShuffleQueue(4, 2, [tf.int32, tf.int32], [[1], [1]])
        tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue([tf.stack([number]), [2]])]))
        result = queue.dequeue()
        """
    assert ".shuffle(4)" in assert_same_batches(tensorflow, program(body, ordered=False)).code


def test_a_reader_class_with_an_attribute_that_is_not_batched(tensorflow):
    body = f"""
        class Rows(object):
            def __init__(self):
                row, number = {SLICES}
                self.row = row + 1
                self.number = number
            def rows(self):
                return tf.train.batch([self.row], 2)
        result = Rows().rows()
        """
    assert_same_batches(tensorflow, program(body), unsafe=True)


def test_a_random_tensor_from_above_is_drawn_for_each_example(tensorflow):
    body = f"""
        noise = tf.random_uniform([])
        shift = noise + 1
        row, number = {SLICES}
        shifted = tf.train.batch([row[0] * 0 + shift], 7)
        result = tf.size(tf.unique(shifted)[0])
        """
    assert_same_batches(tensorflow, program(body))


@pytest.mark.parametrize("seed", [0, 7])
def test_producers_with_one_seed_stay_paired(tensorflow, seed):
    body = f"""
        names = [str(number) for number in range(30)]
        name = tf.train.string_input_producer(names, seed={seed}).dequeue()
        number, = tf.train.slice_input_producer([list(range(30))], num_epochs=9, seed={seed})
        first, second = tf.train.batch([tf.string_to_number(name, tf.int32), number], 20)
        result = tf.reduce_all(tf.equal(first, second))
        """
    assert_same_batches(tensorflow, program(body))


@pytest.mark.parametrize("host", ["tf.train.MonitoredTrainingSession()", "tf.train.Supervisor().managed_session()"])
def test_an_initializable_iterator_works_in_a_managed_session(tensorflow, host):
    source = f"""
        import numpy as np
        import tensorflow.compat.v1 as tf
        tf.disable_v2_behavior()
        row, = tf.train.slice_input_producer([np.arange(6.0) * 2], shuffle=False)
        rows = tf.train.batch([row + 1], 4)
        with {host} as sess:
            print(sess.run(rows).tolist(), sess.run(rows).tolist())
        """
    assert "make_initializable_iterator" in assert_same_batches(tensorflow, source).code


def test_an_iterator_is_initialised_in_a_graph_that_is_not_the_default(tensorflow):
    source = """
        import numpy as np
        import tensorflow.compat.v1 as tf
        tf.disable_v2_behavior()
        def inputs():
            row, = tf.train.slice_input_producer([np.arange(6.0) * 2], shuffle=False)
            return tf.train.batch([row + 1], 4)
        with tf.Graph().as_default() as graph:
            rows = inputs()
        sess = tf.Session(graph=graph)
        tf.train.start_queue_runners(sess)
        print(sess.run(rows).tolist())
        """
    assert_same_batches(tensorflow, source)


def test_an_estimator_trains_and_its_checkpoint_restores(tf1):
    source = """
        import numpy as np
        import tensorflow as tf
        def input_fn():
            x, = tf.train.slice_input_producer([np.arange(6.0) + 1], num_epochs=1, shuffle=False)
            return tf.train.batch({"x": x * 2}, 2)
        def model_fn(features, mode):
            total = tf.get_variable("total", [], tf.float64, tf.zeros_initializer())
            step = tf.group(total.assign_add(tf.reduce_sum(features["x"])), tf.train.get_global_step().assign_add(1))
            return tf.estimator.EstimatorSpec(mode, loss=tf.constant(0.0), train_op=step)
        estimator = tf.estimator.Estimator(model_fn, "model").train(input_fn)
        print(estimator.get_variable_value("total"))
        """
    result = assert_same_batches(tf1, source)
    both = {"old.py": result.before["main.py"], "new.py": result.code, "main.py": "import old\nimport new\n"}
    assert tf1.output(both).split() == ["42.0", "84.0"]


def test_a_prefetch_queue_behind_the_batcher_goes(tf1):
    source = """
        import tensorflow as tf
        number, = tf.train.slice_input_producer([[1, 2, 3]], shuffle=False)
        numbers, doubles = tf.train.batch([number, number * 2], 2)
        queue = tf.contrib.slim.prefetch_queue.prefetch_queue([numbers, doubles])
        numbers, doubles = queue.dequeue()
        with tf.train.MonitoredSession() as sess:
            print([sess.run([numbers, doubles]) for _ in range(3)])
        """
    assert "prefetch_queue" not in assert_same_batches(tf1, source).code


def test_each_clone_gets_its_own_batches_of_a_slim_provider(tf1):
    source = """
        import tensorflow as tf
        slim = tf.contrib.slim
        with tf.io.TFRecordWriter("numbers") as out:
            for number in range(8):
                example = tf.train.Example()
                example.features.feature["n"].int64_list.value.append(number)
                out.write(example.SerializeToString())
        def create_clones(count, model, args):
            return [model(*args) for _ in range(count)]
        def main():
            item = slim.tfexample_decoder.Tensor("n")
            spec = {"n": tf.FixedLenFeature([], tf.int64)}
            decoder = slim.tfexample_decoder.TFExampleDecoder(spec, {"a": item, "b": item})
            dataset = slim.dataset.Dataset("numbers", tf.TFRecordReader, decoder, 8, {})
            provider = slim.dataset_data_provider.DatasetDataProvider(dataset, shuffle=False)
            [a] = provider.get(["a"])
            [b] = provider.get(["b"])
            a, b = tf.train.batch([a, b], 2)
            b = b * 10
            batch_queue = slim.prefetch_queue.prefetch_queue([a, b])
            def clone(batch_queue):
                a, b = batch_queue.dequeue()
                return a + b
            clones = create_clones(2, clone, [batch_queue])
            with tf.train.MonitoredSession() as sess:
                print([sorted(batch.tolist() for batch in sess.run(clones)) for _ in range(3)])
        main()
        """
    assert "queue" not in assert_same_batches(tf1, source, unsafe=True).code


def test_the_output_survives_the_upgrade_script(tf2, tmp_path):
    names = ("text line keys", "a lookup table", "a hand-built padding queue", "a loop with else")
    sources = {f"{index}.py": program(SHAPES[name]) for index, name in enumerate(names)}
    plain = {name: text.replace("tensorflow.compat.v1 as tf", "tensorflow as tf") for name, text in sources.items()}
    write_files(tmp_path / "in", migrated(plain, *RULES).files)
    script = Path(interpreter("tf2")).with_name("tf_upgrade_v2" + ".exe" * (sys.platform == "win32"))
    subprocess.run([script, "--intree", "in", "--outtree", "out"], cwd=tmp_path, check=True, capture_output=True)
    for name, source in sources.items():
        assert tf2.output((tmp_path / "out" / name).read_text()) == tf2.output(source)

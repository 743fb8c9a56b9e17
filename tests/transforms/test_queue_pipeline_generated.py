"""Pipelines generated from the producers', readers' and batchers' options yield the same batches once migrated."""

from textwrap import indent

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.transforms.queue_programs import assert_same_batches, program

READS = {
    "slice_input_producer([ROWS, NUMBERS]{})": ["row, number = queue", "value = row[1] + tf.cast(number, tf.float32)"],
    "range_input_producer(7{})": ["number = queue.dequeue()", "value = number * 3"],
    "string_input_producer(CSV{})": [
        "reader = tf.TextLineReader()",
        "_, line = reader.read(queue)",
        "number, value = tf.decode_csv(line, [[0], [0.0]])",
    ],
    "string_input_producer(RECORDS{})": ["value, record = tf.TFRecordReader().read(queue)", "number = tf.size(record)"],
    "string_input_producer(BINARY{})": [
        "_, raw = tf.FixedLengthRecordReader(record_bytes=2).read(queue)",
        "pair = tf.reshape(tf.decode_raw(raw, tf.uint8), [2])",
        "number, value = pair[0], pair[1]",
    ],
}


@st.composite
def pipelines(draw):
    shuffles, mixes, threads = draw(st.booleans()), draw(st.booleans()), draw(st.sampled_from([1, 1, 3]))
    ordered = not (shuffles or mixes or threads > 1)
    epochs = draw(st.sampled_from([None, 1, 2] if ordered else [1, 2]))
    shuffle = draw(st.sampled_from([str(shuffles), f"len(CSV) == {2 if shuffles else 0}"]))
    options = draw(st.sampled_from([f", {epochs}, {shuffle}", f", shuffle={shuffle}, num_epochs={epochs}"]))
    source = draw(st.sampled_from(list(READS)))
    # Which examples an unordered remainder drops is left to chance.
    size, smaller = draw(st.integers(1, 4)), draw(st.booleans()) or not ordered
    tensors = draw(st.sampled_from(["[number, value]", "[value]", "{'n': number, 'v': value}", "(number, value, 5)"]))
    batcher = f"shuffle_batch({tensors}, {size}, 9, 2, {threads}" if mixes else f"batch({tensors}, {size}, {threads}"
    producing = [f"queue = tf.train.{source.format(options)}"]
    batching = [f"result = tf.train.{batcher}, allow_smaller_final_batch={smaller})"]
    reading = [*READS[source], *draw(st.sampled_from([[], ["if CSV:", "    number = number + 1"]]))]

    def function(header, lines, returned):
        return [f"def {header}:", indent("\n".join([*lines, f"return {returned}"]), "    ")]

    layouts = [
        [*producing, *reading, *batching],
        [*function("inputs()", [*producing, *reading, *batching], "result"), "result = inputs()"],
        [*function("example()", [*producing, *reading], "number, value"), "number, value = example()", *batching],
        [*function("read(queue)", reading, "number, value"), *producing, "number, value = read(queue)", *batching],
        [*function("batch(number, value)", batching, "result"), *producing, *reading, "result = batch(number, value)"],
    ]
    return program("\n".join(draw(st.sampled_from(layouts))), ordered)


@settings(max_examples=30, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(source=pipelines())
def test_generated_pipeline(tensorflow, source):
    assert_same_batches(tensorflow, source)

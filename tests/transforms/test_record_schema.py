import pytest

from tests.tools import assert_silent, migrated, run_each

RULE = "record-schema"
WRITER = """\
import tensorflow as tf

def ints(values):
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))

fields = {"label": ints([1]), "size": ints([4, 3])}
fields["raw"] = tf.train.Feature(bytes_list=tf.train.BytesList(value=[b"x"]))
record = tf.train.Example(features=tf.train.Features(feature=fields)).SerializeToString()
"""
PARSER = """\
import tensorflow as tf
if not tf.executing_eagerly():
    tf.enable_eager_execution()
tf.io.parse_single_example(record, {
    "label": tf.io.FixedLenFeature([], tf.int64),
    "size": tf.io.FixedLenFeature([2], tf.int64),
    "raw": tf.io.FixedLenFeature([], tf.string),
})
"""
MISSING = PARSER.replace('"raw"', '"image"')
PARSERS = {
    "right": PARSER,
    "has a default": MISSING.replace("tf.string", "tf.string, ''"),
    "may be absent": MISSING.replace("FixedLenFeature([], tf.string", "VarLenFeature(tf.string"),
    "same count": PARSER.replace("[2]", "[1, 2]"),
    "missing key": MISSING,
    "other kind": PARSER.replace("[], tf.int64", "[], tf.float32"),
    "other length": PARSER.replace("[2]", "[3]"),
}


def test_just_the_specs_that_fail_are_reported(tensorflow):
    programs = {name: WRITER + parser for name, parser in PARSERS.items()}
    failing = [name for name, output in run_each(tensorflow, programs).items() if "failed" in output]
    assert failing == ["missing key", "other kind", "other length"]
    assert [name for name, code in programs.items() if migrated(code, RULE).findings] == failing


def test_a_finding_names_both_places():
    [finding] = migrated({"write.py": WRITER, "read.py": PARSERS["other length"]}, RULE).findings
    assert (finding.path, finding.line) == ("read.py", 6)
    assert finding.reason.startswith("write.py:6:")


def test_a_shared_file_name_links_distant_files():
    files = {"a/write.py": WRITER + "out = 'cats.tfrecord'\n", "b/read.py": MISSING + "src = '../cats.tfrecord'\n"}
    assert len(migrated(files, RULE).findings) == 1


@pytest.mark.parametrize(
    "files",
    [
        {"a/write.py": WRITER, "b/read.py": MISSING},
        {"write.py": WRITER + "out = 'cats.tfrecord'\n", "read.py": MISSING + "src = 'dogs.tfrecord'\n"},
        {"write.py": WRITER, "other.py": WRITER.replace('"raw"', '"image"'), "read.py": MISSING},
        {"write.py": WRITER.replace('["raw"]', "[name]"), "read.py": MISSING},
        {"write.py": WRITER.replace("record =", "fields.update(more)\nrecord ="), "read.py": MISSING},
        {"write.py": WRITER + "example.features.feature[key].int64_list.value.append(1)\n", "read.py": MISSING},
        {"write.py": WRITER.replace("[4, 3]", "size"), "read.py": PARSERS["other length"]},
    ],
)
def test_silent_where_it_is_not_clear(files):
    assert_silent(files, RULE)

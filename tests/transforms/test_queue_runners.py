import pytest

from tests.tools import assert_silent, migrated

HEAD = "import tensorflow as tf\nsess = tf.Session()\n"
START = "coord = tf.train.Coordinator()\nthreads = tf.train.start_queue_runners(sess, coord)\n"
STOP = "coord.request_stop()\ncoord.join(threads)\n"


@pytest.mark.parametrize(
    "others",
    [
        {"main.py": "batch = tf.train.batch([x], 2)\n"},
        {"main.py": "tf.train.import_meta_graph('model.meta')\n"},
        {"main.py": "import tflearn\nbatch = tflearn.read()\n"},
        {"main.py": "import importlib\nimportlib.import_module(name)\n"},
        {"main.py": "import data\ndata.f()\n", "data.py": HEAD + "def f():\n    tf.train.add_queue_runner(r)\n"},
        {"main.py": "import data\n", "data.py": "def broken(:\n"},
        {"main.py": "", "caller.py": HEAD + "q = tf.train.range_input_producer(3)\nimport main\n"},
    ],
)
def test_runners_stay_while_a_queue_may_be_left(others):
    assert_silent(others | {"main.py": HEAD + others["main.py"] + START + STOP}, "queue-runners")


def test_runners_stay_for_a_session_from_unknown_callers():
    assert_silent("import tensorflow as tf\ndef train(s):\n    tf.train.start_queue_runners(s)\n", "queue-runners")


@pytest.mark.parametrize(
    ("loop", "expected"),
    [
        ("while not coord.should_stop() and n < 3:\n    f()\n", "while n < 3:\n    f()\n"),
        ("for n in r:\n    if coord.should_stop():\n        break\n    f()\n", "for n in r:\n    f()\n"),
        (
            "for n in r:\n    if coord.should_stop() or g():\n        break\n",
            "for n in r:\n    if g():\n        break\n",
        ),
        ("try:\n    f()\nexcept E:\n    coord.request_stop()\n", "try:\n    f()\nexcept E:\n    pass\n"),
    ],
)
def test_an_idle_coordinator_goes(loop, expected):
    assert migrated(HEAD + START + loop + STOP, "queue-runners").code == HEAD + expected


@pytest.mark.parametrize(
    "loop",
    [
        "while not coord.should_stop():\n    if done():\n        coord.request_stop()\n",
        "try:\n    f()\nexcept Exception as error:\n    coord.request_stop(error)\n",
        "with coord.stop_on_exception():\n    f()\n",
        "work(coord)\n",
    ],
)
def test_a_coordinator_with_work_of_its_own_stays(loop):
    expected = HEAD + "coord = tf.train.Coordinator()\n" + loop + STOP.replace("threads", "")
    assert migrated(HEAD + START + loop + STOP, "queue-runners").code == expected


def test_a_coordinator_in_attributes_goes():
    source = """\
        import tensorflow as tf
        class Trainer:
            def start(self):
                self.sess = tf.Session()
                self.coord = tf.train.Coordinator()
                self.threads = tf.train.start_queue_runners(self.sess, self.coord)
            def stop(self):
                self.coord.request_stop()
                self.coord.join(self.threads)
                self.sess.close()
        Trainer().start()
        """
    code = migrated(source, "queue-runners").code
    assert "coord" not in code
    assert "self.sess.close()" in code

"""Runs a small program for each session rule, before and after its migration, and prints the two side by side.

Usage: python benchmarks/session_rules.py PYTHON, where PYTHON has TensorFlow 1.15 or 2.
Times are the CPU seconds of the program's loop.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import tfmigrate

MODEL = """\
import glob
import time

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
x = tf.placeholder(tf.float32, [None, {width}])
rate = tf.Variable(0.01, trainable=False)
hidden = x
for _ in range({depth}):
    hidden = tf.tanh(tf.matmul(hidden, tf.Variable(tf.eye({width}))))
loss = tf.reduce_mean(tf.square(hidden))
peak = tf.reduce_max(hidden)
best = tf.argmax(hidden, 1)
mean_loss, add_loss = tf.metrics.mean(loss)
point = tf.summary.scalar("loss", loss)
train = tf.train.GradientDescentOptimizer(rate).minimize(loss)
feed = {{x: np.ones([128, {width}], "f")}}
sess = tf.Session()
sess.run(tf.global_variables_initializer())
start = time.process_time()
"""
TINY, WIDE = MODEL.format(width=2, depth=1), MODEL.format(width=512, depth=3)
SECONDS = 'print("%.2f s" % (time.process_time() - start))\n'

PROGRAMS = {
    "hoist-assign": (
        "1,000 steps that set the learning rate",
        TINY + "for step in range(1000):\n    sess.run(rate.assign(0.01 / (step + 1)))\n    sess.run(train, feed)\n",
        SECONDS,
    ),
    "hoist-op": (
        "1,000 predictions with an inline argmax",
        TINY + "for step in range(1000):\n    sess.run(tf.argmax(hidden, 1), feed)\n",
        SECONDS,
    ),
    "merge-runs": (
        "300 times three fetches of a 3x512 network",
        WIDE + "for step in range(300):\n    a = sess.run(loss, feed)\n    b = sess.run(peak, feed)\n"
        "    c = sess.run(best, feed)\n",
        SECONDS,
    ),
    "init-local-variables": (
        "a running mean",
        TINY + "sess.run(add_loss, feed)\n",
        'print("%.3f" % sess.run(mean_loss))\n',
    ),
    "flush-summaries": (
        "250 points written",
        TINY + 'writer = tf.summary.FileWriter("logs")\n'
        "for step in range(250):\n    writer.add_summary(sess.run(point, feed), step)\n",
        'print(open(glob.glob("logs/*")[0], "rb").read().count(b"loss"), "on disk")\n',
    ),
}


def outcome(python, code):
    """The last line that the program prints, or the kind of error that ends it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.py").write_text(code)
        done = subprocess.run([python, "main.py"], cwd=folder, capture_output=True, text=True)
    if done.returncode == 0:
        return done.stdout.splitlines()[-1]
    errors = [line.partition(":")[0] for line in done.stderr.splitlines() if line.partition(":")[0].endswith("Error")]
    return errors[-1].rpartition(".")[2] if errors else f"exit {done.returncode}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter with TensorFlow")
    python = parser.parse_args().python
    print("| Rule | Program | Before | After | Speed-up |\n|---|---|---|---|---|")
    for rule, (title, body, report) in PROGRAMS.items():
        result = tfmigrate.migrate_source(body + report, select=[rule])
        if not result.changed:
            sys.exit(f"{rule} did not change its program")
        before, after = outcome(python, body + report), outcome(python, result.code)
        is_timed = before.endswith(" s") and after.endswith(" s")
        ratio = f"{float(before[:-2]) / float(after[:-2]):.1f}x" if is_timed else ""
        print(f"| `{rule}` | {title} | {before} | {after} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()

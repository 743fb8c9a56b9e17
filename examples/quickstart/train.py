"""Fits a line to points.csv. Runs on TensorFlow 1.15 and 2."""

import os

import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()


def inputs(paths, batch_size):
    filename_queue = tf.train.string_input_producer(paths, shuffle=False)
    reader = tf.TextLineReader()
    _, line = reader.read(filename_queue)
    x, y = tf.decode_csv(line, [[0.0], [0.0]])
    return tf.train.batch([x, y], batch_size)


xs, ys = inputs([os.path.join(os.path.dirname(__file__), "points.csv")], 4)
slope = tf.Variable(0.0)
step = tf.train.GradientDescentOptimizer(0.01).minimize(tf.reduce_mean((slope * xs - ys) ** 2))

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    coord = tf.train.Coordinator()
    threads = tf.train.start_queue_runners(sess, coord)
    for _ in range(100):
        sess.run(step)
    print("slope %.2f" % sess.run(slope))
    coord.request_stop()
    coord.join(threads)

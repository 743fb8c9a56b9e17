import tensorflow as tf

import stripes


def main():
    pictures, labels = stripes.inputs("stripes.bin", 8)
    weights = tf.get_variable("weights", [64, 2], initializer=tf.contrib.layers.xavier_initializer(seed=1))
    logits = tf.matmul(tf.contrib.layers.flatten(pictures), weights)
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)

    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        coord = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(coord=coord)
        for _ in range(40):
            _, last_loss = sess.run([step, loss])
        coord.request_stop()
        coord.join(threads)
    print("loss %.3f" % last_loss)


if __name__ == "__main__":
    main()

import tensorflow as tf

EXAMPLES = 64


def inputs(path, batch_size):
    """Batches of 8x8 pictures and their labels."""
    files = tf.train.string_input_producer([path])
    _, record = tf.FixedLengthRecordReader(1 + 12 * 12).read(files)
    values = tf.decode_raw(record, tf.uint8)
    label = tf.cast(values[0], tf.int32)
    picture = tf.reshape(values[1:], [12, 12, 1])
    picture = tf.image.resize_images(picture, [8, 8]) / 255.0
    return tf.train.batch([picture, label], batch_size)

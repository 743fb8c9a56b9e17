import tensorflow.compat.v1 as tf
tf.disable_v2_behavior()

from model import scores

print(tf.Session().run(scores(tf.ones([2]))))

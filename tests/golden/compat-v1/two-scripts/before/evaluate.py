import tensorflow as tf

from model import scores

print(tf.Session().run(scores(tf.ones([2]))))

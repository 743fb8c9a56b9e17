"""What TensorFlow 2 lacks or cannot run eagerly, in groups, each with its replacement as of 2.22."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Obstacle:
    label: str
    problem: str
    advice: str
    pattern: str = ""
    """The paths below `tf` that belong to it."""


_LEGACY_KERAS = "install tf_keras and set TF_USE_LEGACY_KERAS=1"
_TF_SLIM = (
    "Install tf_slim and `import tf_slim as slim`. Its batch_norm and optimize_loss fail on TensorFlow 2.22: use an "
    f"optimizer's minimize(), and tf.compat.v1.layers.batch_normalization after you {_LEGACY_KERAS}."
)

OLD_NAMES = Obstacle(
    "tf1-names", "TensorFlow 2 has these names only under compat.v1", "Run tfmigrate with `--extend-select compat-v1`."
)
MOVABLE_CONTRIB = Obstacle(
    "contrib-in-core",
    "These tf.contrib names are in core TensorFlow now",
    "Run tfmigrate with `--extend-select compat-v1`. For a call that it leaves, `tfmigrate explain compat-v1` lists "
    "the counterparts.",
)
GRAPH_KERAS = Obstacle(
    "keras-in-graph",
    "Keras 3 cannot train in graph mode",
    f"To keep the graph, {_LEGACY_KERAS}. Otherwise drop the sessions and disable_v2_behavior().",
)
REMOVED = Obstacle(
    "removed", "TensorFlow 2 has no such names", "They have no direct replacement, and compat.v1 lacks them too."
)
PYTHON_2 = Obstacle(
    "python-2",
    "This file needs Python 2, and TensorFlow 2.22 needs Python 3",
    "Install fissix and run `python -m fissix -w FILE`, then check each `/` between integers.",
)

_BY_NAME = (
    Obstacle(
        "queues",
        "Input queues do not run eagerly",
        "They still run after compat-v1. The queue-pipeline rule turns them into tf.data, and where it refuses, its "
        "finding says what to change.",
        r"""train\.(\w*input_producer|(maybe_)?(shuffle_)?batch(_join)?|(queue_runner\.)?(QueueRunner|add_queue_runner))
        | (TFRecord|TextLine|WholeFile|FixedLengthRecord|Identity|LMDB)Reader
        | contrib\.slim\.(dataset_data_provider|parallel_reader|prefetch_queue)\b.*
        | contrib\.training\.(bucket\w*|batch_sequences_with_states|\w+_sample)""",
    ),
    Obstacle(
        "estimator",
        "Estimator was removed in TensorFlow 2.16",
        "Build a Keras model and give the input function's Dataset to model.fit, or stay on TensorFlow 2.15 for "
        "tf.estimator.",
        r"(python\.)?estimator\b.* | keras\.estimator\b.* | contrib\.(estimator|tpu\.\w*(Estimator|Config))\w*\b.*"
        r"| contrib\.learn(?!.*\b(datasets|preprocessing)\b).*",
    ),
    Obstacle(
        "tutorial-data",
        "The tutorials' data loaders were removed",
        "Use tf.keras.datasets, such as tf.keras.datasets.mnist.load_data(). Its pixels are 0 to 255, not 0 to 1.",
        r"examples\b.* | contrib\.learn\b.*\bdatasets\b.*",
    ),
    Obstacle("slim", "tf.contrib.slim was removed", _TF_SLIM, r"contrib\.slim\b.*"),
    Obstacle(
        "contrib-initializer",
        "tf.contrib's variance_scaling_initializer was removed",
        "Use tf.compat.v1.variance_scaling_initializer(scale=factor, mode=mode.lower()). contrib's default factor is "
        "2.0, not 1.0, and its draws are 0.3% wider.",
        r"contrib\.layers\.variance_scaling_initializer",
    ),
    Obstacle(
        "contrib-columns",
        "tf.contrib's feature columns were removed",
        "Use tf.feature_column, such as numeric_column, with tf.compat.v1.feature_column.input_layer.",
        r"contrib\.layers\.\w*_column\w*",
    ),
    Obstacle(
        "contrib-layers",
        "tf.contrib.layers and its helpers were removed",
        f"Most are in tf_slim under the same names. {_TF_SLIM}",
        r"""contrib\.(layers|losses|metrics)\b.*
        | contrib\.framework\b.*\.(\w*arg_scope|\w*variable\w*|assign_from_\w+)""",
    ),
    Obstacle(
        "contrib-rnn",
        "tf.contrib's recurrent cells and decoders were removed",
        "Use tf.keras.layers.LSTM, GRU, Bidirectional and Attention, and write the decoding loop yourself. "
        "Old checkpoints will not load into them. For sequence_loss, take the weighted mean of "
        "tf.nn.sparse_softmax_cross_entropy_with_logits.",
        r"contrib\.(rnn|cudnn_rnn|seq2seq|legacy_seq2seq)\b.*",
    ),
    Obstacle(
        "contrib-lookup",
        "tf.contrib.lookup was removed",
        "Use tf.lookup.StaticHashTable with a KeyValueTensorInitializer or a TextFileInitializer.",
        r"contrib\.lookup\b.*",
    ),
    Obstacle(
        "contrib-summary",
        "tf.contrib.summary was removed",
        "Use tf.summary.create_file_writer and tf.summary.scalar(name, value, step), with the tensorboard package.",
        r"contrib\.summary\b.*",
    ),
    Obstacle(
        "contrib-eager",
        "tf.contrib.eager was removed",
        "TensorFlow 2 is eager already: use tf.Variable, tf.GradientTape and tf.function, and loop over a Dataset.",
        r"contrib\.eager\b.*",
    ),
    Obstacle(
        "contrib-hparams",
        "tf.contrib.training.HParams was removed",
        "Use types.SimpleNamespace or a dataclass. Neither has parse().",
        r"contrib\.training\.HParams\b.*",
    ),
    Obstacle(
        "contrib-keras",
        "tf.contrib.keras was removed",
        f"Use tf.keras. In a graph, also {_LEGACY_KERAS}.",
        r"contrib\.keras\b.*",
    ),
    Obstacle(
        "contrib-distributions",
        "tf.contrib.distributions was removed",
        "tf.compat.v1.distributions has the basic ones, such as Normal, Bernoulli and Categorical.",
        r"contrib\.distributions\b.*",
    ),
    Obstacle(
        "contrib-projector",
        "tf.contrib.tensorboard was removed",
        "Install tensorboard, and use `from tensorboard.plugins import projector`.",
        r"contrib\.tensorboard\b.*",
    ),
    Obstacle(
        "contrib-batching",
        "tf.contrib's batch_and_drop_remainder was removed",
        "Use the Dataset's batch or padded_batch with drop_remainder=True.",
        r"contrib\.data\.\w*batch_and_drop_remainder",
    ),
    Obstacle(
        "contrib",
        "tf.contrib was removed",
        "tfmigrate knows no replacement. Rewrite the code, or copy the part you need from TensorFlow 1.15.",
        r"contrib\b.*",
    ),
    Obstacle(
        "private-names",
        "TensorFlow 2 has moved these private names",
        "Use the public ones: tf.compat.v1 has cond, while_loop, case, Assert, Tensor, train.NewCheckpointReader and "
        "graph_util.convert_variables_to_constants.",
        r"""python\.(ops\.control_flow_ops\.(cond|while_loop|case|Assert) | framework\.ops\.Tensor
        | framework\.graph_util\.convert_variables_to_constants | pywrap_tensorflow\.NewCheckpointReader)""",
    ),
    Obstacle(
        "tf-layers",
        "tf.layers is not available with Keras 3",
        f"To keep it, {_LEGACY_KERAS}. For eager code, use tf.keras.layers.",
        r"layers\..+",
    ),
    Obstacle(
        "rnn-cells",
        "tf.nn.rnn_cell is not available with Keras 3",
        f"To keep it, {_LEGACY_KERAS}. For eager code, use tf.keras.layers.LSTM or GRU.",
        r"nn\.rnn_cell\..+",
    ),
    Obstacle(
        "before-1.0",
        "These names were gone by TensorFlow 1.15",
        "Use tf.stack, unstack, multiply, subtract, negative and where for pack, unpack, mul, sub, neg and select, "
        "matmul for batch_matmul, image.per_image_standardization for per_image_whitening, and tf.compat.v1.summary "
        "for the summaries. Code this old also passes the axis first to concat and split.",
        r"""(un)?pack | mul | sub | neg | select | (scalar|histogram|image|audio|merge)_summary | merge_all_summaries
        | train\.SummaryWriter | batch_matmul | image\.per_image_whitening""",
    ),
)


@functools.cache
def obstacle_named(path: str) -> Obstacle | None:
    return next((obstacle for obstacle in _BY_NAME if re.fullmatch(obstacle.pattern, path, re.VERBOSE)), None)

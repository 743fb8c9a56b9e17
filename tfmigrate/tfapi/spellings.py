"""One name for each TensorFlow function, however it was imported."""

from __future__ import annotations

import functools
import re

COMPANION_LIBRARIES = frozenset(
    {"PIL", "absl", "cv2", "h5py", "keras", "matplotlib", "numpy", "pandas", "scipy", "six", "skimage", "sklearn"}
    | {"caffe", "tensorboard", "torch", "tqdm", "yaml"}
)
"""Installed packages that a far-off file of the same name should not be taken for."""

_INTERNAL_MODULES = {
    "python.training.input": "train",
    "python.training.coordinator": "train",
    "python.training.queue_runner_impl": "train",
    "python.training.queue_runner": "train",
    "python.training.training": "train",
    "train.queue_runner": "train",
    "python.ops.io_ops": "",
    "python.ops.data_flow_ops": "",
    "python.framework.ops": "",
    "python.framework.dtypes": "",
    "python.keras": "keras",
    "queue": "",
}
_STAR_EXPORTS = {
    "tf": re.compile(r"train|data|image|io|nn|Session|\w+Reader|\w+Queue"),
    "tf.train": re.compile(r"\w*input_producer|(maybe_)?(shuffle_)?batch(_join)?|start_queue_runners|Coordinator"),
    **dict.fromkeys(["keras.layers", "tf.keras.layers"], re.compile(r"Input|Lambda")),
    **dict.fromkeys(["keras.models", "tf.keras.models"], re.compile(r"Model")),
}


@functools.lru_cache(maxsize=10_000)
def canonical(name: str) -> str:
    """ "tf.train.batch" for "tensorflow.compat.v1.train.batch". Other libraries' names stay as they are."""
    if name != "tensorflow" and not name.startswith("tensorflow."):
        return name
    path = re.sub(r"^(\.compat\.v[12]\b)+", "", name.removeprefix("tensorflow"))
    for internal, public in _INTERNAL_MODULES.items():
        if path.startswith(f".{internal}."):
            return "tf" + f".{public}" * bool(public) + path[len(internal) + 1 :]
    return "tf" + path


def is_exported_by(module: str, name: str) -> bool:
    """Whether `from module import *` is known to bring `name`."""
    exports = _STAR_EXPORTS.get(canonical(module))
    return bool(exports and exports.fullmatch(name))

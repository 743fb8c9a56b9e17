"""Keras's names, however Keras was imported, and which functions it does not take for layers."""

from __future__ import annotations

import re

from tfmigrate.tfapi.effects import Effect, function_effects

_KERAS = re.compile(r"(tf\.keras|keras|tf_keras)\.(.+)")
_NOT_OPS = re.compile(
    r"gradients|is_tensor|TensorShape|TensorSpec|.*(int_shape|ndim|dtype|is_keras_tensor|floatx|_data_format)"
)


def keras_parts(name: str | None) -> tuple[str, str]:
    """("tf.keras", "layers.Dense") for "tf.keras.layers.Dense". Two empty strings for other libraries' names."""
    match = _KERAS.fullmatch(name or "")
    return (match[1], match[2]) if match else ("", "")


def is_input(name: str | None) -> bool:
    return keras_parts(name)[1] in ("Input", "layers.Input")


def is_model(name: str | None) -> bool:
    return keras_parts(name)[1] in ("Model", "models.Model")


def is_stateless_helper(name: str) -> bool:
    """Functions besides the raw ops that may run inside a Lambda layer."""
    return name == "tf.print" or bool(
        re.fullmatch(r"(activations|ops)\..+|backend\.(int_shape|ndim)", keras_parts(name)[1])
    )


def is_raw_op(name: str | None) -> bool:
    """Whether the function is a TensorFlow op without weights, which Keras 3 does not apply to a symbolic tensor."""
    package, rest = keras_parts(name)
    if not name or not (rest.startswith("backend.") if package else name.startswith("tf.")):
        return False
    has_state = function_effects(f"tf.keras.{rest}" if package else name) not in (Effect.NONE, Effect.DRAWS)
    return (
        not has_state and not _NOT_OPS.fullmatch(name.removeprefix("tf.")) and not re.search(r"\.[A-Z]|variable", name)
    )

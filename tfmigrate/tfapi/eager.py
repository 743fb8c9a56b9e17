"""Which of the functions that TensorFlow 2 changed still compute the same, as long as a call keeps to old ground."""

from __future__ import annotations

_REDUCTIONS = ("all", "any", "logsumexp", "max", "mean", "min", "prod", "sum")

UNCHANGED_PARAMETERS: dict[str, tuple[str, ...]] = {
    name: tuple(parameters.split())
    for names, parameters in (
        ("constant convert_to_tensor", "value dtype"),
        (" ".join(f"reduce_{kind} math.reduce_{kind}" for kind in _REDUCTIONS), "input_tensor axis keepdims name"),
        ("argmax argmin math.argmax math.argmin expand_dims squeeze", "input axis"),
        ("shape size", "input"),
        ("transpose", "a perm"),
        ("pad", "tensor paddings mode"),
        ("gather gather_nd", "params indices"),
        ("boolean_mask", "tensor mask"),
        ("io.decode_csv", "records record_defaults field_delim use_quote_delim"),
        ("io.decode_raw", "input_bytes out_type little_endian"),
        ("io.parse_example io.parse_single_example", "serialized features"),
    )
    for name in names.split()
}
"""The leading parameters that both versions share."""

UNCHANGED_KEYWORDS = frozenset(
    {"name", "axis", "out_type", "output_type", "constant_values", "na_value", "select_cols"}
)
"""Those functions take these by keyword in both versions, or in neither."""

ONE_ARGUMENT = frozenset({"device", "name_scope", "ones_like", "zeros_like"})
"""The same with one argument, by position."""

DATASET_PROPERTIES = frozenset({"output_shapes", "output_types", "output_classes"})
"""A Dataset of TensorFlow 2 lacks these. compat.v1 has `data.get_output_shapes(dataset)` and so on."""

CAUTIONS = {
    "image.per_image_standardization": "For an image of integers, per_image_standardization gave integers on 1.15 and "
    "gives floats on TensorFlow 2, under any name.",
}
"""Differences that no spelling avoids."""

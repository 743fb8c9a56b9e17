"""Gives equal values equal numbers, so that examples can be counted and compared. Rounding does not count."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

from tfmigrate.verify.observed import Example, Value

Key = tuple[int, ...]

# TensorFlow's optimiser may turn x / 255 into x * (1 / 255) on one side only, which moves the last bit.
_TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2, "float64": 1e-12}
_FLOAT32_TOLERANCE = 2e-6
_MOST_NEIGHBOURS = 20


def identify(dtypes: Sequence[str], *groups: Sequence[Example]) -> tuple[list[list[Key]], bool]:
    """The keys of each group's examples, and whether any two values were taken as equal within rounding."""
    columns: list[list[list[int]]] = [[] for _ in groups]
    rounded = False
    for position, dtype in enumerate(dtypes):
        distinct = [{example[position][:2]: example[position] for example in group} for group in groups]
        values = {key: value for found in distinct for key, value in found.items()}
        numbers = {key: number for number, key in enumerate(values)}
        if distinct[0].keys() != distinct[1].keys():
            rounded |= _merge_near(values, numbers, _TOLERANCES.get(dtype.split()[-1], _FLOAT32_TOLERANCE))
        for column, group in zip(columns, groups, strict=True):
            column.append([numbers[example[position][:2]] for example in group])
    return [list(zip(*column, strict=True)) for column in columns], rounded


def _merge_near(values: dict[tuple[str, str], Value], numbers: dict[tuple[str, str], int], share: float) -> bool:
    floats = sorted(
        ((value.shape, value.sketch, key) for key, value in values.items() if value.sketch and value.size),
        key=lambda entry: (entry[0], entry[1][2]),
    )
    if not floats:
        return False
    # A result near zero may be the difference of two ordinary values, and carries their error.
    typical = statistics.median(sketch[0] for _, sketch, _ in floats)
    merged = False
    for index, (shape, sketch, key) in enumerate(floats):
        allowed = share * max(sketch[0], typical)
        for other_shape, other, other_key in reversed(floats[max(0, index - _MOST_NEIGHBOURS) : index]):
            if other_shape != shape or sketch[2] - other[2] > allowed:
                break
            both_whole = sketch[1] and other[1] and sketch[2:] != other[2:]
            if not both_whole and all(abs(a - b) <= allowed for a, b in zip(sketch[2:], other[2:], strict=True)):
                numbers[key], merged = numbers[other_key], True
                break
    return merged

"""Turns batches into short records of their examples. See `Value` in tfmigrate for the fields."""

from __future__ import absolute_import, division

import hashlib
import json

import numpy as np

from .channel import settings, text

_SHOWN_ITEMS = 6
_SHOWN_CHARACTERS = 60
_weights = {}


def is_sparse(value):
    return hasattr(value, "dense_shape")


def batch_size(value):
    shape = value.dense_shape if is_sparse(value) else (len(value),) if isinstance(value, list) else np.shape(value)
    return int(shape[0]) if len(shape) else None


def examples(values, size, trim):
    """One record for each of the `size` rows of `values`, or one for them all if `size` is None."""
    if size is None:
        return [[_record(value, False) for value in values]]
    columns = [[_record(row, cut) for row in _rows(value, size)] for value, cut in zip(values, trim)]
    return [list(example) for example in zip(*columns)]


def _rows(value, size):
    if not is_sparse(value):
        return value
    owners = value.indices[:, 0]
    return [(value.indices[owners == row, 1:], value.values[owners == row]) for row in range(size)]


def _record(value, trim):
    if is_sparse(value):
        value = (value.indices, value.values)
    if isinstance(value, list):  # ragged
        shown = repr(value)
        return [_digest(shown.encode()), "", len(value), shown[:_SHOWN_CHARACTERS], None]
    if isinstance(value, tuple):
        record = _record(value[1], False)
        where = _digest(np.ascontiguousarray(value[0]).tobytes())
        return [record[0], where] + record[2:]
    array = np.asarray(value, dtype=object if isinstance(value, bytes) else None)
    array = _without_padding(array) if trim else array
    shape = "x".join(str(int(length)) for length in array.shape)
    if array.dtype.kind in "OS":
        return _string_record(array, shape)
    if array.dtype.kind not in "biufc":
        array = array.astype(np.float32)  # bfloat16 and the quantised types
    flat = array.ravel()
    shown = _list(["%.7g" % item if flat.dtype.kind == "f" else str(item) for item in flat[:_SHOWN_ITEMS]], array)
    if flat.size > _SHOWN_ITEMS:
        shown += " (%s, mean %.7g)" % (shape, flat.real.mean(dtype=np.float64))
    return [_digest(flat.tobytes()), shape, flat.size, shown, _sketch(flat) if flat.dtype.kind == "f" else None]


def _string_record(array, shape):
    # Each side runs in a copy of its own, and file names are often part of an example.
    copy, project = (_encoded(settings[key]) for key in ("copy", "project"))
    items = [item.replace(copy, project) for item in array.ravel()]
    data = b"".join(str(len(item)).encode() + b":" + item for item in items)
    return [_digest(data), shape, len(data), _list([_quoted(item) for item in items[:_SHOWN_ITEMS]], array), None]


def _encoded(path):
    return path if isinstance(path, bytes) else path.encode("utf-8", "surrogateescape")


def _quoted(item):
    if b"\0" in item or b"\xef\xbf\xbd" in text(item[:1000]).encode("utf-8")[:900]:
        return "<%d bytes, %s>" % (len(item), _digest(item)[:6])
    shown = text(item[: 4 * _SHOWN_CHARACTERS])
    return json.dumps(shown if len(shown) <= _SHOWN_CHARACTERS else shown[:_SHOWN_CHARACTERS] + "...")


def _list(items, array):
    if not array.ndim:
        return items[0]
    return "[%s%s]" % (", ".join(items), ", ..." if array.size > _SHOWN_ITEMS else "")


def _digest(data):
    return hashlib.sha1(data).hexdigest()[:16]


def _without_padding(array):
    """How much padding an example gets depends on which others share its batch."""
    if not array.ndim:
        return array
    filled = np.nonzero(array != (b"" if array.dtype.kind in "OS" else 0))
    return array[tuple(slice(0, axis.max() + 1 if axis.size else 0) for axis in filled)]


def _sketch(flat):
    """[norm, whether all are whole numbers, projections...]: enough to tell rounding from a real change."""
    wide = flat.astype(np.float64)
    if not np.isfinite(wide).all():
        return None
    if _weights.get("size", -1) < wide.size:
        _weights.update(size=2 * wide.size, values=np.random.RandomState(0).uniform(-1, 1, (2 * wide.size, 4)))
    projections = wide if wide.size <= 4 else wide.dot(_weights["values"][: wide.size])
    return [float(np.sqrt(wide.dot(wide))), bool((wide == np.floor(wide)).all())] + projections.tolist()

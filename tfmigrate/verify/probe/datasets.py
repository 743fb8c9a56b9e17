"""Reads from a `Dataset` how it orders, repeats and ends. See `Traits` in tfmigrate for the answers."""

from __future__ import absolute_import

import collections
import re

from tensorflow.python.data.ops import dataset_ops
from tensorflow.python.framework import tensor_util

from . import graphs

Stage = collections.namedtuple("Stage", "name dataset")
"""`dataset` is None for a stage inside a function, such as that of `flat_map`."""

_RECORDS = ("TextLine", "TFRecord", "FixedLengthRecord", "Csv", "CSV", "LMDB", "Sql")
_BATCHING = ("Batch", "PaddedBatch", "ParallelBatch", "MapAndBatch", "DenseToSparseBatch")
_REPEATING = ("Repeat", "ShuffleAndRepeat")
_SHUFFLING = ("Shuffle", "ShuffleAndRepeat")
_ONE_FOR_ONE = ("TensorSlice", "Map", "ParallelMap", "Prefetch", "Options", "Cache")
_END_UNKNOWN = ("Take", "TakeWhile", "Generator", "_Variant")


def is_dataset(value):
    return issubclass(type(value), dataset_ops.DatasetV2)


def parents(dataset):
    return [part for part in _fields(dataset) if is_dataset(part)]


def _fields(dataset):
    values = [value for _, value in sorted(vars(dataset).items())]
    found = []
    while values:
        value = values.pop(0)
        if isinstance(value, (dict, list, tuple)):
            values[:0] = list(value.values() if isinstance(value, dict) else value)
        else:
            found.append(value)
    return found


def _stages(dataset, seen, kinds):
    """Source first. The kinds of all ops in the stages' functions are added to `kinds`."""
    if id(dataset) in seen:
        return []
    seen.add(id(dataset))
    stages = [stage for parent in parents(dataset) for stage in _stages(parent, seen, kinds)]
    if not isinstance(dataset, dataset_ops.DatasetV1Adapter):
        stages.append(Stage(_name(dataset), dataset))
    for function in _functions(dataset):
        inner = _kinds_in(function)
        kinds.update(inner)
        stages += [Stage(name[: -len("Dataset")], None) for name in inner if name.endswith("Dataset")]
    return stages


def _name(dataset):
    return re.sub(r"^_(?!Variant)|Dataset(V\d)?$", "", type(dataset).__name__)


def _functions(dataset):
    return [field.function for field in _fields(dataset) if type(field).__name__ == "StructuredFunctionWrapper"]


def _kinds_in(function):
    graph = function.graph if hasattr(function, "graph") else None
    if graph is None:
        return [graphs.kind_of(node.op) for node in function.definition.node_def]
    return [name for op in graph.get_operations() for name in sorted(graphs.kinds_within(op))]


def _number(stage, field, evaluate):
    tensor = getattr(stage.dataset, field, None)
    if tensor is None:
        return None
    value = tensor_util.constant_value(tensor)
    value = evaluate(tensor) if value is None else value
    return None if value is None else int(value)


def _shuffles(stages, evaluate):
    names = [stage.name for stage in stages]
    shuffles, delay = [], 0
    for index, stage in enumerate(stages):
        if stage.name not in _SHUFFLING:
            continue
        size = _number(stage, "_buffer_size", evaluate)
        size = None if size is not None and size < 0 else size
        is_read = [name in _RECORDS for name in names]
        unit = "files" if any(is_read[index:]) and not any(is_read[:index]) else "examples"
        unit = "batches" if _is_batched(names[:index]) and "Unbatch" not in names[index:] else unit
        shuffles.append({"size": size, "least": size, "unit": unit})
        if set(names[:index]).intersection(_REPEATING):
            delay = None if None in (size, delay) or unit != "examples" else delay + size
    return shuffles, delay


def _is_batched(names):
    last = [name for name in names if name in _BATCHING or name == "Unbatch"][-1:]
    return bool(last) and last != ["Unbatch"]


def _epochs(dataset, evaluate):
    """The number of passes over the source: -1 for endless, None for unknown."""
    name, above = _name(dataset), set(_epochs(parent, evaluate) for parent in parents(dataset))
    if name == "Zip":
        above = above - set([-1]) or above
    if name in _END_UNKNOWN or len(above) > 1:
        return None
    epochs = above.pop() if above else 1
    if name in _REPEATING:
        count = _number(Stage(name, dataset), "_count", evaluate)
        return -1 if -1 in (count, epochs) else None if None in (count, epochs) else count * epochs
    inner = [kind for function in _functions(dataset) for kind in _kinds_in(function)]
    return None if epochs != -1 and set(inner).intersection(("RepeatDataset", "GeneratorDataset")) else epochs


def _examples(stages):
    if any(stage.name not in _ONE_FOR_ONE + _BATCHING + _REPEATING + _SHUFFLING for stage in stages):
        return None
    tensors = getattr(stages[0].dataset, "_tensors", None)
    return tensors[0].shape.as_list()[0] if tensors and tensors[0].shape.ndims else None


def _is_sloppy(dataset):
    options = getattr(dataset, "_options", None)
    return (
        getattr(dataset, "_deterministic", None) == "false"
        or getattr(options, "experimental_deterministic", None) is False
        or getattr(options, "deterministic", None) is False
    )


def traits(dataset, evaluate):
    kinds = set()
    stages = _stages(dataset, set(), kinds) if dataset is not None else []
    names = [stage.name for stage in stages]
    shuffles, delay = _shuffles(stages, evaluate)
    if "RandomShuffle" in kinds and "Unbatch" in names:
        shuffles.append({"size": None, "least": 2, "unit": "examples"})
    regroups = "GroupByWindow" in names
    batchers = [stage for stage in stages if stage.name in _BATCHING]
    return {
        "shuffles": shuffles,
        "delay": None if regroups or "Random" in names else delay,
        "races": dataset is None
        or "Random" in names
        or any(_is_sloppy(stage.dataset) or _number(stage, "_sloppy", evaluate) for stage in stages),
        "batched": _is_batched(names),
        "padded": "PaddedBatch" in names,
        "filtered": "Filter" in names,
        "drops": 2 if regroups else sum(_number(stage, "_drop_remainder", evaluate) != 0 for stage in batchers),
        "epochs": _epochs(dataset, evaluate) if stages else None,
        "examples": _examples(stages) if stages else None,
        "chance": graphs.chance_in(kinds) if stages else "python",
        "opaque": not stages or bool(set(names).intersection(("Generator", "_Variant"))),
    }

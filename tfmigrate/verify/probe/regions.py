"""Describes the tensors that are computed from a pipeline and constants alone, and where the model takes them up.

A migration may move such ops to either side of the iterator, so tfmigrate looks among them for the tensors to compare.
"""

from __future__ import absolute_import

import collections
import hashlib

from . import graphs
from .graphs import kind

_LOOKUPS = ("Gather", "ResourceGather")
_READS = ("Identity", "ReadVariableOp")
# Input types are left out, so that a changed dtype is reported where it starts.
_IGNORED_ATTRIBUTES = ("T", "SrcT", "TI", "Tlabels", "seed", "seed2", "token", "frame_name", "shared_name")


def component(tensor):
    """One name stands for the three tensors of a sparse value."""
    while _only_waits(tensor.op):
        tensor = tensor.op.inputs[0]
    return tensor.op.outputs[0] if kind(tensor.op) in graphs.SPARSE_DECODERS else tensor


def _only_waits(op):
    """A batcher with a sparse component wraps each of its results in one of these."""
    return op.type == "Identity" and "control_dependency" in op.name.rpartition("/")[2]


def static_shape(shape):
    return None if shape.ndims is None else shape.as_list()


class Region(object):
    def __init__(self, graph, taps, chance_of):
        self._graph, self._chance_of, self._digests = graph, chance_of, {}
        self._ops = graph.get_operations()
        self._readers = collections.defaultdict(list)
        for op in self._ops:
            for tensor in op.inputs:
                self._readers[tensor.op].append(op)
        self._model = self._model_ops()
        self.taps_of = collections.defaultdict(list)
        for index, tap in enumerate(taps):
            for op in graphs.reachable([tap], lambda op: [r for r in self._after(op) if r not in self._model]):
                self.taps_of[op].append(index)

    def _after(self, op):
        return [reader for reader in self._readers[op] if kind(reader) not in graphs.TAPS]

    def _model_ops(self):
        trainable = set(variable.op for variable in self._graph.get_collection("trainable_variables"))
        roots = []
        for op in self._ops:
            name = kind(op)
            if name in graphs.VARIABLES and op not in trainable:
                # Data may be kept in a variable and looked up by index.
                reads = graphs.reachable([op], lambda op: [r for r in self._after(op) if kind(r) in _READS])
                roots += [r for read in reads for r in self._after(read) if r not in reads and kind(r) not in _LOOKUPS]
            elif (
                name in graphs.VARIABLES
                or name == "Placeholder"
                or name.endswith("Summary")
                or not op.outputs
                or _is_gradient(op)
            ):
                roots.append(op)
        return graphs.reachable(roots, self._after)

    def feeds_queue(self, tap):
        return any(kind(op) in graphs.ENQUEUES for op in graphs.reachable([tap], self._after))

    def name_of(self, value):
        """The name under which a tensor is described, or None."""
        is_symbolic = type(value).__name__ in ("Tensor", "SymbolicTensor") and hasattr(value, "value_index")
        return component(value).name if is_symbolic and value.op in self.taps_of else None

    def outputs(self, tap):
        """A tap's components, with sparse ones put together again."""
        names = []
        for tensor in tap.outputs:
            # A queue's sparse handles are reshaped on the way to their decoder.
            near = [r for op in tensor.consumers() for r in [op] + (self._after(op) if kind(op) == "Squeeze" else [])]
            decoders = [op for op in near if kind(op) in graphs.SPARSE_DECODERS and op in self.taps_of]
            names.append((decoders[0].outputs[0] if decoders else tensor).name)
        return names

    def uses(self):
        """[kind of use, tensor], in the order in which the program built them."""
        return [
            ["%s:%d" % (kind(op), slot), self.name_of(tensor)]
            for op in self._ops
            if op in self._model and kind(op) not in graphs.ENQUEUES and not _is_gradient(op)
            for slot, tensor in enumerate(op.inputs)
            if tensor.op in self.taps_of
        ]

    def tensors(self):
        described = []
        for op in (op for op in self._ops if op in self.taps_of and not _only_waits(op)):
            sparse = kind(op) in graphs.SPARSE_DECODERS
            attributes = _attributes(op)
            inputs = [] if kind(op) in graphs.TAPS else [self.name_of(t) or self._digest(t) for t in op.inputs]
            for tensor in op.outputs[:1] if sparse else op.outputs:
                described.append(
                    {
                        "name": tensor.name,
                        "dtype": "sparse " + op.outputs[1].dtype.name if sparse else tensor.dtype.name,
                        "shape": None if sparse else static_shape(tensor.shape),
                        "operation": None
                        if sparse or kind(op) in graphs.TAPS
                        else "%s:%d" % (kind(op), tensor.value_index),
                        "attributes": attributes,
                        "inputs": inputs,
                        "pipelines": self.taps_of[op],
                        "fetchable": self._graph.is_fetchable(op)
                        and kind(op) not in ("Switch", "Enter")
                        and tensor.dtype.name not in ("variant", "resource"),
                        "chance": self._chance_of(tensor),
                    }
                )
        return described

    def _digest(self, tensor):
        """Stands for a tensor that does not come from a pipeline. Equal digests mean equal constants."""
        if tensor.name not in self._digests:
            digest = hashlib.sha1()
            above = graphs.reachable([tensor.op], lambda op: [t.op for t in op.inputs])
            for op in sorted(above, key=lambda op: op._id):
                digest.update(kind(op).encode())
                if op.type == "Const":
                    digest.update(op.get_attr("value").SerializeToString())
            self._digests[tensor.name] = "#%s:%d" % (digest.hexdigest(), tensor.value_index)
        return self._digests[tensor.name]


def _is_gradient(op):
    return "_grad/" in op.name and "gradients" in op.name


def _attributes(op):
    return dict(
        (name, hashlib.sha1(value.SerializeToString()).hexdigest()[:8])
        for name, value in op.node_def.attr.items()
        if name not in _IGNORED_ATTRIBUTES and not name.startswith("_") and not value.HasField("func")
    )

"""Draws batches and times them, whatever they come from."""

from __future__ import absolute_import, division

import time

from . import fingerprints
from .channel import false_root, text

_CHUNK_BYTES = 64 << 20
_EXAMPLE_COST = 4096
"""Recording a value takes about as long as hashing this many bytes."""


class Ended(Exception):
    pass


class Stalled(Exception):
    pass


class Failed(Exception):
    pass


def explain(error):
    lines = text(getattr(error, "message", None) or str(error)).replace(text(false_root()), "")
    # TensorFlow 2 puts a Python traceback first, and both put node names after the cause.
    lines = [line.strip() for line in lines.splitlines() if line.strip()]
    nodes = [index for index, line in enumerate(lines) if line.startswith("[[")]
    cause = lines[max(0, nodes[0] - 1)] if nodes else lines[0] if lines else ""
    return "%s: %s" % (type(error).__name__, cause[:400])


class Target(object):
    """A stopped program. `open` returns a stream, with `next(seconds)`, `remainder()`, `pass_length()` and `notes`."""

    def __init__(self):
        self._streams = {}

    def answer(self, request):
        key = tuple(request["tensors"])
        if key not in self._streams:
            self._streams[key] = self.open(request["tensors"], request["pipelines"]), fingerprints.Recorder()
        stream, recorder = self._streams[key]
        return _draw(stream, recorder, request) if request["do"] == "draw" else _time(stream, request)


def _size(drawn, request):
    """The number of examples in a batch, or None if its components are not rows of examples."""
    values, size = drawn
    sizes = set(fingerprints.batch_size(value) for value in values)
    return size if request["batched"] and sizes == set([size]) else None


def _draw(stream, recorder, request):
    deadline = time.time() + request["seconds"]
    reply = {"batches": [], "state": "open", "error": None, "by_example": True, "timed": [0, 0.0], "remainder": None}
    while reply["state"] == "open" and len(reply["batches"]) < request["batches"] and time.time() < deadline:
        # Fingerprints are taken between chunks, so that their cost is not timed.
        for drawn in _chunk(stream, request, deadline, reply):
            size = _size(drawn, request)
            reply["by_example"] &= size is not None or not request["batched"]
            reply["batches"].append(recorder.examples(drawn[0], size, request["trim"]))
    left = stream.remainder() if reply["state"] == "ended" else None
    if left is not None:
        reply["remainder"] = recorder.examples(left[0], left[1], request["trim"])
    return dict(reply, values=recorder.take_new_values(), pass_length=stream.pass_length(), notes=stream.notes)


def _chunk(stream, request, deadline, reply):
    chunk, held = [], 0
    try:
        while len(chunk) + len(reply["batches"]) < request["batches"] and held < _CHUNK_BYTES:
            started = time.time()
            if started >= deadline:
                break
            drawn = stream.next(deadline - started + request["grace"])
            if chunk:  # the first includes start-up
                reply["timed"][0] += _size(drawn, request) or 1
                reply["timed"][1] += time.time() - started
            chunk.append(drawn)
            held += _EXAMPLE_COST * len(drawn[0]) * (_size(drawn, request) or 1)
            held += sum(len(v) if isinstance(v, bytes) else getattr(v, "nbytes", 0) for v in drawn[0])
    except Ended:
        reply["state"] = "ended"
    except Stalled:
        reply["state"] = "stalled"
    except Failed as failure:
        reply.update(state="failed", error=failure.args[0])
    return chunk


def _time(stream, request):
    """Two spells of drawing. The first empties the buffers that filled while the program waited.

    A time limit on each step would slow it, so there is none.
    """
    try:
        for _ in range(2):
            started, count = time.time(), 0
            while not count or time.time() < started + request["seconds"] / 2:
                count += _size(stream.next(None), request) or 1
    except (Ended, Stalled, Failed):
        return {"timed": None}
    return {"timed": [count, time.time() - started]}

"""Reads from the graph how a queue pipeline orders, repeats and ends. See `Traits` in tfmigrate for the answers."""

from __future__ import absolute_import

import collections

from tensorflow.python.framework import dtypes

from . import graphs
from .graphs import kind

_RECORD_READERS = ("TextLineReader", "TFRecordReader", "FixedLengthRecordReader", "LMDBReader")
_BATCHING = ("QueueDequeueMany", "QueueDequeueUpTo", "ReaderReadUpTo")


class Queues(object):
    def __init__(self, graph, evaluate, iterator_chance):
        self._evaluate, self._iterator_chance = evaluate, iterator_chance
        self._runners = graph.get_collection("queue_runners")
        self._enqueues = collections.defaultdict(list)
        for op in graph.get_operations():
            if kind(op) in graphs.ENQUEUES:
                self._enqueues[graphs.resource(op.inputs[0])].append(op)
        puts = [getattr(put, "op", put) for runner in self._runners for put in runner.enqueue_ops]
        self._driven = graphs.reachable(puts, graphs.sources_of)
        self._chances, self._answers = {}, {}

    def upstream(self, op):
        """Every op that has a part in what `op` gives, through any number of queues."""
        return graphs.reachable([op], lambda op: graphs.sources_of(op) + self._enqueues.get(op, []))

    def queues(self, tap):
        return [op for op in self.upstream(tap) if op in self._enqueues]

    def runners(self, tap):
        queues = self.queues(tap)
        return [runner for runner in self._runners if runner.queue.queue_ref.op in queues]

    def is_fed_by_hand(self, tap):
        return not self.runners(tap) or any(
            put not in self._driven for q in self.queues(tap) for put in self._enqueues[q]
        )

    def _thread_count(self, queue):
        own = [runner for runner in self._runners if runner.queue.queue_ref.op is queue]
        return sum(len(runner.enqueue_ops) for runner in own)

    def _is_producer(self, op):
        """Whether `op` fills a queue with a whole list, as `input_producer` does."""
        if kind(op) != "QueueEnqueueMany" or len(op.inputs) != 2:
            return False
        return not any(kind(above) in graphs.TAPS + ("Placeholder",) for above in self._list_ops(op))

    def _list_ops(self, enqueue):
        return graphs.reachable([enqueue.inputs[1].op], graphs.sources_of)

    def chance(self, tensor):
        """Why this tensor may hold other examples on each run, leaving their order aside."""
        kinds, waiting, seen = set(), [tensor], set()
        while waiting:
            current = waiting.pop()
            if current.name in seen:
                continue
            seen.add(current.name)
            if current.name in self._answers:
                kinds.add(self._answers[current.name])
                continue
            op = current.op
            if op not in self._chances:
                self._chances[op] = self._own_chance(op)
            kinds.add(self._chances[op])
            waiting.extend(self._feeding(current))
        self._answers[tensor.name] = graphs.likeliest(kinds)
        return self._answers[tensor.name]

    def _own_chance(self, op):
        if kind(op) in graphs.ITERATORS:
            return self._iterator_chance(op)
        if kind(op) == "RandomShuffle" and self._orders_a_producer(op):
            return None
        return "python" if kind(op) == "Placeholder" else graphs.chance_in(graphs.kinds_within(op))

    def _orders_a_producer(self, op):
        after = graphs.reachable([op], lambda op: op.outputs[0].consumers() if op.outputs and _keeps_list(op) else [])
        return any(self._is_producer(reader) for reader in after)

    def _feeding(self, tensor):
        op = tensor.op
        if kind(op) in graphs.DEQUEUES and graphs.resource(op.inputs[0]) in self._enqueues:
            return [put.inputs[1 + tensor.value_index] for put in self._enqueues[graphs.resource(op.inputs[0])]]
        return list(op.inputs) + [value for put in self._enqueues.get(op, []) for value in list(put.inputs)[1:]]

    def _length(self, producer):
        listed = producer.inputs[1]
        while _keeps_list(listed.op):  # running these would count an epoch
            listed = listed.op.inputs[0]
        known = listed.shape.as_list()[0] if listed.shape.ndims else None
        if known is not None:
            return known
        value = self._evaluate(listed)
        return None if value is None else len(value)

    def traits(self, tap):
        ops = self.upstream(tap)
        kinds = set(kind(op) for op in ops)
        producers = [op for op in ops if self._is_producer(op)]
        puts = [op for op in ops if kind(op) in graphs.ENQUEUES and op not in producers]
        has_records = bool(kinds.intersection(_RECORD_READERS))
        lengths = [self._length(op) for op in producers]
        shuffles = [
            {"size": length, "least": length, "unit": "files" if has_records else "examples"}
            for op, length in zip(producers, lengths)
            if any(kind(above) == "RandomShuffle" for above in self._list_ops(op))
        ]
        mixers = [op for op in ops if kind(op) == "RandomShuffleQueue"]
        sizes = [op.get_attr("capacity") if op.get_attr("capacity") > 0 else None for op in mixers]
        for op, size in zip(mixers, sizes):
            shuffles.append({"size": size, "least": max(2, op.get_attr("min_after_dequeue")), "unit": "examples"})
        batchers = [op for op in ops if kind(op) in _BATCHING[:2]]
        unbatches = any(kind(op) == "QueueEnqueueMany" for op in puts)
        filtered = any(kind(op.inputs[0].op) in ("Switch", "RefSwitch") for op in puts)
        one_each = len(lengths) == 1 and not (has_records or unbatches or filtered)
        return {
            "shuffles": shuffles,
            "delay": None if None in sizes or len(batchers) > 1 else sum(sizes),
            "races": any(self._thread_count(queue) > 1 or len(self._enqueues[queue]) > 1 for queue in self.queues(tap)),
            "batched": kind(tap) in _BATCHING or (bool(batchers) and not unbatches),
            "padded": "PaddingFIFOQueue" in kinds,
            "filtered": filtered,
            "drops": len([op for op in batchers if kind(op) == "QueueDequeueMany"]),
            "epochs": self._epochs(producers, kinds, tap),
            "examples": lengths[0] if one_each else None,
            "chance": graphs.likeliest([self.chance(tensor) for tensor in tap.outputs]),
            "opaque": self.is_fed_by_hand(tap) or bool(kinds.intersection(graphs.ITERATORS)),
        }

    def _epochs(self, producers, kinds, tap):
        if not producers or self.is_fed_by_hand(tap) or kinds.intersection(graphs.ITERATORS):
            return None
        limits = set(
            min([op.get_attr("limit") for op in self._list_ops(producer) if kind(op).endswith("CountUpTo")] or [-1])
            for producer in producers
        )
        return limits.pop() if len(limits) == 1 else None

    def progress(self, tap):
        """A function that says how many records are enough for a full pass, or None while some file is unread."""
        readers = set(graphs.resource(op.inputs[0]) for op in self.upstream(tap) if kind(op) in graphs.READS)
        files = [self._length(op) for op in self.upstream(tap) if self._is_producer(op)]
        if not files or None in files:
            return lambda: 0
        if not readers:
            return lambda: max(files)
        graph = tap.graph
        counters = [
            [
                graph.create_op(
                    name + ("V2" if reader.type.endswith("V2") else ""), reader.outputs, [dtypes.int64]
                ).outputs[0]
                for reader in readers
            ]
            for name in ("ReaderNumWorkUnitsCompleted", "ReaderNumRecordsProduced")
        ]

        def records_in_a_pass():
            finished, records = self._evaluate(counters) or ([], [])
            passes = sum(finished) // max(1, sum(files))
            return int(sum(records) // passes // len(files)) if passes else None

        return records_in_a_pass


def _keeps_list(op):
    return kind(op) in ("Identity", "RandomShuffle")

"""Compares the pipelines of two stopped programs, drawing no more batches than a verdict takes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from tfmigrate.verify.evidence import Column, Evidence, count
from tfmigrate.verify.judging import judge
from tfmigrate.verify.observed import ENDLESS, Pipeline, Sample, Stop, Tensor, Traits
from tfmigrate.verify.pairing import Match, match_pipelines
from tfmigrate.verify.program import Program
from tfmigrate.verify.results import Component, Judgement, Measured, PipelineResult

_FIRST_ROUND = 128
_TIMING_SECONDS = 0.6
_LEAST_SECONDS = 0.5
_UNMATCHED = "a component that the program does not name or use yet has no counterpart"


@dataclass(frozen=True)
class Stopped:
    program: Program
    stop: Stop
    show_place: Callable[[str], str]


@dataclass
class _Half:
    """One side of a match."""

    stopped: Stopped
    indices: list[int]
    tensors: list[Tensor]
    sample: Sample = field(default_factory=Sample)
    seconds_left: float = 0.0

    @property
    def pipelines(self) -> list[Pipeline]:
        return [self.stopped.stop.pipelines[index] for index in self.indices]

    @property
    def traits(self) -> Traits:
        """Pipelines that are drawn together count as one."""
        first, *others = (pipeline.traits for pipeline in self.pipelines)
        for other in others:
            epochs = {first.epochs, other.epochs} - {ENDLESS} or {ENDLESS}
            first = replace(
                first,
                shuffles=[*first.shuffles, *other.shuffles],
                delay=None if first.delay is None or other.delay is None else first.delay + other.delay,
                epochs=epochs.pop() if len(epochs) == 1 else None,
                examples=None,
                chance=first.chance or other.chance,
                **{name: getattr(first, name) or getattr(other, name) for name in _EITHER},
            )
        if any(tensor.chance == "random" for tensor in self.tensors):
            first = replace(first, chance="random")
        return replace(first, chance=first.chance or next(filter(None, (t.chance for t in self.tensors)), None))

    def ask(self, request: dict[str, Any], seconds: float) -> dict[str, Any]:
        program = self.stopped.program
        had = program.seconds_left
        names = [tensor.name for tensor in self.tensors]
        reply = program.ask(request | {"tensors": names, "pipelines": self.indices, "seconds": seconds})
        self.seconds_left -= had - program.seconds_left
        return reply

    def measured(self, names: list[str]) -> Measured | None:
        if not self.indices:
            return None
        place, sample = self.pipelines[0].place, self.sample
        return Measured(
            self.pipelines[0].kind,
            self.stopped.show_place(place[0]) if place else None,
            place[1] if place else None,
            [Component(name, tensor.dtype, tensor.shape) for name, tensor in zip(names, self.tensors, strict=False)],
            len(sample.batch_sizes),
            len(sample.examples),
            sample.state == "ended",
            round(sample.timed_examples / sample.timed_seconds, 1) if sample.timed_seconds else None,
        )


_EITHER = ("races", "padded", "filtered", "opaque", "drops")


def compare(before: Stopped, after: Stopped, most_batches: int) -> Iterator[PipelineResult | str]:
    """A result for each pipeline, or a note on one that the program does not use."""
    matches = match_pipelines(before.stop, after.stop)
    for position, match in enumerate(matches):
        old = _Half(before, match.before, [before.stop.tensors[name] for name, _ in match.pairs])
        new = _Half(after, match.after, [after.stop.tensors[name] for _, name in match.pairs])
        for half in (old, new):
            half.seconds_left = max(_LEAST_SECONDS, half.stopped.program.seconds_left / (len(matches) - position))
        names = _names(match, before.stop, after.stop)
        if note := _idle_note(old, new, names):
            yield note
            continue
        judgement = _without_drawing(match, old, new, names)
        if judgement is None:
            judgement = _by_drawing(old, new, names, most_batches)
            if judgement.verdict == "different" and _shares_a_source(match, matches, before.stop):
                why = "it shares its source with another pipeline, and the two take examples from each other"
                judgement = Judgement("inconclusive", f"{why} ({judgement.reason})")
            if judgement.verdict == "same" and (match.gained or (match.lost and old.traits.batched)):
                judgement = replace(judgement, verdict="inconclusive", reason=_UNMATCHED)
            if judgement.verdict in ("same", "inconclusive"):
                form = (
                    "dtypes and static shapes" if match.gained or match.lost else "structure, dtypes and static shapes"
                )
                judgement = replace(judgement, agreed=(form, *judgement.agreed))
        notes = [f"{half.stopped.program.side}: {note}" for half in (old, new) for note in half.sample.notes]
        if any(0 < half.sample.timed_seconds < _TIMING_SECONDS / 4 for half in (old, new)):
            notes.append("too few batches were drawn for the speeds to mean much")
        yield PipelineResult(
            judgement.verdict, judgement.reason, [*judgement.agreed], notes, old.measured(names), new.measured(names)
        )


def _names(match: Match, before: Stop, after: Stop) -> list[str]:
    """What the program calls each component."""
    names = []
    for position, (old, new) in enumerate(match.pairs):
        known = [name for name, tensor in before.names.items() if tensor == old]
        known.sort(key=lambda name: after.names.get(name) != new)
        known += [name for name, tensor in after.names.items() if tensor == new]
        names.append(known[0] if known else f"component {position}")
    return names


def _is_used(half: _Half) -> bool:
    stop = half.stopped.stop
    used = any({*stop.tensors[name].pipelines} & {*half.indices} for _, name in stop.uses)
    return used or any(pipeline.consumed for pipeline in half.pipelines)


def _is_side_branch(old: _Half) -> bool:
    return not old.indices or any(pipeline.inner for pipeline in old.pipelines)


def _idle_note(old: _Half, new: _Half, names: list[str]) -> str | None:
    if not _is_side_branch(old) or _is_used(new) or any(pipeline.consumed for pipeline in old.pipelines):
        return None
    measured = new.measured(names)
    assert measured is not None
    where = f" at {measured.path}:{measured.line}" if measured.path else ""
    return f"The extra iterator{where} was not compared: nothing uses it yet."


def _without_drawing(match: Match, old: _Half, new: _Half, names: list[str]) -> Judgement | None:
    if not old.indices or not new.indices:
        only = old if old.indices else new
        needed = any(pipeline.consumed for pipeline in only.pipelines) or (only is old and _is_used(old))
        why = f"this pipeline has no counterpart {'after' if only is old else 'before'} the migration"
        return Judgement("different" if needed and only is old else "inconclusive", why)
    structures = [half.pipelines[0].structure for half in (old, new)]
    if None not in structures and structures[0] != structures[1]:
        return Judgement("different", f"the structure is {structures[0]} before, and {structures[1]} after")
    wanted = any(_is_wanted(old.stopped.stop, name) for name in match.lost)
    if old.traits.batched and wanted and len(match.lost) != len(match.gained):
        counts = count(len(names) + len(match.lost), "component"), len(names) + len(match.gained)
        return Judgement("different", f"a batch has {counts[0]} before, and {counts[1]} after")
    if not match.pairs:
        return Judgement("inconclusive", _UNMATCHED)
    for name, a, b in zip(names, old.tensors, new.tensors, strict=True):
        if a.dtype != b.dtype:
            return Judgement("different", f"the dtype of {name} is {a.dtype} before, and {b.dtype} after")
        if a.shape != b.shape:
            return Judgement("different", f"the static shape of {name} is {_shape(a)} before, and {_shape(b)} after")
    if _is_side_branch(old):
        why = "before, these tensors took their examples away from a batcher, so there is no sequence to compare"
        return Judgement("inconclusive", why, ("dtypes and static shapes",))
    return None


def _is_wanted(stop: Stop, name: str) -> bool:
    read = any(name in tensor.inputs for tensor in stop.tensors.values())
    return read or name in (*stop.names.values(), *stop.fetches, *(used for _, used in stop.uses))


def _shape(tensor: Tensor) -> str:
    return "unknown" if tensor.shape is None else str(tensor.shape)


def _shares_a_source(match: Match, matches: list[Match], stop: Stop) -> bool:
    def shared(indices: list[int]) -> set[str]:
        return {name for i in indices if not stop.pipelines[i].inner for name in stop.pipelines[i].shares}

    return any(shared(match.before) & shared(other.before) for other in matches if other is not match)


def _by_drawing(old: _Half, new: _Half, names: list[str], most_batches: int) -> Judgement:
    traits = (old.traits, new.traits)
    columns = [Column(name, tensor.dtype, tensor.chance) for name, tensor in zip(names, old.tensors, strict=True)]
    padding_varies = any(side.padded for side in traits) and not traits[0].is_ordered
    request = {
        "batched": traits[0].batched,
        "trim": [padding_varies and (tensor.shape is None or None in tensor.shape[1:]) for tensor in old.tensors],
    }
    consumed = any(pipeline.consumed for pipeline in old.pipelines)
    wanted = min(_FIRST_ROUND, most_batches)
    while True:
        for half in (old, new):
            if half.sample.state == "open":
                batches = wanted - len(half.sample.batch_sizes)
                half.sample.extend(half.ask(request | {"do": "draw", "batches": batches}, half.seconds_left))
        judgement = judge(Evidence(columns, traits, (old.sample, new.sample)), consumed)
        going = [half for half in (old, new) if half.sample.state == "open"]
        if judgement.final or wanted == most_batches or not going or any(half.seconds_left <= 0 for half in going):
            break
        wanted = min(2 * wanted, most_batches)
    if len(going) == 2 and judgement.verdict != "failed":
        timings = [half.ask(request | {"do": "time"}, _TIMING_SECONDS)["timed"] for half in going]
        if all(timings):
            for half, (examples, seconds) in zip(going, timings, strict=True):
                half.sample.timed_examples, half.sample.timed_seconds = examples, seconds
    return judgement

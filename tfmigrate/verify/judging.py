"""The verdict on one pipeline, from the batches drawn so far."""

from __future__ import annotations

from dataclasses import replace

from tfmigrate.verify import contents
from tfmigrate.verify.evidence import Evidence, Side, count
from tfmigrate.verify.mixing import mixing_difference
from tfmigrate.verify.observed import ENDLESS
from tfmigrate.verify.results import Judgement

_ENOUGH_RANDOM_BATCHES = 512
_CHANCES = {
    "random": "random augmentation gives {} other values on each run",
    "python": "the values of {} differ, but come from Python code, which may be random",
}


def judge(evidence: Evidence, consumed: bool) -> Judgement:
    """`consumed`: the program was about to read this pipeline, so it has to work."""
    if broken := _breakdown(evidence, consumed):
        return broken
    if mixing := mixing_difference(evidence):
        return Judgement("different", mixing)
    values = _values(evidence)
    parts = [values, _ending(evidence, values)]
    if not evidence.before.traits.is_ordered:
        parts.reverse()  # a count says more than one stray example
    agreed = tuple(line for part in parts for line in part.agreed)
    if evidence.rounded and values.verdict == "same":
        agreed += ("floats were compared to within rounding",)
    if evidence.before.traits.is_shuffled and evidence.after.traits.is_shuffled:
        agreed += ("both are shuffled",)
    for part in parts:
        if part.verdict == "different":
            return replace(part, agreed=())
    reason = next((part.reason for part in sorted(parts, key=lambda part: part is not values) if part.reason), None)
    return Judgement("inconclusive" if reason else "same", reason, agreed, all(part.final for part in parts))


def _breakdown(evidence: Evidence, consumed: bool) -> Judgement | None:
    before, after = evidence.before, evidence.after
    if before.sample.state == "failed":
        why = f"the old pipeline fails {_when(before)}: {before.sample.error}"
        return Judgement("failed" if consumed else "inconclusive", why)
    for side in (before, after):
        if not side.keys and side.sample.state in ("stalled", "open"):
            why = f"the program timed out waiting for the first batch {side.label} the migration (see --timeout)"
            return Judgement("failed" if consumed else "inconclusive", why)
    if after.sample.state == "failed":
        # A bad record that the old pipeline has yet to reach is no difference.
        final = before.ended or not after.keys or (before.traits.is_ordered and len(before.keys) > len(after.keys))
        return Judgement("different", f"the new pipeline fails {_when(after)}: {after.sample.error}", final=final)
    if not before.keys and not after.keys:
        return Judgement("inconclusive", "neither side gave a single batch")
    return None


def _when(side: Side) -> str:
    return f"after {count(len(side.sample.batch_sizes), 'batch')}" if side.keys else "at its first batch"


def _values(evidence: Evidence) -> Judgement:
    before, after = evidence.before, evidence.after
    whole = _columns(evidence, evidence.everything)
    if evidence.steady == evidence.everything or (whole.verdict == "same" and _is_exact(evidence)):
        return whole
    steady = _columns(evidence, evidence.steady) if evidence.steady else Judgement("same")
    if steady.verdict == "different":
        return steady
    if before.traits.chance == "random" and after.traits.chance is None and not after.traits.opaque:
        return Judgement("different", "random augmentation was lost: the new pipeline has no random op")
    difference = contents.mispairing(evidence) or contents.absence(evidence, evidence.everything, exact=False)
    if difference and before.sample.by_example:
        return Judgement("different", difference)
    others = [column for column in evidence.everything if column not in evidence.steady]
    # A dataset does not show which of its components are random, so see which ones agree.
    alone = {column: contents.in_order(evidence, [column]) for column in others if before.traits.is_ordered}
    alike = [column for column in alone if alone[column].verdict == "same"]
    varying = [column for column in others if column not in alike] or others
    why = _CHANCES[evidence.columns[varying[0]].chance or "random"].format(evidence.names(varying))
    agreed = (*steady.agreed, *(line for column in alike for line in alone[column].agreed))
    enough = len(before.sample.batch_sizes) >= _ENOUGH_RANDOM_BATCHES or before.ended
    return Judgement("inconclusive", why, agreed, steady.final and enough)


def _is_exact(evidence: Evidence) -> bool:
    """Whether agreement on columns that may be random shows more than that they have few outcomes."""
    if all(column.chance != "random" for column in evidence.columns):
        return True
    return contents.in_order(evidence, evidence.everything).verdict == "same"


def _columns(evidence: Evidence, columns: list[int]) -> Judgement:
    old, new = evidence.before.traits, evidence.after.traits
    if (old.is_shuffled and not (old.opaque or new.opaque or new.is_shuffled)) or old.is_ordered:
        return contents.in_order(evidence, columns)
    if not old.is_shuffled and (ordered := contents.in_order(evidence, columns)).verdict == "same":
        return ordered
    return contents.in_any_order(evidence, columns)


def _ending(evidence: Evidence, values: Judgement) -> Judgement:
    before, after = evidence.before, evidence.after
    by_chance = before.traits.chance is not None and (before.traits.filtered or before.traits.opaque)
    if before.ended and after.ended:
        return _both_ended(evidence, by_chance)
    for side, other in ((before, after), (after, before)):
        if side.ended and len(other.keys) > len(side.keys) and (not by_chance or other.traits.epochs == ENDLESS):
            ends = f"{side.label}, the input ends after {count(len(side.keys), 'example')}"
            return Judgement("different", f"{ends}; {other.label}, it goes on")
    if sizes := _batch_size_difference(evidence):
        return sizes
    for side in (before, after):
        if side.sample.state == "stalled":
            return Judgement("inconclusive", f"{side.label}, the input stopped coming {_when(side)} without ending")
    old, new = before.traits.epochs, after.traits.epochs
    if old == new == ENDLESS:
        return Judgement("same", agreed=("both repeat for ever",))
    if ENDLESS in (old, new) and old is not None and new is not None:
        return Judgement("different", f"the input {_epochs(old)} before, and {_epochs(new)} after")
    if old is not None and old == new and values.final and not (before.ended or after.ended):
        return Judgement("same", agreed=(f"each {_epochs(old)}, as its graph says",), final=False)
    why = f"the end of the input was not reached in {count(evidence.drawn, 'example')}. {contents.MORE}"
    return Judgement("inconclusive", why, final=False)


def _epochs(epochs: int) -> str:
    return "repeats for ever" if epochs == ENDLESS else f"ends after {count(epochs, 'pass')}"


def _both_ended(evidence: Evidence, by_chance: bool) -> Judgement:
    before, after = evidence.before, evidence.after
    old, new = (
        f"{count(len(side.keys), 'example')} in {count(len(side.sample.batch_sizes), 'batch')}"
        if before.traits.batched
        else count(len(side.keys), "example")
        for side in (before, after)
    )
    if old != new:
        unsure = by_chance or (before.traits.drops > 1 and not before.traits.is_ordered and not _far_apart(evidence))
        return Judgement(
            "inconclusive" if unsure else "different", f"the input ends after {old} before, and {new} after"
        )
    return _batch_size_difference(evidence) or Judgement("same", agreed=(f"both end after {old}",))


def _far_apart(evidence: Evidence) -> bool:
    return 3 * evidence.drawn <= 2 * max(len(evidence.before.keys), len(evidence.after.keys))


def _batch_size_difference(evidence: Evidence) -> Judgement | None:
    old, new = evidence.before.sample.batch_sizes, evidence.after.sample.batch_sizes
    if not evidence.before.traits.is_ordered or evidence.before.traits.chance:
        old, new = [max(old, default=0)], [max(new, default=0)]
        if old == new or not evidence.drawn or evidence.before.traits.filtered:
            return None
        return Judgement("different", f"a full batch holds {count(old[0], 'example')} before, and {new[0]} after")
    for number, (a, b) in enumerate(zip(old, new, strict=False), 1):
        if a != b:
            return Judgement("different", f"batch {number} holds {count(a, 'example')} before, and {b} after")
    return None

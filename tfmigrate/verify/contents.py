"""Compares the examples that two pipelines gave."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from tfmigrate.verify.evidence import Evidence, Side, count
from tfmigrate.verify.identity import Key
from tfmigrate.verify.results import Judgement

MORE = "Raise --batches or --timeout to draw more"
_CERTAIN_ABSENCE = 60
"""So many sightings on one side and none on the other are not luck."""
_BUFFER_TURNS = 25
"""An example outstays so many refills of a shuffle buffer with a chance of e**-25."""
_MOST_KEY_COLUMNS = 3
_TELLING_SIZE = 16
"""A value of so many numbers or bytes does not come up twice by chance."""


def in_order(evidence: Evidence, columns: Sequence[int]) -> Judgement:
    before, after = evidence.before, evidence.after
    pairs = zip(before.project(columns), after.project(columns), strict=False)
    first = next((index for index, (old, new) in enumerate(pairs) if old != new), None)
    if first is None:
        batches = count(min(len(side.sample.batch_sizes) for side in (before, after)), "batch")
        amount = count(evidence.drawn, "example") + (f" in {batches}" if before.traits.batched else "")
        whole = before.ended and after.ended
        full = whole or evidence.has_full_pass(before.project(columns)[: evidence.drawn])
        extent = f"all {amount}" if whole else f"the first {amount}" + (", a full pass and more" if full else "")
        return Judgement("same", agreed=(f"values and order{_of(evidence, columns)}: {extent}",), final=full)
    changed = [column for column in columns if before.keys[first][column] != after.keys[first][column]]
    shown = [evidence.show(side, first, changed) for side in (before, after)]
    return Judgement("different", f"{_position(before, first)} differs: {shown[0]} before, {shown[1]} after")


def _of(evidence: Evidence, columns: Sequence[int]) -> str:
    return "" if len(columns) == len(evidence.columns) else f" of {evidence.names(columns)}"


def _position(side: Side, index: int) -> str:
    if not side.traits.batched:
        return f"example {index + 1}"
    batch = 0
    while index >= side.sample.batch_sizes[batch]:
        index -= side.sample.batch_sizes[batch]
        batch += 1
    return f"batch {batch + 1}" + (f", example {index + 1}" if side.sample.by_example else "")


def in_any_order(evidence: Evidence, columns: Sequence[int]) -> Judgement:
    if not (evidence.before.sample.by_example and evidence.after.sample.by_example):
        return Judgement("inconclusive", "the order varies, and the compared tensors have no row for each example")
    ended = evidence.before.ended and evidence.after.ended
    judgement = _to_the_end(evidence, columns) if ended else _over_passes(evidence, columns)
    if judgement.verdict != "same" and (crossed := mispairing(evidence)):
        return Judgement("different", crossed)
    return judgement


def _paired(evidence: Evidence, columns: Sequence[int]) -> str:
    return f"the set of examples{_of(evidence, columns)}{', with their components paired' * (len(columns) > 1)}"


def _to_the_end(evidence: Evidence, columns: Sequence[int]) -> Judgement:
    before, after = evidence.before, evidence.after
    old, new = Counter(before.project(columns)), Counter(after.project(columns))
    dropped = Counter(tuple(key[column] for column in columns) for key in evidence.remainder)
    extra = new - old - dropped
    if not extra:
        agreed = f"{_paired(evidence, columns)}: all {count(evidence.drawn, 'example')}"
        return Judgement("same", agreed=(agreed + (", apart from which ones fill no batch" if old != new else ""),))
    # Each side may have dropped other examples at the end, and which ones cannot always be seen.
    unseen = max(before.sample.batch_sizes, default=0) if before.traits.drops and before.sample.remainder is None else 0
    if before.traits.drops > 1 or extra.total() < unseen:
        why = f"{count(extra.total(), 'example')} came only after, which the dropped last batch can explain"
        return Judgement("inconclusive", why)
    key = next(iter(extra))
    shown = evidence.show(after, after.project(columns).index(key), columns)
    return Judgement("different", f"the example {shown} comes {_times(old[key])} before and {_times(new[key])} after")


def _times(number: int) -> str:
    return {0: "never", 1: "once", 2: "twice"}.get(number, f"{number:,} times")


def _over_passes(evidence: Evidence, columns: Sequence[int]) -> Judgement:
    before, after = (side.project(columns)[: evidence.drawn] for side in (evidence.before, evidence.after))
    old, new = Counter(before), Counter(after)
    if old.keys() == new.keys():
        length = evidence.before.sample.pass_length
        is_counted = len(old) == evidence.before.traits.examples or (
            length and len(before) >= 2 * max(length, len(old))
        )
        if is_counted or all(map(evidence.has_full_pass, (before, after))):
            return _weights(evidence, columns, old, new)
    elif absent := absence(evidence, columns, exact=True):
        return Judgement("different", absent)
    shared = f"{len(old.keys() & new.keys()):,} of the {len(old):,} distinct examples before were also seen after"
    why = f"the order varies, and {count(evidence.drawn, 'example')} did not make sure of a full pass. {MORE}"
    return Judgement("inconclusive", why, (shared + _of(evidence, columns).replace(" of", ", going by", 1),), False)


def _weights(evidence: Evidence, columns: Sequence[int], old: Counter[Key], new: Counter[Key]) -> Judgement:
    def surprise(key: Key) -> float:
        return abs(old[key] - new[key]) / math.sqrt(old[key] + new[key])

    key = max(old, key=surprise)
    # Examples that look alike may come in runs, and the last pass may stop in the middle of one.
    slack = evidence.before.sample.pass_length or 0
    if surprise(key) > 6 and abs(old[key] - new[key]) > slack and not 2 / 3 < old[key] / new[key] < 3 / 2:
        shown = evidence.show(evidence.before, evidence.before.project(columns).index(key), columns)
        often = f"{_times(old[key])} before and {_times(new[key])} after, in {count(evidence.drawn, 'example')}"
        return Judgement("different", f"the example {shown} comes {often}", final=False)
    agreed = f"{_paired(evidence, columns)}: {len(old):,} distinct in {evidence.drawn:,} drawn, a full pass"
    return Judgement("same", agreed=(agreed,), final=surprise(key) < 3)


def absence(evidence: Evidence, columns: Sequence[int], exact: bool) -> str | None:
    """An example that one side gives and the other surely never does. With `exact`, every pass holds each example."""
    for side, other in ((evidence.after, evidence.before), (evidence.before, evidence.after)):
        keys, others = (s.project(columns)[: evidence.drawn] for s in (side, other))
        if not evidence.has_full_pass(others):
            continue
        known = set(others)
        missing = [index for index, key in enumerate(keys) if key not in known]
        delay, length = other.traits.delay, max(len(known), evidence.before.sample.pass_length or 0)
        waited = exact and delay is not None and len(others) >= 2 * length + _BUFFER_TURNS * delay
        if missing and (waited or len(missing) >= _CERTAIN_ABSENCE):
            shown = evidence.show(side, missing[0], columns)
            return f"the example {shown} comes only {side.label}, over {count(len(others), 'example')} on each side"
    return None


def mispairing(evidence: Evidence) -> str | None:
    """Components that have come apart, such as an image and its label. This needs no full pass."""
    before, after = evidence.before, evidence.after
    varied = sorted(evidence.everything, key=lambda column: -len({key[column] for key in before.keys}))
    for column in varied[:_MOST_KEY_COLUMNS]:
        for partner in (partner for partner in evidence.everything if partner != column):
            old = _partners(before, column, partner)
            if old is None or not _identifies(evidence, column, partner):
                continue
            common = [index for index, key in enumerate(after.keys) if key[column] in old]
            wrong = [i for i in common if before.keys[old[after.keys[i][column]]][partner] != after.keys[i][partner]]
            if len({after.keys[index][column] for index in wrong}) >= 4 and 4 * len(wrong) >= len(common):
                was = evidence.show(before, old[after.keys[wrong[0]][column]], [partner])
                now = evidence.show(after, wrong[0], [partner])
                return f"{evidence.show(after, wrong[0], [column])} comes with {was} before, and with {now} after"
    return None


def _partners(side: Side, column: int, partner: int) -> dict[int, int] | None:
    """Where each value of `column` first comes, if it always comes with the same value of `partner`."""
    first: dict[int, int] = {}
    for index, key in enumerate(side.keys):
        if side.keys[first.setdefault(key[column], index)][partner] != key[partner]:
            return None
    return first


def _identifies(evidence: Evidence, column: int, partner: int) -> bool:
    """Whether a value of `column` names one example, to which `partner` is fixed."""
    before, after = evidence.before, evidence.after
    if not before.keys:
        return False
    repeated = evidence.has_full_pass(before.project([column, partner]))
    chance = evidence.columns[partner].chance
    if chance == "python" and not repeated and before.ended and after.ended:
        # Python code that gave the same values on both sides is not random.
        return all(Counter(before.project([c])) == Counter(after.project([c])) for c in (column, partner)) and all(
            2 * len(set(before.project([c]))) > len(before.keys) for c in (column, partner)
        )
    if chance is not None and not repeated:
        return False
    if evidence.columns[column].chance == "random":
        return False
    return repeated or before.sample.examples[0][column].size >= _TELLING_SIZE

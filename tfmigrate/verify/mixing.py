"""Compares how well two pipelines shuffle. Their orders are expected to differ."""

from __future__ import annotations

import math

from tfmigrate.verify.evidence import Evidence, count
from tfmigrate.verify.identity import Key
from tfmigrate.verify.observed import Traits

_LOG_ODDS = 16


def mixing_difference(evidence: Evidence) -> str | None:
    old, new = evidence.before.traits, evidence.after.traits
    if old.is_shuffled != new.is_shuffled:
        shuffler, other = (old, new) if old.is_shuffled else (new, old)
        may_be_one = all(shuffle.size is None for shuffle in shuffler.shuffles)
        if other.opaque or (may_be_one and _agree_in_order(evidence)):
            return None
        if old.is_shuffled:
            return "a shuffle was lost: the input was shuffled before, and is not after"
        return "a shuffle was added: the input was not shuffled before, and is after"
    if not old.is_shuffled or new.opaque:
        return None
    # Random augmentation makes one example look like many, so only steady columns are counted.
    examples = max(len(set(evidence.before.project(evidence.steady))), old.examples or 0)
    if not evidence.steady and old.examples is None:
        examples = evidence.before.sample.pass_length or len(evidence.before.keys)
    reach = _widest(new, "size")
    if _most(new, "files") >= examples:  # one example a file
        reach = math.inf
    if reach < min(_widest(old, "least"), examples):
        kept = f"at most {reach:,.0f}" if reach > 1 else "only whole files or batches"
        return f"a shuffle was lost or shrunk: examples were mixed {_width(old)} before, and {kept} are mixed after"
    for unit in ("files", "batches"):
        if _most(old, unit) > 1 and _most(new, unit) == 1 and reach < examples:
            return f"a shuffle was lost: the order of the {unit} was shuffled before, and is not after"
    before, after = (side.project(evidence.steady) for side in (evidence.before, evidence.after))
    if _keeps_one_order(after, new) and not _is_periodic(before):
        return "each pass had an order of its own before, and all passes have the same order after"
    return None


def _agree_in_order(evidence: Evidence) -> bool:
    before, after = (side.project(evidence.steady)[: evidence.drawn] for side in (evidence.before, evidence.after))
    return before == after


def _widest(traits: Traits, field: str) -> float:
    return max(
        [getattr(shuffle, field) or math.inf for shuffle in traits.shuffles if shuffle.unit == "examples"] or [1]
    )


def _width(traits: Traits) -> str:
    least = _widest(traits, "least")
    return "all together" if least == math.inf else f"among at least {count(int(least), 'example')}"


def _most(traits: Traits, unit: str) -> float:
    return max([shuffle.size or math.inf for shuffle in traits.shuffles if shuffle.unit == unit] or [1])


def _is_periodic(keys: list[Key]) -> bool:
    period = len(set(keys))
    return keys[period:] == keys[: len(keys) - period]


def _keeps_one_order(keys: list[Key], traits: Traits) -> bool:
    """Whether the passes are alike, more often than a shuffle of few things makes them by chance."""
    period = len(set(keys))
    shuffled = min(period, max(shuffle.size or 2 for shuffle in traits.shuffles))
    return period > 1 and _is_periodic(keys) and (len(keys) // period - 1) * math.lgamma(shuffled + 1) > _LOG_ODDS

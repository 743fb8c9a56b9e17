"""What a rule returns: diagnostics, each with a whole fix or the reason why there is none."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Span:
    """Character offsets in a source's text."""

    path: str
    start: int
    end: int


@dataclass(frozen=True)
class Edit:
    path: str
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Fix:
    """Edits that are applied together or not at all. Insertions at one offset keep their order."""

    edits: Sequence[Edit]
    safe: bool = True
    notes: Sequence[str] = ()
    """Sentences for the reviewer: what differs afterwards, and what an unsafe fix assumes."""


@dataclass(frozen=True)
class Refusal:
    cause: str
    """A short, stable label, such as "unknown-callers"."""
    at: Span
    """The blocking code."""
    why: str
    """Sentences: why it blocks, and what the user can do."""


@dataclass(frozen=True)
class Diagnostic:
    at: Span
    message: str
    outcome: Fix | Refusal
    related: Span | None = None
    """A second place that the message is about."""


def splice(text: str, edits: Iterable[Edit], base: int = 0) -> str:
    """`text`, which starts at offset `base`, after the edits."""
    pieces, done = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        if edit.start - base < done:
            raise ValueError(f"edits overlap at offset {edit.start}")
        pieces += [text[done : edit.start - base], edit.text]
        done = edit.end - base
    return "".join(pieces) + text[done:]

"""What a run reports. Places count from 1 and refer to the files as they were given."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class TextEdit:
    """Replace the text from (line, column) up to (end_line, end_column) with `content`."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    content: str


@dataclass(frozen=True)
class ProposedFix:
    safety: Literal["safe", "unsafe"]
    edits: tuple[TextEdit, ...]
    notes: tuple[str, ...]
    """What a reviewer should know: what differs afterwards, and what an unsafe fix assumes."""


@dataclass(frozen=True)
class Finding:
    rule: str
    path: str
    line: int
    column: int
    message: str
    fix: ProposedFix | None
    reason: str | None
    """Why there is no fix."""
    cause: str | None
    """A short label that groups refusals of one kind."""
    applied: bool
    """Whether the fix is part of the migrated code."""
    source_line: str
    cell: int | None = None


@dataclass(frozen=True)
class FileError:
    path: str
    message: str


@dataclass(frozen=True)
class FileChange:
    path: str
    before: bytes = field(repr=False)
    after: bytes = field(repr=False)

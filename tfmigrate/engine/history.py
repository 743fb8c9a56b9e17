"""Tells findings from later passes in terms of the files as they were given."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from tfmigrate.analysis.project import Project
from tfmigrate.editing.diff import split_lines
from tfmigrate.editing.fix import Diagnostic, Edit, Fix, Span, splice
from tfmigrate.results import Finding, ProposedFix, TextEdit
from tfmigrate.source.document import Source


class History:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._first: dict[str, Source] = {}
        self._steps: dict[str, list[list[Edit]]] = defaultdict(list)

    def _current(self, path: str) -> Source:
        module = self._project.module(path)
        assert module is not None
        return module.source

    def _given(self, path: str) -> Source:
        return self._first.get(path) or self._current(path)

    def record(self, new: Source, edits: Sequence[Edit]) -> None:
        """Call this before the project takes the new source."""
        old = self._current(new.path)
        self._first.setdefault(new.path, old)
        if splice(old.text, edits) != new.text:
            edits = _line_edits(new.path, old.text, new.text)
        self._steps[new.path].append(sorted(edits, key=lambda edit: (edit.start, edit.end)))

    def original(self, where: Span) -> Span:
        """Where `where` starts in the given text. Code that a fix wrote maps to the start of that edit."""
        offset, text = where.start, self._current(where.path).text
        for edits in reversed(self._steps[where.path]):
            offset = _before(offset, edits)
        given = self._given(where.path).text
        snippet = text[where.start : where.end].partition("\n")[0]
        if not given.startswith(snippet, offset) and (moved := given.find(snippet, offset)) >= 0:
            offset = moved
        offset = min(offset, len(given) - 1)
        return Span(where.path, offset, offset)

    def finding(self, rule: str, diagnostic: Diagnostic, applied: bool) -> Finding:
        path, outcome = diagnostic.at.path, diagnostic.outcome
        place = self._given(path).locate(self.original(diagnostic.at).start)
        message = diagnostic.message + (f" See {self._name(diagnostic.related)}." if diagnostic.related else "")
        fix = reason = cause = None
        if isinstance(outcome, Fix):
            fix = ProposedFix("safe" if outcome.safe else "unsafe", self._text_edits(outcome), tuple(outcome.notes))
        else:
            cause, reason = outcome.cause, f"{self._name(outcome.at)}: {outcome.why}"
        return Finding(
            rule, path, place.line, place.column, message, fix, reason, cause, applied, place.source_line, place.cell
        )

    def _name(self, where: Span) -> str:
        place = self._given(where.path).locate(self.original(where).start)
        return f"{where.path}:{f'cell {place.cell}:' if place.cell else ''}{place.line}"

    def _text_edits(self, fix: Fix) -> tuple[TextEdit, ...]:
        """Whole-line edits of the given file. One that builds on an earlier fix includes that fix's lines."""
        found = []
        for path in dict.fromkeys(edit.path for edit in fix.edits):
            current = self._current(path)
            try:
                after = split_lines(current.rewrite([edit for edit in fix.edits if edit.path == path]))
            except ValueError:
                continue
            given = split_lines(self._given(path).data)
            earlier = set(_hunks(given, split_lines(current.data)))
            for start, end, content in _hunks(given, after):
                if (start, end, content) not in earlier:
                    found.append(TextEdit(path, start + 1, 1, end + 1, 1, content.decode(errors="replace")))
        return tuple(found)


def _hunks(old: list[bytes], new: list[bytes]) -> list[tuple[int, int, bytes]]:
    opcodes = [] if old == new else difflib.SequenceMatcher(None, old, new).get_opcodes()
    return [(i, j, b"".join(new[k:m])) for tag, i, j, k, m in opcodes if tag != "equal"]


def _line_edits(path: str, old: str, new: str) -> list[Edit]:
    old_lines, new_lines = old.splitlines(keepends=True), new.splitlines(keepends=True)
    starts = [0, *accumulate(map(len, old_lines))]
    opcodes = difflib.SequenceMatcher(None, old_lines, new_lines).get_opcodes()
    return [Edit(path, starts[i], starts[j], "".join(new_lines[k:m])) for tag, i, j, k, m in opcodes if tag != "equal"]


def _before(offset: int, edits: list[Edit]) -> int:
    growth = 0
    for edit in edits:
        if offset < edit.start + growth:
            break
        if offset < edit.start + growth + len(edit.text):
            return edit.start
        growth += len(edit.text) - (edit.end - edit.start)
    return offset - growth

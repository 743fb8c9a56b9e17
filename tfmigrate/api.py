"""The library's entry points."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from tfmigrate.editing.diff import patch
from tfmigrate.engine.passes import migrate
from tfmigrate.errors import SourceError, WriteError
from tfmigrate.results import FileChange, FileError, Finding
from tfmigrate.settings import Settings
from tfmigrate.source.discovery import Discovery, discover
from tfmigrate.source.writing import write_changes
from tfmigrate.transforms.catalog import choose_rules

_SOURCE_NAME = "source.py"


@dataclass(frozen=True)
class Result:
    code: str
    findings: tuple[Finding, ...]
    _original: str = field(repr=False)

    @property
    def changed(self) -> bool:
        return self.code != self._original

    def diff(self) -> str:
        return patch(_SOURCE_NAME, self._original.encode(), self.code.encode()).decode()


@dataclass(frozen=True)
class Plan:
    findings: tuple[Finding, ...]
    errors: tuple[FileError, ...]
    changes: tuple[FileChange, ...]
    remaining: tuple[Finding, ...]
    """The findings that are not applied, placed in the migrated files."""
    _found: Discovery = field(repr=False, compare=False)
    _examined: int = field(repr=False)
    _groups: tuple[frozenset[str], ...] = field(repr=False)

    def diff(self) -> str:
        patches = (patch(change.path, change.before, change.after) for change in self.changes)
        return b"".join(patches).decode(errors="surrogateescape")

    def apply(self) -> None:
        """Write every file that can be written. Then raises WriteError for the first that could not."""
        for error in self._write():
            raise WriteError(error.path, error.message)

    def _write(self) -> list[FileError]:
        changes = {change.path: (change.before, change.after) for change in self.changes}
        return write_changes(changes, self._groups, self._found.folder)


def migrate_source(
    code: str, select: Iterable[str] | None = None, ignore: Iterable[str] | None = None, unsafe: bool = False
) -> Result:
    outcome = migrate({_SOURCE_NAME: code.encode()}, [_SOURCE_NAME], choose_rules(select, ignore), unsafe)
    for error in outcome.errors:
        raise SourceError(error.path, error.message)
    return Result(outcome.changed.get(_SOURCE_NAME, code.encode()).decode(), tuple(outcome.findings), code)


def migrate_paths(
    paths: Iterable[str | os.PathLike[str]],
    select: Iterable[str] | None = None,
    ignore: Iterable[str] | None = None,
    unsafe: bool = False,
) -> Plan:
    return make_plan(discover(paths), Settings(tuple(choose_rules(select, ignore)), unsafe))


def make_plan(found: Discovery, settings: Settings) -> Plan:
    outcome = migrate(found.files, found.targets, settings.rules, settings.unsafe, jobs=settings.jobs)
    return Plan(
        tuple(outcome.findings),
        (*found.errors, *outcome.errors),
        tuple(FileChange(path, found.files[path], new) for path, new in sorted(outcome.changed.items())),
        tuple(outcome.remaining),
        found,
        len(outcome.examined),
        tuple(outcome.groups),
    )

"""The library's entry points."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tfmigrate.editing.diff import patch
from tfmigrate.engine.passes import migrate
from tfmigrate.errors import SourceError
from tfmigrate.results import FileError, Finding
from tfmigrate.source.discovery import discover
from tfmigrate.source.writing import replace_file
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
    _changes: Mapping[str, tuple[bytes, bytes]] = field(repr=False)

    def diff(self) -> str:
        patches = (patch(path, old, new) for path, (old, new) in self._changes.items())
        return b"".join(patches).decode(errors="surrogateescape")

    def apply(self) -> None:
        for path, (_, new) in self._changes.items():
            replace_file(path, new)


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
    rules = choose_rules(select, ignore)
    found = discover(paths)
    outcome = migrate(found.files, found.targets, rules, unsafe)
    changes = {path: (found.files[path], new) for path, new in sorted(outcome.changed.items())}
    return Plan(tuple(outcome.findings), (*found.errors, *outcome.errors), changes)

"""Finds the files to migrate, and the rest of their project, where their callers may be."""

from __future__ import annotations

import functools
import os
import stat
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field

from tfmigrate.errors import SourceError
from tfmigrate.results import FileError
from tfmigrate.source import ignoring, limits
from tfmigrate.source.ignoring import folders_above, is_inside

_SUFFIXES = (".py", ".ipynb")
_PROJECT_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")


@dataclass
class Discovery:
    files: MutableMapping[str, bytes] = field(default_factory=dict)
    """Every file of the project, by its path from the working directory."""
    targets: list[str] = field(default_factory=list)
    """The files that the user asked for. No other file is changed."""
    errors: list[FileError] = field(default_factory=list)
    folder: str = field(default_factory=os.getcwd)
    """The working directory at the time."""


class _ProjectFiles(MutableMapping[str, bytes]):
    """The targets, and around them the context, which is neither listed nor read until a question needs it."""

    def __init__(self, folder: str, given: Sequence[str], targets: Mapping[str, bytes]) -> None:
        self._folder = folder
        self._given = given
        self._read = dict(targets)

    @functools.cached_property
    def _names(self) -> dict[str, None]:
        found = _context(self._given, self._folder)
        return dict.fromkeys(sorted({*self._read, *(_name(path, self._folder) for path in found)}))

    def __contains__(self, name: object) -> bool:
        return name in self._read or name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, name: str) -> bytes:
        if name not in self._read:
            if name not in self._names:
                raise KeyError(name)
            try:
                self._read[name] = _read(os.path.join(self._folder, name))
            except SourceError:
                self._read[name] = b""
        return self._read[name]

    def __setitem__(self, name: str, data: bytes) -> None:
        self._read[name] = data
        vars(self).pop("_names", None)

    def __delitem__(self, name: str) -> None:
        del self._names[name]
        self._read.pop(name, None)


def discover(paths: Iterable[str | os.PathLike[str]], exclude: Sequence[str] = ()) -> Discovery:
    """`exclude` holds patterns in the syntax of .gitignore. They apply to files that are named outright too."""
    here = os.getcwd()
    given = list(dict.fromkeys(os.path.realpath(path) for path in paths))
    errors: list[FileError] = []
    targets: dict[str, bytes] = {}
    excluded = _exclusions(exclude, given, here)
    found = {path for start in given for path in _search(start, excluded, errors, here)}
    for name, path in sorted((_name(path, here), path) for path in found):
        try:
            targets[name] = _read(path)
        except SourceError as error:
            errors.append(FileError(name, error.message))
    errors = sorted(set(errors), key=lambda error: error.path)
    return Discovery(_ProjectFiles(here, given, targets), list(targets), errors, here)


def _name(path: str, here: str) -> str:
    try:
        name = path[len(here) :].lstrip(os.sep) if is_inside(path, here) else os.path.relpath(path, here)
    except ValueError:  # On another drive.
        name = path
    return name.replace(os.sep, "/") or "."


def _read(path: str) -> bytes:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise SourceError(path, "it is not a regular file")
        if status.st_size > limits.size_limit(path):
            raise SourceError(path, limits.too_large(path))
        with open(path, "rb") as stream:
            return stream.read()
    except OSError as error:
        raise SourceError(path, f"it cannot be read: {error.strerror}") from None


def _exclusions(globs: Sequence[str], given: Sequence[str], here: str) -> list[ignoring.Patterns]:
    """A pattern starts from the working directory, from a folder that was given, or from a pyproject.toml."""
    if not globs:
        return []
    above = {folder for path in given for folder in folders_above(path)}
    starts = {here, *filter(os.path.isdir, given)}
    starts |= {folder for folder in above if os.path.isfile(os.path.join(folder, "pyproject.toml"))}
    lines = [glob.replace(os.sep, "/") for glob in globs]
    spec = ignoring.patterns(here, [line[1:] if line.startswith("./") else line for line in lines]).spec
    found = [ignoring.Patterns(start, spec) for start in starts]
    if outside := [os.path.join(here, glob) for glob in globs if os.path.isabs(glob) or glob.startswith("..")]:
        whole = [os.path.splitdrive(os.path.normpath(glob))[1].replace(os.sep, "/") for glob in outside]
        found.append(ignoring.patterns(os.path.abspath(os.sep), whole))
    return found


def _search(start: str, excluded: list[ignoring.Patterns], errors: list[FileError], here: str) -> Iterator[str]:
    def is_excluded(path: str, is_folder: bool) -> bool:
        return any(each.verdict(path, is_folder) for each in excluded)

    if not os.path.isdir(start):
        yield from [start] * (not is_excluded(start, False))
        return
    pending = [(start, ignoring.gitignores_above(start))]
    while pending:
        folder, ignored = pending.pop()
        ignored = ignored + ignoring.gitignore_in(folder)
        try:
            entries = list(_entries(folder))
        except OSError as error:
            errors.append(FileError(_name(folder, here), f"it cannot be read: {error.strerror}"))
            continue
        for entry, is_folder in entries:
            if is_excluded(entry.path, is_folder) or ignoring.is_ignored(entry.path, is_folder, ignored):
                continue
            if is_folder:
                pending.append((entry.path, ignored))
            elif not entry.is_symlink() or not os.path.exists(entry.path):
                # A working link leads to a file that is found under its own name, or is outside the given paths.
                yield entry.path


def _entries(folder: str) -> Iterator[tuple[os.DirEntry[str], bool]]:
    """The source files and the project's own folders, each with whether it is a folder. No link is followed."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if not ignoring.is_foreign(entry.path):
                    yield entry, True
            elif entry.name.endswith(_SUFFIXES) and not entry.name.startswith((".#", "._")):
                yield entry, False


def _context(given: Sequence[str], here: str) -> set[str]:
    """The project's files. Nearer folders come first, so that the limit costs only the far ends of a huge tree."""
    starts = dict.fromkeys(path if os.path.isdir(path) else os.path.dirname(path) for path in given)
    found: set[str] = set()
    seen: set[str] = set()
    spent = 0
    for start in starts:
        root = project_root(start, here)
        for ring in (folder for folder in folders_above(start) if is_inside(folder, root)):
            pending = deque([ring])
            while pending and (spent < limits.CONTEXT_ENTRIES or pending[0] == start):
                if (folder := pending.popleft()) in seen:
                    continue
                seen.add(folder)
                try:
                    entries = sorted(_entries(folder), key=lambda pair: pair[0].name)
                except OSError:
                    continue
                spent += len(entries)
                found.update(entry.path for entry, is_folder in entries if not is_folder)
                if folder in given or not _is_common_ground(folder):
                    pending += [entry.path for entry, is_folder in entries if is_folder]
    return {path for path in found if not (os.path.islink(path) and os.path.realpath(path) in found)}


def project_root(folder: str, here: str) -> str:
    """The repository; else the outermost of the working directory, a marked folder and the package's parent."""
    candidates = [folder]
    for outer in folders_above(folder):
        if _is_common_ground(outer):
            break
        if os.path.exists(os.path.join(outer, ".git")):
            return outer
        if outer == here or any(os.path.exists(os.path.join(outer, mark)) for mark in _PROJECT_MARKS):
            candidates.append(outer)
        if os.path.exists(os.path.join(outer, "__init__.py")) and os.path.basename(outer).isidentifier():
            candidates.append(os.path.dirname(outer))
    return min(candidates, key=len)


def _is_common_ground(folder: str) -> bool:
    """A folder that unrelated things share."""
    shared = (os.path.expanduser("~"), os.environ.get("TMPDIR") or "/tmp", "/tmp")
    return folder == os.path.dirname(folder) or folder in map(os.path.realpath, shared)

"""Which files and folders a search leaves out. Paths here are absolute."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_FOREIGN_NAMES = frozenset(
    {".git", ".hg", ".svn", ".bzr", "__MACOSX", "__pycache__", ".ipynb_checkpoints", ".mypy_cache", ".pytest_cache"}
    | {".ruff_cache", ".tox", ".nox", ".eggs", ".venv", "venv", "node_modules", "site-packages", "dist-packages"}
)
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta", os.path.join("bin", "activate_this.py"))


class Patterns(NamedTuple):
    """Lines in the syntax of .gitignore, and the folder that they start from."""

    folder: str
    spec: Any

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """True if the path is left out, False if it is taken back in, None if no line speaks of it."""
        if path == self.folder or not is_inside(path, self.folder):
            return None
        name = path[len(self.folder) :].replace(os.sep, "/").lstrip("/") + "/" * is_folder
        verdict: bool | None = self.spec.check_file(name).include
        return verdict


def is_foreign(folder: str) -> bool:
    """Whether the folder holds other people's code or a tool's copies, which are no part of the project."""
    if os.path.basename(folder) in _FOREIGN_NAMES:
        return True
    return any(os.path.exists(os.path.join(folder, mark)) for mark in _ENVIRONMENT_MARKS)


def is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def folders_above(folder: str) -> Iterator[str]:
    """The folder itself, then each one that holds it."""
    yield folder
    while folder != (folder := os.path.dirname(folder)):
        yield folder


def patterns(folder: str, lines: Iterable[str]) -> Patterns:
    from pathspec import GitIgnoreSpec

    valid: list[Any] = []
    for line in lines:
        # Git, too, passes over a malformed line.
        with contextlib.suppress(ValueError):
            valid += GitIgnoreSpec.from_lines([line]).patterns
    return Patterns(folder, GitIgnoreSpec(valid))


def gitignore_in(folder: str) -> list[Patterns]:
    found = []
    for name in (os.path.join(".git", "info", "exclude"), ".gitignore"):
        path = os.path.join(folder, name)
        if os.path.isfile(path):
            with contextlib.suppress(OSError), open(path, encoding="utf-8-sig", errors="surrogateescape") as stream:
                lines = [line for line in stream.read().splitlines() if line and not line.startswith("#")]
                found += [patterns(folder, lines)] if lines else []
    return found


def gitignores_above(folder: str) -> list[Patterns]:
    """Those of the repository around a folder that the user named. Naming an ignored folder overrides them."""
    above = list(folders_above(folder))
    top = next((index for index, f in enumerate(above) if os.path.exists(os.path.join(f, ".git"))), 0)
    found = [each for outer in reversed(above[1 : top + 1]) for each in gitignore_in(outer)]
    return [] if is_ignored(folder, True, found) else found


def is_ignored(path: str, is_folder: bool, outermost_first: list[Patterns]) -> bool:
    verdicts = (each.verdict(path, is_folder) for each in reversed(outermost_first))
    return next((verdict for verdict in verdicts if verdict is not None), False)

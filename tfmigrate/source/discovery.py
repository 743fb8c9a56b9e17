"""Finds the files to migrate, and the rest of their project, where their callers may be."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tfmigrate.results import FileError

SUFFIXES = (".py",)
SKIPPED_FOLDERS = {".git", "__pycache__", "node_modules", ".ipynb_checkpoints", "site-packages"}
ROOT_MARKERS = (".git", "pyproject.toml", "setup.py")


@dataclass
class Discovery:
    files: dict[str, bytes] = field(default_factory=dict)
    """Every file of the project, by its path from the working directory."""
    targets: list[str] = field(default_factory=list)
    """The files that the user asked for. No other file is changed."""
    errors: list[FileError] = field(default_factory=list)


def discover(paths: Iterable[str | os.PathLike[str]]) -> Discovery:
    found = Discovery()
    given = [Path(os.path.abspath(path)) for path in paths]
    for name in sorted({name for path in given for name in _files_under(path)}):
        try:
            found.files[name] = Path(name).read_bytes()
            found.targets.append(name)
        except OSError as error:
            found.errors.append(FileError(name, error.strerror or str(error)))
    for root in {_project_root(path) for path in given if path.exists()}:
        for name in _files_under(root):
            if name not in found.files and os.access(name, os.R_OK):
                found.files[name] = Path(name).read_bytes()
    return found


def _project_root(path: Path) -> Path:
    folder = path if path.is_dir() else path.parent
    marked = (f for f in (folder, *folder.parents) if any((f / marker).exists() for marker in ROOT_MARKERS))
    return next(marked, folder)


def _files_under(path: Path) -> Iterator[str]:
    if not path.is_dir():
        yield Path(os.path.relpath(path)).as_posix()
    for folder, folders, names in os.walk(path):
        folders[:] = [f for f in folders if f not in SKIPPED_FOLDERS and not Path(folder, f, "pyvenv.cfg").exists()]
        for name in names:
            if name.endswith(SUFFIXES):
                yield Path(os.path.relpath(Path(folder, name))).as_posix()

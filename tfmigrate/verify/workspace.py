"""A throwaway copy of the project for a program to run in.

Code and small files are copied. Other files are links, which the probe replaces before the program writes to one.
The copy stands at its own path under a false root, among links to its neighbours, so that `../data` still works.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from tfmigrate.errors import UsageError

LARGEST_COPY = 1 << 20
COPY_BUDGET = 64 << 20
_CODE = (".py", ".ipynb", ".sh")
_LINKED_WHOLE = {".git", ".hg", ".svn", "node_modules", "site-packages"}


class Workspace:
    def __init__(self, project: Path, scratch: Path) -> None:
        self.project = project
        self._root = scratch / "root"
        self._scratch = scratch
        self.copy = self.twin(project)
        self._budget = COPY_BUDGET
        self._linked: dict[Path, tuple[int, int]] = {}

    def twin(self, path: Path) -> Path:
        return self._root / path.relative_to(path.anchor)

    def fill(self, changes: Mapping[Path, bytes], older: tuple[Path, Path] | None = None) -> None:
        """`older` is (a folder of the project, the folder whose code stands in for it)."""
        try:
            self.copy.mkdir(parents=True)
            for folder in self.project.parents:
                self._link_neighbours(folder)
            self._mirror(self.project, None, older)
            for path, content in changes.items():
                if self.project in path.parents:
                    self._replace(self.twin(path), content)
        except OSError as error:
            raise UsageError(f"cannot make a working copy of {error.filename}: {error.strerror}") from None

    def written_through(self) -> list[Path]:
        """The linked files that have changed since the copy was made."""
        return [path for path, stamp in self._linked.items() if _stamp(path) != stamp]

    def _replace(self, path: Path, content: bytes) -> None:
        if self.copy not in (path.parent.resolve() / path.name).parents:
            raise UsageError(f"{path.relative_to(self.copy)} is in a linked folder, so it cannot be verified here")
        mode = path.stat().st_mode
        path.unlink()
        path.write_bytes(content)
        path.chmod(mode)

    def _link_neighbours(self, folder: Path) -> None:
        for name in _names(folder):
            if not self.twin(folder / name).exists():
                self.twin(folder / name).symlink_to(folder / name)

    def _mirror(self, folder: Path, old: Path | None, older: tuple[Path, Path] | None) -> None:
        old = older[1] if older and folder == older[0] else old
        old_names = set(_names(old)) if old else set()
        for name in sorted({*_names(folder), *old_names}):
            path = folder / name
            source = old / name if old and name in old_names else path
            if source == self._scratch.parent or (old and source == path and name.endswith(_CODE[:2])):
                continue
            if name == "__pycache__" or (name.endswith(".pyc") and source.with_suffix(".py").exists()):
                continue
            if source.is_symlink() and not (name.endswith(_CODE) and self._leads_out(source)):
                self._mirror_link(source, self.twin(path), older)
            elif not source.is_dir():
                self._mirror_file(source, self.twin(path))
            elif name in _LINKED_WHOLE or _is_environment(source):
                self.twin(path).symlink_to(source)
            else:
                self.twin(path).mkdir()
                self._mirror(path, old / name if old else None, older)

    def _leads_out(self, link: Path) -> bool:
        return link.is_file() and self.project not in link.resolve().parents

    def _mirror_link(self, source: Path, twin: Path, older: tuple[Path, Path] | None) -> None:
        target = Path(os.path.realpath(source))
        if older and target.is_relative_to(older[1]) and source.is_relative_to(older[1]):
            target = older[0] / target.relative_to(older[1])
        twin.symlink_to(self.twin(target) if target.is_relative_to(self.project) else target)

    def _mirror_file(self, source: Path, twin: Path) -> None:
        size = source.stat().st_size
        is_code = source.name.endswith(_CODE)
        if source.is_file() and os.access(source, os.R_OK) and (is_code or size <= min(LARGEST_COPY, self._budget)):
            shutil.copy2(source, twin)
            self._budget -= 0 if is_code else size
        else:
            twin.symlink_to(source)
            self._linked[source] = _stamp(source)


def _names(folder: Path) -> Iterable[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return ()


def _is_environment(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:
        return (-1, -1)
    return (status.st_size, status.st_mtime_ns)

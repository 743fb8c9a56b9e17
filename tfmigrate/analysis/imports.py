"""Which file of the project an import means."""

from __future__ import annotations

import ast
import posixpath
from collections import defaultdict
from typing import cast

from tfmigrate.analysis.project import Module, Project, module_of, remembered
from tfmigrate.analysis.tree import parent


def imported_name(alias: ast.alias) -> str:
    """The dotted name that the alias binds, with a leading dot for each level of a relative import."""
    statement = parent(alias)
    if isinstance(statement, ast.ImportFrom):
        return source_name(statement) + "." * bool(statement.module) + alias.name
    return alias.name if alias.asname else alias.name.partition(".")[0]


def source_name(statement: ast.ImportFrom) -> str:
    return "." * statement.level + (statement.module or "")


def find_files(name: str, importer: Module) -> list[str]:
    """The files that module `name` may be: beside the importer or above it, else wherever sys.path might lead."""
    files = importer.project.files
    tail = name.lstrip(".").replace(".", "/")
    level = len(name) - len(name.lstrip("."))
    folder = posixpath.dirname(importer.path)
    if level:
        stem = posixpath.normpath(posixpath.join(folder, *[".."] * (level - 1), tail))
        return [path for path in _spellings(stem) if path in files][:1]
    if tail.partition("/")[0] == "tensorflow":
        return []
    candidates = [
        path
        for path in _by_last_name(importer.project).get(posixpath.basename(tail), ())
        if path != importer.path and any(f"/{path}".endswith(f"/{ending}") for ending in _spellings(tail))
    ]
    if len(candidates) < 2:
        return candidates
    for _ in range(importer.path.count("/") + 4):
        for path in _spellings(posixpath.join(folder, tail)):
            if path in candidates:
                return [path]
        folder = posixpath.normpath(posixpath.join(folder, ".."))
    shared = {path: len(posixpath.commonpath([path, importer.path])) for path in candidates}
    return [path for path in candidates if shared[path] == max(shared.values())]


def _spellings(stem: str) -> list[str]:
    return [posixpath.normpath(f"{stem}/__init__.py"), posixpath.normpath(f"{stem}.py")]


def _by_last_name(project: Project) -> dict[str, list[str]]:
    if "modules by name" not in project.memo:
        project.memo["modules by name"] = index = defaultdict(list)
        for path in project.files:
            index[posixpath.basename(path.removesuffix(".py").removesuffix("/__init__"))].append(path)
    return cast("dict[str, list[str]]", project.memo["modules by name"])


@remembered
def imported_files(tree: ast.Module) -> list[str]:
    """The project files that any import in this module may load."""
    module = module_of(tree)
    names = [alias.name for statement in module.nodes(ast.Import) for alias in statement.names]
    for statement in module.nodes(ast.ImportFrom):
        names += [source_name(statement), *(imported_name(alias) for alias in statement.names if alias.name != "*")]
    packages = [name[:end] for name in names for end, letter in enumerate(name) if letter == "." and end]
    return sorted({path for name in {*names, *packages} for path in find_files(name, module)})


def loaded_files(module: Module) -> list[str]:
    """`module`'s file and every project file that importing it may load."""
    found = [module.path]
    for path in found:
        if current := module.project.module(path):
            found += [other for other in imported_files(current.tree) if other not in found]
    return found

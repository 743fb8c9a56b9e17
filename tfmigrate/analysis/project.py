"""The files under analysis. A file is parsed only when a question needs it."""

from __future__ import annotations

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from tfmigrate.analysis.tree import Node, link, parent
from tfmigrate.editing.fix import Span
from tfmigrate.errors import SourceError
from tfmigrate.source.document import Source

Answer = TypeVar("Answer")


class Module:
    def __init__(self, source: Source, project: Project) -> None:
        self.source = source
        self.project = project
        self.path = source.path
        self.text = source.text
        self.tree = source.tree
        self._by_type = link(self.tree)
        vars(self.tree)["module"] = self

    def nodes(self, kind: type[Node]) -> list[Node]:
        """Every node of exactly this type, parents first."""
        return cast("list[Node]", self._by_type.get(kind, []))

    def calls_named(self, *names: str) -> list[ast.Call]:
        """Calls spelled `name(...)` or `anything.name(...)`."""
        return [call for name in names for call in self._calls_by_name.get(name, ())]

    def attributes_named(self, name: str) -> list[ast.Attribute]:
        return self._attributes_by_name.get(name, [])

    @functools.cached_property
    def _calls_by_name(self) -> dict[str | None, list[ast.Call]]:
        index = defaultdict(list)
        for call in self.nodes(ast.Call):
            index[getattr(call.func, "attr", None) or getattr(call.func, "id", None)].append(call)
        return index

    @functools.cached_property
    def _attributes_by_name(self) -> dict[str, list[ast.Attribute]]:
        index = defaultdict(list)
        for attribute in self.nodes(ast.Attribute):
            index[attribute.attr].append(attribute)
        return index

    @functools.cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def offset(self, line: int, byte_column: int) -> int:
        """`ast` counts columns in UTF-8 bytes; offsets count characters."""
        start = self.line_starts[line - 1]
        prefix = self.text[start : start + byte_column]
        if prefix.isascii():
            return start + byte_column
        return start + len(prefix.encode(errors="surrogatepass")[:byte_column].decode(errors="surrogatepass"))


class Project:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = dict(files)
        self.memo: dict[object, Any] = {}
        """Answers that hold until a file changes."""
        self._modules: dict[str, Module | SourceError] = {}

    def load(self, path: str) -> Module | SourceError:
        if path not in self._modules:
            try:
                self._modules[path] = Module(Source(path, self.files[path]), self)
            except SourceError as error:
                self._modules[path] = error
        return self._modules[path]

    def module(self, path: str) -> Module | None:
        loaded = self.load(path)
        return loaded if isinstance(loaded, Module) else None

    def replace(self, module: Module) -> None:
        self.files[module.path] = module.source.data
        self._modules[module.path] = module
        self.memo.clear()

    def paths_mentioning(self, word: str) -> list[str]:
        """The files that hold `word` as a whole word, whether they parse or not."""
        key = ("mentions", word)
        if key not in self.memo:
            needle = word.encode() if word.isascii() else b""
            pattern = re.compile(re.escape(needle) + rb"(?!\w)")
            self.memo[key] = [path for path, data in self.files.items() if needle in data and pattern.search(data)]
        return cast("list[str]", self.memo[key])

    def modules_mentioning(self, word: str) -> list[Module]:
        return [module for path in self.paths_mentioning(word) if (module := self.module(path))]


def module_of(node: ast.AST) -> Module:
    while (above := parent(node)) is not None:
        node = above
    return cast("Module", vars(node)["module"])


def span(node: ast.AST) -> Span:
    module = module_of(node)
    if isinstance(node, ast.Module):
        return Span(module.path, 0, 0)
    at = vars(node)
    start, end = module.offset(at["lineno"], at["col_offset"]), module.offset(at["end_lineno"], at["end_col_offset"])
    return Span(module.path, start, end)


def code(node: ast.AST) -> str:
    """The node as the user wrote it."""
    where = span(node)
    return module_of(node).text[where.start : where.end]


def remembered(question: Callable[[Node], Answer]) -> Callable[[Node], Answer]:
    """Keep the answer for each node until a file of its project changes."""

    @functools.wraps(question)
    def ask(node: Node) -> Answer:
        memo = module_of(node).project.memo
        key = (question, node)
        if key not in memo:
            memo[key] = question(node)
        return cast("Answer", memo[key])

    return ask

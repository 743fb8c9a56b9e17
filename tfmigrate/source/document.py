"""A file as rules see it: Python 3 text with a tree, and a way back to the original bytes."""

from __future__ import annotations

import ast
import io
import tokenize
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from tfmigrate.editing.fix import Edit, splice
from tfmigrate.errors import SourceError


@dataclass(frozen=True)
class Location:
    line: int
    column: int
    source_line: str
    cell: int | None = None


class Source:
    """`text` parses as Python 3, ends each line with "\\n", and starts each statement on its own line."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self.python2 = False
        try:
            self._encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
            decoded = data.decode(self._encoding)
            self._newline = "\r\n" if "\r\n" in decoded else "\n"
            self._ends_open = not decoded.endswith("\n")
            self.text = decoded.replace("\r\n", "\n") + "\n" * self._ends_open
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.tree = ast.parse(self.text)
        except SyntaxError as error:
            raise SourceError(path, f"line {error.lineno}: {error.msg}") from None
        except (ValueError, RecursionError) as error:
            raise SourceError(path, str(error)) from None

    def rewrite(self, edits: Sequence[Edit]) -> bytes:
        """The file's bytes after `edits`, whose offsets are in `text`."""
        text = splice(self.text, edits)
        if self._ends_open:
            text = text.removesuffix("\n")
        return text.replace("\n", self._newline).encode(self._encoding)

    def locate(self, offset: int) -> Location:
        """Where an offset of `text` is in the file as the user sees it."""
        start = self.text.rfind("\n", 0, offset) + 1
        line = self.text[start : self.text.find("\n", start)]
        return Location(self.text.count("\n", 0, start) + 1, offset - start + 1, line)

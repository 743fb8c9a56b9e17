"""Markdown in which the user's paths and code stay text: no link, tag, mention or end of a fence."""

from __future__ import annotations

import re
import textwrap
from itertools import groupby

from tfmigrate.reporting.escaping import printable, printable_lines

_WORD = re.compile(r"(?:`[^`]+`|\S)+")
_QUOTED = re.compile(r"([(\"']*)`([^`]+)`((?:'s)?[).,;:?\"']*)")
_PUNCTUATED = re.compile(r"(.+?)([.,;:]*)")
_ACTIVE = re.compile(r"[\\`*_\[\]<>&|~$@#]|://|www\.|:\w+:")
_BLOCK_MARKER = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)](?!\S))")


def code_span(text: str) -> str:
    text = printable(text)
    fence = "`" * (_longest_run(text) + 1)
    padding = " " * (text != text.strip("` "))
    return f"{fence}{padding}{text}{padding}{fence}"


def code_block(text: str, language: str = "") -> list[str]:
    fence = "`" * max(3, _longest_run(text) + 1)
    return [fence + language, *printable_lines(text), fence]


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def sentence(text: str) -> str:
    """One line. Quoted code stays code, and so becomes any word that Markdown could act on."""
    return _BLOCK_MARKER.sub(r"\1\\\2", _WORD.sub(_word, printable(text).strip()))


def _word(word: re.Match[str]) -> str:
    if quoted := _QUOTED.fullmatch(word[0]):
        return quoted[1] + code_span(quoted[2]) + quoted[3]
    if _ACTIVE.search(word[0]) and (parts := _PUNCTUATED.fullmatch(word[0])):
        return code_span(parts[1]) + parts[2]
    return word[0]


def prose(text: str) -> list[str]:
    """Lines of Markdown for a reason or a note, whose indented lines are code."""
    blocks: list[list[str]] = []
    for is_code, group in groupby(printable_lines(text), key=lambda line: not line[:1].strip()):
        if not is_code:
            blocks += [[sentence(line)] for line in group]
        elif code := textwrap.dedent("\n".join(group)).strip("\n"):
            blocks.append(code_block(code, "python"))
    return [line for block in blocks for line in ("", *block)][1:]

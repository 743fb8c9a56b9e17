"""Parsing, and just enough scanning to find the lines of code that does not parse."""

from __future__ import annotations

import ast
import re
import sys
import warnings
from collections.abc import Iterator

STRING_OR_COMMENT = (
    r"""#[^\n]*|"{3}(?:[^"\\]|\\[\s\S]|"(?!""))*"{3}|'{3}(?:[^'\\]|\\[\s\S]|'(?!''))*'{3}"""
    r"""|"(?:[^"\\\n]|\\[\s\S])*"|'(?:[^'\\\n]|\\[\s\S])*'"""
)
MAGIC = "get_ipython().magic_"
"""How the stand-in for a magic starts."""
_FATAL_CHAIN = 15_000
_FILE_NAME = "<tfmigrate>"
_OWN_WARNINGS = ("ignore", None, Warning, re.compile(_FILE_NAME), 0)


def parse(text: str) -> ast.Module:
    # Warnings about the user's escapes are not ours to give. `catch_warnings` is not safe among threads.
    if warnings.filters[:1] != [_OWN_WARNINGS]:
        warnings.filterwarnings("ignore", module=_FILE_NAME)
    if sys.version_info < (3, 11) and len(text) > _FATAL_CHAIN and _longest_chain(text) > _FATAL_CHAIN:
        raise RecursionError  # Python 3.10 would crash instead.
    return ast.parse(text, _FILE_NAME)


def _longest_chain(text: str) -> int:
    """The most operators, attributes and calls in a row, at one level of brackets."""
    counts, longest = [0], 0
    for token in re.findall(rf"{STRING_OR_COMMENT}|\\\n|<<|>>|[-+*/%@&|^.,()\[\]{{}}\n]", text):
        if token == "," or (token == "\n" and len(counts) == 1):
            counts[-1] = 0
        elif token in ")]}":
            counts = counts[:-1] or [0]
        elif token[0] not in "#'\"\\\n":
            counts[-1] += 1
            longest = max(longest, counts[-1])
            counts += [0] * (token in "([{")
    return longest


def parses(text: str) -> bool:
    try:
        parse(text)
    except SyntaxError:
        return False
    return True


def statement_lists(tree: ast.Module) -> Iterator[tuple[ast.AST, list[ast.stmt]]]:
    """Every block with the node that owns it, outer ones first."""
    pending: list[ast.AST] = [tree]
    while pending:
        owner = pending.pop()
        fields = vars(owner)
        for name in ("body", "orelse", "finalbody"):
            if block := fields.get(name):
                yield owner, block
                pending += [statement for statement in block if is_compound(statement)]
        pending += fields.get("handlers") or fields.get("cases") or ()


def is_compound(statement: ast.stmt) -> bool:
    return "body" in statement._fields or isinstance(statement, ast.Match)


def logical_line_end(text: str, start: int, stop: int) -> int:
    """The offset after the newline that ends the statement line at `start`."""
    depth = 0
    for token in re.compile(rf"{STRING_OR_COMMENT}|\\\n|[][(){{}}\n]").finditer(text, start, stop):
        if token[0] == "\n" and depth <= 0:
            return token.end()
        depth += (token[0] in "([{") - (token[0] in ")]}")
    return stop

"""Re-indenting moved code and wrapping new code."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import libcst

_STRING_OR_COMMENT = re.compile(
    r'''#[^\n]*|"""(?:\\.|[^\\])*?"""|\'\'\'(?:\\.|[^\\])*?\'\'\'|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*\'''', re.DOTALL
)


def reindent(text: str, old: str, new: str) -> str:
    """Shift whole lines from one indentation to another. Lines inside a string literal keep their bytes."""
    strings = [match.span() for match in _STRING_OR_COMMENT.finditer(text) if "\n" in match.group()]

    def shift(line: re.Match[str]) -> str:
        if any(start < line.start() < end for start, end in strings):
            return line.group()
        if line.group().startswith(old):
            return new + line.group()[len(old) :]
        # An outdented comment or continuation line.
        return new.removeprefix(old) + line.group() if new.startswith(old) else line.group()

    return re.sub(r"(?m)^[ \t]*(?=\S)", shift, text)


def wrap(statement: str, indent: str, unit: str, width: int) -> str:
    """One statement as indented lines. Where it is too long, its outermost brackets are opened up."""
    body = statement.lstrip(" \t")
    indent += statement[: len(statement) - len(body)]
    if not body:
        return "\n"
    if body.startswith("\0"):  # A draft's gap.
        return body
    if "\n" in body or body.startswith("#") or body.endswith(":") or _fits(indent + body, width):
        return f"{indent}{body}\n"
    import libcst  # Slow to import, and most runs wrap nothing.

    try:
        line = libcst.parse_statement(body)
    except libcst.ParserSyntaxError:
        return f"{indent}{body}\n"
    value = getattr(line.body[0], "value", None) if isinstance(line, libcst.SimpleStatementLine) else None
    if value is None or not body.endswith(_code(value)):
        return f"{indent}{body}\n"
    return _opened(body.removesuffix(_code(value)), value, "", indent, unit, width)


def _fits(line: str, width: int) -> bool:
    return len(line.expandtabs(4)) <= width


def _code(node: libcst.CSTNode) -> str:
    import libcst

    return libcst.Module([]).code_for_node(node)


def _opened(head: str, value: libcst.BaseExpression, tail: str, indent: str, unit: str, width: int) -> str:
    import libcst

    whole = f"{indent}{head}{_code(value)}{tail}"
    if _fits(whole, width):
        return whole + "\n"
    items: list[tuple[str, libcst.BaseExpression]]
    if isinstance(value, libcst.Lambda) and not value.lpar:
        return _opened(head + _code(value).removesuffix(_code(value.body)), value.body, tail, indent, unit, width)
    if isinstance(value, libcst.Call) and not value.lpar:
        after = ""
        # In a chain, open the call that has the most to hold.
        while isinstance(value.func, libcst.Attribute) and isinstance(inner := value.func.value, libcst.Call):
            suffix = _code(value).removeprefix(_code(inner))
            if inner.lpar or len(suffix) > len(_code(inner)) - len(_code(inner.func)):
                break
            value, after = inner, suffix + after
        items = [(f"{arg.keyword.value}=" if arg.keyword else arg.star, arg.value) for arg in value.args]
        opener, closer = f"{_code(value.func)}(", f"){after}"
    elif isinstance(value, libcst.Tuple | libcst.List) and len(value.elements) > 1:
        if any(isinstance(element, libcst.StarredElement) for element in value.elements):
            return whole + "\n"
        items = [("", element.value) for element in value.elements]
        opener, closer = "[]" if isinstance(value, libcst.List) else "()"
    elif isinstance(value, libcst.Dict) and not value.lpar:
        pairs = [element for element in value.elements if isinstance(element, libcst.DictElement)]
        items = [(f"{_code(pair.key)}: ", pair.value) for pair in pairs] * (len(pairs) == len(value.elements) > 1)
        opener, closer = "{}"
    else:
        return whole + "\n"
    if not items:
        return whole + "\n"
    deeper = indent + (unit if len(unit.expandtabs(4)) >= 4 else unit * 2)
    together = deeper + ", ".join(prefix + _code(item) for prefix, item in items) + closer + tail
    if _fits(together, width):
        return f"{indent}{head}{opener}\n{together}\n"
    tails = [","] * (len(items) - 1) + [closer + tail]
    lines = [_opened(prefix, item, end, deeper, unit, width) for (prefix, item), end in zip(items, tails, strict=True)]
    return f"{indent}{head}{opener}\n" + "".join(lines)

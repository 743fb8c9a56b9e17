"""Keeps paths and source text from acting on whatever displays them."""

from __future__ import annotations

import re

# Control characters, line separators, bidirectional overrides, and the stand-ins for undecodable bytes.
_ACTIVE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line that a terminal only shows."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1].replace("udc", "x"), text)


def printable_lines(text: str) -> list[str]:
    return [printable(line.removesuffix("\r")) for line in text.removesuffix("\n").split("\n")]


def printable_text(text: str) -> str:
    return "\n".join(printable_lines(text))

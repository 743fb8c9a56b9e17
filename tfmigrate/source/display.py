"""A file's bytes as a person or another tool sees them."""

from __future__ import annotations

import io
import tokenize


def display_encoding(data: bytes) -> str:
    try:
        return tokenize.detect_encoding(io.BytesIO(data).readline)[0].removesuffix("-sig")
    except SyntaxError:
        return "utf-8"

"""Patches that `git apply` accepts."""

from __future__ import annotations

import difflib
import io
import os


def split_lines(data: bytes) -> list[bytes]:
    """Lines as git counts them: only "\\n" ends one."""
    return io.BytesIO(data).readlines()


def patch(path: str, old: bytes, new: bytes) -> bytes:
    name = os.fsencode(path) + b"\t" * (" " in path)
    lines = difflib.diff_bytes(difflib.unified_diff, split_lines(old), split_lines(new), b"a/" + name, b"b/" + name)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)

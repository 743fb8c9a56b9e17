"""Bytes to characters and back, without loss even where the bytes are not what the file says they are."""

from __future__ import annotations

import codecs
import re

WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

_DECLARATION = re.compile(rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n|\r|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)")
# `ast` rejects the surrogates that usually stand for undecodable bytes, so private-use characters do.
_TO_PRIVATE = {0xDC00 + byte: 0x10FF00 + byte for byte in range(128, 256)}
_FROM_PRIVATE = {private: surrogate for surrogate, private in _TO_PRIVATE.items()}


class Unreadable(Exception):
    """The content is not source code. The argument says why."""


class Decoded:
    def __init__(self, data: bytes) -> None:
        if data.startswith(WIDE_MARKS):
            raise Unreadable("it is saved as UTF-16, which Python cannot run; save it as UTF-8")
        if b"\0" in data:
            raise Unreadable("it holds binary content, not source code")
        self._mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        data = data.removeprefix(self._mark)
        self._escaped = False
        for encoding in dict.fromkeys(["utf-8" if self._mark else declared_encoding(data), "utf-8"]):
            self.encoding = encoding
            try:
                self.text = data.decode(self.encoding)
                if self.encoding == "utf-8" or self.text.encode(self.encoding) == data:
                    return
            except UnicodeError:
                continue
        self._escaped = True
        self.text = data.decode(errors="surrogateescape").translate(_TO_PRIVATE)
        if self.encode(self.text) != self._mark + data:
            self._escaped, self.encoding, self.text = False, "latin-1", data.decode("latin-1")

    def encode(self, text: str) -> bytes:
        if self._escaped:
            return self._mark + text.translate(_FROM_PRIVATE).encode(errors="surrogateescape")
        return self._mark + text.encode(self.encoding)

    def printable(self, text: str) -> str:
        return text.translate(dict.fromkeys(_FROM_PRIVATE, 0xFFFD)) if self._escaped else text


def declared_encoding(data: bytes) -> str:
    declaration = _DECLARATION.match(data)
    if declaration is None:
        return "utf-8"
    # Python accepts Emacs's suffixes, as in "utf-8-unix".
    name = re.sub(r"(?i)^(utf.8|latin.1|iso.8859.1|iso.latin.1)[-_].*", r"\1", declaration[1].decode())
    try:
        b"x".decode(name, "replace")
    except (LookupError, UnicodeError):
        # Such as "mbcs", which only Windows has. The bytes survive without it.
        return "utf-8"
    return codecs.lookup(name).name

"""Replaces files atomically."""

from __future__ import annotations

import os
import shutil
import tempfile

from tfmigrate.errors import WriteError


def replace_file(path: str, data: bytes) -> None:
    target = os.path.realpath(path)
    try:
        descriptor, scratch = tempfile.mkstemp(dir=os.path.dirname(target), prefix=".tfmigrate-")
        try:
            with os.fdopen(descriptor, "wb") as stream:
                stream.write(data)
            shutil.copymode(target, scratch)
            os.replace(scratch, target)
        except BaseException:
            os.unlink(scratch)
            raise
    except OSError as error:
        raise WriteError(path, error.strerror or str(error)) from None

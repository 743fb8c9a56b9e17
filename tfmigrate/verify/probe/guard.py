"""Copy on write. Large files are links into the project, so a link is replaced before anything writes through it."""

from __future__ import absolute_import

import io
import os
import shutil
import sys

from .channel import is_under, settings

builtins = sys.modules["builtins" if sys.version_info[0] > 2 else "__builtin__"]
_WRITING = os.O_WRONLY | os.O_RDWR


def install():
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(_on_event)
        return
    builtins.open = _Guarded(builtins.open, _before_open)
    io.open = _Guarded(io.open, _before_open)
    os.open = _Guarded(os.open, lambda path, flags, *_, **__: _before_flags(path, flags))


def detach(path, keep_content):
    if isinstance(path, int):
        return
    path = os.fsdecode(path) if hasattr(os, "fsdecode") else path
    if not (isinstance(path, (str, type(b"".decode()))) and os.path.islink(path)):
        return
    folder, target = os.path.realpath(os.path.dirname(os.path.abspath(path))), os.path.realpath(path)
    if is_under(folder, settings["copy"]) and not is_under(target, settings["copy"]) and os.path.isfile(target):
        os.unlink(path)
        shutil.copyfile(target if keep_content else os.devnull, path)


class _Guarded(object):
    """Not a function, which would become a method where a class keeps `open` as an attribute."""

    def __init__(self, function, before):
        self._function, self._before = function, before

    def __call__(self, *args, **kwargs):
        self._before(*args, **kwargs)
        return self._function(*args, **kwargs)

    def __getattr__(self, name):
        return getattr(self.__dict__.get("_function"), name)


def _on_event(event, args):
    if event == "open":
        _before_flags(args[0], args[2])
    elif event == "sqlite3.connect":
        detach(args[0], True)


def _before_flags(path, flags):
    if flags & _WRITING:
        detach(path, not flags & os.O_TRUNC)


def _before_open(file=None, mode="r", *_, **named):
    path = named.get("name", file)
    if path is not None and set(mode) & set("wa+"):
        detach(path, "w" not in mode)


def _guard_method(owner, name, before):
    original = getattr(owner, name)

    def guarded(self, *args, **kwargs):
        before(*args, **kwargs)
        return original(self, *args, **kwargs)

    setattr(owner, name, guarded)


def _guard_gfile(module):
    def before_copy(src, dst, overwrite=False):
        if overwrite:
            detach(dst, False)

    _guard_method(module.FileIO, "__init__", _before_open)
    module.copy_v2 = _Guarded(module.copy_v2, before_copy)


def _guard_records(module):
    _guard_method(module.TFRecordWriter, "__init__", lambda path, *_, **__: detach(path, False))


def _guard_hdf5(module):
    def before(name, mode=None, *_, **__):
        if isinstance(name, (str, bytes)) or hasattr(name, "__fspath__"):
            _before_open(name, mode or ("a" if module.__version__ < "3" else "r"))

    _guard_method(module.File, "__init__", before)


# These libraries open files in C, where Python does not see it.
PATCHES = [
    ("tensorflow.python.lib.io.file_io", "copy_v2", _guard_gfile),
    ("tensorflow.python.lib.io.tf_record", "TFRecordWriter", _guard_records),
    ("h5py", "File", _guard_hdf5),
]

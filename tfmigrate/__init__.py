"""A codemod for the hard parts of TensorFlow 1 code."""

from typing import TYPE_CHECKING

from tfmigrate.errors import SourceError, TfmigrateError, UsageError, WriteError
from tfmigrate.version import __version__

if TYPE_CHECKING:
    from tfmigrate.api import Plan, Result, migrate_paths, migrate_source
    from tfmigrate.results import FileChange, FileError, Finding, Place, ProposedFix, TextEdit
else:

    def __getattr__(name):
        """Loads the library on first use, so that `tfmigrate --help` does not wait for it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from tfmigrate import api, results

        return getattr(results, name, None) or getattr(api, name)

    def __dir__():
        return sorted({*globals(), *__all__})


__all__ = [
    "FileChange",
    "FileError",
    "Finding",
    "Place",
    "Plan",
    "ProposedFix",
    "Result",
    "SourceError",
    "TextEdit",
    "TfmigrateError",
    "UsageError",
    "WriteError",
    "__version__",
    "migrate_paths",
    "migrate_source",
]

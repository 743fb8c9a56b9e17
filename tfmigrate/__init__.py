"""A codemod for the hard parts of TensorFlow 1 code."""

from tfmigrate.api import Plan, Result, migrate_paths, migrate_source
from tfmigrate.errors import SourceError, TfmigrateError, UsageError, WriteError
from tfmigrate.results import FileError, Finding
from tfmigrate.version import __version__

__all__ = [
    "FileError",
    "Finding",
    "Plan",
    "Result",
    "SourceError",
    "TfmigrateError",
    "UsageError",
    "WriteError",
    "__version__",
    "migrate_paths",
    "migrate_source",
]

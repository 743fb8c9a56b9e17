"""The only exceptions that the library raises."""


class TfmigrateError(Exception):
    """Base of every tfmigrate exception."""


class UsageError(TfmigrateError):
    """The request itself is wrong, such as an unknown rule."""


class _PathError(TfmigrateError):
    def __init__(self, path: str, message: str) -> None:
        super().__init__(path, message)
        self.path = path
        self.message = message

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


class SourceError(_PathError):
    """A file could not be read or parsed."""


class WriteError(_PathError):
    """A file could not be written."""

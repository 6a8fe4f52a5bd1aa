"""The errors that the package raises. The core raises them too, by these names."""

from collections.abc import Iterator
from contextlib import contextmanager


class CoherencyError(Exception):
    """Base of every error of this package."""


class InputError(CoherencyError, ValueError):
    """A picture, mask, name or option that cannot be used."""


class FileError(CoherencyError, OSError):
    """A file that cannot be read or written."""


class ModelFileError(FileError, ValueError):
    """A model file that is damaged, foreign, or from a newer release."""


class MissingExtraError(CoherencyError, ImportError):
    """A feature whose optional dependency is not installed."""


def reason(error: BaseException) -> str:
    """Why an operation failed, without the error number and path that `OSError` prints."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


@contextmanager
def file_errors(path: object, action: str) -> Iterator[None]:
    """Report a failure of the system as "`path`: cannot `action`: why"."""
    try:
        yield
    except (CoherencyError, BrokenPipeError):
        raise
    except OSError as error:
        raise FileError(f"{path}: cannot {action}: {reason(error)}") from error

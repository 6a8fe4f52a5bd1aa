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


class OutOfMemoryError(CoherencyError, MemoryError):
    """Work that needs more memory, or more threads, than the process can get."""


class InternalError(CoherencyError, RuntimeError):
    """A fault of this package, not of its input."""


def reason(error: BaseException) -> str:
    """Why an operation failed, without the error number and path that `OSError` prints."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


@contextmanager
def memory_errors(subject: object = None) -> Iterator[None]:
    """Report any `MemoryError` as ours, after what was being worked on. Also a decorator."""
    try:
        yield
    except MemoryError as error:
        message = str(error) if isinstance(error, OutOfMemoryError) else "out of memory"
        if subject is not None and not message.startswith(str(subject)):
            message = f"{subject}: {message}"
        raise OutOfMemoryError(message) from error


@contextmanager
def file_errors(path: object, action: str) -> Iterator[None]:
    """Report a failure of the system as "`path`: cannot `action`: why"."""
    try:
        with memory_errors(path):
            yield
    except (CoherencyError, BrokenPipeError):
        raise
    except OSError as error:
        raise FileError(f"{path}: cannot {action}: {reason(error)}") from error

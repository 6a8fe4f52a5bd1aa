"""The errors that the package raises. The core raises them too, by these names."""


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

"""Optional dependencies, imported when a feature first needs them."""

from importlib import import_module
from types import ModuleType

from coherency_rs.errors import MissingExtraError


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or say which extra `purpose` needs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module}, which could not be imported ({error}). "
            f"Install the package with its '{extra}' extra: coherency-rs[{extra}]"
        ) from error


def opencv() -> ModuleType:
    return require("cv2", "cues", "this cue")

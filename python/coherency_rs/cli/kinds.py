"""How each kind of output is recognised by its content. A name alone proves nothing."""

import json
import os
from pathlib import Path

from coherency_rs.cli import formats
from coherency_rs.cli.outputs import Kind
from coherency_rs.config import Config
from coherency_rs.errors import InputError

MODEL_SUFFIX = ".safetensors"

#: The safetensors format allows no longer header, in bytes.
_MAX_MODEL_HEADER = 100_000_000
#: The first line of a COCO file lists all of the model's names, which this many bytes hold.
_TEXT_START = 1 << 22
#: A picture's metadata lies within this many bytes of its start or, in WebP, of its end.
_METADATA_REACH = 4096


def _is_model(path: Path) -> bool:
    """The header decides, so a model of any version counts, and one whose tensors are damaged."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = file.read(length) if length <= _MAX_MODEL_HEADER else b""
    try:
        return bool(json.loads(header)["__metadata__"]["format"] == "coherency-rs")
    except (ValueError, TypeError, KeyError, RecursionError):
        return False


def _is_drawing(path: Path) -> bool:
    from coherency_rs.drawing import SIGNATURE

    with path.open("rb") as file:
        start = file.read(_METADATA_REACH)
        file.seek(max(0, file.seek(0, os.SEEK_END) - _METADATA_REACH))
        return SIGNATURE.encode() in start + file.read()


def _is_report(path: Path) -> bool:
    from coherency_rs.suite.report import OPENING

    return _start_of(path).startswith(OPENING)


def _is_tuned_config(path: Path) -> bool:
    """A config that somebody has written or added comments to is theirs."""
    try:
        return _start_of(path) == Config.from_toml(path).to_toml()
    except InputError:
        return False


def _start_of(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_TEXT_START)


#: A file that a command adds to. Reading it will say exactly what is wrong with it, if anything.
CONTINUED = Kind("a file to continue", lambda _: True)
MODEL = Kind("a model", _is_model)
RESULTS = Kind("a file of results", lambda path: formats.opens_results(_start_of(path)))
DRAWING = Kind("an earlier drawing", _is_drawing)
REPORT = Kind("an earlier report", _is_report)
TUNED_CONFIG = Kind("a config as `tune` writes it", _is_tuned_config)

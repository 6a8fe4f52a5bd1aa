"""The files that a fit writes: the weights, and beside them what they were made from."""

import hashlib
import json
import platform
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from training import data, split
from training.classifier import Table
from training.sets.group import Group

SHIPPED = data.ROOT / "rust" / "data"
BASIS, CLASSIFIERS = "basis.json", "classifiers.json"
RECORD, FEATURES = "training.json", "features.json"
_LIBRARIES = ("numpy", "scipy", "pillow", "matplotlib", "torch")


def read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text(encoding="utf-8")))


def write(path: Path, content: Mapping[str, object], indent: int | None = None) -> None:
    text = json.dumps(content, indent=indent, separators=None if indent else (",", ":"))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n", encoding="utf-8", newline="\n")


def digest(content: object) -> str:
    """Of what JSON can hold, whatever its layout in a file."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def digest_of_set(groups: Sequence[Group]) -> str:
    """Of every pixel of a set's views, masks and scenes, and of its truth."""
    result = hashlib.sha256()
    for group in groups:
        views = [view for views in group.objects.values() for view in views]
        masks = [view.mask for view in views if view.mask is not None]
        for picture in [each.image for each in views] + masks + [s.image for s in group.scenes]:
            result.update(np.ascontiguousarray(picture).data)
        result.update(repr([(i.name, i.bbox) for s in group.scenes for i in s.instances]).encode())
    return result.hexdigest()[:16]


def describe_set(groups: Sequence[Group]) -> dict[str, object]:
    return {
        "models": len(groups),
        "objects": sum(len(group.objects) for group in groups),
        "scenes": sum(len(group.scenes) for group in groups),
        "sha256": digest_of_set(groups),
    }


def describe_table(table: Table) -> dict[str, int]:
    return {"scenes": table.scenes, "hypotheses": len(table.right), "right": int(table.right.sum())}


def environment() -> dict[str, object]:
    """The split, and the versions of the libraries."""
    parts = {"fitting": split.FITTING, "validation": split.VALIDATION, "scoring": split.SCORING}
    return {
        "split": {
            name: {field: f"{span[0]}-{span[-1]}" for field, span in vars(part).items()}
            for name, part in parts.items()
        },
        "versions": {"python": platform.python_version()}
        | {library: metadata.version(library) for library in _LIBRARIES},
    }

"""Calibration files: the YAML, XML and JSON of OpenCV's `FileStorage`, and ROS's YAML."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import yaml

from coherency_rs._base.geometry import Floats
from coherency_rs.errors import InputError, file_errors

#: OpenCV's samples add every corner that they found, and still stay far below this.
MAX_BYTES = 2 * 2**20
#: What OpenCV's samples, ROS's files and ROS's messages call each entry, in lower case and without
#: underscores. Ours come first.
_NAMES = {
    "matrix": ("cameramatrix", "k", "mtx", "intrinsicmatrix", "intrinsics"),
    "distortion": (
        "distortioncoefficients",
        "distcoeffs",
        "distcoeff",
        "distortioncoeffs",
        "distortion",
        "dist",
        "d",
    ),
    "plane": ("camerafromplane",),
    "width": ("imagewidth", "width"),
    "height": ("imageheight", "height"),
    "size": ("cameraresolution", "imagesize", "resolution"),
}
#: ROS's names for OpenCV's model with 5 and with 8 coefficients.
_ROS_MODELS = {5: "plumb_bob", 8: "rational_polynomial"}
#: OpenCV writes comments into JSON too. The first group keeps the slashes of a string.
_JSON_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+")|//.*')


class Entries(NamedTuple):
    """The arguments of `Camera`."""

    matrix: Floats
    distortion: Floats | None
    plane: Floats | None
    size: Any


def read(path: Path) -> Entries:
    with file_errors(path, "read the camera"), path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: over {MAX_BYTES >> 20} MB, which is too large for a calibration")
    try:
        tree = _parsed(content)
    except (ValueError, LookupError, RecursionError, yaml.YAMLError, SyntaxError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: not a calibration in YAML, XML or JSON: {cause}") from error
    try:
        return _entries(tree if isinstance(tree, dict) else {})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parsed(content: bytes) -> object:
    text = content.decode(json.detect_encoding(content), errors="replace").lstrip()
    if text.startswith("<"):
        return _from_xml(ElementTree.fromstring(text))
    if text.startswith("{"):
        return json.loads(_JSON_COMMENT.sub(lambda match: match[1] or "", text))
    # OpenCV's first line is no valid directive. This loader leaves every tag and number as text.
    # A message that ROS echoes ends with the start of a further document.
    return next(yaml.load_all(re.sub(r"%YAML[ :][\d.]+", "", text, count=1), yaml.BaseLoader), None)


def _from_xml(element: ElementTree.Element) -> object:
    children = {child.tag: _from_xml(child) for child in element}
    words = (element.text or "").split()
    return children or (words[0] if len(words) == 1 else words)


def _entries(tree: Mapping[str, Any]) -> Entries:
    given = {re.sub(r"[\W_]", "", key).lower(): value for key, value in tree.items()}
    found = {
        entry: _numbers(given[name], entry)
        for entry, names in _NAMES.items()
        for name in reversed(names)
        if name in given
    }
    if "matrix" not in found:
        raise InputError("it has no camera_matrix, so it is no calibration of OpenCV's or ROS's")
    model = given.get("distortionmodel")
    if str(given.get("fisheyemodel", 0)) != "0":
        model = "fisheye"
    if model and model not in _ROS_MODELS.values():
        raise InputError(
            f"its lens model is {str(model)[:40] if isinstance(model, str) else 'unknown'!r}; only "
            "OpenCV's pinhole model (plumb_bob or rational_polynomial) is supported"
        )
    # An entry under another name must not pass for a perfect lens.
    if "distortion" not in found and (
        other := [key for key in tree if re.search("dist(?!ance|ortion.?model)|kc", key.lower())]
    ):
        raise InputError(f"if {other[0]!r} is the lens's, rename it to distortion_coefficients")
    size = found.get("size")
    if "width" in found and "height" in found:
        size = np.concatenate([found["width"], found["height"]])
    return Entries(
        _square(found["matrix"]),
        found.get("distortion"),
        _square(found["plane"]) if "plane" in found else None,
        size.tolist() if size is not None and size.any() else None,
    )


def _numbers(node: Any, entry: str) -> Floats:
    """A number, a list of them, a list of rows, or a matrix with its `data`."""
    data: Any = node.get("data") if isinstance(node, dict) else node
    rows = data if isinstance(data, list) else [data]
    # No entry has more, and YAML's aliases could make the lists huge.
    cells = [cell for row in rows[:17] for cell in (row[:17] if isinstance(row, list) else [row])]
    try:
        return np.array([float(cell) for cell in cells])
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"its {entry} is not given in plain numbers") from None


def _square(numbers: Floats) -> Floats:
    side = round(len(numbers) ** 0.5)
    return numbers.reshape(side, side) if side * side == len(numbers) else numbers


def opencv_text(camera: Entries, suffix: str) -> str:
    """What `cv2.FileStorage` reads, in the format that a file's suffix asks for, or else YAML."""
    tree = dict(_tree(camera))
    if suffix.lower() == ".json":
        typed = {
            name: {"type_id": "opencv-matrix", **value} if isinstance(value, dict) else value
            for name, value in tree.items()
        }
        return json.dumps(typed, indent=2) + "\n"
    if suffix.lower() == ".xml":
        root = _to_xml("opencv_storage", tree)
        ElementTree.indent(root)
        return f'<?xml version="1.0"?>\n{ElementTree.tostring(root, "unicode")}\n'
    text = yaml.safe_dump(tree, default_flow_style=None, sort_keys=False)
    return "%YAML:1.0\n---\n" + re.sub(r"(?m)^\w+:$", r"\g<0> !!opencv-matrix", text)


def ros_text(camera: Entries) -> str:
    """What ROS's `camera_calibration_parsers` reads."""
    given = np.zeros(0) if camera.distortion is None else np.trim_zeros(camera.distortion, "b")
    count = next((count for count in _ROS_MODELS if count >= len(given)), None)
    if count is None or camera.size is None:
        raise InputError("a file for ROS needs the camera's size, and at most 8 coefficients")
    tree = dict(_tree(camera._replace(distortion=np.pad(given, (0, count - len(given))))))
    tree |= {
        "camera_name": "camera",
        "distortion_model": _ROS_MODELS[count],
        "rectification_matrix": _matrix(np.eye(3)),
        "projection_matrix": _matrix(camera.matrix @ np.eye(3, 4)),
    }
    return yaml.safe_dump(tree, default_flow_style=None, sort_keys=False)


def _tree(camera: Entries) -> Iterator[tuple[str, Any]]:
    yield from zip(("image_width", "image_height"), camera.size or (), strict=False)
    yield "camera_matrix", _matrix(camera.matrix)
    if camera.distortion is not None:
        yield "distortion_coefficients", _matrix(camera.distortion[None])
    if camera.plane is not None:
        yield "camera_from_plane", _matrix(camera.plane)


def _matrix(values: Floats) -> dict[str, Any]:
    rows, columns = values.shape
    return {"rows": rows, "cols": columns, "dt": "d", "data": values.ravel().tolist()}


def _to_xml(tag: str, value: object) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    if isinstance(value, dict):
        element.extend([_to_xml(*entry) for entry in value.items()])
        if "data" in value:
            element.set("type_id", "opencv-matrix")
    else:
        element.text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    return element

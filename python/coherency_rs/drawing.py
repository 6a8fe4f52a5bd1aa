"""Saving what `draw` returns."""

import io
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from coherency_rs._io.writing import write_file
from coherency_rs.errors import FileError

#: In the metadata of what the commands draw. It tells an earlier drawing from a photograph.
SIGNATURE = "Drawn by coherency-rs"


def save_picture(picture: Image.Image, path: Path, *, signed: bool = False) -> None:
    """Write a picture in the format that its suffix names, making its folder if need be."""
    write_file(path, encode_picture(picture, path, signed=signed), "the picture")


def encode_picture(picture: Image.Image, path: Path, *, signed: bool) -> bytes:
    """The content of a picture's file. `signed` adds `SIGNATURE`, if the format has metadata."""
    metadata: dict[str, Any] = {}
    if signed:
        exif = Image.Exif()
        exif[ExifTags.Base.Software] = SIGNATURE
        metadata = {"exif": exif.tobytes(), "comment": SIGNATURE.encode()}
    file = io.BytesIO()
    file.name = path.name  # Pillow takes the format from it.
    try:
        picture.save(file, quality=90, compress_level=1, **metadata)
    except (KeyError, ValueError, OSError) as error:
        raise FileError(f"{path}: cannot write this format; end it in .png or .jpg") from error
    return file.getvalue()

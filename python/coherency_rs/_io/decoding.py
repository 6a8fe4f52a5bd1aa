"""Picture files and Pillow images as arrays: upright, and at their full depth.

A file's first bytes choose its reader: tifffile for TIFF, libheif for HEIC, libpng for the PNGs of
which Pillow drops a part, and Pillow for all else. None of their global settings is changed.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from coherency_rs._base.extras import require
from coherency_rs._io.limits import MAX_PIXELS, check_size
from coherency_rs._io.samples import of_pillow, orientation_of, upright
from coherency_rs.errors import CoherencyError, FileError, InputError, reason

#: Enough for any signature, for PNG's header and for the brands of HEIF.
_HEAD_LENGTH = 32
_JPEG = b"\xff\xd8\xff"
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_ICO, _ICNS = b"\0\0\1\0", b"icns"
#: Formats whose header gives the size that is decoded. Their Pillow classes are called directly,
#: because `Image.open` applies Pillow's own limit, which is lower than ours and the host's to set.
_SIZED_BY_HEADER = {
    ("PngImagePlugin", "PngImageFile"): (b"\x89PNG",),
    ("BmpImagePlugin", "BmpImageFile"): (b"BM",),
    ("PpmImagePlugin", "PpmImageFile"): (b"P1", b"P2", b"P3", b"P4", b"P5", b"P6"),
    ("Jpeg2KImagePlugin", "Jpeg2KImageFile"): (b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  "),
}
#: Where PNG's header keeps the bits per sample.
_PNG_DEPTH = 24


def decode(source: Path | Image.Image, label: str, *, as_mask: bool = False) -> NDArray[Any]:
    """(H, W, channels): grey, grey and alpha, RGB or RGBA. Of several pages, the first.

    With `as_mask`, a palette of classes gives booleans in place of its colours.
    """
    with reading_errors(label):
        if isinstance(source, Image.Image):
            check_size(*source.size, label)
            return of_pillow(source, as_mask=as_mask)
        with source.open("rb") as file:
            return _decode_file(
                file if file.seekable() else io.BytesIO(file.read()), label, as_mask
            )


@contextmanager
def reading_errors(label: str) -> Iterator[None]:
    """Report whatever a decoder raises as an error that names the picture."""
    try:
        yield
    except (CoherencyError, MemoryError):
        raise
    except UnidentifiedImageError as error:
        raise FileError(f"{label}: not a picture in a format that Pillow reads") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(
            f"{label}: past Pillow's limit for this format ({error}); as PNG, JPEG or TIFF, it may "
            f"reach the limit of {MAX_PIXELS // 10**6} megapixels"
        ) from error
    except Exception as error:  # On damaged files, decoders raise nearly anything.
        raise FileError(f"{label}: cannot read the picture: {reason(error)}") from error


def _decode_file(file: IO[bytes], label: str, as_mask: bool) -> NDArray[Any]:
    head = _head(file)
    if head.startswith(_JPEG):
        from coherency_rs._io.jpeg import read_jpeg

        return of_pillow(read_jpeg(file.read(), label), as_mask=as_mask)
    if head.startswith(_TIFF):
        from coherency_rs._io.tiff import Tiff

        tiff = Tiff(file)
        return tiff.samples(next(tiff.pages()), label, as_mask=as_mask)
    # AVIF shares the container. A host that has given Pillow a HEIF plugin needs no extra.
    is_heif = head[4:8] == b"ftyp" and head[8:12] in _HEIF_BRANDS and b"avif" not in head
    if is_heif and "HEIF" not in Image.OPEN:
        return _decode_heif(file, label)
    if head.startswith((_ICO, _ICNS)):
        _check_icon(file, label)
    with _open_directly(file) or Image.open(file) as picture:
        check_size(*picture.size, label)
        if picture.format == "PNG" and _needs_libpng(picture, head[_PNG_DEPTH]):
            from imagecodecs import png_decode

            orientation = orientation_of(picture)
            file.seek(0)
            return upright(np.atleast_3d(png_decode(file.read())), orientation)
        return of_pillow(picture, as_mask=as_mask)


def _head(file: IO[bytes]) -> bytes:
    """The next bytes, which stay unread."""
    head = file.read(_HEAD_LENGTH)
    file.seek(-len(head), io.SEEK_CUR)
    return head


def _open_directly(file: IO[bytes]) -> Image.Image | None:
    """The picture that starts here, not yet decoded, if its format is sized by its header."""
    head = _head(file)
    for (plugin, name), signatures in _SIZED_BY_HEADER.items():
        if head.startswith(signatures):
            picture: Image.Image = getattr(import_module(f"PIL.{plugin}"), name)(file)
            return picture
    return None


def _needs_libpng(picture: Image.Image, depth: int) -> bool:
    """Pillow keeps 8 bits of 16-bit colour, and misses the transparent level of shallow grey."""
    if picture.mode == "L":
        return depth < 8 and "transparency" in picture.info
    return depth == 16 and picture.mode in ("RGB", "RGBA", "LA")


def _check_icon(file: IO[bytes], label: str) -> None:
    """An icon states a small size, and Pillow then decodes whatever picture lies inside."""
    from PIL.IcnsImagePlugin import IcnsFile
    from PIL.IcoImagePlugin import IcoFile

    if _head(file).startswith(_ICO):
        starts = [entry.offset for entry in IcoFile(file).entry[:1]]  # Pillow takes the first.
    else:
        starts = [start for start, _ in IcnsFile(file).dct.values()]
    for start in starts:
        file.seek(start)
        with suppress(SyntaxError):  # Raw pixels that happen to begin like a signature.
            if inner := _open_directly(file):
                check_size(*inner.size, label)
    file.seek(0)


def _decode_heif(file: IO[bytes], label: str) -> NDArray[Any]:
    """The primary picture. libheif turns it upright, so its EXIF tag must not be applied again."""
    library = require("pillow_heif", "heic", f"{label}: reading HEIC")
    picture = library.open_heif(file, convert_hdr_to_8bit=False)
    width, height = picture.size
    check_size(width, height, label)
    # A copy, because older releases free the pixels with `picture`, even under an array.
    return np.atleast_3d(np.array(picture))

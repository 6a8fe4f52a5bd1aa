"""The pages of a TIFF file, through tifffile."""

import struct
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from coherency_rs._io.limits import MAX_PIXELS, check_size
from coherency_rs._io.samples import ORIENTATION, in_range, of_pillow, upright
from coherency_rs.errors import FileError, InputError

#: As many as the largest picture has in RGBA. A page may declare thousands of channels.
_MAX_SAMPLES = 4 * MAX_PIXELS
#: The three CCITT codes, old JPEG, word-aligned CCITT and ThunderScan.
_LEFT_TO_PILLOW = frozenset({2, 3, 4, 6, 32771, 32809})


class Tiff:
    """An open file. It is the caller's to close."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        # Microscopes' dialects make tifffile load pages without their tags.
        self._tiff: Any = tifffile.TiffFile(file, is_lsm=False, is_scanimage=False)

    def pages(self) -> Iterator[Any]:
        """Each page that is a picture of its own, and not another's thumbnail or mask."""
        pages = (page for page in self._tiff.pages if not (page.is_reduced or page.is_mask))
        if (first := next(pages, None)) is None and not self._tiff.pages:
            raise ValueError("it has no page, or is truncated")
        yield self._tiff.pages.first if first is None else first
        yield from pages

    def is_cut_short(self) -> bool:
        """Whether the last page links to one that is not there, which tifffile only logs."""
        layout = self._tiff.tiff
        self._file.seek(self._tiff.pages.next_page_offset)
        link = self._file.read(layout.offsetsize)
        if len(link) < layout.offsetsize:
            return True
        return bool(struct.unpack(layout.offsetformat, link)[0])

    def samples(self, page: Any, label: str, *, as_mask: bool = False) -> NDArray[Any]:
        """One page, upright: grey, grey and alpha, RGB or RGBA."""
        _check_extent(page, label)
        # The JPEG decoder would fill in what is missing, without a word.
        end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=0)
        if page.compression != COMPRESSION.NONE and end > self._tiff.filehandle.size:
            raise ValueError("the file is truncated")
        if not (colours := _plain_channels(page)):
            self._file.seek(0)
            with Image.open(self._file, formats=["TIFF"]) as picture:
                picture.seek(page.index)
                return of_pillow(picture, as_mask=as_mask)
        # Pictures are decoded side by side already, so one thread is enough for each.
        stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        stored = np.moveaxis(stored, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
        return upright(_shown(stored, page, colours), page.tags.valueof(ORIENTATION))


def _check_extent(page: Any, label: str) -> None:
    check_size(page.imagewidth, page.imagelength, label)
    if page.imagedepth > 1:
        raise FileError(f"{label}: holds a volume; save its slices as pages")
    if max(page.size, np.prod(page.chunks, dtype=float)) > _MAX_SAMPLES:
        raise InputError(f"{label}: its channels or tiles hold more than {_MAX_SAMPLES:,} samples")


def _plain_channels(page: Any) -> int:
    """1 if tifffile decodes the page to grey, and 3 if to RGB.

    0 for palettes, inks and other colour spaces, which Pillow converts and tifffile does not, and
    for the compressions of old scanners and faxes.
    """
    if page.compression in _LEFT_TO_PILLOW:
        return 0
    if page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE):
        return 1
    is_jpeg = page.compression == COMPRESSION.JPEG and page.planarconfig == PLANARCONFIG.CONTIG
    is_rgb = page.photometric == PHOTOMETRIC.RGB
    return 3 if is_rgb or (is_jpeg and page.photometric == PHOTOMETRIC.YCBCR) else 0


def _shown(stored: NDArray[Any], page: Any, colours: int) -> NDArray[Any]:
    """The colour channels with black at 0, and alpha if the page has it."""
    # Some writers leave out the tag that says what the channel after the colours is.
    extra = (*page.extrasamples, EXTRASAMPLE.UNASSALPHA)[0]
    samples = stored[..., : colours + (extra != EXTRASAMPLE.UNSPECIFIED)]
    bits = page.bitspersample if isinstance(page.bitspersample, int) else 8
    if bits < 8:
        samples, bits = samples.astype(np.uint8) * np.uint8(255 // (2**bits - 1)), 8
    shown = in_range(samples)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        is_as_stored = shown is samples and shown.dtype.kind == "u"
        shown[..., 0] = (2**bits - 1 if is_as_stored else shown.max()) - shown[..., 0]
    if extra == EXTRASAMPLE.ASSOCALPHA and shown.shape[2] > colours:
        white = 1 if shown.dtype.kind == "f" else 2 ** min(bits, 16) - 1
        alpha = shown[..., colours:] / np.float32(white)
        straight = shown[..., :colours] / np.where(alpha > 0, alpha, 1)
        shown[..., :colours] = np.minimum(straight if white == 1 else straight.round(), white)
    return shown

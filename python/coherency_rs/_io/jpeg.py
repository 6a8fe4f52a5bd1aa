"""JPEG files up to our own limit on pixels.

Pillow's JPEG reader applies Pillow's lower limit as it parses the header. So it is shown a header
that states one pixel, for the colour mode and the tags, and its decoder then gets the real file.
"""

import io
import re
import struct

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from coherency_rs._io.limits import check_size

#: A marker that starts a segment, and the segment's length (ITU-T T.81, annex B). As in libjpeg,
#: whatever lies between segments is passed over.
_SEGMENT = re.compile(rb"\xff([^\x00\x01\xd0-\xd9\xff])(..)", re.DOTALL)
#: The markers of a frame header. It holds the bits per sample, then the height and the width.
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SIZE = struct.Struct(">HH")


def read_jpeg(data: bytes, label: str) -> Image.Image:
    """The decoded picture, with its tags, and not yet turned upright."""
    at = _offset_of_size(data)
    height, width = _SIZE.unpack_from(data, at)
    check_size(width, height, label)
    header = JpegImageFile(io.BytesIO(data[:at] + _SIZE.pack(1, 1) + data[at + _SIZE.size :]))
    picture = Image.frombytes(header.mode, (width, height), data, "jpeg", header.tile[0][3])
    picture.info = header.info
    return picture


def _offset_of_size(data: bytes) -> int:
    """Segments are skipped whole, because the tags may hold a thumbnail with a frame of its own."""
    at = 0
    while segment := _SEGMENT.search(data, at):
        if ord(segment[1]) in _FRAMES:
            return segment.end() + 1
        at = segment.start(2) + int.from_bytes(segment[2])
    raise ValueError("the file ends before its frame header")

"""How large a picture may be."""

from coherency_rs.errors import InputError

#: Above the largest single camera sensors, and small enough to search on a workstation.
MAX_PIXELS = 250_000_000


def check_size(width: int, height: int, label: str) -> None:
    """Refuse a picture with no pixels or too many, before memory is spent on it."""
    if width * height == 0:
        raise InputError(f"{label}: the picture is empty ({width} x {height} pixels)")
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{label}: {width} x {height} pixels is past the limit of "
            f"{MAX_PIXELS // 10**6} megapixels; shrink the picture or cut it into tiles"
        )

"""A TIFF file of several pages, as the frames of a batch."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from coherency_rs._io.decoding import reading_errors
from coherency_rs._io.folders import TIFF_SUFFIXES
from coherency_rs._io.pictures import split_alpha
from coherency_rs._io.video import Frame
from coherency_rs.errors import CoherencyError, FileError


def has_pages(path: Path) -> bool:
    """Whether this is a TIFF file with more than one page, or with one and the loss of more."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return False
    from coherency_rs._io.tiff import Tiff

    try:
        with reading_errors(str(path)), path.open("rb") as file:
            tiff = Tiff(file)
            return len(list(islice(tiff.pages(), 2))) > 1 or tiff.is_cut_short()
    except CoherencyError:  # Reading it as one picture will say why.
        return False


def read_pages(source: str) -> Iterator[Frame | CoherencyError]:
    """Each page in turn, or the reason that it cannot be read."""
    from coherency_rs._io.tiff import Tiff

    with reading_errors(source), Path(source).open("rb") as file:
        tiff = Tiff(file)
        for number, page in enumerate(tiff.pages()):
            try:
                with reading_errors(label := f"{source}, frame {number}"):
                    pixels, _ = split_alpha(tiff.samples(page, label), label)
            except CoherencyError as error:
                yield error
            else:
                yield Frame(pixels, source, number, None)
        if tiff.is_cut_short():
            raise FileError(f"{source}: the file is damaged or cut short; pages are missing")

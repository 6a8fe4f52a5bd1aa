"""Which file a COCO `file_name` means. Labelling tools write the names that they knew it by."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import parse_qs, unquote

from coherency_rs.errors import FileError

#: Where file names start from, beside the COCO file, unless the user says.
_USUAL_FOLDERS = ("scenes", "images", ".")
#: A root, a drive, a URL's scheme or a way out of the folder: the name is from another machine.
_FOREIGN = re.compile(r"/|\.\./|[A-Za-z][A-Za-z0-9+.-]*:/")
#: What Label Studio puts before the name of a file that is uploaded to it.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")


class PictureFinder:
    """Looks up the file names of one COCO file, each with forward slashes."""

    def __init__(self, names: Iterable[str], coco: Path, images: Path | None) -> None:
        self._coco, self._images = coco, images
        self._roots = _usual_roots(coco) if images is None else [images]
        self._owners: dict[str, set[str]] = defaultdict(set)
        for name in names:
            for ending in _endings(name):
                self._owners[ending].add(name)

    def aliases(self, name: str) -> list[str]:
        """What the picture may be called here, likeliest first.

        Folders are dropped from a name that is foreign, or whose folder the user has named, but
        never so many that it could be another picture's.
        """
        if self._images is None and not _FOREIGN.match(name):
            return _spellings(name)
        own = [ending for ending in _endings(name) if self._owners[ending] == {name}]
        # The folder that the user names goes before the place where the file once was.
        is_overruled = self._images is not None and _FOREIGN.match(name)
        return [*own, name] if is_overruled else [name, *own]

    def locate(self, name: str) -> Path:
        for alias in self.aliases(name):
            for root in self._roots:
                if os.path.isfile(root / alias):  # noqa: PTH113 (Path.is_file can raise)
                    return root / alias
        shared = len(self._owners[name.rpartition("/")[2]]) > 1
        raise FileError(
            f"{name}: no such picture in {self._images or self._coco.parent}; "
            f"name the folder of {self._coco}'s images"
            + (", with the subfolders that tell pictures of one name apart" if shared else "")
        )


def _usual_roots(coco: Path) -> list[Path]:
    roots = [coco.parent / name for name in _USUAL_FOLDERS]
    folder = coco.resolve().parent
    if folder.name.lower() == "annotations":
        # CVAT keeps the pictures of `instances_train.json` in `images/train`, and COCO in `train`.
        subset = coco.stem.removeprefix("person_").partition("_")[2] or coco.stem
        roots += [folder.parent / name for name in (f"images/{subset}", "images", subset, ".")]
    return roots


def _spellings(name: str) -> list[str]:
    """macOS writes an accent as a character of its own, and other systems as part of its letter."""
    forms = (unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))
    return list(dict.fromkeys((name, *forms)))


def _endings(name: str) -> list[str]:
    """The name without more and more of its folders, as a path and as a URL."""
    address, _, query = name.partition("?")
    # Label Studio serves local files as `/data/local-files/?d=folder/picture.jpg`.
    served = parse_qs(query).get("d", [unquote(address)])[0]
    endings = []
    for path in dict.fromkeys((name, served.replace("\\", "/"))):
        parts = [part for part in path.split("/") if part not in ("", "..") and part[-1] != ":"]
        endings += ["/".join(parts[first:]) for first in range(len(parts))]
    endings += [_UPLOAD_PREFIX.sub("", ending) for ending in endings[-1:]]
    return list(dict.fromkeys(form for ending in endings for form in _spellings(ending)))

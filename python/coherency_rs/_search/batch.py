"""Searching many pictures: lazily, in order, and with errors as values."""

import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TypeAlias

from coherency_rs import _core
from coherency_rs._base.threads import map_ahead, prefetched
from coherency_rs._io.containers import is_typescript
from coherency_rs._io.folders import TIFF_SUFFIXES, is_folder, is_scene_file, walk
from coherency_rs._io.pages import has_pages, read_pages
from coherency_rs._io.pictures import Picture, is_picture, path_of
from coherency_rs._io.video import is_video_file, read_video
from coherency_rs._search.item import Item, Result, bare
from coherency_rs._search.query import Query
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.errors import CoherencyError, InputError, memory_errors

#: Pictures, folders and videos. An error among them passes through in its place.
Inputs: TypeAlias = Picture | Iterable[Picture | CoherencyError]

#: This many decoders keep up with a search on any number of threads. More would only hold more
#: pictures in memory.
_MAX_DECODERS = 8


def search_many(
    snapshot: Snapshot, inputs: Inputs, query: Query, client: Any = None
) -> Generator[tuple[Item, Result], None, None]:
    """Each picture with its result, from this machine or from a Dask client's workers."""
    items = _items(inputs)
    if client is None:
        return _search_here(snapshot, items, query)
    from coherency_rs._search.cluster import search_on_cluster

    return search_on_cluster(client, snapshot, items, query)


def decoded_items(inputs: Inputs) -> Generator[Item, None, None]:
    """Each picture, with the next ones being decoded meanwhile."""
    return _decoded(_items(inputs))


def _items(inputs: Inputs) -> Iterator[Item]:
    if not (is_picture(inputs) or isinstance(inputs, Iterable)):
        raise InputError(f"expected pictures, a folder or a video, not {type(inputs).__name__}")
    return (Item.of(number, picture) for number, picture in enumerate(each_picture(inputs)))


def _decoded(items: Iterable[Item]) -> Generator[Item, None, None]:
    workers = min(_core.threads(), _MAX_DECODERS)
    return map_ahead(Item.decoded, items, workers=workers, ahead=workers, hold=Item.is_borrowed)


def _search_here(
    snapshot: Snapshot, items: Iterable[Item], query: Query
) -> Generator[tuple[Item, Result], None, None]:
    # The search stays on the caller's thread, where Ctrl-C reaches it.
    with closing(_decoded(items)) as decoded:
        for item in decoded:
            yield item, item.search(snapshot, query)


def each_picture(inputs: Any) -> Iterator[Picture | CoherencyError]:
    """The inputs, with each folder, video and TIFF file of several pages opened up."""
    several = not is_picture(inputs) or getattr(inputs, "ndim", 0) == 4
    for given in inputs if several else [inputs]:
        path = path_of(given)
        try:
            if path is None:
                yield given
            elif is_folder(path):
                yield from each_picture(files_to_search(Path(path)))
            elif is_video_file(Path(path)):
                with memory_errors(path):
                    yield from prefetched(read_video(path))
            elif has_pages(Path(path)):
                with memory_errors(path):
                    for page in prefetched(read_pages(path)):
                        yield bare(page) if isinstance(page, CoherencyError) else page
            else:
                yield given
        except CoherencyError as error:
            yield bare(error)


def may_hold_frames(path: Path) -> bool:
    """Whether the file's name is that of a video or a TIFF file, which may give many pictures."""
    return is_video_file(path) or path.suffix.lower() in TIFF_SUFFIXES


def files_to_search(folder: Path) -> list[Path | CoherencyError]:
    """The pictures and videos in a folder and below it, and an error for what cannot be listed.

    An empty subfolder loses no picture, so it gets a warning.
    """

    def wanted(path: Path) -> bool:
        return is_scene_file(path) or (is_video_file(path) and not is_typescript(path))

    def on_empty(subfolder: Path) -> None:
        warnings.warn(f"{subfolder}: this folder is empty", stacklevel=1)

    files: list[Path | CoherencyError] = list(walk(folder, wanted, on_empty))
    return files or [InputError(f"{folder}: no pictures or videos in this folder")]

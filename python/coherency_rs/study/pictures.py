"""Turntable pictures, as the study reads them."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from coherency_rs._io.pictures import StrPath, read_mask
from coherency_rs.errors import InputError
from coherency_rs.views import View, read_folder

Objects = dict[str, list[View]]

#: How the Columbia libraries name a picture: the object, two underscores, and a rising number.
_NUMBERED = re.compile(r"(.+)__(\d+)")


def read_turntable(folder: StrPath) -> Objects:
    """Each object's views in order of azimuth, from `<name>/<view>.png` or `<name>__<n>.png`.

    An object's views that do not all carry an azimuth are taken to be one even turn, in the order
    of the numbers in their names.
    """
    objects: Objects = {}
    for name, views in read_folder(folder).items():
        numbered = _NUMBERED.fullmatch(name)
        objects.setdefault(numbered[1] if numbered else name, []).extend(views)
    for name, views in objects.items():
        if any(view.azimuth is None for view in views):
            views.sort(key=lambda view: _naturally(Path(str(view.image)).stem))
            views = [replace(view, azimuth=360 * i / len(views)) for i, view in enumerate(views)]
        objects[name] = sorted(views, key=lambda view: view.azimuth or 0)
    return {name: objects[name] for name in sorted(objects, key=_naturally)}


def with_mask_sheet(views: list[View], sheet: Path) -> list[View]:
    """The views, each with its mask from a picture that has all of them side by side."""
    masks = read_mask(sheet)
    if masks.shape[1] % len(views):
        raise InputError(f"{sheet}: its width does not divide among {len(views)} views")
    parts = np.split(masks, len(views), axis=1)
    return [replace(view, mask=mask) for view, mask in zip(views, parts, strict=True)]


def _naturally(name: str) -> list[str | int]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name))]

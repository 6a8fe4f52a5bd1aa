"""A view is one picture of an object. A folder of objects holds their views."""

import re
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coherency_rs._base import checks
from coherency_rs._base.geometry import Box, box_slices
from coherency_rs._io.folders import is_folder, is_picture_file, list_files, masked_stem
from coherency_rs._io.pictures import (
    Mask,
    Picture,
    Pixels,
    StrPath,
    is_picture,
    path_of,
    read_mask,
    read_with_alpha,
    threshold,
)
from coherency_rs._masks.cutout import cut_out
from coherency_rs._masks.shapes import StatedSize, box_mask, polygon_mask
from coherency_rs.camera import Camera, as_camera
from coherency_rs.errors import FileError, InputError, memory_errors

if TYPE_CHECKING:
    from coherency_rs._core import _Marking

#: `az035`, `el-7.5`: not within a word, and not the start of a longer number such as a part's.
_VIEWPOINT = re.compile(r"(?<![^\W\d_])(az|el)(-?\d{1,3}(?:\.\d+)?)(?!\d)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class View:
    """One picture of an object. Files are read when the view is learned.

    Where several of alpha, `mask`, `box` and `polygon` mark the object, it is what they share.
    With none of them, or only a box, learning works out what in the picture or box is the object.
    """

    image: Picture
    #: Light or opaque on the object. Without one, alpha is the mask. All true keeps every pixel.
    mask: Picture | None = None
    #: Degrees around the object. Kept from 0 to 360.
    azimuth: float | None = None
    #: Degrees above the object's equator, from -90 to 90.
    elevation: float | None = None
    _: KW_ONLY
    #: (x0, y0, x1, y1): the object is within `image[y0:y1, x0:x1]`.
    box: Box | None = None
    #: Three or more (x, y) corners around the object.
    polygon: ArrayLike | None = None
    #: Tell the object from a plain background: that of the picture, or of `box`.
    cut_out: bool = False
    #: Find it also when it lies on its other face, where it looks mirrored.
    either_face: bool = False
    #: Find it also light on dark, or dark on light: as a photographic negative of the picture.
    either_polarity: bool = False
    #: The size of a pixel on a flat object that the picture faces squarely, as a scan does.
    mm_per_pixel: float | None = None
    #: The camera that shot it. Without `pose`, the object is flat and lies on the camera's plane.
    camera: Camera | None = None
    #: 4 x 4 `camera_from_object`, in millimetres, for a view of a solid.
    pose: ArrayLike | None = None

    def __post_init__(self) -> None:
        if self.azimuth is not None:
            object.__setattr__(self, "azimuth", checks.number(self.azimuth, "azimuth") % 360)
        if self.elevation is not None:
            elevation = checks.number(self.elevation, "elevation", -90, 90)
            object.__setattr__(self, "elevation", elevation)
        if self.box is not None:
            object.__setattr__(self, "box", checks.box(self.box, "box"))
        if self.polygon is not None:
            object.__setattr__(self, "polygon", checks.polygon(self.polygon, "polygon"))
        if self.mm_per_pixel is not None:
            size = checks.number(self.mm_per_pixel, "mm_per_pixel", 1e-6, 1e6)
            object.__setattr__(self, "mm_per_pixel", size)
        if self.pose is not None:
            object.__setattr__(self, "pose", checks.pose(self.pose, "pose"))
            if self.camera is None:
                raise InputError("a view with a pose needs the camera that shot it")
        if self.camera is not None:
            object.__setattr__(self, "camera", as_camera(self.camera, "camera"))
            if self.mm_per_pixel is not None:
                raise InputError("give a view either mm_per_pixel or a camera, not both")
            if self.pose is None and self.camera.plane is None:
                raise InputError("a view's camera needs a plane, unless the view has a pose")

    def label(self, otherwise: str = "view") -> str:
        """What errors call this view: its picture's path if it has one, and its box."""
        label = path_of(self.image) or otherwise
        return f"{label}, box ({', '.join(f'{e:g}' for e in self.box)})" if self.box else label

    @memory_errors()
    def read(self, label: str = "view") -> tuple[Pixels, Mask | None]:
        """The pixels, and the mask that the marks leave, unless it fills the picture.

        Errors name the picture's path, or else `label`.
        """
        pixels, alpha = read_with_alpha(self.image, label)
        mask, box, _ = self.marking(pixels, alpha, label)
        if box is not None:
            mask = box_mask(box, pixels.shape[:2])
        return pixels, None if mask is None or mask.all() else mask

    def marking(self, pixels: Pixels, alpha: NDArray[Any] | None, label: str) -> "_Marking":
        """What the marks say about a picture that has been read already."""
        label, shape = self.label(label), pixels.shape[:2]
        outside = f"covers none of the picture's {shape[1]} x {shape[0]} pixels"
        marks = {}
        if alpha is not None:
            marks["alpha is the mask, and it is empty: all is transparent"] = threshold(alpha)
        if self.mask is not None:
            given = _read_fitting_mask(self.mask, shape, label)
            marks["the mask is empty; it must be white on the object"] = given
        # A picture whose own alpha or mask leaves something out is cut out already.
        is_uncut = all(mark.all() for mark in marks.values())
        if is_uncut and self.polygon is None and not self.cut_out:
            rows, columns = box_slices(self.box or (0, 0, shape[1], shape[0]), shape)
            if rows.start == rows.stop or columns.start == columns.stop:
                raise InputError(f"{label}: the box {outside}")
            box = columns.start, rows.start, columns.stop, rows.stop
            return None, box, self.mask is None or isinstance(self.mask, StatedSize)
        if self.box is not None:
            marks[f"the box {outside}"] = box_mask(self.box, shape)
        if self.polygon is not None:
            marks[f"the polygon {outside}"] = polygon_mask(np.asarray(self.polygon), shape)
        mask = None
        for fault, mark in marks.items():
            if not mark.any():
                raise InputError(f"{label}: {fault}")
            mask = mark if mask is None else mask & mark
        if len(marks) > 1 and mask is not None and not mask.any():
            raise InputError(f"{label}: its alpha, mask, box and polygon have no pixel in common")
        if is_uncut and self.cut_out:
            mask = cut_out(pixels, mask, label)
        return mask, None, False


Views: TypeAlias = View | Picture | Iterable[View | Picture]


def as_views(views: Views, name: str) -> list[View]:
    """One view or picture, several, or a folder of them, as a list of views of `name`."""
    if (path := path_of(views)) and is_folder(path):
        return [view for found in read_folder(path).values() for view in found]
    several = isinstance(views, Iterable) and not is_picture(views) and not isinstance(views, bytes)
    given: list[View | Picture] = list(views) if several else [views]  # type: ignore[arg-type, list-item]
    if not given:
        raise InputError(f"{name!r}: no views given")
    return [view if isinstance(view, View) else View(view) for view in given]


def read_folder(source: StrPath) -> dict[str, list[View]]:
    """The views of each object in a folder, or of the one object that a picture file shows.

    A folder holds `<name>.png` or `<name>/<view>.png`, each with an optional `.mask.png`.
    """
    source = Path(source)
    if not source.exists():
        raise FileError(f"{source}: no such folder or picture")
    if not source.is_dir():
        masks = [path for path in source.parent.iterdir() if masked_stem(path) == source.stem]
        return {source.stem: [_view(source, next(filter(is_picture_file, masks), None))]}
    objects: dict[str, list[View]] = {}
    for picture, mask in _pair_with_masks(list_files(source, is_picture_file)):
        folders = picture.parts[len(source.parts) : -1]
        objects.setdefault(folders[0] if folders else picture.stem, []).append(_view(picture, mask))
    if not objects:
        raise InputError(f"{source}: no pictures; expected <name>.png or <name>/<view>.png")
    return objects


def is_only_a_viewpoint(name: str) -> bool:
    """Whether a name, such as `az090_el30`, says nothing but where the camera stood."""
    rest, viewpoints = _VIEWPOINT.subn("", name)
    return viewpoints > 0 and not rest.strip("_- ")


def _read_fitting_mask(source: Picture, shape: tuple[int, ...], label: str) -> Mask:
    mask = read_mask(source, f"the mask of {label}")
    if mask.shape != shape:
        turned = "; one is turned, perhaps by EXIF orientation" if mask.shape == shape[::-1] else ""
        raise InputError(
            f"{label}: its mask {path_of(source) or 'array'} is {mask.shape[1]} x {mask.shape[0]} "
            f"pixels, but the picture's size is {shape[1]} x {shape[0]}{turned}"
        )
    return mask


def _pair_with_masks(files: list[Path]) -> list[tuple[Path, Path | None]]:
    pictures = [path for path in files if masked_stem(path) is None]
    stems = {(path.parent, path.stem) for path in pictures}
    masks: dict[tuple[Path, str], Path] = {}
    for path in files:
        if (stem := masked_stem(path)) is None:
            continue
        if (path.parent, stem) not in stems:
            raise InputError(
                f"{path}: a mask with no picture; put {stem}.png (or another format) beside it, "
                "or remove it"
            )
        if (other := masks.setdefault((path.parent, stem), path)) != path:
            raise InputError(f"{path}: {other.name} is a mask of the same picture; remove one")
    return [(path, masks.get((path.parent, path.stem))) for path in pictures]


def _view(picture: Path, mask: Path | None) -> View:
    angles = {axis.lower(): float(value) for axis, value in _VIEWPOINT.findall(picture.stem)}
    elevation = angles.get("el")
    if elevation is not None and abs(elevation) > 90:  # A name such as EL500, then.
        elevation = None
    return View(picture, mask, angles.get("az"), elevation)

"""What a search returns."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from coherency_rs._base import checks
from coherency_rs._base.geometry import Box, Floats
from coherency_rs._io import exports
from coherency_rs._io.pictures import Picture, Pixels
from coherency_rs._metric.ideal import Chain
from coherency_rs._metric.rectifying import rectified
from coherency_rs.camera import Camera
from coherency_rs.errors import InputError, memory_errors

if TYPE_CHECKING:
    from coherency_rs._draw.detections import Mark

_Scalar = TypeVar("_Scalar", bound=np.generic)
_Selection: TypeAlias = slice | list[int] | list[bool] | NDArray[Any]

#: How many detections a `repr` lists.
_SHOWN = 20
#: Marks the fields that `to_dict` leaves out.
_NOT_PLAIN = {"plain": False}
#: The fields that other tools have no place for, and that exports put among their free data.
_ATTRIBUTES = (
    "angle",
    "scale",
    "flipped",
    "azimuth",
    "visible",
    "similarity",
    "symmetry",
    "residual",
    "pose",
    "on_plane",
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, slots=True)
class Detection:
    """One instance of an object. Places are scene pixels, with the first one's centre at (0, 0)."""

    name: str
    #: Which of the object's views fits best, counted in the order added.
    view: int = 0
    #: From 0 to 1, comparable between objects and scenes.
    score: float
    #: Where the centre of the view's box lies: its mask's, or the box or crop as given.
    x: float
    y: float
    #: Degrees counter-clockwise on the screen, from -180 to 180.
    angle: float
    #: Scene pixels per pixel of the view as it was given.
    scale: float
    #: Degrees, interpolated between views; None where the views carry none.
    azimuth: float | None = None
    elevation: float | None = None
    #: (3, 3), from pixels of the view as it was given to pixels of the scene.
    transform: Floats
    #: (4, 2): the top left, top right, bottom right and bottom left of that box.
    corners: Floats
    #: (n, 2): the outer contour of the mask, given or estimated.
    outline: Floats
    #: (x0, y0, x1, y1) around the whole object, hidden parts too.
    bbox: Box
    #: The share of the object that the scene confirms.
    visible: float = 1.0
    #: Other objects that this view could equally be.
    look_alikes: tuple[str, ...] = ()
    #: From 0 to 1: how nearly the instance is a copy of its view. A true copy has 0.9 or more.
    similarity: float = 1.0
    #: The RMS distance of the matched edges from the fitted ones, in scene pixels.
    residual: float = 0.0
    #: The number of rotations that leave the view as it is: 6 for a hexagon, and 0 for a disc.
    symmetry: int = 1
    #: Whether it lies on its other face. `transform` then mirrors, and `angle` is the turn of the
    #: view mirrored left to right.
    flipped: bool = False
    #: Each (n, 2): the contours of the mask's holes, largest first.
    holes: tuple[Floats, ...] = ()
    #: (4, 4) `camera_from_object`, in millimetres. None without a camera, or for an object of
    #: unknown size.
    pose: Floats | None = None
    #: (x, y, angle) of the object's origin and x axis in the frame of the camera's plane: in
    #: millimetres, and degrees from the plane's x toward its y. None without a plane.
    on_plane: tuple[float, float, float] | None = None
    #: The same for one instance in every frame that a tracker is given. None from `detect`.
    track_id: int | None = None
    #: The camera that the search was given.
    camera: Camera | None = field(default=None, metadata=_NOT_PLAIN)
    #: Takes the place of `transform` where the view or the scene was seen through a lens.
    _chain: Chain | None = field(default=None, metadata=_NOT_PLAIN)
    #: The width and height of the view as it was given.
    _view_size: tuple[int, int] | None = field(default=None, metadata=_NOT_PLAIN)

    @memory_errors()
    def rectify(self, image: Picture) -> NDArray[Any]:
        """The instance, warped from the picture that was searched into its view's frame.

        The array has the view's width and height, and the picture's channels and type.
        """
        if self._view_size is None:
            raise InputError("only a detection that a search gave knows its view's size")
        return rectified(image, self._chain or Chain(None, self.transform, None), self._view_size)

    def to_scene(self, points: ArrayLike) -> Floats:
        """(n, 2) pixels of the view as it was given to pixels of the scene, through any lens."""
        chain = self._chain or Chain(None, self.transform, None)
        return chain(checks.points(points, "points", 2))

    def to_plane(self, points: ArrayLike) -> Floats:
        """(n, 2) pixels of the view to millimetres on the camera's plane: a grip point."""
        if self.camera is None:
            raise InputError("to_plane needs a search with a camera that has a plane")
        return self.camera.to_plane(self.to_scene(points))

    def to_dict(self) -> dict[str, Any]:
        """Every field but `camera`, as the plain values that JSON holds. NaN becomes None."""
        names = (each.name for each in fields(self) if each.metadata != _NOT_PLAIN)
        return {name: _plain(getattr(self, name)) for name in names}

    def __eq__(self, other: object) -> bool:
        return self.to_dict() == other.to_dict() if isinstance(other, Detection) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.name, self.view, self.score, self.x, self.y))

    def __repr__(self) -> str:
        text = (
            f"Detection({self.name!r}, score={self.score:.2f}, x={self.x:.1f}, y={self.y:.1f}, "
            f"angle={self.angle:.1f}, scale={self.scale:.3g}"
        )
        if self.track_id is not None:
            text += f", track_id={self.track_id}"
        if self.flipped:
            text += ", flipped=True"
        if self.azimuth is not None:
            text += f", azimuth={self.azimuth:.1f}"
        if self.on_plane is not None:
            text += ", on_plane=({:.2f}, {:.2f}, {:.2f})".format(*self.on_plane)
        elif self.pose is not None:
            text += ", at ({:.1f}, {:.1f}, {:.1f}) mm".format(*self.pose[:3, 3])
        if self.look_alikes:
            text += f", look_alikes={self.look_alikes}"
        return text + ")"


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, float) and math.isnan(value):
        return None
    return list(map(_plain, value)) if isinstance(value, tuple) else value


def _detail(found: Detection) -> str:
    """What a drawing's label says after the name."""
    doubt, face = "?" if found.look_alikes else "", " flipped" if found.flipped else ""
    identity = "" if found.track_id is None else f" #{found.track_id}"
    return f"{doubt}{identity}{face} {found.score:.2f}"


class _Column(Generic[_Scalar]):
    """The field of this name of every detection, as one array. None becomes NaN."""

    def __init__(self, dtype: type[_Scalar], *shape: int) -> None:
        self._dtype, self._shape = dtype, shape

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, detections: "Detections | None", _: type) -> NDArray[_Scalar]:
        values = [getattr(found, self._name) for found in detections or ()]
        if self._shape:
            values = [np.full(self._shape, np.nan) if each is None else each for each in values]
        return np.array(values, self._dtype).reshape(len(values), *self._shape)


@dataclass(frozen=True, eq=False, repr=False)
class Detections(Sequence[Detection]):
    """The detections of one picture, best first.

    A field of `Detection` is a column here: `found.score` is an array, and a slice, an array of
    indices or a test selects, as in `found[found.score > 0.9]`.
    """

    items: tuple[Detection, ...] = ()
    _: KW_ONLY
    #: The picture's width and height.
    size: tuple[int, int] | None = None
    #: The picture's or the video's path, if it came from a file.
    source: str | None = None
    #: In a video, the frame's number from 0 and its time in seconds.
    frame: int | None = None
    time: float | None = None
    #: All of the model's objects, found or not. Exports number their classes in this order.
    categories: tuple[str, ...] = ()
    #: From a tracker: the frame's own pixels, which `draw` then needs not be given.
    picture: Pixels | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "items", tuple(self.items))
        if not self.categories:
            object.__setattr__(self, "categories", tuple(dict.fromkeys(d.name for d in self)))

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Detection]:
        return iter(self.items)

    @overload
    def __getitem__(self, index: int) -> Detection: ...
    @overload
    def __getitem__(self, index: _Selection) -> "Detections": ...
    def __getitem__(self, index: int | _Selection) -> "Detection | Detections":
        if isinstance(index, int | np.integer):
            return self.items[index]
        return replace(self, items=tuple(self.items[row] for row in np.arange(len(self))[index]))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Detections | list | tuple):
            return NotImplemented
        return self.items == tuple(other)

    name = _Column(np.str_)
    view = _Column(np.int64)
    score = _Column(np.float64)
    x = _Column(np.float64)
    y = _Column(np.float64)
    angle = _Column(np.float64)
    scale = _Column(np.float64)
    flipped = _Column(np.bool_)
    azimuth = _Column(np.float64)
    elevation = _Column(np.float64)
    visible = _Column(np.float64)
    similarity = _Column(np.float64)
    residual = _Column(np.float64)
    symmetry = _Column(np.int64)
    bbox = _Column(np.float64, 4)
    corners = _Column(np.float64, 4, 2)
    transform = _Column(np.float64, 3, 3)
    pose = _Column(np.float64, 4, 4)
    on_plane = _Column(np.float64, 3)

    @property
    def track_id(self) -> NDArray[np.int64] | None:
        """The identities that a tracker gave. None if any detection has none."""
        ids = [found.track_id for found in self]
        return None if None in ids else np.array(ids, np.int64)

    def counts(self) -> dict[str, int]:
        """How many there are of each of the model's objects, in its order and with the zeros."""
        return dict.fromkeys(self.categories, 0) | Counter(found.name for found in self)

    def to_dicts(self) -> list[dict[str, Any]]:
        """One plain dictionary each, ready for `json.dumps` or `pandas.DataFrame`."""
        return [found.to_dict() for found in self]

    def to_coco(
        self, image_id: int | str = 1, category_ids: Mapping[str, int] | None = None
    ) -> list[dict[str, Any]]:
        """COCO results, as `pycocotools.COCO.loadRes` takes them.

        Categories count from 1 in the model's order, unless `category_ids` maps names to others.
        """
        if category_ids is None:
            category_ids = exports.numbered_categories(self.categories)
        if missing := {found.name for found in self} - category_ids.keys():
            raise InputError(f"there is no COCO category for {min(missing)!r}")
        return [
            {
                "image_id": image_id,
                "category_id": category_ids[found.name],
                "score": found.score,
                **exports.coco_shape(box, found.outline, found.holes),
                "attributes": {
                    name: value
                    for name in (*_ATTRIBUTES, "track_id")
                    if (value := _plain(getattr(found, name))) is not None
                },
            }
            for found, box in zip(self, exports.clipped_boxes(self.bbox, self.size), strict=True)
        ]

    def to_supervision(self) -> Any:
        """A `supervision.Detections`, with oriented boxes and the poses in its `data`."""
        return exports.supervision_detections(
            exports.clipped_boxes(self.bbox, self.size),
            [self.categories.index(found.name) for found in self],
            {name: getattr(self, name) for name in ("score", "name", "corners", *_ATTRIBUTES)},
            self.track_id,
        )

    @memory_errors()
    def draw(self, image: Picture | None = None) -> Image.Image:
        """A copy of the picture with outlines and labels. One from a file need not be given."""
        from coherency_rs._draw.detections import draw_marks

        image = self.picture if image is None else image
        marks = [
            mark_of(found, _detail(found), found.track_id or self.categories.index(found.name))
            for found in self
        ]
        return draw_marks(picture_to_draw(self, image), marks)

    def __repr__(self) -> str:
        if not self:
            return "Detections([])"
        lines = [f"    {found!r}," for found in self.items[:_SHOWN]]
        if len(self) > _SHOWN:
            lines.append(f"    ... and {len(self) - _SHOWN} more")
        return "\n".join(["Detections([", *lines, "])"])


def picture_to_draw(found: Detections, image: Picture | None) -> Picture:
    """`image`, or else the file that was searched."""
    if image is not None:
        return image
    if found.source is None or found.frame is not None:
        raise InputError("pass the picture to draw on: it did not come from a picture file")
    return found.source


def mark_of(found: Detection, detail: str, number: int) -> "Mark":
    """What is drawn of a detection. `detail` follows its name, and `number` picks its colour."""
    from coherency_rs._draw.detections import Mark

    return Mark(
        name=found.name,
        detail=detail,
        number=number,
        centre=np.array([found.x, found.y]),
        top=found.corners[:2].mean(axis=0),
        contours=(found.outline, *found.holes),
        bbox=found.bbox,
        posed=(found.camera, found.pose) if found.camera and found.pose is not None else None,
    )

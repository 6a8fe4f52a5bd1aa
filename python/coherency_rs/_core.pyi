"""The Rust core. Long calls release the GIL and stop on Ctrl-C."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import NotRequired, TypeAlias, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from coherency_rs.errors import InternalError

#: C-contiguous and aligned, (H, W, 1|3|4), finite and not negative. A fourth channel is ignored.
_Pixels: TypeAlias = NDArray[np.uint8] | NDArray[np.uint16] | NDArray[np.float32]
#: A C-contiguous (H, W) mask, or else a box in whole pixels; and whether the core is to work out
#: what in that box is the object.
_Marking: TypeAlias = tuple[NDArray[np.bool_] | None, tuple[int, int, int, int] | None, bool]
#: RGBA pixels, and the 3 x 3 transform to them from the view as it was given.
_Portrait: TypeAlias = tuple[NDArray[np.uint8], NDArray[np.float64]]

@type_check_only
class _View(TypedDict):
    """A view to learn."""

    name: str | None  # of its object; None makes it a negative
    label: str  # for error messages
    pixels: _Pixels
    marking: _Marking
    viewpoint: tuple[float | None, float | None]  # azimuth and elevation
    placement: str | None  # the JSON of `model::Placement`
    either_face: bool
    either_polarity: bool

@type_check_only
class _Mesh(TypedDict):
    """Triangles in millimetres. All arrays are C-contiguous."""

    label: str  # names the mesh in errors
    vertices: NDArray[np.float64]  # (n, 3)
    faces: NDArray[np.uint32]  # (m, 3)
    colours: NDArray[np.uint8]  # (m, 3, 3): of each corner, times its texture; none if it is bare
    texture_numbers: NDArray[np.int32]  # (m,): places in `textures`, or -1; none without textures
    texture_places: NDArray[np.float32]  # (m, 3, 2), from the bottom left; as many as those
    textures: list[NDArray[np.uint8]]

class _ViewTable(TypedDict):
    """One row per view, in the order added, numbered over the whole model. Negatives have none."""

    object: NDArray[np.uint32]  # index into `Engine.names`
    size: NDArray[np.uint32]  # (n, 2): width and height of the picture as it was given
    box: NDArray[np.float64]  # (n, 4): outer edges x0, y0, x1, y1 of the box given, or the mask's
    solid: NDArray[np.bool_]  # whether its object has a shape in space
    masked: NDArray[np.bool_]  # whether the object has an outline of its own
    side: NDArray[np.float64]  # in its pixels: the size by which `is_same_place` measures
    viewpoint: NDArray[np.float64]  # (n, 2): azimuth and elevation, NaN where absent
    scales: NDArray[np.float64]  # (n, 3): least and greatest with windows, and the finest kept
    mm_per_pixel: NDArray[np.float64]  # of a flat view; NaN where unknown
    windows: NDArray[np.uint32]  # how many were learned
    either_face: NDArray[np.bool_]
    either_polarity: NDArray[np.bool_]

@type_check_only
class _Found(TypedDict):
    """One row per detection, best first."""

    view: NDArray[np.uint32]  # row of the view table
    flipped: NDArray[np.bool_]
    score: NDArray[np.float64]
    visible: NDArray[np.float64]
    similarity: NDArray[np.float64]
    symmetry: NDArray[np.uint32]
    residual: NDArray[np.float64]
    transform: NDArray[np.float64]  # (n, 3, 3), from the view as given to the scene
    pose: NDArray[np.float64]  # (n, 4, 4): camera_from_object, or NaN
    viewpoint: NDArray[np.float64]  # (n, 2): interpolated azimuth and elevation, or NaN
    track_id: NotRequired[NDArray[np.uint64]]  # from a tracker
    contours: list[list[NDArray[np.float64]]]  # a solid's outline and holes in the scene, or none
    look_alikes: list[list[int]]  # rows of other objects' views that fit as well
    #: With `trace`, what each stage kept, in order: its name, its columns' names and its rows.
    stages: list[tuple[str, list[str], NDArray[np.float32]]]

@type_check_only
class _Verdict(TypedDict):
    """Of one inspected part."""

    deviation: float
    defects: list[tuple[NDArray[np.float64], float, float]]  # outline, area and deviation
    heat: NDArray[np.float32]  # on the grid of its view's frame, with more columns than that
    width: int  # of that grid
    view_from_grid: NDArray[np.float64]  # (3, 3), to the view as it was learned
    nearest: tuple[int, int]  # the good part that it is most like, for `Inspector.good_part`
    cut: bool

@final
class Parameters:
    """The default search's tuned and fitted numbers, with the changes that a JSON object gives."""

    def __new__(cls, changes: str = "{}") -> Parameters: ...

@final
class Engine:
    """An immutable model. Changes return a new one that shares most of its memory."""

    def __new__(cls, options: str) -> Engine: ...
    @property
    def options(self) -> str: ...
    @property
    def names(self) -> list[str]: ...
    @property
    def negatives(self) -> int: ...
    def with_views(
        self, views: Sequence[_View], progress: Callable[[int], object] | None = None
    ) -> Engine:
        """Learn views, of new or known objects. `progress` gets the number done so far."""

    def carved(self, before: Engine) -> Engine:
        """With a solid for each object that `with_views` has given posed views since `before`."""

    def with_mesh(self, name: str, mesh: _Mesh) -> Engine:
        """With a new object, whose views are a few renderings of its mesh."""

    def without(self, views: Sequence[int]) -> Engine:
        """Forget some views. An object goes with its last one."""

    def without_negatives(self) -> Engine: ...
    def views(self, first: int = 0) -> _ViewTable:
        """The table's rows from `first` on."""

    def placement(self, view: int) -> str | None:
        """What ties a view to millimetres, as it was given."""

    def contours(self, view: int) -> list[NDArray[np.float64]]:
        """The mask's outline and then its holes, each (n, 2), in pixels of the view as given."""

    def portrait(self, view: int) -> _Portrait:
        """What is kept of a view."""

    def portraits(self, view: int) -> list[_Portrait]:
        """The portrait, and then that of each variant: mirrored, say, or light for dark."""

    def sketches(self) -> NDArray[np.float32]:
        """A row of `model/sketch.rs` for each view."""

    def difference(self, view: int, other: int, other_from_view: list[list[float]]) -> float:
        """How far two views differ: the share of the first that a full-contrast mark would take."""

    def neighbours(self, view: int) -> set[int]:
        """The object's nearest views to either side, in azimuth and in elevation."""

    def detect(
        self,
        image: _Pixels,
        query: str,
        parameters: Parameters,
        proposals: tuple[NDArray[np.uint32], NDArray[np.float64]] | None,
    ) -> _Found:
        """Search one picture.

        `query` is the JSON of the core's `search::Query`. `proposals` are view rows and (n, 3, 3)
        transforms from other cues: they are verified with the windows' own, or alone if no level
        is to be searched.
        """

    def save(self, path: str | PathLike[str]) -> None:
        """Write a safetensors file beside `path`, then move it into place."""

    @staticmethod
    def load(path: str | PathLike[str]) -> Engine: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def from_bytes(data: bytes) -> Engine: ...

@final
class Inspector:
    """Inspection with a model. `changes` is the JSON of changes to `inspect::Parameters`."""

    def __new__(cls, engine: Engine, changes: str = "{}") -> Inspector: ...
    def inspect(
        self,
        tolerance: float,
        image: _Pixels,
        query: str,
        parameters: Parameters,
        proposals: tuple[NDArray[np.uint32], NDArray[np.float64]] | None,
    ) -> tuple[_Found, list[_Verdict]]:
        """As `Engine.detect`, with faulty parts too, and a verdict for each."""

    def teach(
        self,
        image: _Pixels,
        query: str,
        parameters: Parameters,
        proposals: tuple[NDArray[np.uint32], NDArray[np.float64]] | None,
    ) -> tuple[_Found, Engine, list[tuple[int, int]], int]:
        """A picture's whole parts, the model with those as good samples, the standard and number
        of each new sample, and how many parts the border cuts.
        """

    def without_samples(self, views: Sequence[int]) -> Engine: ...
    def counts(self) -> list[int]:
        """How many good samples each view has."""

    def outliers(self, row: int) -> list[bool]:
        """For a standard's reference and then each sample: whether it is far from the others."""

    def good_part(self, row: int, number: int) -> NDArray[np.uint8]:
        """A standard's reference, which is number 0, or a sample: in RGB, on its frame's grid."""

@final
class Tracker:
    """The instances of one video. `changes` is the JSON of changes to `track::Parameters`."""

    def __new__(cls, engine: Engine, changes: str) -> Tracker: ...
    @property
    def ids(self) -> list[int]:
        """Of the instances that are in sight, or may come back."""

    def update(
        self,
        elapsed: float,
        image: _Pixels,
        query: str,
        parameters: Parameters,
        proposals: tuple[NDArray[np.uint32], NDArray[np.float64]] | None,
    ) -> _Found:
        """As `Engine.detect`, for a frame that comes `elapsed` frames after the last."""

@final
class Silhouette:
    """What the region cue learns of a view: its (H, W) mask, and its red, green and blue."""

    def __new__(cls, mask: NDArray[np.bool_], colour: tuple[int, int, int]) -> Silhouette: ...

def project(camera: str, points: NDArray[np.float64]) -> NDArray[np.float64]:
    """The pixels of C-contiguous (n, 3) points. `camera` is the JSON of `geometry::Camera`."""

def unproject(camera: str, pixels: NDArray[np.float64]) -> NDArray[np.float64]:
    """The points with z = 1 that show at C-contiguous (n, 2) pixels."""

def resample(
    image: _Pixels,
    camera: str,
    rays: list[list[float]],
    size: tuple[int, int],
    through: str | None = None,
) -> _Pixels:
    """A picture of this width and height, whose pixels `rays` takes to their rays in the camera.

    If it is seen `through` another camera, `rays` starts from their rays in that one.
    """

def render(
    mesh: _Mesh, matrix: list[list[float]], pose: list[list[float]], size: tuple[int, int]
) -> NDArray[np.float32]:
    """(height, width, 7): each pixel's unshaded RGB, its normal, and its depth; 0 off the mesh."""

def is_plain(portrait: NDArray[np.uint8]) -> bool:
    """Whether an RGBA portrait is nearly all of one colour."""

def white(image: _Pixels) -> float:
    """The value that counts as white. A sensor's lone hot pixels may lie above it."""

def is_same_place(
    first: tuple[float, float, float], second: tuple[float, float, float], loosely: bool
) -> bool:
    """Whether two things, each an x, a y and a size, may be one instance."""

def propose_regions(
    image: _Pixels,
    silhouettes: Sequence[Silhouette],
    sizes: tuple[float, float],
    angles: tuple[float, float],
) -> list[tuple[int, complex, complex, float]]:
    """A silhouette's index, the turn and shift that lay it on a region, and the fit; best first."""

def shape_contexts(
    points: NDArray[np.complex64],
    normals: NDArray[np.complex64],
    around: NDArray[np.complex64],
    radius: float,
) -> NDArray[np.float32]:
    """(n, 60): for each point, a log-polar histogram of the points `around` it."""

def nearest_chi_squared(
    queries: NDArray[np.float32], pool: NDArray[np.float32]
) -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
    """For each shape context: the nearest of the pool, and the distance, which is 1 if none is."""

class PanicException(SystemError, InternalError):
    """A panic in a binding itself."""

def set_threads(count: int | None) -> None: ...
def threads() -> int: ...
def simd_level() -> str:
    """The instruction set in use. `COHERENCY_SIMD` (sse2, sse4.2, avx2) caps it."""

def patches(image: _Pixels, cell: int) -> NDArray[np.float32]:
    """For fitting the basis, a row per window: x, y, and 37 samples of each of three channels."""

def describe_windows(
    options: str, image: _Pixels, mask: NDArray[np.bool_] | None = None, size: int | None = None
) -> list[tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.int16]]]:
    """For each channel of the thesis preset: its windows' places, orientations and descriptors.

    They are those of a scene or, with `size`, those of a view that is learned at that size.
    """

def fit_bases(options: str, images: Sequence[_Pixels]) -> list[NDArray[np.float32]]:
    """For each channel of the thesis preset: the mean of the windows, then their components."""

@final
class DescriptorTree:
    """The thesis preset's kd-tree, over rows that are numbered in the order given."""

    def __new__(cls, points: NDArray[np.int16]) -> DescriptorTree: ...
    def inserted(self, points: NDArray[np.int16]) -> DescriptorTree: ...
    def nearest(
        self, queries: NDArray[np.int16], neighbours: int, epsilon: float
    ) -> NDArray[np.int64]:
        """Each query's neighbours, nearest first; -1 where the tree has too few."""

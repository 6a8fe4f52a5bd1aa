"""Reading mesh files with trimesh, into the arrays that the core takes."""

import io
import re
import warnings
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coherency_rs._base.extras import require
from coherency_rs.errors import CoherencyError, FileError, InputError, file_errors

if TYPE_CHECKING:
    from coherency_rs._core import _Mesh

MESH_SUFFIXES = frozenset({".stl", ".obj", ".ply", ".gltf", ".glb"})
#: The file's size is checked before it is read, and the number of triangles after that.
MAX_BYTES, MAX_TRIANGLES = 256 * 2**20, 5_000_000
#: The core renders an object at under 200 pixels, so a larger texture would only alias.
_TEXTURE_SIDE = 512
#: glTF's unit is the metre. A mesh that would then span more than this was written in millimetres.
_MAX_METRES = 10
#: Levels within which the channels of a grey lie.
_GREY = 8


@dataclass(frozen=True)
class _Part:
    vertices: NDArray[np.float64]
    faces: NDArray[np.int64]
    #: Red, green and blue: of each face's corners, of each face, or of the whole part.
    colours: NDArray[np.uint8] | None = None
    #: A picture, and each vertex's place in it.
    texture: tuple[Image.Image, NDArray[np.float64]] | None = None


def is_mesh_file(path: str | Path) -> bool:
    return Path(path).suffix.lower() in MESH_SUFFIXES


def read_mesh(path: Path, mm_per_unit: float | None, colours: bool) -> "_Mesh":
    """All the triangles of a file, in millimetres."""
    with file_errors(path, "read the mesh"):
        size = path.stat().st_size
    if size > MAX_BYTES:
        raise InputError(
            f"{path}: the file has {size / 2**20:,.0f} MB, and the limit for a mesh is "
            f"{MAX_BYTES // 2**20} MB; simplify it, or save it in a binary format"
        )
    if size == 0:
        raise InputError(f"{path}: the mesh is empty: the file has no bytes")
    require("trimesh", "mesh", "reading a mesh")
    try:
        with warnings.catch_warnings(action="ignore"):
            parts = list(_parts(path, colours))
        mesh = _joined(str(path), parts)
    except (CoherencyError, MemoryError):
        raise
    except Exception as error:  # trimesh's parsers raise whatever a damaged file leads them to.
        raise FileError(
            f"{path}: the mesh is damaged, or not a {path.suffix} file ({error})"
        ) from error
    mesh["vertices"] *= mm_per_unit or _unit(path, mesh["vertices"])
    return mesh


def _unit(path: Path, vertices: NDArray[np.float64]) -> float:
    if path.suffix.lower() not in (".gltf", ".glb"):
        return 1.0
    span = np.ptp(vertices, axis=0).max()
    if not span > _MAX_METRES:
        return 1000.0
    warnings.warn(
        f"{path}: glTF is in metres, but this mesh spans {span:g} units, so they are taken for "
        "millimetres; give mm_per_unit to say which",
        stacklevel=1,
    )
    return 1.0


def _parts(path: Path, colours: bool) -> Iterator[_Part]:
    import trimesh

    faults: list[str] = []

    class Resolver(trimesh.resolvers.FilePathResolver):
        """trimesh passes over a material or a texture that it cannot read. This takes note."""

        def get(self, name: str) -> bytes:
            try:
                data = bytes(super().get(name.replace("\\", "/"))).removeprefix(BOM_UTF8)
                if Path(name).suffix.lower() in Image.registered_extensions():
                    Image.open(io.BytesIO(data)).verify()
            except (OSError, ValueError, SyntaxError):
                faults.append(name)
                raise
            return data

    def check_files() -> None:
        if faults:
            raise FileError(
                f"{path}: it needs {faults[0]!r}, which is missing from its folder or damaged. "
                "Put it there, or learn only the shape with Mesh(path, colours=False)"
            )

    kind, resolver = path.suffix.lower()[1:], Resolver(str(path))
    with file_errors(path, "read the mesh"):
        content = path.read_bytes().removeprefix(BOM_UTF8)
    if kind == "obj":  # trimesh passes over a line that is indented, or that has tabs.
        content = re.sub(rb"\n +", b"\n", content.replace(b"\t", b" "))
    data = io.BytesIO(content)
    try:
        scene = trimesh.load_scene(data, kind, resolver, process=False, skip_materials=not colours)
    finally:
        check_files()
    count = 0
    for node in scene.graph.nodes_geometry:
        transform, name = scene.graph[node]
        geometry = scene.geometry[name]
        if isinstance(geometry, trimesh.Trimesh) and len(geometry.faces):
            if (count := count + len(geometry.faces)) > MAX_TRIANGLES:
                raise InputError(
                    f"{path}: the mesh has over {MAX_TRIANGLES:,} triangles, which is the "
                    "limit; simplify it"
                )
            _check_complete(path, geometry)
            faces = np.asarray(geometry.faces)
            vertices = np.asarray(geometry.vertices) @ transform[:3, :3].T + transform[:3, 3]
            if faces.min() < 0 or faces.max() >= len(vertices):
                raise FileError(
                    f"{path}: the mesh is damaged: a triangle names a vertex that is not there"
                )
            yield _Part(vertices, faces, *(_paint(geometry.visual, faces) if colours else ()))


def _check_complete(path: Path, geometry: Any) -> None:
    """trimesh reads as much as there is of a text PLY file that is cut short."""
    declared = geometry.metadata.get("_ply_raw", {}).get("face", {}).get("length", 0)
    if len(geometry.faces) < declared:
        raise FileError(
            f"{path}: the mesh is damaged: it has {len(geometry.faces):,} of its {declared:,} faces"
        )


def _paint(visual: Any, faces: NDArray[np.int64]) -> tuple[Any, ...]:
    """The colours and the texture of a part."""
    if visual.kind == "vertex":
        return (np.asarray(visual.vertex_colors)[:, :3][faces],)
    if visual.kind == "face":
        return (np.asarray(visual.face_colors)[:, None, :3],)
    if visual.kind != "texture":
        return ()
    material = visual.material
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    if image is not None and visual.uv is not None and min(image.size) > 2:
        return None, (image, np.asarray(visual.uv))
    if (own := visual.vertex_attributes.get("color")) is not None:
        from trimesh.visual.color import to_rgba

        return (to_rgba(own)[:, :3][faces],)
    if (linear := getattr(material, "baseColorFactor", None)) is not None:
        return ((255 * (np.asarray(linear[:3]) / 255) ** (1 / 2.2)).round().astype(np.uint8),)
    return (np.asarray(material.main_color)[:3],)


def _joined(label: str, parts: list[_Part]) -> "_Mesh":
    if not parts:
        raise InputError(f"{label}: the mesh is empty or damaged: it has no triangles")
    starts = np.cumsum([0] + [len(part.vertices) for part in parts])
    ends = np.cumsum([len(part.faces) for part in parts])
    textured = any(part.texture for part in parts)
    colours = np.empty((ends[-1], 3, 3), np.uint8)
    numbers = np.full(ends[-1] * textured, -1, np.int32)
    places = np.zeros((len(numbers), 3, 2), np.float32)
    images: dict[int, tuple[int, NDArray[np.uint8]]] = {}
    for part, end in zip(parts, ends, strict=True):
        own = slice(end - len(part.faces), end)
        colours[own] = part.colours if part.colours is not None else 255 if part.texture else 170
        if part.texture:
            image, uv = part.texture
            if id(image) not in images:
                images[id(image)] = len(images), _texture(image)
            numbers[own], places[own] = images[id(image)][0], uv[part.faces, :2]
    # One plain grey is what programs give a mesh that has no colour.
    is_bare = not textured and colours.max() - colours.min() <= _GREY
    faces = [part.faces + start for part, start in zip(parts, starts, strict=False)]
    return {
        "label": label.encode(errors="backslashreplace").decode(),
        "vertices": np.ascontiguousarray(np.concatenate([part.vertices for part in parts])),
        "faces": np.concatenate(faces).astype(np.uint32, order="C"),
        "colours": colours[:0] if is_bare else colours,
        "texture_numbers": numbers,
        "texture_places": places,
        "textures": [pixels for _, pixels in images.values()],
    }


def _texture(image: Image.Image) -> NDArray[np.uint8]:
    image.draft("RGB", (_TEXTURE_SIDE, _TEXTURE_SIDE))
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image.convert("RGB")
    image.thumbnail((_TEXTURE_SIDE, _TEXTURE_SIDE), Image.Resampling.BOX)
    return np.asarray(image)

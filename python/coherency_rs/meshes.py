"""A mesh is the shape of an object, as CAD or a scanner gives it."""

import os
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from coherency_rs._base import checks
from coherency_rs._io.meshes import is_mesh_file, read_mesh
from coherency_rs._io.pictures import StrPath
from coherency_rs.errors import InputError

if TYPE_CHECKING:
    from coherency_rs._core import _Mesh


@dataclass(frozen=True)
class Mesh:
    """An STL, OBJ, PLY or glTF file. Learning reads it, which needs the `mesh` extra."""

    path: StrPath
    #: The length of the file's unit. By default 1000 for glTF, which is in metres, and else 1.
    mm_per_unit: float | None = None
    _: KW_ONLY
    #: Whether the file's colours are the object's. If not, it is sought in any one colour.
    colours: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise InputError(f"Mesh takes a file's path, not {type(self.path).__name__}")
        if not is_mesh_file(Path(self.path)):
            raise InputError(f"{self.path}: a mesh must be an .stl, .obj, .ply, .gltf or .glb file")
        if self.mm_per_unit is not None:
            unit = checks.number(self.mm_per_unit, "mm_per_unit", 1e-6, 1e6)
            object.__setattr__(self, "mm_per_unit", unit)

    def read(self) -> "_Mesh":
        """Its triangles and their colours, as the core takes them."""
        return read_mesh(Path(self.path), self.mm_per_unit, bool(self.colours))


def as_mesh(given: object) -> Mesh | None:
    """A `Mesh`, or the path of one, alone or as the only item of a list. Otherwise None."""
    items = given if isinstance(given, list | tuple) else [given]
    for item in items:
        if isinstance(item, Mesh) or (
            isinstance(item, str | os.PathLike) and is_mesh_file(Path(item))
        ):
            mesh = item if isinstance(item, Mesh) else Mesh(item)
            if len(items) > 1:
                raise InputError(f"{mesh.path}: a mesh is a whole object, and must come alone")
            return mesh
    return None

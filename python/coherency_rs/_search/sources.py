"""The objects in a file or a folder, whether it holds pictures, meshes, or posed views."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias
from urllib.parse import quote

from coherency_rs import _bop as bop
from coherency_rs._io.folders import is_folder, is_picture_file, list_files
from coherency_rs._io.meshes import is_mesh_file
from coherency_rs._io.pictures import StrPath
from coherency_rs.errors import InputError, file_errors
from coherency_rs.meshes import Mesh
from coherency_rs.views import View, read_folder

Sources: TypeAlias = dict[str, list[View] | Mesh]

#: An instance of a BOP scene is a view of its object if this much of it is in sight.
_MIN_VISIBLE = 0.9
#: A PLY file names its texture within so many bytes.
_PLY_HEADER = 4096


def read_sources(source: StrPath) -> Sources:
    """As `read_folder`, and also a mesh, a folder of meshes, or posed views in BOP's layout."""
    source = Path(source)
    if not is_folder(source):
        return {source.stem: Mesh(source)} if is_mesh_file(source) else dict(read_folder(source))
    if scenes := bop.scene_folders(source, "train"):
        return _posed_views(source, scenes)
    meshes = list_files(source, is_mesh_file)
    if not meshes or not _pictures_are_textures(source):
        return dict(read_folder(source))
    objects: Sources = {}
    for path in meshes:
        folders = path.parts[len(source.parts) : -1]
        name = folders[0] if folders else path.stem
        if isinstance(other := objects.get(name), Mesh):
            raise InputError(
                f"{path}: {other.path} is a mesh of {name!r} too; name the files to learn"
            )
        objects[name] = Mesh(path)
    return objects


def _pictures_are_textures(folder: Path) -> bool:
    """Whether a mesh or a material names each of a folder's pictures, if it has any."""
    pictures = {path.name for path in list_files(folder, is_picture_file)}
    if not pictures:
        return True
    named = b"\n".join(_texts(folder))
    return all(
        name.encode(errors="replace") in named or quote(name, errors="replace").encode() in named
        for name in pictures
    )


def _texts(folder: Path) -> Iterator[bytes]:
    for path in list_files(
        folder, lambda path: bool(re.fullmatch(r"(?i)\.(mtl|gltf|ply)", path.suffix))
    ):
        with file_errors(path, "read the mesh"), path.open("rb") as file:
            yield file.read(_PLY_HEADER if path.suffix.lower() == ".ply" else -1)


def _posed_views(source: Path, scenes: list[Path]) -> Sources:
    views: dict[str, list[View]] = {}
    for frame in (frame for scene in scenes for frame in bop.read_frames(scene)):
        for index, instance in enumerate(frame.instances):
            if instance.visible >= _MIN_VISIBLE:
                view = View(
                    frame.picture,
                    bop.mask_of(frame, index),
                    camera=frame.camera,
                    pose=instance.pose,
                )
                views.setdefault(bop.object_name(instance.object), []).append(view)
    if not views:
        raise InputError(
            f"{source}: its {bop.TRUTH} has no instance that is {_MIN_VISIBLE:.0%} in sight"
        )
    return dict(sorted(views.items()))

"""`coherency learn`: pictures of objects to a model file."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated

import click

from coherency_rs._coco.reading import read_coco
from coherency_rs._io.folders import is_picture_file, masked_stem
from coherency_rs._io.video import is_video_file
from coherency_rs._search.sources import Sources, read_sources
from coherency_rs.camera import Camera
from coherency_rs.cli import kinds
from coherency_rs.cli.common import ThreadsOption, learn_with_progress, view_files
from coherency_rs.cli.good import good_files, learn_good
from coherency_rs.cli.locking import locked
from coherency_rs.cli.outputs import ForceOption, Outputs, require_folder_of
from coherency_rs.cli.parameters import Argument, Option
from coherency_rs.cli.terminal import counted, note, progress_bar
from coherency_rs.config import Config
from coherency_rs.errors import FileError, InputError
from coherency_rs.meshes import Mesh
from coherency_rs.model import Model
from coherency_rs.views import View
from coherency_rs.walk_round import read_walk_round


def learn(
    sources: Annotated[
        list[Path] | None,
        Argument(
            "SOURCES",
            help="Folders of NAME.png or NAME/VIEW.png, pictures, meshes, videos or COCO files.",
        ),
    ] = None,
    *,
    output: Annotated[
        Path, Option("--output", "-o", help="The model file to write.", metavar="MODEL")
    ],
    add: Annotated[
        bool, Option("--add", help="Add to the model that is in the output file.")
    ] = False,
    name: Annotated[
        str | None,
        Option(help="Learn all of the pictures as views of this one object.", metavar="NAME"),
    ] = None,
    box: Annotated[
        tuple[float, float, float, float] | None,
        Option(metavar="X0 Y0 X1 Y1", help="Where the object is in the picture or first frame."),
    ] = None,
    polygon: Annotated[
        str | None, Option(metavar="'X,Y X,Y X,Y...'", help="Corners around the object.")
    ] = None,
    cut_out: Annotated[
        bool, Option("--cut-out", help="Tell each object from its plain background.")
    ] = False,
    either_face: Annotated[
        bool, Option("--either-face", help="Find each also on its other face, mirrored.")
    ] = False,
    either_polarity: Annotated[
        bool, Option("--either-polarity", help="Find each also with light and dark swapped.")
    ] = False,
    mm_per_pixel: Annotated[
        float | None,
        Option(metavar="MM", help="The size of a pixel, in scans of flat objects."),
    ] = None,
    camera: Annotated[
        Path | None,
        Option(metavar="FILE", help="The camera that shot the objects lying on its plane."),
    ] = None,
    mm_per_unit: Annotated[
        float | None, Option(metavar="MM", help="The unit of meshes; 1000 for metres.")
    ] = None,
    bare: Annotated[
        bool, Option("--bare", help="Learn only the shapes of meshes, not their colours.")
    ] = False,
    negatives: Annotated[
        list[Path] | None,
        Option(metavar="SOURCE", help="Things never to report as a known object. May be repeated."),
    ] = None,
    good: Annotated[
        list[Path] | None,
        Option(
            metavar="FOLDER",
            help="Pictures of good parts, for `inspect`. With several objects, it has a folder "
            "with each one's name. May be repeated.",
        ),
    ] = None,
    images: Annotated[
        Path | None,
        Option(help="The folder that a COCO file's names start from.", metavar="FOLDER"),
    ] = None,
    config: Annotated[Path | None, Option(help="A TOML file of options.", metavar="FILE")] = None,
    force: ForceOption = False,
    threads: ThreadsOption = None,
) -> None:
    """Learn objects from pictures or meshes, and write a model file."""
    if not sources and not (add and (negatives or good)):
        raise click.BadParameter("name the pictures to learn", param_hint="SOURCES")
    sources, negatives = sources or [], negatives or []
    if (
        output.is_dir()
        or is_picture_file(output)
        or is_video_file(output)
        or output.suffix.lower() in (".json", ".toml")
    ):
        if [source.suffix for source in sources] == [kinds.MODEL_SUFFIX]:
            raise InputError(f"-o names the model; try: coherency learn {output} -o {sources[0]}")
        raise FileError(f"{output}: not a name for a model file; try shop{kinds.MODEL_SUFFIX}")
    require_folder_of(output, "save the model")
    if add and config:
        raise InputError("--add keeps the model's own options, so it takes no --config")
    options = Config.from_toml(config) if config else None
    corners = None if polygon is None else _corners(polygon)

    lens = Camera.load(camera) if camera else None

    def marked(view: View) -> View:
        return replace(
            view,
            box=box or view.box,
            polygon=corners,
            cut_out=cut_out,
            either_face=either_face,
            either_polarity=either_polarity,
            mm_per_pixel=mm_per_pixel,
            camera=lens or view.camera,
        )

    objects: Sources = {}
    for own_name, view in _read(sources, images, marked):
        views = objects.setdefault(key := own_name if name is None else name, [])
        if isinstance(views, Mesh) or (views and isinstance(view, Mesh)):
            raise InputError(f"{key!r}: a mesh is a whole object, and must come alone")
        if isinstance(view, Mesh):
            objects[key] = Mesh(view.path, mm_per_unit, colours=not bare)
        else:
            views.append(view)
    unwanted = [_as_negative(view) for _, view in _read(negatives, images, marked)]
    read = chain(
        sources, negatives, [config, camera], view_files(objects), view_files({"": unwanted})
    )
    samples = good_files(good or [])
    read = chain(read, *samples.values())
    Outputs(read, force).claim(output, kinds.CONTINUED if add else kinds.MODEL)
    with locked(output):
        model = Model.load(output) if add else Model(options)
        start = time.perf_counter()
        learn_with_progress(model, objects)
        if unwanted:
            with progress_bar("Learning negatives", len(unwanted)) as progress:
                model.add_negatives(unwanted, progress=progress)
        owners = [name] if name else list(objects) or model.names
        good_parts = learn_good(model, samples, owners) if samples else 0
        model.save(output)
    note(
        f"Learned {counted(len(objects), 'object')} from "
        f"{_counted_sources(objects)}"
        + (f" and {counted(len(unwanted), 'negative')}" if unwanted else "")
        + (f" and {counted(good_parts, 'good sample')}" if samples else "")
        + f" in {time.perf_counter() - start:.1f} s"
        + f": {output} ({output.stat().st_size / 1e6:.1f} MB)"
    )


def _counted_sources(objects: Sources) -> str:
    pictured = [views for views in objects.values() if not isinstance(views, Mesh)]
    meshes = len(objects) - len(pictured)
    parts = [counted(sum(map(len, pictured)), "view")] if pictured or not meshes else []
    return " and ".join(parts + [f"{meshes:,} mesh{'es' * (meshes > 1)}"] * bool(meshes))


def _as_negative(view: View | Mesh) -> View:
    if isinstance(view, Mesh):
        raise InputError(f"{view.path}: negatives are pictures; learn a mesh as an object")
    return view


def _read(
    sources: list[Path], images: Path | None, marked: Callable[[View], View]
) -> Iterator[tuple[str, View | Mesh]]:
    """Each mesh of the sources, and each view as it is `marked`, after its object's name."""
    for source in _without_paired_masks(sources):
        if is_video_file(source) and not source.is_dir():
            first = marked(View(source))
            if first.camera or first.mm_per_pixel:
                raise InputError(f"{source}: a video takes neither --camera nor --mm-per-pixel")
            unmarked = replace(first, box=None, polygon=None, cut_out=False)
            for view in read_walk_round(
                source, box=first.box, polygon=first.polygon, cut_out=first.cut_out
            ):
                yield source.stem, replace(unmarked, image=view.image, mask=view.mask)
            continue
        is_coco = source.suffix.lower() == ".json" and not source.is_dir()
        for name, views in (read_coco(source, images) if is_coco else read_sources(source)).items():
            yield from (
                (name, view)
                for view in ([views] if isinstance(views, Mesh) else map(marked, views))
            )


def _without_paired_masks(sources: list[Path]) -> list[Path]:
    """`*.png` names the masks too. They come with their pictures."""
    pictures = {(source.parent, source.stem) for source in sources}
    return [source for source in sources if (source.parent, masked_stem(source)) not in pictures]


def _corners(text: str) -> list[tuple[float, float]]:
    try:
        numbers = [float(word) for word in text.replace(",", " ").split()]
        return list(zip(numbers[::2], numbers[1::2], strict=True))
    except ValueError:
        raise InputError(f"--polygon takes corners as 'x,y x,y x,y', not {text!r}") from None

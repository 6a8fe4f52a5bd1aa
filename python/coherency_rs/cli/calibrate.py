"""`coherency calibrate`: pictures of a board to a camera's file."""

import math
import warnings
from pathlib import Path
from typing import Annotated

import click
from PIL import Image

from coherency_rs import calibration
from coherency_rs._io.folders import is_picture_file
from coherency_rs.calibration import BoardPicture, Calibration
from coherency_rs.camera import Camera
from coherency_rs.cli import kinds
from coherency_rs.cli.common import ThreadsOption
from coherency_rs.cli.inputs import Inputs, names_a_picture, names_a_video
from coherency_rs.cli.outputs import ForceOption, Kind, Outputs, require_folder_of
from coherency_rs.cli.parameters import Argument, Option
from coherency_rs.cli.terminal import counted, note, print_table, progress_bar
from coherency_rs.errors import FileError, InputError


def calibrate(
    pictures: Annotated[
        list[Path] | None, Argument("PICTURES", help="Pictures of the board, or folders of them.")
    ] = None,
    *,
    board: Annotated[tuple[int, int], Option(metavar="N N", help="Inner corners along each side.")],
    square: Annotated[float, Option(metavar="MM", help="The side of a square.")],
    output: Annotated[
        Path,
        Option("--output", "-o", help="The camera's file: .yaml, .xml or .json.", metavar="FILE"),
    ],
    plane: Annotated[
        Path | None, Option(metavar="PICTURE", help="The board lying on the work plane.")
    ] = None,
    lift: Annotated[
        float,
        Option(metavar="MM", help="How far the parts' tops lie above that board's face."),
    ] = 0,
    marker: Annotated[
        float | None, Option(metavar="MM", help="For ChArUco: the side of a marker.")
    ] = None,
    dictionary: Annotated[
        str | None, Option(metavar="NAME", help="For ChArUco: its markers, such as 5X5_100.")
    ] = None,
    coefficients: Annotated[
        int | None, Option(metavar="N", help="Of the lens: 4, 5, 8, 12 or 14. Usually 5.")
    ] = None,
    camera: Annotated[
        Path | None,
        Option(metavar="FILE", help="Keep this lens, and measure only the plane."),
    ] = None,
    ros: Annotated[bool, Option("--ros", help="Write ROS's file, not OpenCV's.")] = False,
    draw: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            help="Draw the corners, the plane's axes and the coverage here. A picture's name gets "
            "only the axes, or without a plane the coverage.",
        ),
    ] = None,
    force: ForceOption = False,
    threads: ThreadsOption = None,
) -> None:
    """Measure a camera and its work plane, from pictures of a chessboard or a ChArUco board."""
    if not pictures and not camera:
        raise click.BadParameter("name the pictures of the board", param_hint="PICTURES")
    if is_picture_file(output) or output.suffix == kinds.MODEL_SUFFIX:
        raise FileError(f"{output}: not a name for a camera's file; try camera.yaml")
    require_folder_of(output, "save the camera")
    if draw is not None and names_a_video(draw):
        raise InputError(f"{draw}: the boards make no video; give --draw a folder or a picture")
    folder = None if draw is None or names_a_picture(draw) else draw
    inputs = Inputs([*(pictures or []), *filter(None, [plane])] or [Path(str(camera))], folder)
    if inputs.errors:
        raise inputs.errors[0]
    files = [file for file in inputs.files if file != draw or not kinds.DRAWING.matches(file)]
    outputs = Outputs([*files, camera], force)
    outputs.claim(output, Kind("a camera as `calibrate` writes it", _is_our_camera))
    overview = draw if folder is None else _free_name(folder, {inputs.drawing(f) for f in files})
    for path in filter(None, [overview, *(map(inputs.drawing, files) if folder else [])]):
        outputs.claim(path, kinds.DRAWING)
    # The table says what the warnings would.
    with progress_bar("Finding boards", len(files)) as progress, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = calibration.calibrate(
            files,
            board,
            square,
            plane,
            marker=marker,
            dictionary=dictionary,
            lift=lift,
            coefficients=coefficients,
            camera=camera,
            progress=progress,
        )
    result.save(output, ros=ros)
    _report(result, inputs)
    note(f"Wrote {output}")
    if overview is not None:
        _draw(result, overview, inputs if folder else None)
        note(f"Drew {draw}")


def _is_our_camera(path: Path) -> bool:
    """A file from another program holds more than ours, and may not be easy to make again."""
    try:
        camera, text = Camera.load(path), path.read_text(encoding="utf-8", errors="replace")
        return text == camera.text(path.suffix) or text == camera.text(ros=True)
    except InputError:
        return False


def _free_name(folder: Path, taken: set[Path]) -> Path:
    path = folder / "coverage.png"
    while str(path).casefold() in {str(each).casefold() for each in taken}:
        path = path.with_stem(f"{path.stem}_")
    return path


def _report(result: Calibration, inputs: Inputs) -> None:
    def row(each: BoardPicture) -> list[object]:
        remarks = ["the plane"] * (each is result.plane_picture)
        remarks += [f"left out: {each.fault}"] * (each.fault is not None)
        error = "" if math.isnan(each.error) else f"{each.error:.3f}"
        return [inputs.short_name(each.name), "; ".join(remarks), len(each.corners) or "", error]

    print_table(["picture", "", "corners", "error"], list(map(row, result.pictures)), left=2)
    used = sum(each.fault is None for each in result.pictures)
    print(f"\nRMS reprojection error: {result.error:.3f} pixels, over {counted(used, 'picture')}")
    (fx, _, cx), (_, fy, cy), _ = result.matrix
    is_fitted = not math.isnan(result.focal_error)
    doubt = f", give or take {result.focal_error:.1f}" * is_fitted
    print(f"focal length: {fx:.1f} x {fy:.1f} pixels{doubt}; centre: ({cx:.1f}, {cy:.1f})")
    print("distortion:", ", ".join(f"{value:.4g}" for value in result.distortion))
    if (plane := result.plane) is not None:
        slant = math.degrees(math.acos(min(abs(plane[2, 2]), 1)))
        print(
            f"plane: {plane[:3, 2] @ plane[:3, 3]:.1f} mm away, at a slant of {slant:.1f} degrees"
        )
    if is_fitted and (missed := result.uncovered):
        print(f"not covered: {', '.join(missed)}; the lens is only guessed there, so add pictures")


def _draw(result: Calibration, overview: Path, inputs: Inputs | None) -> None:
    """With `inputs`, each picture gets a drawing, and the overview is the coverage."""
    from coherency_rs._draw.boards import draw_corners
    from coherency_rs.drawing import save_picture

    def drawing(each: BoardPicture) -> Image.Image:
        corners = draw_corners(each.name, each.corners, each.fault is None)
        return result.draw(corners) if each is result.plane_picture else corners

    if inputs is not None:
        for each in (each for each in result.pictures if len(each.corners)):
            save_picture(drawing(each), inputs.drawing(each.name), signed=True)
    plane = None if inputs else result.plane_picture
    save_picture(drawing(plane) if plane else result.draw(), overview, signed=True)

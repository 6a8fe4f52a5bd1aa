"""`coherency synth`: make scenes with exact truth from views of objects."""

from enum import StrEnum
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated

from PIL import Image

from coherency_rs._io.pictures import read_pixels, to_rgb8
from coherency_rs._io.video_writing import check_writable, writing_video
from coherency_rs.cli.common import model_files, picture_files
from coherency_rs.cli.outputs import ForceOption, Kind, Outputs
from coherency_rs.cli.parameters import Argument, Option
from coherency_rs.cli.terminal import counted, note, progress_bar
from coherency_rs.errors import InputError


class Layout(StrEnum):
    SCATTER = "scatter"
    TURNTABLE = "turntable"
    PACKED = "packed"


_pose = partial(Option, section="Pose")
_light = partial(Option, section="Light and occlusion")
_camera = partial(Option, section="Camera")
_video = partial(Option, section="Video")
_Range = tuple[float, float]
_VIDEO = "video.mp4"
#: Published scores rest on a set of scenes, so not even an earlier set is replaced unasked.
_SCENES = Kind("free for new scenes", lambda _: False)


def synth(
    objects: Annotated[
        Path, Argument("OBJECTS", help="A folder or picture of objects, with masks.")
    ],
    output: Annotated[
        Path,
        Option("--output", "-o", help="The folder for scenes/ and truth.json.", metavar="FOLDER"),
    ],
    backgrounds: Annotated[
        Path | None,
        Option(help="A photograph or a folder of them; else drawn clutter.", metavar="FOLDER"),
    ] = None,
    scenes: Annotated[
        int | None, Option(help="How many: 10, or one per object if a scene shows only one.")
    ] = None,
    count: Annotated[
        int | None, Option(help="Instances a scene: 12, or 5 in a video. 0 leaves none.")
    ] = None,
    layout: Annotated[
        Layout, Option(help="Different objects, one object's views, or touching copies.")
    ] = Layout.SCATTER,
    canvas: Annotated[tuple[int, int], Option(metavar="W H", help="A scene's size in pixels.")] = (
        640,
        480,
    ),
    tile: Annotated[
        tuple[int, int], Option(metavar="W H", help="The crops that make a background.")
    ] = (320, 240),
    seed: Annotated[int, Option(help="The same seed gives the same scenes.")] = 0,
    size: Annotated[
        _Range, _pose(help="A view's longer side, in scene pixels.", metavar="MIN MAX")
    ] = (56, 112),
    own_size: Annotated[
        bool, _pose("--own-size", help="Keep each view's size, in place of --size.")
    ] = False,
    angle: Annotated[_Range, _pose(help="Degrees, counter-clockwise.", metavar="MIN MAX")] = (
        -180,
        180,
    ),
    turn: Annotated[float, _pose(help="Degrees added from each instance to the next.")] = 0,
    tilt: Annotated[
        _Range, _pose(help="Degrees of perspective, as if flat.", metavar="MIN MAX")
    ] = (0, 0),
    contrast: Annotated[_Range, _light(help="A gain on each object.", metavar="MIN MAX")] = (1, 1),
    tint: Annotated[float, _light(help="Each channel's gain varies by this share.")] = 0,
    spotlight: Annotated[float, _light(help="A gain at each object's centre.")] = 1,
    hidden: Annotated[float, _light(help="Cover 0.25, 0.5 or 0.75 with noise.")] = 0,
    hidden_share: Annotated[float, _light(help="The share of instances to cover.")] = 1,
    blur: Annotated[float, _camera(help="A Gaussian's deviation, in pixels.")] = 0,
    noise: Annotated[float, _camera(help="Its deviation, as a fraction of white.")] = 0,
    jpeg: Annotated[int | None, _camera(help="Compress at this quality, 1 to 100.")] = None,
    grey: Annotated[bool, _camera("--grey", help="Drop the colour.")] = False,
    video: Annotated[
        int | None, _video(help="Make this many frames of one video.", metavar="FRAMES")
    ] = None,
    speed: Annotated[_Range, _video(help="Pixels a frame.", metavar="MIN MAX")] = (2, 6),
    spin: Annotated[_Range, _video(help="Degrees a frame.", metavar="MIN MAX")] = (-1, 1),
    views: Annotated[
        _Range, _video(help="Views a frame by which a solid turns.", metavar="MIN MAX")
    ] = (0, 0),
    twins: Annotated[int, _video(help="Instances that come in equal pairs, and cross.")] = 0,
    post: Annotated[int, _video(help="The width of a post in front, in pixels.")] = 0,
    blurred: Annotated[int, _video(help="Frames of each 100 that are out of focus.")] = 0,
    pan: Annotated[int, _video(help="Pixels a frame by which the background moves.")] = 0,
    force: ForceOption = False,
) -> None:
    """Paste objects into scenes or a video, and write their exact truth as COCO."""
    from coherency_rs import suite
    from coherency_rs.suite.coco import scene_set_files
    from coherency_rs.suite.synth import DEFAULT_TRACKS

    recipe = suite.Recipe(
        width=canvas[0],
        height=canvas[1],
        layout=layout.value,
        count=(suite.Recipe.count if video is None else DEFAULT_TRACKS) if count is None else count,
        size=None if own_size else size,
        angle=angle,
        turn=turn,
        tilt=tilt,
        contrast=contrast,
        tint=tint,
        spotlight=spotlight,
        hidden=hidden,
        hidden_share=hidden_share,
        tile=tile,
        camera=suite.Camera(blur=blur, grey=grey, noise=noise, jpeg=jpeg),
    )
    motion = suite.Motion(
        speed=speed, spin=spin, views=views, twins=twins, post=post, blurred=blurred, pan=pan
    )
    outputs = Outputs(chain(model_files(objects), picture_files(backgrounds)), force)
    if video is None:
        if motion != suite.Motion():
            raise InputError("the options of a video need --video FRAMES")
        made = suite.synthesize(objects, backgrounds, recipe, scenes=scenes, seed=seed)
    else:
        if scenes is not None or layout != Layout.SCATTER:
            raise InputError("--video makes one video, and takes neither --scenes nor --layout")
        made = suite.synthesize_video(objects, backgrounds, recipe, motion, frames=video, seed=seed)
        check_writable(output / _VIDEO)
        outputs.claim(output / _VIDEO, _SCENES)
    for path in scene_set_files(output) if force else []:
        outputs.claim(path, _SCENES)
    with progress_bar("Drawing", len(made)) as progress:
        truth = suite.write_scenes(made, output, progress, replace=force)
    if video is not None:
        with writing_video(output / _VIDEO) as write:
            for scene in suite.read_scenes(truth):
                write(Image.fromarray(to_rgb8(read_pixels(scene.image))), None)
    written = counted(len(made), "scene") + (f", {output / _VIDEO}" if video else "")
    note(f"Wrote {written} and {truth}")

"""`coherency info`: what a model holds."""

import json
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from coherency_rs import _core
from coherency_rs._base.geometry import Floats
from coherency_rs._search.inspecting import good_counts
from coherency_rs._search.snapshot import Snapshot
from coherency_rs._search.view_graph import ViewGraph
from coherency_rs.cli import kinds
from coherency_rs.cli.common import ModelArgument, ThreadsOption, model_files, open_model
from coherency_rs.cli.outputs import ForceOption, Outputs
from coherency_rs.cli.parameters import Option
from coherency_rs.cli.terminal import counted, note, print_table, progress_bar


def info(
    model: ModelArgument,
    draw: Annotated[
        Path | None, Option(metavar="PICTURE", help="Draw what was learned to this file.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Write JSON, not a table.")] = False,
    look_alikes: Annotated[
        bool,
        Option(
            "--look-alikes/--no-look-alikes",
            help="Compare each view with the other objects, to list shared ones.",
        ),
    ] = True,
    force: ForceOption = False,
    threads: ThreadsOption = None,
) -> None:
    """Show a model's objects, its options, and which objects look alike."""
    if draw is not None:
        draw = draw if draw.suffix and not draw.is_dir() else draw / "learned.png"
        Outputs(model_files(model), force).claim(draw, kinds.DRAWING)
    snapshot = open_model(model).snapshot
    good = good_counts(snapshot)
    objects: list[dict[str, Any]] = [
        _describe(snapshot, name) | {"good": good[name]} for name in snapshot.names
    ]
    if look_alikes:
        with progress_bar("Comparing views", len(snapshot.view_numbers)) as progress:
            shared = ViewGraph(snapshot).look_alikes(progress)
        objects = [each | {"look_alikes": shared.get(each["name"], {})} for each in objects]
    if as_json:
        config, negatives = json.loads(snapshot.config.to_json()), snapshot.engine.negatives
        print(json.dumps({"config": config, "objects": objects, "negatives": negatives}))
    else:
        _print_summary(snapshot, objects)
        _print_look_alikes(snapshot, objects)
    if draw is not None:
        from coherency_rs.cli.view_sheet import draw_learned
        from coherency_rs.drawing import save_picture

        save_picture(draw_learned(snapshot), draw, signed=True)
        note(f"Drew {draw}")


def _describe(snapshot: Snapshot, name: str) -> dict[str, Any]:
    rows = snapshot.rows(name)
    boxes, azimuths = snapshot.views["box"][rows], snapshot.views["viewpoint"][rows, 0]
    sizes = (boxes[:, 2:] - boxes[:, :2]) * snapshot.views["mm_per_pixel"][rows, None]
    sizes = sizes[~np.isnan(sizes[:, 0])]
    return {
        "name": name,
        "views": len(rows),
        "size": (boxes[:, 2:] - boxes[:, :2]).max(axis=0).round().astype(int).tolist(),
        "size_mm": sizes.max(axis=0).round(2).tolist() if len(sizes) else None,
        "windows": int(snapshot.views["windows"][rows].sum()),
        "azimuths": np.unique(azimuths[~np.isnan(azimuths)]).tolist(),
        "either_face": bool(snapshot.views["either_face"][rows].any()),
        "either_polarity": bool(snapshot.views["either_polarity"][rows].any()),
    }


def _print_summary(snapshot: Snapshot, objects: list[dict[str, Any]]) -> None:
    held = [counted(len(objects), "object"), counted(len(snapshot.view_numbers), "view")]
    if snapshot.engine.negatives:
        held.append(counted(snapshot.engine.negatives, "negative"))
    if good := sum(each["good"] for each in objects):
        held.append(counted(good, "good sample"))
    print(", ".join(held))
    print("options:", ", ".join(snapshot.config.to_toml().splitlines()))
    print(f"this machine: {counted(_core.threads(), 'thread')}, {_core.simd_level()}\n")
    print_table(
        ["name", "views", "size", "windows", "widest gap", ""],
        [
            [
                each["name"],
                each["views"],
                "{} x {}".format(*each["size"])
                + (" ({:g} x {:g} mm)".format(*each["size_mm"]) if each["size_mm"] else ""),
                f"{each['windows']:,}",
                _widest_gap(each["azimuths"]),
                ", ".join(f"either {way}" for way in ("face", "polarity") if each[f"either_{way}"]),
            ]
            for each in objects
        ],
    )


def _print_look_alikes(snapshot: Snapshot, objects: list[dict[str, Any]]) -> None:
    def telling(name: str, shared: list[int]) -> str:
        azimuths = snapshot.views["viewpoint"][snapshot.rows(name), 0]
        return _runs(azimuths, shared) or "none"

    rows = [
        [each["name"], other, telling(each["name"], views), f"{len(views)} of {each['views']}"]
        for each in objects
        for other, views in each.get("look_alikes", {}).items()
    ]
    if rows:
        print()
        print_table(["name", "look-alike", "azimuths that differ", "views shared"], rows, left=3)


def _runs(azimuths: Floats, left_out: list[int]) -> str:
    """`0-40, 350`: the runs of neighbouring views that have an azimuth and are not left out."""
    views = [view for view in np.argsort(azimuths).tolist() if not np.isnan(azimuths[view])]
    runs = (list(run) for out, run in groupby(views, left_out.__contains__) if not out)
    ends = (dict.fromkeys(f"{azimuths[view]:g}" for view in (run[0], run[-1])) for run in runs)
    return ", ".join("-".join(pair) for pair in ends)


def _widest_gap(azimuths: list[float]) -> str:
    """The longest turn of the object that no view shows."""
    return f"{np.diff(azimuths, append=azimuths[0] + 360).max():g} deg" if azimuths else ""

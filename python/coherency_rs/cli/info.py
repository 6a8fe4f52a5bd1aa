"""`coherency info`: what a model holds."""

import json
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from coherency_rs import _core
from coherency_rs.cli.common import ModelArgument, ThreadsOption, open_model
from coherency_rs.cli.terminal import counted, note, print_table
from coherency_rs.errors import InputError
from coherency_rs.snapshot import Snapshot


def info(
    model: ModelArgument,
    draw: Annotated[
        Path | None, typer.Option(metavar="PICTURE", help="Draw what was learned to this file.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Write JSON, not a table.")] = False,
    threads: ThreadsOption = None,
) -> None:
    """Show a model's objects and options."""
    snapshot = open_model(model).snapshot
    objects = [_describe(snapshot, name) for name in snapshot.names]
    if as_json:
        print(json.dumps({"config": json.loads(snapshot.config.to_json()), "objects": objects}))
    else:
        _print_summary(snapshot, objects)
    if draw is not None:
        from coherency_rs.drawing import draw_learned, save_picture

        path = draw if draw.suffix and not draw.is_dir() else draw / "learned.png"
        if path.resolve() == model.resolve():
            raise InputError(f"--draw would overwrite {model}; name another file")
        save_picture(draw_learned(snapshot), path)
        note(f"Drew {path}")


def _describe(snapshot: Snapshot, name: str) -> dict[str, Any]:
    rows = snapshot.rows(name)
    boxes, azimuths = snapshot.views["box"][rows], snapshot.views["viewpoint"][rows, 0]
    return {
        "name": name,
        "views": len(rows),
        "size": (boxes[:, 2:] - boxes[:, :2]).max(axis=0).round().astype(int).tolist(),
        "windows": int(snapshot.views["windows"][rows].sum()),
        "azimuths": np.unique(azimuths[~np.isnan(azimuths)]).tolist(),
    }


def _print_summary(snapshot: Snapshot, objects: list[dict[str, Any]]) -> None:
    print(f"{counted(len(objects), 'object')}, {counted(len(snapshot.view_numbers), 'view')}")
    print("options:", ", ".join(snapshot.config.to_toml().splitlines()))
    print(f"this machine: {counted(_core.threads(), 'thread')}, {_core.simd_level()}\n")
    print_table(
        ["name", "views", "size", "windows", "widest gap"],
        [
            [
                each["name"],
                each["views"],
                "{} x {}".format(*each["size"]),
                f"{each['windows']:,}",
                _widest_gap(each["azimuths"]),
            ]
            for each in objects
        ],
    )


def _widest_gap(azimuths: list[float]) -> str:
    """The longest turn of the object that no view shows."""
    return f"{np.diff(azimuths, append=azimuths[0] + 360).max():g} deg" if azimuths else ""

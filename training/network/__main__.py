"""Train the small networks, and record what each was made from.

Afterwards rebuild the core, and fit the classifiers that read them: `python -m training`.
"""

import argparse
import hashlib
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import TypeVar

import cv2
import numpy as np
import torch
from safetensors.numpy import save

from training import data, record
from training.network import (
    artwork,
    boxes,
    crops,
    fit,
    foreground,
    render,
    scenery,
    solids,
    subjects,
)
from training.network.backbone import SOURCE, Backbone
from training.network.layers import tensors
from training.network.model import made_up_crops, twin_cases
from training.split import FITTED_SCANS

T = TypeVar("T")
#: Each network's steps of training.
STEPS = {"parts": 6000, "foreground": 3000}
#: Families and boxes are drawn, and kept on disk, in shards of these sizes: 2.6 GB in all.
_FAMILIES, _FAMILY_SHARDS, _BOXES, _BOX_SHARDS = 1000, 8, 8000, 3
#: The families that give the principal components of textures.
_SAMPLE = 40


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m training.network", description=__doc__)
    add = parser.add_argument
    add("network", choices=STEPS)
    add("--seed", type=int, default=0)
    add("--steps", type=int)
    add("--output", type=Path, default=record.SHIPPED, metavar="FOLDER")
    options = parser.parse_args()
    options.steps = options.steps or STEPS[options.network]
    return options


def _shard(
    module: ModuleType, draw: Callable[[int, tuple[int, int]], T], size: int, seed: tuple[int, int]
) -> T:
    version = data.code_version(artwork, render, scenery, solids, subjects, module)
    return data.cached((version, size, seed), partial(draw, size, seed))


def write(
    network: torch.nn.Module,
    pictures: Iterable[artwork.Floats],
    more: Mapping[str, object],
    options: argparse.Namespace,
) -> None:
    """The weights, and beside them their inputs."""
    pixels, weights = hashlib.sha256(), save(tensors(network))
    for each in pictures:
        pixels.update(np.ascontiguousarray(each).data)
    made_from = {
        "sha256": hashlib.sha256(weights).hexdigest()[:16],
        **{name: getattr(options, name) for name in ("seed", "steps")},
        "backbone": SOURCE,
        "scans": FITTED_SCANS,
        "crops_sha256": pixels.hexdigest()[:16],
        **record.environment(),
        "drawn_with": {"opencv": cv2.__version__, "trimesh": metadata.version("trimesh")},
        **more,
    }
    (options.output / f"{options.network}.safetensors").write_bytes(weights)
    record.write(options.output / f"{options.network}.json", made_from, indent=1)


def main() -> None:
    options = arguments()
    # One thread draws the batches and another trains, so sums have the same order in every run.
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    # Both networks read one backbone, so it is the same whatever their seeds.
    sample = _shard(crops, crops.families, _SAMPLE, (0, 0)).pixels
    backbone = Backbone(torch.from_numpy(sample).flatten(0, 1) / 255)
    options.output.mkdir(parents=True, exist_ok=True)
    (options.output / "backbone.safetensors").write_bytes(save(tensors(backbone)))
    training = options.steps, options.seed, partial(print, flush=True)
    made_up = backbone(made_up_crops())
    if options.network == "parts":
        seeds = [(options.seed, number) for number in range(_FAMILY_SHARDS)]
        families = [_shard(crops, crops.families, _FAMILIES, seed) for seed in seeds]
        parts = fit.fit(backbone, families, *training)
        answers = twin_cases(parts, made_up)
        write(parts, (shard.pixels for shard in families), {"answers": answers}, options)
    else:
        seeds = [(options.seed, number) for number in range(_BOX_SHARDS)]
        shots = [_shard(boxes, boxes.boxes, _BOXES, seed) for seed in seeds]
        network = foreground.fit(backbone, shots, *training)
        answers = [round(odds, 4) for odds in network(made_up)[0].diagonal()[::3].tolist()]
        write(network, (pixels for pixels, _ in shots), {"answers": answers}, options)


if __name__ == "__main__":
    main()

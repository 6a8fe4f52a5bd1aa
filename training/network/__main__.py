"""Train the network of the second look, and record what it was made from.

Afterwards rebuild the core, and fit the classifier that reads it: `python -m training looked`.
"""

import argparse
import hashlib
from functools import partial
from importlib import metadata
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.numpy import save_file

from training import data, record
from training.network import artwork, crops, render, solids
from training.network.fit import fit
from training.network.model import Network, twin_cases

WEIGHTS, RECORD = "network.safetensors", "network.json"
#: Families are drawn, and kept on disk, so many at a time.
_SHARD = 1000


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m training.network", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0)
    add("--shards", type=int, default=7, help=f"of {_SHARD} pairs of objects, and 270 MB, each")
    add("--steps", type=int, default=7000)
    add("--threads", type=int, default=1, help="more are faster, but sum in another order")
    add("--output", type=Path, default=record.SHIPPED, metavar="FOLDER")
    return parser.parse_args()


def write(network: Network, shards: list[crops.Families], options: argparse.Namespace) -> None:
    """The weights, and beside them their inputs."""
    pixels = hashlib.sha256()
    for shard in shards:
        pixels.update(np.ascontiguousarray(shard.pixels).data)
    options.output.mkdir(parents=True, exist_ok=True)
    save_file(network.tensors(), options.output / WEIGHTS)
    made_from = {
        "sha256": hashlib.sha256((options.output / WEIGHTS).read_bytes()).hexdigest()[:16],
        **{name: getattr(options, name) for name in ("seed", "shards", "steps", "threads")},
        "scans": solids.SCANS,
        "crops_sha256": pixels.hexdigest()[:16],
        **record.environment(),
        "drawn_with": {"opencv": cv2.__version__, "trimesh": metadata.version("trimesh")},
        "answers": twin_cases(network),
    }
    record.write(options.output / RECORD, made_from, indent=1)


def main() -> None:
    options = arguments()
    cv2.setNumThreads(options.threads)
    torch.set_num_threads(options.threads)
    torch.set_flush_denormal(True)
    version = data.code_version(artwork, crops, render, solids)
    seeds = [(options.seed, shard) for shard in range(options.shards)]
    shards = [data.cached((version, seed), partial(crops.families, _SHARD, seed)) for seed in seeds]
    write(fit(shards, options.steps, options.seed, partial(print, flush=True)), shards, options)


if __name__ == "__main__":
    main()

"""Compute the natural bases that the core embeds (sections 3.3.2 and 5.5).

    python -m reference.natural_bases PHOTOGRAPHS/

A tensor `<diameter>/<channel>/<encoding>` holds the mean, then the components, one a row.
"""

import argparse
import itertools
import math
from functools import cache
from pathlib import Path

import numpy as np
from coherency_rs import Config, _core
from coherency_rs.config import MAX_DIMENSIONS, NATURAL_DIAMETERS
from PIL import Image
from safetensors.numpy import load_file, save_file

from reference import windows

PATH = Path(__file__).parents[1] / "rust/src/thesis/descriptor/natural_bases.safetensors"
SPACES = ("rgb", "opponent")
ENCODINGS = ("pca", "gradient-pca", "gloh")
#: About this many windows go into each basis.
WINDOWS = 200_000
#: The tensors hold 16-bit whole numbers, in these parts of 1.
UNIT = 8192


@cache
def natural_basis(diameter: int, channel: str, encoding: str, dimensions: int) -> windows.Basis:
    rows = load_file(PATH)[f"{diameter}/{channel}/{encoding}"] / UNIT
    return windows.Basis(rows[0], rows[1 : 1 + dimensions])


def compute(photographs: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Fit each basis to the windows on a grid over the photographs.

    The core does the fitting, as it does for `basis="objects"`; `windows.fit_basis` is its twin.
    """
    spacing = math.isqrt(sum(photograph[..., 0].size for photograph in photographs) // WINDOWS)
    tensors = {}
    for diameter, space, encoding in itertools.product(NATURAL_DIAMETERS, SPACES, ENCODINGS):
        config = Config.thesis(
            window_diameter=diameter,
            channels=space,
            encoding=encoding,
            dimensions=MAX_DIMENSIONS,
            learn_spacing=min(max(spacing, 1), 16),
        )
        channels = windows.split_channels(photographs[0], space, encoding)
        bases = _core.fit_bases(config.to_json(), photographs)
        for channel, rows in zip(channels, bases, strict=True):
            tensors[f"{diameter}/{channel.name}/{encoding}"] = np.rint(UNIT * rows).astype(np.int16)
    return tensors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photographs", type=Path, help="a folder of JPEG files")
    paths = sorted(parser.parse_args().photographs.glob("*.jpg"))
    if not paths:
        parser.error("the folder holds no .jpg file")
    save_file(compute([np.asarray(Image.open(path).convert("RGB")) for path in paths]), PATH)


if __name__ == "__main__":
    main()

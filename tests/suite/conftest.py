import numpy as np
import pytest
from coherency_rs.suite.backgrounds import clutter
from PIL import Image


@pytest.fixture(scope="session")
def objects_folder(tmp_path_factory):
    """Three flat, textured objects."""
    folder = tmp_path_factory.mktemp("objects")
    for seed, name in enumerate(["a", "b", "thé"]):
        picture = clutter((96, 80), np.random.default_rng(seed))
        Image.fromarray(picture).save(folder / f"{name}.png")
    return folder

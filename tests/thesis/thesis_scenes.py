"""Textured objects, scenes with known poses, and what the thesis preset's tests share."""

import numpy as np
from coherency_rs import View
from coherency_rs._base.geometry import project, translation
from coherency_rs.suite import planar
from coherency_rs.suite.backgrounds import clutter
from coherency_rs.suite.render import Camera, Cutout, Placement, render
from hypothesis import HealthCheck, Phase, settings
from PIL import Image


def seeded(examples):
    """Without shrinking, which takes minutes with the pure-Python version."""
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=[HealthCheck.too_slow],
    )


def texture(width, height, seed, grain=9):
    """Smooth colour noise, with blobs about `grain` pixels wide."""
    coarse = (height // grain + 2, width // grain + 2, 3)
    noise = np.random.default_rng(seed).integers(30, 226, coarse, np.uint8)
    return np.asarray(Image.fromarray(noise).resize((width, height), Image.Resampling.BICUBIC))


def oval(width, height):
    y, x = np.indices((height, width))
    return np.hypot((x + 0.5) / width - 0.5, (y + 0.5) / height - 0.5) < 0.5


THINGS = {
    "a": View(texture(120, 100, 1), oval(120, 100)),
    "b": View(texture(90, 120, 2)),
    "c": View(texture(120, 120, 3), oval(120, 120)),
}


def stage(*poses, size=(210, 130), things=THINGS):
    """Paste (name, x, y, angle, scale) on clutter."""
    rng, placements = np.random.default_rng(0), []
    for name, x, y, angle, scale in poses:
        view = Cutout.of(things[name])
        centred = translation(*-np.asarray(planar.centre(view.size)))
        placements.append(
            Placement(name, view, translation(x, y) @ planar.turn(angle, scale) @ centred)
        )
    return render("scene", clutter(size, rng), placements, Camera(), rng)


def assert_finds(found, instances, pixels=7):
    """The best detections are the instances, with each corner of a view within `pixels`.

    Parks's sizes are 12% apart, and his method does not align: corners are a few pixels off.
    """
    best = sorted(found[: len(instances)], key=lambda each: each.name)
    instances = sorted(instances, key=lambda each: each.name)
    assert [each.name for each in best] == [each.name for each in instances], found
    for detection, instance in zip(best, instances, strict=True):
        frame = planar.frame(instance.view_size)
        errors = project(detection.transform, frame) - project(instance.transform, frame)
        assert np.hypot(*errors.T).max() < pixels, found


def summary(found):
    return [(each.name, each.view, each.score, each.x, each.y, each.angle) for each in found]

"""A narrowed search answers as the full one would, and equals are told apart where they can be."""

import coherency_rs as co
import numpy as np
import pytest
from staging import stage

Y, X = np.indices((120, 120)) - 59.5


def flat(colour, mask):
    return np.dstack([np.broadcast_to(colour, (*mask.shape, 3)), 255 * mask]).astype(np.uint8)


def learned(things):
    model = co.Model()
    model.add_many(things)
    return model


@pytest.mark.parametrize(("angle", "count"), [(5, 1), (185, 1), (95, 0)])
def test_the_end_of_a_turned_bar_is_not_a_half_hidden_bar(angle, count):
    bar = flat((230, 200, 40), np.ones((40, 160), bool))
    bar[8:32, 8:32, :3] = bar[8:32, -32:-8, :3] = 30
    scene = stage(("bar", 200, 150, angle, 1), things={"bar": bar})
    assert len(learned({"bar": bar}).detect(scene.image, angle=(-15, 15))) == count


@pytest.mark.parametrize("angle", range(-150, 180, 60))
def test_a_ring_fits_any_range_of_angles(angle):
    things = {"ring": flat((220, 40, 40), (np.hypot(X, Y) < 58) & (np.hypot(X, Y) > 30))}
    scene = stage(("ring", 200, 150, 0, 0.9), things=things)
    (found,) = learned(things).detect(scene.image, angle=(angle - 5, angle + 5))
    assert (found.x, found.y) == pytest.approx((200, 150), abs=1)
    assert found.angle == pytest.approx(angle, abs=6)


def test_black_and_white_twins_are_told_by_lightness():
    ell = (X < -20) | (Y > 30)
    things = {"black": flat(15, ell), "white": flat(240, ell)}
    scene = np.full((200, 400, 3), 128, np.uint8)
    scene[40:160, 40:160][ell], scene[40:160, 240:360][ell] = 20, 220
    found = learned(things).detect(scene)
    assert {(d.name, round(d.x - 0.5), d.look_alikes) for d in found} == {
        ("black", 99, ()),
        ("white", 299, ()),
    }

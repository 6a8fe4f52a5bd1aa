"""Exact answers: a clear copy is found at its pose, and what the picture contradicts is not."""

import io

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._base.geometry import project, translation
from coherency_rs._core import Parameters
from coherency_rs.suite import planar
from coherency_rs.suite.backgrounds import clutter
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter
from staging import THINGS, stage

from benches.variants import variant
from training.tracing import with_parameters

#: Parts are drawn this many times as large, and then shrunk.
FINE = 4
PAPER, INK = (235, 235, 230), (40, 45, 60)


def drawn(size, draw, paper=PAPER):
    """A large picture of a part, which `draw(pen, width, height)` makes."""
    master = Image.new("RGB", (FINE * size[0], FINE * size[1]), paper)
    draw(ImageDraw.Draw(master), *master.size)
    return master


def view_of(master):
    return np.asarray(master.reduce(FINE))


def pose_of(master, x, y, angle=0, scale=1):
    """From the pixels of `view_of(master)` to the scene."""
    centre = planar.centre(master.reduce(FINE).size)
    return translation(x, y) @ planar.turn(angle, scale) @ translation(*np.negative(centre))


def shot(size, *placed, paper=PAPER):
    """Each of `placed` is a master and the arguments of `pose_of`."""
    scene = Image.new("RGB", size, paper)
    for master, x, y, *rest in placed:
        reach = int(max(master.size) / FINE * (rest[1] if len(rest) > 1 else 1))
        left, top = int(x) - reach, int(y) - reach
        # Pillow puts the first pixel's centre at (0.5, 0.5).
        fine = np.diag([FINE, FINE, 1]) @ translation(0.5, 0.5)
        matrix = fine @ np.linalg.inv(fine @ pose_of(master, x - left, y - top, *rest))
        patch = master.convert("RGBA").transform(
            (2 * FINE * reach,) * 2,
            Image.Transform.AFFINE,
            matrix[:2].ravel().tolist(),
            Image.Resampling.BILINEAR,
        )
        patch = patch.reduce(FINE)
        scene.paste(patch, (left, top), patch)
    return np.asarray(scene)


def learned(**masters):
    model = co.Model()
    model.add_many({name: view_of(master) for name, master in masters.items()})
    return model


def wheel(teeth, marks=(), side=100):
    """A gear, or with no teeth a disc, with a small hole at each of these angles."""

    def draw(pen, width, _):
        turns = np.linspace(0, 2 * np.pi, 1440)
        radii = width * (0.39 + 0.05 * np.tanh(4 * np.cos(teeth * turns)))
        rim = radii * np.exp(1j * turns) + (1 + 1j) * (width - 1) / 2
        pen.polygon([(at.real, at.imag) for at in rim], INK)
        for mark in marks:
            at = 0.2 * width * np.exp(1j * np.radians(mark)) + (1 + 1j) * (width - 1) / 2
            pen.circle((at.real, at.imag), 0.035 * width, PAPER)

    return drawn((side, side), draw)


def polygon(sides):
    return drawn(
        (90, 90), lambda pen, w, h: pen.regular_polygon((w / 2, h / 2, 160), sides, 0, INK)
    )


def button(word, colour=(30, 110, 220)):
    def draw(pen, width, height):
        pen.rounded_rectangle((12, 12, width - 13, height - 13), 24, colour)
        pen.text((width / 2, height / 2), word, "white", font_size=64, anchor="mm")

    return drawn((112, 38), draw)


def bracket(pen, *_):
    pen.polygon([(70, 40), (160, 40), (160, 230), (300, 230), (300, 320), (70, 320)], INK)


def random_part(rng, side):
    def draw(pen, width, _):
        turns = np.sort(rng.uniform(0, 0.8, 7) + np.arange(7)) * 2 * np.pi / 7
        rim = width * (rng.uniform(0.22, 0.46, 7) * np.exp(1j * turns) + 0.5 + 0.5j)
        pen.polygon([(at.real, at.imag) for at in rim], tuple(rng.integers(0, 170, 3).tolist()))
        pen.circle(width * rng.uniform(0.42, 0.58, 2), 0.06 * width, PAPER)

    return drawn((side, side), draw)


def places(found, shift=0):
    return sorted((each.name, round(each.x + shift), round(each.y + shift)) for each in found)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10_000),
    side=st.integers(44, 140),
    size=st.tuples(st.integers(210, 1500), st.integers(210, 1100)),
    angle=st.floats(-180, 180),
    others=st.integers(0, 12),
)
def test_an_exact_copy_of_any_part_is_found_at_its_pose(seed, side, size, angle, others):
    rng = np.random.default_rng(seed)
    part, (x, y) = random_part(rng, side), rng.uniform(100, np.subtract(size, 100))
    model = learned(part=part, **{f"other {n}": random_part(rng, 70) for n in range(others)})
    (found,) = model.detect(shot(size, (part, x, y, angle)))
    assert found.name == "part" and found.similarity >= 0.9
    corners = project(pose_of(part, x, y, angle), planar.frame((side, side)))
    np.testing.assert_allclose(found.corners, corners, atol=0.5)


def test_a_score_does_not_depend_on_what_lies_around_the_instance():
    model, small = (
        learned(part=wheel(9, [0], 56)),
        shot((160, 120), (wheel(9, [0], 56), 80, 60, 25)),
    )
    large = np.asarray(clutter((2000, 1500), np.random.default_rng(0))).copy()
    large[:120, :160] = small
    (alone,), (among,) = model.detect(small), model.detect(large)
    assert among.score == pytest.approx(alone.score, abs=0.002)


def test_every_tile_of_a_packed_grid_is_found():
    def draw(pen, width, height):
        pen.polygon([(0, 0), (width, 0), (0, height)], "white")
        pen.polygon([(width, height), (width, 0), (0, height)], (110, 110, 110))
        pen.rectangle((12, 12, width - 13, height - 13), (190, 190, 190))

    tile = drawn((24, 24), draw)
    scene = np.pad(np.tile(view_of(tile), (9, 12, 1)), ((20, 20), (20, 20), (0, 0)))
    found = learned(tile=tile).detect(scene)
    centres = 31.5 + 24 * np.array(list(np.ndindex(12, 9)))
    assert places(found, 0.5) == [("tile", x + 0.5, y + 0.5) for x, y in centres]


def test_icons_of_sixteen_pixels_are_found_and_named():
    icons = {
        name: drawn(
            (16, 16), lambda pen, *_, n=name: pen.text((32, 32), n, INK, font_size=64, anchor="mm")
        )
        for name in "ARG4&"
    }
    placed = [(icon, 40.5 + 30 * at, 50.5) for at, icon in enumerate(icons.values())]
    found = learned(**icons).detect(shot((640, 200), *placed))
    assert "".join(found.name[found.x.argsort()]) == "ARG4&"


@pytest.mark.parametrize("teeth", [0, 11, 18])
def test_one_small_hole_fixes_the_angle(teeth):
    part, angles = wheel(teeth, [0]), [-150, -65, 10, 97]
    scene = shot((600, 160), *[(part, 80 + 145 * at, 80, angle) for at, angle in enumerate(angles)])
    found = learned(part=part).detect(scene)
    np.testing.assert_allclose(found.angle[found.x.argsort()], angles, atol=1)
    assert set(found.symmetry) == {1}


@pytest.mark.parametrize(
    ("part", "symmetry", "angle"),
    [
        (polygon(6), 6, -20),
        (polygon(3), 3, -20),
        (polygon(4), 4, 10),
        (wheel(0), 0, 0),
        (wheel(12, [0, 120, 240]), 3, -20),
        (wheel(0, range(0, 360, 72)), 5, 28),
    ],
)
def test_a_symmetric_part_has_one_steady_angle(part, symmetry, angle):
    model, scene = learned(part=part), shot((200, 200), (part, 100, 100, 100))
    (found,) = model.detect(scene)
    assert (found.symmetry, found.angle) == (symmetry, pytest.approx(angle, abs=0.5))
    (found,) = model.detect(scene, angle=(95, 105))
    assert found.angle == pytest.approx(100 if symmetry else 95, abs=0.5)


def test_another_word_on_the_same_button_is_not_reported():
    words = ["Open", "Save", "Undo", "Help"]
    scene = shot(
        (600, 100), *[(button(word), 80.5 + 140 * n, 50.5) for n, word in enumerate(words)]
    )
    assert learned(save=button("Save")).detect(scene).x == pytest.approx([220.5], abs=0.3)


def test_a_mirrored_part_is_not_reported_but_a_hidden_one_is():
    part = drawn((90, 90), bracket)
    mirrored = part.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    scene = shot((450, 150), (part, 75, 75, 30), (mirrored, 225, 75, 30), (part, 375, 75)).copy()
    scene[85:, 385:] = (200, 60, 50)
    found = learned(part=part).detect(scene)
    assert places(found) == [("part", 75, 75), ("part", 375, 75)]
    free, hidden = found[found.x.argsort()]
    assert hidden.visible < 0.95 < free.visible


def test_a_white_part_is_not_its_black_twin():
    mask = view_of(drawn((90, 90), bracket))[..., 0] < 128
    scene = np.full((150, 300, 3), 130, np.uint8)
    scene[30:120, 30:120][mask], scene[30:120, 180:270][mask] = 18, 245
    model = co.Model()
    model.add("black", co.View(np.full((90, 90, 3), 20, np.uint8), mask))
    assert (model.detect(scene).x < 150).tolist() == [True]


def test_plain_parts_that_overlap_are_less_visible_than_a_free_one():
    part = drawn((90, 90), bracket)
    mask = view_of(part)[..., 0] < 128
    model, scene = co.Model(), np.full((170, 360, 3), PAPER, np.uint8)
    model.add("part", co.View(view_of(part), mask))
    for x, y in (20, 30), (180, 30), (228, 52):
        scene[y : y + 90, x : x + 90][mask] = INK
    found = model.detect(scene)
    free, *overlapping = found[found.x.argsort()]
    assert [each.visible < 0.95 < free.visible for each in overlapping] == [True, True]


def test_the_right_twin_wins_among_hundreds():
    texture = Image.fromarray(THINGS["tea"][30:100, 30:110, :3]).resize((80 * FINE, 70 * FINE))

    def box(number):
        def draw(pen, width, height):
            pen.text((width / 2, height - 50), f"{number:03}", "black", font_size=80, anchor="mm")

        master = drawn((80, 96), draw, "white")
        master.paste(texture)
        return master

    numbers = [8, 38, 188, 203, 99]
    model = learned(**{f"{number:03}": box(number) for number in range(210)})
    placed = [(box(number), 70 + 130 * n, 80, 70 * n) for n, number in enumerate(numbers)]
    found = model.detect(shot((660, 160), *placed, paper=(90, 90, 90)))
    assert [int(name) for name in found.name[found.x.argsort()]] == numbers


def test_colour_twins_are_look_alikes_in_a_grey_scene():
    twins = {"red": button("Start", (220, 50, 50)), "green": button("Start", (20, 152, 50))}
    model, scene = learned(**twins), shot((200, 100), (twins["red"], 100, 50))
    (found,) = model.detect(scene)
    assert (found.name, found.look_alikes) == ("red", ())
    (found,) = model.detect(Image.fromarray(scene).convert("L"))
    assert {found.name, *found.look_alikes} == {"red", "green"}


def test_a_fixed_scale_tells_twins_of_two_sizes_apart():
    small, large = wheel(6, side=70), wheel(6, side=84)
    scene = shot((300, 150), (small, 75, 75, 13), (large, 220, 75, 40))
    found = learned(small=small, large=large).detect(scene, scale=1)
    assert places(found) == [("large", 220, 75), ("small", 75, 75)]
    assert found.scale.tolist() == [1, 1] and not any(each.look_alikes for each in found)


def as_jpeg(picture, quality):
    picture.save(file := io.BytesIO(), "jpeg", quality=quality)
    return Image.open(file)


def noisy(picture, sigma):
    noise = np.random.default_rng(0).normal(0, sigma, np.shape(picture))
    return (np.asarray(picture) + noise).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("scale", "camera"),
    [
        (1, lambda picture: noisy(picture, 5)),
        (1, lambda picture: picture.filter(ImageFilter.GaussianBlur(1))),
        (1, lambda picture: as_jpeg(picture, 60)),
        (1, lambda picture: picture.point(lambda level: 0.5 * level)),
        (0.8, lambda picture: picture),
        (1.5, lambda picture: as_jpeg(picture, 80)),
    ],
)
def test_similarity_forgives_the_camera_but_not_a_digit_or_a_shade(scale, camera):
    true = button("Bay 138")
    others = [button("Bay 133"), button("Bay 738"), button("Bay 138", (30, 145, 200))]
    placed = [(each, 100 + 190 * n, 60.3, 0, scale) for n, each in enumerate([true, *others])]
    scene = camera(Image.fromarray(shot((780, 120), *placed)))
    assert learned(bay=true).detect(scene, min_similarity=0.9).x == pytest.approx([100], abs=0.5)


def test_a_filled_form_on_a_table_is_found_by_its_sides():
    form = Image.new("RGB", (620, 880), "white")
    pen = ImageDraw.Draw(form)
    pen.text((50, 40), "Order 12", "black", font_size=30)
    for row, label in enumerate(["Name", "Street", "Town", "Item", "Count", "Date", "Notes"]):
        pen.text((50, 120 + 100 * row), label, "black", font_size=14)
        pen.rectangle((50, 140 + 100 * row, 570 - 200 * (row % 3 == 0), 180 + 100 * row), None, 0)
    model, filled = co.Model(), form.convert("RGBA")
    model.add("form", form)
    for row in range(7):
        ImageDraw.Draw(filled).text((60, 146 + 100 * row), f"entry {row**5}", "blue", font_size=26)
    pose = translation(450, 500) @ planar.turn(8, 0.85) @ planar.lean(25, 70, 1800)
    pose = pose @ translation(-309.5, -439.5)
    matrix = translation(0.5, 0.5) @ np.linalg.inv(pose) @ translation(-0.5, -0.5)
    coefficients = (matrix / matrix[2, 2]).ravel()[:8].tolist()
    page = filled.transform((900, 1000), Image.Transform.PERSPECTIVE, coefficients, Image.BICUBIC)
    table = Image.new("RGB", page.size, (120, 80, 40))
    table.paste(page, mask=page)
    (found,) = model.detect(noisy(table * np.linspace(1, 0.7, 1000)[:, None, None], 2))
    np.testing.assert_allclose(found.corners, project(pose, planar.frame(form.size)), atol=1.5)


@pytest.mark.parametrize("seed", [0, 1])
def test_unmasked_twins_are_each_named_once(seed):
    """The estimate of the foreground cuts each of these crops differently."""
    boxes = variant("numbered-boxes", seed)
    model = co.Model()
    model.add_many(boxes.objects())
    (scene,) = boxes.scenes
    assert sorted(model.detect(scene.image).name) == sorted(each.name for each in scene.instances)


@pytest.mark.parametrize("part", [np.s_[:, 180:], np.s_[:, :220], np.s_[125:], np.s_[:175]])
def test_the_scan_alone_finds_a_view_that_the_border_cuts(part):
    model = co.Model()
    model.add("tea", THINGS["tea"])
    no_votes = '{"propose": {"votes": {"min_probed": 1000}, "sheets": false}}'
    scanner = with_parameters(model, Parameters(no_votes))
    whole = stage(("tea", 200, 150, 0, 1)).image
    (found,) = scanner.detect(whole[part])
    corner = np.indices(whole.shape[:2]).transpose(1, 2, 0)[part][0, 0]
    assert np.add(corner, (found.y, found.x)) == pytest.approx((150, 200), abs=0.5)

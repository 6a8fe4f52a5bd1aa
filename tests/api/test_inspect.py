"""`inspect`, `add_good` and `rectify`."""

import copy
import json
import pickle
import warnings
from functools import partial

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._base.geometry import project
from coherency_rs._search.inspecting import good_counts
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.demo.photograph import Sheet, lying, photograph, rigid
from coherency_rs.suite import evaluate_inspection, verdicts
from coherency_rs.suite.backgrounds import clutter
from labels import BLANK, BLUE, CODE, DIGIT, GREEN, RED, SIZE, anywhere, label, pose, shoot, stain
from PIL import Image, ImageOps
from scipy import ndimage
from staging import THINGS, contents, data_folder, resealed, save, split, stage, write_video

pytestmark = pytest.mark.filterwarnings("error")


def learned(view, samples=()):
    model = co.Model()
    model.add("label", view)
    if samples:
        model.add_good("label", samples)
    return model


@pytest.fixture(scope="module")
def alone():
    return learned(label())


@pytest.fixture(scope="module")
def flavours():
    """Three colour variants, from a reference in the first."""
    bands = [BLUE, RED, GREEN] * 3
    return learned(label(), [anywhere(label(band=band), n)[0] for n, band in enumerate(bands)])


def only(model, image, **options):
    (part,) = model.inspect(image, **options)
    return part


def assert_marks(part, where, place, within=8):
    assert not part.ok
    x0, y0, x1, y1 = part.defects[0].bbox
    x, y = project(where, np.array([place], float))[0]
    assert np.hypot((x0 + x1) / 2 - x, (y0 + y1) / 2 - y) < within, part.defects


@pytest.mark.parametrize("seed", range(6))
def test_pose_exposure_and_noise_raise_no_alarm(alone, seed):
    image, where = anywhere(label(), seed)
    part = only(alone, image)
    assert part.ok
    assert part.defects == ()
    corners = np.array([(0, 0), SIZE], float)
    np.testing.assert_allclose(part.detection.to_scene(corners), project(where, corners), atol=0.5)


def pixel_centres(size):
    return np.indices(size, float).T


def read_at(pixels, places):
    """Bilinear samples at (..., 2) places."""
    rows_and_columns = np.moveaxis(places, -1, 0)[::-1]
    read = partial(ndimage.map_coordinates, coordinates=rows_and_columns, order=1, mode="nearest")
    return np.dstack([read(channel) for channel in np.moveaxis(pixels, 2, 0)])


def test_a_few_pixels_of_give_raise_no_alarm(alone):
    pixels = np.asarray(label())
    places = pixel_centres(SIZE)
    places += 2.5 * np.sin(places[..., ::-1] / 45)
    assert only(alone, anywhere(Image.fromarray(read_at(pixels, places)), 0)[0]).ok


FAULTS = {
    "digit": (label(dose="40"), DIGIT, 12),
    "stain": (label(mark=stain), BLANK, 4),
    "scratch": (label(mark=lambda pen: pen.line((120, 98, 150, 112), (150,) * 3)), (135, 105), 6),
    "missing piece": (label(dot=(238, 236, 226)), (157, 71), 6),
    "chip": (label(mark=lambda pen: pen.ellipse((124, 113, 136, 125), (0,) * 4)), (130, 116), 5),
    "burr": (label(mark=lambda pen: pen.rectangle((128, 119, 133, 126), "white")), (130, 123), 5),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("model", ["alone", "flavours"])
def test_a_fault_is_marked_where_it_is(request, model, fault):
    picture, place, within = FAULTS[fault]
    image, where = anywhere(picture, 20)
    part = only(request.getfixturevalue(model), image)
    assert_marks(part, where, place, within)
    assert part.heatmap.shape == SIZE[::-1]
    assert part.deviation == part.defects[0].deviation == pytest.approx(part.heatmap.max())
    hottest = np.unravel_index(part.heatmap.argmax(), part.heatmap.shape)[::-1]
    assert np.hypot(*np.subtract(hottest, place)) < 20


def test_defects_come_worst_first_with_their_areas(alone):
    def two(pen):
        pen.rectangle((120, 98, 129, 107), (190, 188, 180))
        pen.rectangle((160, 98, 169, 107), "black")

    part = only(alone, shoot((label(mark=two), pose(scale=1.3))))
    assert [defect.bbox[0] > 220 for defect in part.defects] == [True, False]
    assert part.defects[1].area == pytest.approx(169, rel=0.4)


def test_variants_pass_but_a_mixture_of_two_does_not(flavours, alone):
    for band in BLUE, RED, GREEN:
        assert only(flavours, anywhere(label(band=band), 30)[0]).ok
    assert not only(alone, anywhere(label(band=RED), 30)[0]).ok
    image, where = anywhere(label(band=RED, dot=GREEN), 31)
    assert_marks(only(flavours, image), where, (157, 71))


def test_one_sample_of_each_variant_does_not_loosen_the_limit():
    with pytest.warns(UserWarning, match="far from all the other"):
        model = learned(label(), [anywhere(label(band=band), 1)[0] for band in (RED, GREEN)])
    assert only(model, anywhere(label(band=RED), 2)[0]).ok
    assert not only(model, anywhere(label(band=RED, mark=stain), 2)[0]).ok


def test_samples_teach_what_may_vary_and_only_that(alone):
    codes = np.random.default_rng(0).integers(10**6, 10**7, 12).astype(str)
    model = learned(label(), [anywhere(label(code=code), n)[0] for n, code in enumerate(codes)])
    good = anywhere(label(code="5172093"), 40)[0]
    assert only(model, good).ok
    assert not only(alone, good).ok
    image, where = anywhere(label(code="5172093", mark=stain), 40)
    assert_marks(only(model, image), where, BLANK)


@pytest.mark.parametrize("left", [CODE[0], 0], ids=["hole", "notch"])
def test_a_mask_excludes_a_date_code(left):
    picture = label()
    mask = np.asarray(picture)[..., 3] > 0
    mask[CODE[1] : CODE[3], left : CODE[2]] = False
    photo = shoot((picture, pose(99.5, 64.5)), size=SIZE, noise=1)
    model = learned(co.View(photo, mask))
    assert only(model, anywhere(label(code="9987-65"), 3)[0]).ok
    assert not only(model, anywhere(label(code="9987-65", mark=stain), 3)[0]).ok


def test_a_hole_that_shows_the_ground_must_be_open():
    drilled = label(mark=lambda pen: pen.ellipse((141, 95, 159, 113), (0,) * 4))
    model = learned(drilled)
    assert only(model, anywhere(drilled, 4)[0]).ok
    image, where = anywhere(label(), 4)
    assert_marks(only(model, image), where, BLANK)


def test_without_a_mask_the_whole_reference_is_inspected():
    def shot(mark=None):
        return Image.fromarray(shoot((label(mark=mark), pose(99.5, 64.5, scale=0.6)), size=SIZE))

    model, spotted = learned(shot()), shot()
    spotted.paste("white", (12, 12, 20, 20))
    for picture, is_good in (shot(), True), (spotted, False):
        image, where = anywhere(picture.convert("RGBA"), 5, ground=(200, 200, 120))
        assert only(model, image).ok == is_good
    assert_marks(only(model, image), where, (15.5, 15.5))


def test_the_ground_and_the_neighbours_are_no_part_of_a_part(alone):
    busy = clutter((320, 280), np.random.default_rng(1))
    for ground in busy, (0, 0, 0), (150, 40, 160):
        assert only(alone, anywhere(label(), 6, ground=ground)[0]).ok
    row = [(label(mark=stain if n == 1 else None), pose(120, 75 + 113 * n)) for n in range(3)]
    parts = sorted(alone.inspect(shoot(*row, size=(240, 380))), key=lambda part: part.detection.y)
    assert [part.ok for part in parts] == [True, False, True]


def test_what_cannot_be_seen_is_never_good(alone, flavours):
    for model in alone, flavours:
        for image, region in (
            (shoot((label(), pose(x=250))), None),
            (
                shoot((label(), pose())),
                (0, 0, 230, 280),
            ),
        ):
            part = only(model, image, region=region)
            assert (part.ok, part.cut, part.verdict) == (False, True, "cut")
        hidden = shoot((label(), pose())).copy()
        hidden[:, 205:] = 30
        assert not only(model, hidden).ok
        nothing = model.inspect(shoot())
        assert (len(nothing), nothing.ok) == (0, False)


def test_a_part_too_faulty_for_detect_is_still_found(alone):
    wiped = label(band=(238, 236, 226), dot=BLUE, dose="")
    image = anywhere(wiped, 7)[0]
    assert not alone.detect(image)
    assert not only(alone, image).ok


def test_a_twin_is_named_and_not_taken_for_a_fault(alone):
    model = copy.copy(alone)
    model.add("strong", label(dose="40"))
    image = anywhere(label(dose="40"), 8)[0]
    part = only(model, image)
    assert (part.detection.name, part.ok) == ("strong", True)
    assert not model.inspect(image, names="label")


def test_the_other_face_is_inspected_as_such():
    model = learned(co.View(label(), either_face=True))
    assert only(model, anywhere(ImageOps.mirror(label()), 9)[0]).ok
    part = only(model, anywhere(ImageOps.mirror(label(mark=stain)), 9)[0])
    assert part.detection.flipped
    assert part.heatmap[BLANK[::-1]] > 1


def test_tolerance_scales_the_deviation(alone):
    image = anywhere(label(mark=stain), 10)[0]
    usual = only(alone, image).deviation
    assert only(alone, image, tolerance=0.5).deviation == pytest.approx(2 * usual)
    assert only(alone, image, tolerance=1.01 * usual).ok
    for wrong in 0, -1, np.nan, "loose":
        with pytest.raises(co.InputError, match="tolerance"):
            alone.inspect(image, tolerance=wrong)


def test_the_options_of_detect_apply(alone):
    two = shoot((label(), pose(110, 80)), (label(mark=stain), pose(330, 80, 180)), size=(440, 160))
    assert len(alone.inspect(two)) == 2
    assert len(alone.inspect(two, max_count=1)) == 1
    assert [part.detection.x for part in alone.inspect(two, angle=(-10, 10)) if part.ok] == [
        pytest.approx(110, abs=1)
    ]
    assert not alone.inspect(two, scale=(0.3, 0.5))
    assert_marks(only(alone, two, region=(220, 0, 440, 160)), pose(330, 80, 180), BLANK)
    assert alone.inspect(two, angle=0, scale=1)[0].detection.scale == 1
    with pytest.raises(TypeError, match="unknown option"):
        alone.inspect(two, angel=0)


def test_a_camera_takes_its_lens_out():
    camera = co.Camera([[300, 0, 159.5], [0, 300, 139.5], [0, 0, 1]], [-0.3, 0.1, 0, 0, 0])
    ideal = (camera.unproject(pixel_centres((320, 280)).reshape(-1, 2)) @ camera.matrix.T)[:, :2]
    model, where = learned(co.View(label(), mm_per_pixel=0.5)), pose(185, 160, 20)
    good, stained = (
        read_at(shoot((label(mark=mark), where)), ideal.reshape(280, 320, 2))
        for mark in (None, stain)
    )
    part = only(model, good, camera=camera)
    assert part.ok
    assert part.detection.pose[2, 3] == pytest.approx(150, rel=0.01)
    part = only(model, stained, camera=camera)
    assert_marks(part, np.eye(3), part.detection.to_scene([BLANK])[0], 2)
    assert part.detection.rectify(stained)[BLANK[::-1]][2] < 130


def test_a_view_that_was_shot_through_a_lens_keeps_its_own_pixels():
    matrix, plane = [[480, 0, 250], [0, 480, 190], [0, 0, 1]], rigid((20, -10, 0), (0, 0, 300))
    camera = co.Camera(matrix, [-0.25, 0.05, 0, 0], plane, (500, 380))
    first, second = lying(camera, -60, -40, 15), lying(camera, 50, 30, 110)
    shot, stained = (
        photograph(camera, [Sheet(np.asarray(label(mark=mark)), 0.6, where)], (60, 70, 65), noise=0)
        for mark, where in ((None, first), (stain, second))
    )
    part = only(learned(co.View(shot, cut_out=True, camera=camera)), stained, camera=camera)

    upright, places = part.detection.rectify(stained), pixel_centres(camera.size)
    assert upright.shape == shot.shape
    places = part.detection.to_scene(places.reshape(-1, 2)).reshape(places.shape)
    inside = ((places > 0) & (places < np.subtract(camera.size, 1))).all(axis=2)
    differences = np.abs(upright - read_at(stained, np.nan_to_num(places)).astype(float))[inside]
    assert differences.mean() < 0.6
    assert np.abs(upright - shot.astype(float))[shot[..., 0] > 200].mean() < 8

    blank = np.append((np.subtract(BLANK, np.divide(SIZE, 2)) + 0.5) * 0.6, (0, 1))
    hottest = np.unravel_index(part.heatmap.argmax(), part.heatmap.shape)[::-1]
    assert part.heatmap.shape == shot.shape[:2]
    assert hottest == pytest.approx(camera.project((first @ blank)[:3]), abs=8)


def test_depth_and_layout_make_no_difference(alone):
    image = anywhere(label(mark=stain), 11)[0]
    usual = only(alone, image).deviation
    for other in image.astype(np.uint16) * 16, image / 255, Image.fromarray(image).convert("RGBA"):
        assert only(alone, other).deviation == pytest.approx(usual, rel=0.02)
    assert only(alone, Image.fromarray(anywhere(label(), 11)[0]).convert("L")).ok


def test_results_do_not_depend_on_the_threads(flavours):
    image, results = anywhere(label(mark=stain), 12)[0], []
    for threads in 1, 3, None:
        co.set_threads(threads)
        results.append(pickle.loads(pickle.dumps(flavours)).inspect(image).to_dicts())
    assert results[0] == results[1] == results[2]


def test_samples_are_saved_and_follow_their_object(flavours, tmp_path):
    flavours.save(tmp_path / "model.safetensors")
    model, image = co.Model.load(tmp_path / "model.safetensors"), anywhere(label(band=RED), 13)[0]
    assert model.inspect(image).to_dicts() == flavours.inspect(image).to_dicts()
    assert contents(model) == contents(flavours)
    both = co.Model()
    both.add("other", ImageOps.flip(label(dose="77")))
    both.add("label", label())
    both.add_good("label", [anywhere(label(band=band), 1)[0] for band in (BLUE,)])
    both.remove("other")
    assert good_counts(both.snapshot) == {"label": 1}
    model.remove_good("label")
    assert not only(model, image).ok
    assert only(flavours, image).ok


@pytest.mark.parametrize(
    ("tensor", "word", "value"),
    [("samples.headers", 0, 9), ("samples.headers", 3, 2), ("surrounds.headers", 0, 0x7FC00000)],
    ids=["row", "planes", "ground"],
)
def test_damaged_samples_are_refused_on_loading(flavours, tensor, word, value):
    data = bytearray(contents(flavours))
    header, body = split(data)
    at = len(data) - len(body) + header[tensor]["data_offsets"][0] + 4 * word
    data[at : at + 4] = value.to_bytes(4, "little")
    with pytest.raises(co.ModelFileError, match=tensor.split(".")[0]):
        Snapshot.from_bytes(resealed(bytes(data)))


def test_samples_leave_detect_as_it_is(alone, flavours):
    image = anywhere(label(), 14)[0]
    assert flavours.detect(image) == alone.detect(image)


def test_warnings_name_the_samples_that_are_skipped_or_far(alone, tmp_path):
    for n in range(7):
        save(anywhere(label(), n)[0], tmp_path / f"{n}.png")
    save(anywhere(label(mark=stain), 7)[0], tmp_path / "stained.png")
    save(shoot(), tmp_path / "empty.png")
    save(shoot((label(), pose(x=260))), tmp_path / "cut.png")
    (tmp_path / "notes.txt").write_text("no picture")
    model = copy.copy(alone)
    with pytest.warns(UserWarning) as caught:
        model.add_good("label", tmp_path)
    cut, empty, stained = (str(each.message) for each in caught)
    assert cut.startswith(f"{tmp_path / 'cut.png'}: skipped") and "border" in cut
    assert empty.startswith(f"{tmp_path / 'empty.png'}: skipped") and "not found" in empty
    assert stained.startswith(f"{tmp_path / 'stained.png'}: ") and "far from" in stained
    assert {each.filename for each in caught} == {__file__}
    assert good_counts(model.snapshot) == {"label": 8}


def test_a_warning_says_where_on_a_tray_its_sample_lies(alone):
    tray = [(label(mark=stain if n == 4 else None), pose(110 + 210 * n, 80)) for n in range(8)]
    with pytest.warns(UserWarning, match=r"picture 0, at \(950, 80\): this 'label' is far"):
        copy.copy(alone).add_good("label", shoot(*tray, size=(1700, 160)))


def test_each_part_of_a_tray_or_a_video_is_a_sample_once(alone, tmp_path):
    tray = shoot(*((label(), pose(110 + 210 * n, 80)) for n in range(3)), size=(640, 160))
    video = write_video(tmp_path / "belt.mov", [anywhere(label(), n)[0] for n in range(2)])
    model, done = copy.copy(alone), []
    model.add_good("label", [tray, video, co.View(tray)], progress=done.append)
    assert (good_counts(model.snapshot), done) == ({"label": 5}, [1, 2, 3, 4])


def test_a_failed_add_good_changes_nothing(alone, tmp_path):
    model, good = copy.copy(alone), anywhere(label(), 0)[0]
    for name, pictures, error in (
        ("lable", [good], "did you mean 'label'"),
        ("label", [good, tmp_path / "absent.png"], "absent.png"),
        ("label", [], "no pictures"),
        ("label", 7, "expected pictures"),
    ):
        with pytest.raises(co.CoherencyError, match=error):
            model.add_good(name, pictures)
    assert contents(model) == contents(alone)


def test_views_that_would_cost_the_samples_their_detail_are_refused(flavours):
    with pytest.raises(co.InputError, match="has good samples"):
        copy.copy(flavours).add("label", [label(dose=str(dose)) for dose in range(20, 28)])


def test_the_thesis_preset_and_an_empty_model():
    with pytest.raises(co.InputError, match="default preset"):
        co.Model(co.Config.thesis()).inspect(shoot())
    assert len(co.Model().inspect(shoot())) == 0


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (40, 17)])
def test_a_tiny_picture_has_no_parts(flavours, size):
    assert len(flavours.inspect(shoot(size=size))) == 0


def test_results_pickle_and_outlive_their_picture(alone):
    image = anywhere(label(mark=stain), 15)[0].copy()
    parts = alone.inspect(image)
    sheet = np.asarray(parts[0].draw())
    assert parts.draw(image).size == (320, 280)
    image[:] = 0
    data = pickle.dumps(parts)
    assert len(data) < len(contents(alone))
    (back,) = pickle.loads(data)
    np.testing.assert_array_equal(back.draw(), sheet)
    np.testing.assert_array_equal(back.heatmap, parts[0].heatmap)
    assert json.loads(json.dumps(parts.to_dicts()))[0]["defects"][0]["deviation"] == back.deviation
    with pytest.raises(co.InputError, match="pass the picture"):
        parts.draw()


def test_rectify_gives_the_view_back(alone):
    image = shoot((label(), pose(angle=130, scale=1.2)), exposure=1, noise=0)
    (found,) = alone.detect(image)
    view, upright = np.asarray(label()), found.rectify(image)
    assert (upright.shape, upright.dtype) == ((130, 200, 3), np.uint8)
    assert np.abs(upright - view[..., :3].astype(float))[view[..., 3] > 0].mean() < 6
    grey = found.rectify(image[..., 1].astype(np.uint16) * 257)
    assert (grey.shape, grey.dtype) == ((130, 200), np.uint16)
    np.testing.assert_allclose(grey / 257, upright[..., 1], atol=1)


@pytest.mark.parametrize(
    ("name", "auroc", "right"), [("toothbrush", 0.99, 0.92), ("screw", 0.92, 0.84)]
)
def test_real_parts(name, auroc, right):
    folder = data_folder("inspection") / name
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = verdicts.learn_set(name, verdicts.training_pictures(folder))
    result = evaluate_inspection(model, folder)
    assert result.auroc >= auroc
    assert result.right >= right
    assert not any(each["not_found"] or each["located"] < 0.9 for each in result.by_kind().values())


@pytest.mark.parametrize("scale", [0.93, 0.96, 1.04, 1.067])
def test_a_framed_part_in_clutter_keeps_its_true_size(scale):
    (part,) = learned(THINGS["tea"]).inspect(stage(("tea", 200, 150, 20, scale)).image)
    assert part.detection.scale == pytest.approx(scale, abs=0.003)

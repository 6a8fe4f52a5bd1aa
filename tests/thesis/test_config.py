from dataclasses import fields, replace

import numpy as np
import pytest
from coherency_rs import Config, FileError, InputError, Model


@pytest.mark.parametrize(
    "config",
    [Config(), Config(effort=2), Config.thesis(sizes=[72, 56], pyramid=False, position_bin=0.1)],
)
def test_a_config_survives_toml_and_a_model(config, tmp_path):
    (tmp_path / "config.toml").write_text(config.to_toml())
    assert Config.from_toml(tmp_path / "config.toml") == config == Model(config).config


def test_a_file_from_windows_may_give_only_some_options(tmp_path):
    (tmp_path / "c.toml").write_bytes(b'\xef\xbb\xbfpreset = "thesis"\r\nsizes = [56]\r\n')
    assert Config.from_toml(tmp_path / "c.toml") == Config.thesis(sizes=(56,))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"effort = ", "not valid TOML"),
        ("effort = 1".encode("utf-16"), "UTF-8"),
        (b"efort = 2", "did you mean 'effort'"),
        (b"neighbours = 5", 'add preset = "thesis"'),
        (b'preset = "parks"', "'default' or 'thesis'"),
        (b"preset = [1]", "'default' or 'thesis'"),
        (b'effort = "2"', "effort must be"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_bytes(text)
    with pytest.raises(InputError, match=rf"bad\.toml.*{cause}"):
        Config.from_toml(tmp_path / "bad.toml")


def test_a_missing_file(tmp_path):
    with pytest.raises(FileError, match=r"none\.toml"):
        Config.from_toml(tmp_path / "none.toml")


@pytest.mark.parametrize("name", [each.name for each in fields(Config.thesis)])
@pytest.mark.parametrize("value", [-1, 10**9, float("nan"), "5", None, []], ids=repr)
def test_every_option_refuses_absurd_values(name, value):
    with pytest.raises(InputError, match=name):
        Config.thesis(**{name: value})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"window_diameter": 10}, "odd"),
        ({"window_diameter": 15}, 'basis to "objects"'),
        ({"search_spacing": 2}, "multiple of search_spacing"),
        ({"spatial_min_places": 25}, "24 places"),
        ({"neighbours": 2.5}, "whole number"),
        ({"neighbours": True}, "must be a number"),
        ({"sizes": (56, 10**6)}, "sizes must be from"),
    ],
)
def test_options_that_cannot_work(options, cause):
    with pytest.raises(InputError, match=cause):
        replace(Config.thesis(), **options)


def test_numpy_values_become_plain_ones():
    config = Config.thesis(sizes=np.array([64, 56]), neighbours=np.int64(5), epsilon=np.float32(1))
    assert Config.from_json(config.to_json()) == Config.thesis(
        sizes=(56, 64), neighbours=5, epsilon=1
    )

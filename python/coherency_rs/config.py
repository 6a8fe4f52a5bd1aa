"""The options of a model: their defaults, their limits, and their TOML and JSON forms."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from coherency_rs._base import checks
from coherency_rs._base.spelling import did_you_mean
from coherency_rs.errors import InputError, file_errors

#: The window diameters for which natural bases ship: those of Parks's table 5.4.
NATURAL_DIAMETERS = (9, 11, 13)
#: The components that each of them holds.
MAX_DIMENSIONS = 32
#: Learning takes about 200 bytes per pixel of a view at each size.
_LARGEST_SIZE = 1024
_MAX_SIZES = 16


def _option(default: object, check: Callable[[Any, str], object]) -> Any:
    """A field with its check, which takes a value and the field's name and returns the value."""
    return field(default=default, metadata={"check": check})


def _real(default: float, least: float, greatest: float) -> Any:
    return _option(default, partial(_check_real, least=least, greatest=greatest))


def _whole(default: int, least: int, greatest: int) -> Any:
    return _option(default, partial(_check_whole, least=least, greatest=greatest))


def _choice(*choices: str) -> Any:
    """One of `choices`; the first is the default."""

    def check(value: Any, name: str) -> str:
        if not isinstance(value, str) or value not in choices:
            raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
        return str(value)

    return _option(choices[0], check)


def _check_real(value: Any, name: str, least: float, greatest: float) -> float:
    if isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be a number, not {value!r}")
    return checks.number(value, name, least, greatest)


def _check_whole(value: Any, name: str, least: int, greatest: int) -> int:
    plain = _check_real(value, name, least, greatest)
    if not plain.is_integer():
        raise InputError(f"{name} must be a whole number, not {plain:g}")
    return int(plain)


def _check_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {value!r}")
    return bool(value)


def _check_sizes(value: Any, name: str) -> tuple[int, ...]:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple | range) or not 1 <= len(value) <= _MAX_SIZES:
        raise InputError(
            f"{name} must be a list of 1 to {_MAX_SIZES} lengths in pixels, "
            f"such as [56] or [56, 64, 72], not {value!r}"
        )
    return tuple(sorted({_check_whole(size, name, 16, _LARGEST_SIZE) for size in value}))


@dataclass(frozen=True, kw_only=True)
class Config:
    """How a model learns and searches. The defaults serve every kind of picture.

    `Config.thesis(...)` gives Parks's method instead. `dataclasses.replace` varies either.
    """

    thesis: ClassVar[type["ThesisConfig"]]

    preset: Literal["default", "thesis"] = _choice("default")
    #: Detections that score less are left out, unless `detect` is given its own `min_score`.
    min_score: float = _real(0.5, 0, 1)
    #: Multiplies the budgets of a search: more finds a little more, and takes longer.
    effort: float = _real(1.0, 0.1, 16)

    def __post_init__(self) -> None:
        for option in fields(self):
            value = option.metadata["check"](getattr(self, option.name), option.name)
            object.__setattr__(self, option.name, value)

    def to_json(self) -> str:
        """The form that the core reads and the model file keeps."""
        return json.dumps(asdict(self))

    def to_toml(self) -> str:
        """The text of a file that `from_toml` reads."""
        # JSON and TOML spell these numbers, flags, plain words and lists alike.
        return "".join(f"{name} = {json.dumps(value)}\n" for name, value in asdict(self).items())

    @staticmethod
    def from_json(text: str) -> "Config":
        return _from_options(json.loads(text))

    @staticmethod
    def from_toml(path: str | Path) -> "Config":
        """Read fields by name. `preset = "thesis"` selects Parks's; what is left out is default."""
        import tomllib

        with file_errors(path, "read the config"):
            data = Path(path).read_bytes()
        try:
            return _from_options(tomllib.loads(data.decode("utf-8-sig")))
        except UnicodeDecodeError:
            raise InputError(f"{path}: a TOML file must be saved as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path}: not valid TOML: {error}") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


@dataclass(frozen=True, kw_only=True)
class ThesisConfig(Config):
    """Parks's method, with the tuned values of his table 5.1. His symbols are in brackets.

    Lengths are in pixels of a pyramid level, and angles in degrees.
    """

    preset: Literal["default", "thesis"] = _choice("thesis")
    #: For Parks every cluster is a detection. This keeps them all in a model as large as his, and
    #: in a smaller one drops those that chance would make.
    min_score: float = _real(0.3, 0, 1)
    #: Divides `epsilon`.
    effort: float = _real(1.0, 0.1, 16)

    #: Each view is learned with its picture's longer side at these lengths (beta, delta, phi).
    sizes: tuple[int, ...] = _option((56, 64, 72), _check_sizes)
    #: Whether to search shrunken copies of the scene too, for objects larger than `sizes`.
    pyramid: bool = _option(True, _check_flag)
    #: An odd number of pixels (gamma).
    window_diameter: int = _whole(11, 5, 21)
    #: Between the windows of a view (G_S), and of a scene (G_Q).
    learn_spacing: int = _whole(1, 1, 16)
    search_spacing: int = _whole(1, 1, 16)

    #: The three channels that must agree. With "descriptors" they are the three encodings of the
    #: grey picture, which is how grey views and scenes are treated in any case.
    channels: Literal["rgb", "opponent", "descriptors"] = _choice("rgb", "opponent", "descriptors")
    #: What is projected of a colour channel: pixels, gradients, or minimal-GLOH histograms.
    encoding: Literal["pca", "gradient-pca", "gloh"] = _choice("pca", "gradient-pca", "gloh")
    #: Fitted to photographs, or to the model's own objects, which every change then learns anew.
    basis: Literal["natural", "objects"] = _choice("natural", "objects")
    #: Numbers in a descriptor (d).
    dimensions: int = _whole(15, 1, MAX_DIMENSIONS)
    #: Candidates per window and channel (k).
    neighbours: int = _whole(10, 1, 32)
    #: A candidate is at most 1 + epsilon times as far as the true neighbour of its rank.
    epsilon: float = _real(2.0, 0, 100)

    #: How far one window's candidates in two channels may differ (Delta p, alpha, theta, psi).
    channel_position: float = _real(1.0, 0, 32)
    channel_azimuth: float = _real(10.0, 0, 180)
    channel_angle: float = _real(20.0, 0, 180)
    channel_size: float = _real(8.0, 0, _LARGEST_SIZE)
    #: Of a window's coherent sets for one object, "nearest" keeps that of the best-ranked
    #: candidates. "all" gives more false detections, and finds no more.
    channel_sets: Literal["nearest", "all"] = _choice("nearest", "all")

    #: How far the coherent sets of two neighbouring windows may differ (the Deltas with hats).
    spatial_position: float = _real(2.0, 0, 32)
    spatial_azimuth: float = _real(20.0, 0, 180)
    spatial_angle: float = _real(20.0, 0, 180)
    spatial_size: float = _real(8.0, 0, _LARGEST_SIZE)
    #: Neighbours lie on a square ring this far from the window (Omega).
    spatial_radius: int = _whole(3, 0, 16)
    #: Places on the ring that must hold a coherent set (m).
    spatial_min_places: int = _whole(1, 0, 128)
    #: The share of the ring's sets that must agree (rho).
    spatial_agreement: float = _real(0.5, 0, 1)
    #: "rigid" compares the step between two sets in the view with the one that the angle predicts.
    #: "distance" compares only its length (equation 4.15), and gives more false detections.
    spatial_test: Literal["rigid", "distance"] = _choice("rigid", "distance")

    #: DBSCAN's neighbourhood (Eps), and the other places with sets in it that make a core (MinPts).
    cluster_radius: float = _real(6.0, 0, 64)
    cluster_min_points: int = _whole(8, 1, 100_000)

    #: The bins of the histograms in which a cluster's sets vote.
    azimuth_bin: float = _real(10.0, 0.1, 120)
    angle_bin: float = _real(10.0, 0.1, 120)
    position_bin: float = _real(2.0, 0.1, 64)
    size_bin: float = _real(8.0, 0.1, 256)

    def __post_init__(self) -> None:
        super().__post_init__()
        diameter = self.window_diameter
        if diameter % 2 == 0:
            raise InputError(f"window_diameter must be odd, not {diameter}")
        if self.basis == "natural" and diameter not in NATURAL_DIAMETERS:
            raise InputError(
                f"natural bases exist for a window_diameter in {NATURAL_DIAMETERS}; "
                f'for {diameter}, set basis to "objects"'
            )
        if self.sizes[0] < diameter:
            raise InputError(f"a size of {self.sizes[0]} holds no window of {diameter} pixels")
        if self.spatial_radius % self.search_spacing:
            raise InputError(
                f"spatial_radius ({self.spatial_radius}) must be a multiple of search_spacing "
                f"({self.search_spacing}), or no window lies on the ring"
            )
        ring = max(1, 8 * self.spatial_radius // self.search_spacing)
        if self.spatial_min_places > ring:
            raise InputError(
                f"spatial_min_places is {self.spatial_min_places}, but the ring has {ring} places"
            )


Config.thesis = ThesisConfig


def _from_options(options: Mapping[str, Any]) -> Config:
    preset = options.get("preset", "default")
    if preset not in ("default", "thesis"):
        raise InputError(f"preset must be 'default' or 'thesis', not {preset!r}")
    kind = ThesisConfig if preset == "thesis" else Config
    known = [option.name for option in fields(kind)]
    for name in options:
        if name in known:
            continue
        if name in {option.name for option in fields(ThesisConfig)}:
            raise InputError(f'{name} is an option of Parks\'s method; add preset = "thesis"')
        hint = did_you_mean(name, known) or f"; the options are {', '.join(known)}"
        raise InputError(f"there is no option {name!r}{hint}")
    return kind(**options)

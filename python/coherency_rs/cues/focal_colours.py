"""Fuzzy focal colours (Furesjö, section 5.1).

A pixel belongs to red, yellow, green and blue by triangular functions of its HSI hue, each of
which peaks at its own colour and falls to zero at its neighbours'. The memberships of a coloured
pixel sum to 1; a pale or dark pixel has none.
"""

import numpy as np

from coherency_rs.cues.cue import Floats

#: The hue, in degrees, at which each membership peaks.
FOCAL_HUES = {"red": 0.0, "yellow": 60.0, "green": 120.0, "blue": 240.0}
#: Furesjö's bound: the hue of a paler pixel is too uncertain to use.
_MIN_SATURATION = 0.2
#: In a darker pixel, a few counts of noise pass for saturation.
_MIN_INTENSITY = 0.04
#: One focal colour describes an object if it has this much of the vote. Orange just passes.
_DOMINANT_SHARE = 0.45


def hsi(rgb: Floats) -> tuple[Floats, Floats, Floats]:
    """Hue in degrees from 0 to 360, saturation and intensity of (..., 3) colours."""
    red, green, blue = rgb[..., 0], rgb[..., 1], rgb[..., 2]
    intensity = (red + green + blue) / 3
    least = np.minimum(np.minimum(red, green), blue)
    saturation = (intensity - least) / np.maximum(intensity, 1e-6)
    # The thesis's arccosine, in a form that also tells the two halves of the circle apart.
    hue = np.degrees(np.arctan2(3**0.5 * (green - blue), 2 * red - green - blue))
    return np.where(hue < 0, hue + 360, hue), saturation, intensity


def back_project(rgb: Floats, colour: str) -> Floats:
    """Each pixel's membership of one focal colour, from 0 to 1."""
    hue, saturation, intensity = hsi(rgb)
    peaks = [float(name == colour) for name in FOCAL_HUES]
    membership = np.interp(hue, [*FOCAL_HUES.values(), 360.0], [*peaks, peaks[0]])
    coloured = (saturation >= _MIN_SATURATION) & (intensity >= _MIN_INTENSITY)
    return np.asarray(membership * coloured, np.float32)


def colour_votes(rgb: Floats) -> Floats:
    """How (n, 3) pixels divide among the focal colours and, last, no colour. It sums to 1."""
    votes = [float(back_project(rgb, colour).mean()) for colour in FOCAL_HUES]
    return np.array([*votes, max(0.0, 1 - sum(votes))])


def dominant_colour(votes: Floats) -> str | None:
    """The focal colour that describes an object with these `colour_votes`, if one does."""
    best = int(np.argmax(votes[:-1]))
    return list(FOCAL_HUES)[best] if votes[best] >= _DOMINANT_SHARE else None

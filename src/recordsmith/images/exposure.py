"""Measures how much of a photograph too much light has burnt out.

Every function takes C×N×H×W planes of sampled pixels, in which white is 1.
"""

import numpy as np

from recordsmith.images.types import Array

_CLIPPED = 0.986
"""This is 252 of 255, since JPEG leaves a burnt patch a little uneven."""
_SAME = 0.006
"""Values this close differ by at most one level of 255."""


def middle(planes: Array) -> Array:
    """Return the middle three fifths of each side, where the subject is and no frame or padding."""
    top, left = planes.shape[-2] // 5, planes.shape[-1] // 5
    return planes[..., top : planes.shape[-2] - top, left : planes.shape[-1] - left]


def burnt_shares(planes: Array) -> Array:
    """Return the share of each picture that is burnt out, or 0 where its white is meant."""
    # A vivid petal clips red alone, so green, which carries the light, must be clipped too.
    clipped = planes >= _CLIPPED
    green = (_share(_green(clipped)) + _share(middle(_green(clipped)))) / 2
    burnt: Array = np.sqrt(_share(middle(clipped).max(axis=0)) * green)
    if len(suspects := np.flatnonzero(burnt > 0.1)):
        planes = planes[:, suspects]
        burnt[suspects[_is_on_backdrop(planes) | _is_drawn(planes) | _is_sunset(planes)]] = 0
    return burnt


def _is_on_backdrop(planes: Array) -> Array:
    """Find subjects that keep their shadows, on one exact colour or on a white studio backdrop."""
    rim = np.dstack([planes[:, :, 0], planes[:, :, -1], planes[..., 0], planes[..., -1]])
    ground = np.median(rim, axis=2, keepdims=True)
    is_on_one_colour = (abs(rim - ground) <= _SAME).all(axis=0).mean(axis=1) > 0.8

    # Light that burnt a background white would have clipped the subject's colours too.
    least, most = planes.min(axis=0), planes.max(axis=0)
    is_unharmed = _share((most >= _CLIPPED) & (least < 0.9)) < 0.03 * _share(least < _CLIPPED)
    has_white_rim = (rim >= _CLIPPED).all(axis=0).mean(axis=1) > 0.3
    is_on_white = has_white_rim & _is_coloured(planes) & is_unharmed

    has_shadows = _share(_green(planes) < 0.75) > 0.005
    result: Array = has_shadows & (is_on_one_colour | is_on_white)
    return result


def _is_drawn(planes: Array) -> Array:
    """Find pictures with flat fills between black and white, where a photograph has grain."""
    planes = middle(planes)
    is_tone = (planes.min(axis=0) < 0.9) & (planes.max(axis=0) > 0.1)
    neighbours = is_tone[:, 1:] & is_tone[:, :-1]
    are_same = (np.diff(planes, axis=2) == 0).all(axis=0)
    least = np.where(_is_coloured(planes), 0.15, 0.5)  # A single grey repeats by chance.
    result: Array = _share(neighbours & are_same) > least * _share(neighbours).clip(0.02)
    return result


def _is_sunset(planes: Array) -> Array:
    """Find one smooth glow with an orange halo, above a foreground that is not burnt.

    Too much light instead clips patches of every texture, all over the picture.
    """
    glow = _green(planes) >= _CLIPPED
    halo = (planes[0] >= _CLIPPED) & ~glow & (planes[-1] < _green(planes))
    outline = (_share(np.diff(glow, axis=1)) + _share(np.diff(glow, axis=2))) / 2
    foreground = glow[:, -(glow.shape[1] // 5) :]
    has_halo = _share(halo) > (0.2 * _share(glow)).clip(0.08)
    result: Array = has_halo & (outline < 0.1) & (_share(foreground) < 0.1)
    return result


def _is_coloured(planes: Array) -> Array:
    is_coloured: Array = np.ptp(planes, axis=0).max(axis=(1, 2)) > 0.1
    return is_coloured


def _green(planes: Array) -> Array:
    green: Array = planes[len(planes) // 2]
    return green


def _share(flags: Array) -> Array:
    shares: Array = flags.mean(axis=(1, 2))
    return shares

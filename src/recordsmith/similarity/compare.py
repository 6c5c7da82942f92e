"""Decides whether two pictures look alike. The answer depends on no other picture."""

import functools
from typing import NamedTuple

import numpy as np

from recordsmith.images.overview import batches
from recordsmith.images.types import Array
from recordsmith.similarity.dct import centres, turned_like, waves_at
from recordsmith.similarity.fingerprint import CUT_OUT, KIND, SILHOUETTE, Fingerprints, spectra_of


class _Thresholds(NamedTuple):
    """The least cosines that two views need, with a value for each kind of view."""

    whole: Array
    middle: Array
    """Captions and logos lie near the edge, whereas shots from a fixed camera differ here."""
    evened: Array
    """With all waves of nearly equal strength, a shared outline counts little and details much."""


_ANY = -1
# The kinds are SCENE, CUT_OUT and CENTRE.
# Cut-outs need more than scenes, since their outlines agree even if they are different things.
_AS_THEY_ARE = _Thresholds(
    whole=np.array([0.8, 0.85, 0.85]),
    middle=np.array([0.965, 0.985, _ANY]),
    evened=np.array([_ANY, _ANY, 0.89]),
)
_ONE_CROPPED = _Thresholds(
    whole=np.array([0.93, 0.985, 0.93]),
    middle=np.array([0.983, 0.985, _ANY]),
    evened=np.array([_ANY, _ANY, 0.92]),
)
_WORTH_CROPPING = np.array([0.7, 0.92, 0.7])

_MARGINS = np.arange(-2, 10) * 0.0125
"""A crop may take these shares off a side. Those below zero make up for a border cut too deep."""
_CROPPED_WAVES = 10
"""A crop's shortest waves come from shorter ones still, which no fingerprint has."""
_COARSE_WAVES = 8
_BATCH = 512


def are_alike(fingerprints: Fingerprints, pairs: Array) -> Array:
    """Return for each pair of pictures whether their first views agree, or else their centres."""
    views, firsts = fingerprints.views, fingerprints.starts[pairs]
    answers = _views_agree(views, firsts)
    have_centres = (fingerprints.starts[pairs + 1] - firsts == 2).all(axis=1)
    rest = np.flatnonzero(have_centres & ~answers)
    answers[rest] = _views_agree(views, firsts[rest] + 1)
    return answers


def _views_agree(views: Array, pairs: Array) -> Array:
    answers = np.empty(len(pairs), bool)
    for part in batches(len(pairs), _BATCH):
        answers[part] = _shapes_agree(*views.take(pairs[part].T, axis=0))
    agreeing = np.flatnonzero(answers & (views[pairs[:, 0], KIND] == CUT_OUT))
    answers[agreeing] = ~_tones_differ(*views[pairs[agreeing].T, SILHOUETTE])
    return answers


def _tones_differ(ones: Array, others: Array) -> Array:
    """Every circle has the shape of every other, so silhouettes must agree in grey and size too."""
    differ: Array = ones.any(axis=1) & others.any(axis=1) & (abs(ones - others).max(axis=1) > 2)
    return differ


def _shapes_agree(ones: Array, others: Array) -> Array:
    kinds = np.minimum(ones[:, KIND], others[:, KIND])  # A scene and a cut-out count as scenes.
    ones, others = spectra_of(ones), spectra_of(others)
    ones = turned_like(ones, others)
    answers = _are_above(_AS_THEY_ARE, kinds, ones, others)
    if answers.all():
        return answers
    coarse = _cosines(*(spectra[:, :_COARSE_WAVES, :_COARSE_WAVES] for spectra in (ones, others)))
    for wholes, parts in ((ones, others), (others, ones)):
        if len(rows := np.flatnonzero(~answers & (coarse >= _WORTH_CROPPING[kinds]))):
            goals = parts[rows, :_CROPPED_WAVES, :_CROPPED_WAVES]
            answers[rows] = _are_above(
                _ONE_CROPPED, kinds[rows], _cropped(wholes[rows], goals), goals
            )
    return answers


def _are_above(least: _Thresholds, kinds: Array, ones: Array, others: Array) -> Array:
    answers: Array = _cosines(ones, others) >= least.whole[kinds]
    for thresholds, shown in (least.middle, _middles), (least.evened, _evened):
        if len(rows := np.flatnonzero(answers & (thresholds[kinds] != _ANY))):
            cosines = _cosines(shown(ones[rows]), shown(others[rows]))
            answers[rows] = cosines >= thresholds[kinds[rows]]
    return answers


def _middles(spectra: Array) -> Array:
    middles: Array = spectra.reshape(len(spectra), -1) @ _middle_pixels(spectra.shape[1])
    return middles


@functools.cache
def _middle_pixels(waves: int) -> Array:
    """Return the matrix that turns a flattened spectrum into 8×8 pixels of the picture's middle."""
    heights = waves_at(np.linspace(0.25, 0.75, 8))[:waves]
    return np.kron(heights, heights).astype(np.float32)


def _evened(spectra: Array) -> Array:
    evened: Array = np.sign(spectra) * np.sqrt(abs(spectra))
    return evened


def _cosines(ones: Array, others: Array) -> Array:
    ones, others = ones.reshape(len(ones), -1), others.reshape(len(others), -1)
    lengths = np.sqrt(np.vecdot(ones, ones) * np.vecdot(others, others))
    cosines: Array = np.vecdot(ones, others) / lengths.clip(1)
    return cosines


def _cropped(spectra: Array, goals: Array) -> Array:
    """Return the crop of each that is most like its goal, fitted down and across in turn."""
    crops, squares = _crops()
    other_way = spectra[:, :, :_CROPPED_WAVES]
    for _ in range(4):
        turned = other_way.mT.copy()
        products = (goals @ turned).reshape(len(goals), -1) @ crops.reshape(len(crops), -1).T
        lengths = np.sqrt(((other_way @ turned).reshape(len(goals), -1) @ squares.T).clip(1))
        best = crops[(products / lengths).argmax(axis=1)]
        other_way, spectra, goals = (best @ spectra).mT, spectra.mT, goals.mT
    cropped: Array = turned @ best.mT
    return cropped


@functools.cache
def _crops() -> tuple[Array, Array]:
    """Return a matrix that crops a spectrum for each two margins, and its square for the length."""
    places = centres(64)
    analysis = waves_at(places)[:_CROPPED_WAVES] * 2 / len(places)
    views = [waves_at(a + places * (1 - a - b)).T for a in _MARGINS for b in _MARGINS]
    crops = (analysis @ np.array(views)).astype(np.float32)
    return crops, (crops.mT @ crops).reshape(len(crops), -1)

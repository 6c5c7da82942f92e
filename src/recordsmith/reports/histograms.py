"""Turns histograms of pixels and of targets into lines for an SVG."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recordsmith.images.types import Array
from recordsmith.loading.normalize import standardized
from recordsmith.text import Json

_WIDTH, _HEIGHT = 440, 150
_BINS = 64
_LARGEST = 1e30
"""Standardizing a larger value in float32 gives no finite number."""
_PIXELS_AN_IMAGE = 2048
_COLOURS = ("#d9453d", "#2e9e5b", "#3a76d8", "#c9a227")
_SPLIT_COLOURS = ("#3a76d8", "#d9453d", "#2e9e5b", "#c9a227", "#9257c9", "#1fa6b0", "#777")


class Chart(NamedTuple):
    title: str
    lines: list[tuple[str, str]]
    """Each line has a colour and its points."""
    ticks: list[tuple[float, str]]
    legend: Sequence[tuple[str, str]] = ()
    """Each entry has the colour and the name of a line."""


class Histograms:
    def __init__(self) -> None:
        self._stored: list[Array] = []
        self._standardized: list[Array] = []

    @property
    def images(self) -> int:
        return len(self._stored)

    def add(self, pixels: Array) -> None:
        if pixels.dtype.kind == "f" and not float(np.abs(pixels).max()) <= _LARGEST:
            return
        step = pixels.shape[0] * pixels.shape[1] // _PIXELS_AN_IMAGE | 1
        for kept, values in ((self._stored, pixels), (self._standardized, standardized(pixels))):
            kept.append(values.reshape(-1, pixels.shape[2])[::step, : len(_COLOURS)].copy())

    def charts(self) -> list[Chart]:
        if not self._stored:
            return []
        is_bytes = all(values.dtype == np.uint8 for values in self._stored)
        least = 0 if is_bytes else min(float(values.min()) for values in self._stored)
        most = 256 if is_bytes else max(float(values.max()) for values in self._stored)
        return [
            _chart("As stored", self._stored, least, most),
            _chart("After per-image standardization", self._standardized, -4, 4),
        ]


def _chart(title: str, images: list[Array], least: float, most: float) -> Chart:
    channels = max(image.shape[1] for image in images)
    counts = np.zeros((channels, _BINS))
    for image in images:
        for channel, values in enumerate(image.T.astype(np.float64)):
            bins = ((values - least) / (most - least or 1) * _BINS).clip(0, _BINS - 1)
            counts[channel] += np.bincount(bins.astype(np.intp), minlength=_BINS)
    places = (np.arange(_BINS) + 0.5) * _WIDTH / _BINS
    lines = _lines(_COLOURS if channels > 1 else ("#777",), places, counts)
    return Chart(title, lines, _ticks(least, most))


def target_chart(target: Json) -> Chart:
    """Return the chart of a target. Each split is drawn as shares, so that they compare."""
    splits = target["splits"]
    shares = np.array([np.divide(one["histogram"], one["records"]) for one in splits.values()])
    places = np.linspace(0, _WIDTH, shares.shape[1] + 1).repeat(2)[1:-1]
    lines = _lines(_SPLIT_COLOURS, places, shares.repeat(2, axis=1))
    legend = [*zip(_SPLIT_COLOURS, splits, strict=False)]
    return Chart(target["name"], lines, _ticks(target["min"], target["max"]), legend)


def _lines(colours: Sequence[str], places: Array, rows: Array) -> list[tuple[str, str]]:
    heights = _HEIGHT - rows / rows.max() * (_HEIGHT - 4)
    return [
        (colour, " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(places, row, strict=True)))
        for colour, row in zip(colours, heights, strict=False)
    ]


def _ticks(least: float, most: float) -> list[tuple[float, str]]:
    return [(_WIDTH * n / 4, f"{least + (most - least) * n / 4:.4g}") for n in range(5)]

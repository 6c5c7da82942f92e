"""Names pictures that are far from the rest of their dataset; see docs/cleaning.md."""

from collections.abc import Callable, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from recordsmith.images.quality import samples, traits
from recordsmith.images.types import Array
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.facts import RECORD
from recordsmith.verifying.findings import Violation
from recordsmith.verifying.measures import Measure
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.rules.scrambled import is_misread, is_scrambled

QUALITY = Measure("quality", samples, traits)

_DARK = 0.35
"""A picture is dark if its highlights are under this share of the dataset's white."""


class _Test(NamedTuple):
    """What one rule measures of some pictures, and the range that it allows."""

    values: Array
    wording: str
    """The message has placeholders for a value and the limit."""
    least: float = -np.inf
    most: float = np.inf


def _exact_thirds(values: Array) -> Array:
    """Return the ends of the middle third, since what a third of a dataset shares is not odd."""
    known = values[np.isfinite(values)]
    rank = (len(known) - 1) // 3
    ranks = [rank, len(known) - 1 - rank]
    return np.partition(known, ranks)[ranks] if len(known) else np.full(2, np.nan)


def _thirds(values: Array) -> list[float]:
    """Round the thirds to a quarter of an octave, so that a few records seldom move a limit."""
    return [*map(float, 2 ** (np.round(4 * np.log2(_exact_thirds(values))) / 4))]


def _highlights(pictures: Array) -> tuple[Array, float]:
    """Return each picture's highlights as a share of the dataset's white, and that white."""
    highs = pictures["high"] - min(0, _exact_thirds(pictures["low"])[0])
    white = _thirds(highs)[0] or np.nan
    return highs / white, white


def _aspect(pictures: Array) -> _Test:
    lower, upper = _thirds(pictures["aspect"])
    wording = "its aspect ratio is {:.1f} to 1; the limit in this dataset is {:.1f} to 1"
    return _Test(pictures["aspect"], wording, lower / 2.5, upper * 2.5)


def _size(pictures: Array) -> _Test:
    lower, upper = _thirds(pictures["area"])
    wording = "it has {:,.0f} pixels; the limit in this dataset is {:,.0f}"
    return _Test(pictures["area"], wording, lower / 16, upper * 16)


def _information(pictures: Array) -> _Test:
    highs, white = _highlights(pictures)
    # The spread overlooks a slim subject or a line drawing on a wide ground, which the reach shows.
    # In mere noise, the reach is under four times the spread.
    contrast = np.maximum(pictures["spread"], pictures["reach"] / 4) / white
    # A dark photograph still shows something, so it is judged as if it were brighter.
    contrast = np.where(highs < _DARK, contrast / (2 * np.maximum(highs, 0.01)), contrast)
    wording = "it is nearly flat, with a contrast of {:.1%}; the limit in this dataset is {:.1%}"
    return _Test(contrast, wording, least=min(0.04, _thirds(pictures["spread"] / white)[0] / 4))


def _darkness(pictures: Array) -> _Test:
    wording = "its highlights are {:.0%} as bright as is usual here; the limit is {:.0%}"
    # Among things on a black backdrop, as in Fashion-MNIST, a dim one is just a dark thing.
    is_on_black = 3 * pictures["is_on_black"].sum() > len(pictures)
    return _Test(_highlights(pictures)[0].clip(0), wording, least=0.15 if is_on_black else _DARK)


def _exposure(pictures: Array) -> _Test:
    burnt = np.where(_highlights(pictures)[0] > 0.9, pictures["burnt"], 0)
    wording = "{:.0%} of it is burnt out; the limit in this dataset is {:.0%}"
    return _Test(burnt, wording, most=max(0.21, 4 * _thirds(burnt)[1]))


def _sharpness(pictures: Array) -> _Test:
    wording = "its sharpest edge measures {:.2f}; the limit in this dataset is {:.2f}"
    return _Test(pictures["edge"], wording, least=min(0.19, _thirds(pictures["edge"])[0] / 2.5))


_TESTS: dict[str, Callable[[Array], _Test]] = {
    "odd-aspect": _aspect,
    "odd-size": _size,
    "low-information": _information,
    "dark": _darkness,
    "overexposed": _exposure,
    "blurred": _sharpness,
}
"""The most telling fault comes first."""


class _Fault(NamedTuple):
    rule: str
    picture: int
    message: str


_faults: WeakKeyDictionary[Evidence, list[_Fault]] = WeakKeyDictionary()
"""The six rules are judged together and once, since each picture gets only its first fault."""


def outliers(rule: str, evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    for fault in _faults_of(evidence, options):
        if fault.rule == rule:
            yield Violation(rule, fault.message, evidence.places(evidence.measured[fault.picture]))


def is_poor(evidence: Evidence, options: VerifyOptions) -> Array:
    """Return for each measured record whether a rule that runs names its picture."""
    flags = _is_constant(evidence)
    flags[[fault.picture for fault in _faults_of(evidence, options)]] = True
    return flags


def _faults_of(evidence: Evidence, options: VerifyOptions) -> list[_Fault]:
    if evidence not in _faults:
        _faults[evidence] = list(_find_faults(evidence, options))
    return _faults[evidence]


def _find_faults(evidence: Evidence, options: VerifyOptions) -> Iterator[_Fault]:
    pictures = evidence.measure(QUALITY)
    if pictures is None or is_misread(evidence):
        return
    # A picture is named once, so the rules that fail the run must come first.
    chosen = [name for name in _TESTS if name in options.failing]
    chosen += (name for name in _TESTS if options.deep and name not in chosen + options.ignored)
    judged = np.flatnonzero(~(_is_constant(evidence) | is_scrambled(evidence)))
    # The rest is judged again until nothing stands out, so that excluding these finds no more.
    while found := _first_faults(pictures[judged], chosen):
        yield from (fault._replace(picture=int(judged[fault.picture])) for fault in found)
        judged = np.delete(judged, [fault.picture for fault in found])


@np.errstate(all="ignore")
def _first_faults(pictures: Array, rules: list[str]) -> list[_Fault]:
    """Return a fault for each picture that fails one of the rules, by the first that it fails."""
    found: dict[int, _Fault] = {}
    for rule in rules:
        values, wording, least, most = _TESTS[rule](pictures)
        for n in np.flatnonzero((values < least) | (values > most)).tolist():
            message = wording.format(values[n], least if values[n] < least else most)
            found.setdefault(n, _Fault(rule, n, message))
    return [*found.values()]


def _is_constant(evidence: Evidence) -> Array:
    """Return for each measured record whether `constant-image` names it already."""
    flags = []
    for file in evidence.files:
        noted = [v.places[0].record for v in file.facts.violations if v.rule == "constant-image"]
        flags.append(np.isin(file.facts.rows[:, RECORD], noted))
    return np.concatenate(flags)[evidence.measured]

"""One HTML file that needs nothing else, in which to review the findings."""

import base64
import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import resources
from typing import Any, NamedTuple

import jinja2

from recordsmith.dataset.findings_file import HEADER
from recordsmith.reports import tables, wording
from recordsmith.reports.cards import Album, Card
from recordsmith.reports.histograms import target_chart
from recordsmith.reports.room import shared_out
from recordsmith.reports.thumbnails import TINY
from recordsmith.text import counted, printable, redacted
from recordsmith.verifying.cases import Case
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.report import Report
from recordsmith.verifying.rules import RULES

_MOST_BYTES = 19_000_000
"""The rest of 20 MB is for the markup around the cards and their pictures."""
_MOST_CASES, _MOST_TINY_CASES = 1000, 3000
"""More would seldom fit, so their pictures are not decoded."""
_PICTURES_BYTES, _MOST_BYTES_A_PICTURE = 14_000_000, 150_000
_TABLE_CELLS = 8000
_LONGEST_TEXT = 1000


@dataclass
class _Group:
    """The cases of one rule and severity."""

    rule: str
    severity: str
    findings: int
    cases: Sequence[Case]
    cards: list[Card] = field(default_factory=list)

    @property
    def left_out(self) -> int:
        return len(self.cases) - len(self.cards)


class _Page(NamedTuple):
    """One dataset's part of the file."""

    report: Report
    groups: list[_Group]
    album: Album
    samples: dict[str, list[Card]]


def render_html(
    reports: Sequence[Report], cases: Sequence[Sequence[Case]], options: VerifyOptions
) -> str:
    groups = [_groups(report, some) for report, some in zip(reports, cases, strict=True)]
    are_tiny = all(max(shape[:2]) <= TINY for report in reports for shape in report.shapes)
    is_drawn = any(report._evidence.schema.is_annotated for report in reports)
    most = _MOST_TINY_CASES if are_tiny and not is_drawn else _MOST_CASES
    chosen = shared_out([group.cases for some in groups for group in some], most)
    pictures = len({place for some in chosen for c in some for place in (c.remove, c.twin)})
    room_a_picture = min(_PICTURES_BYTES // max(1, pictures), _MOST_BYTES_A_PICTURE)

    pages, offers = [], list[list[Card]]()
    for report, its_groups in zip(reports, groups, strict=True):
        its_cases, chosen = chosen[: len(its_groups)], chosen[len(its_groups) :]
        album = Album(report, [c for some in its_cases for c in some], room_a_picture, options)
        pages.append(_Page(report, its_groups, album, {split: [] for split in report.splits}))
        offers += [[*map(album.card, some)] for some in its_cases]
        offers += map(album.samples, report.splits)

    return _filled(pages, offers)


def _filled(pages: Sequence[_Page], offers: Sequence[Sequence[Card]]) -> str:
    """The cards get the room that the page leaves without them."""
    environment = _environment()
    macros: Any = environment.get_template("card.html").module
    taken = shared_out(
        offers,
        room=_MOST_BYTES - len(_rendered(pages, environment).encode()),
        cost=lambda card: len(macros.card(card).encode()),
        attachments=lambda card: (figure.uri for figure in card.figures),
    )
    for cards, fitting in zip(_card_lists(pages), taken, strict=True):
        cards += fitting
    return _rendered(pages, environment)


def _rendered(pages: Sequence[_Page], environment: jinja2.Environment) -> str:
    script = resources.files(__package__).joinpath("templates/review.js").read_text("utf-8")
    figures = (f for cards in _card_lists(pages) for card in cards for f in card.figures)
    return environment.get_template("report.html").render(
        pages=pages,
        pictures={figure.style: figure.uri for figure in figures if figure.uri},
        table_cells=_TABLE_CELLS // max(1, len(pages)),
        header=HEADER,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def template_environment(shown: Callable[[str], str]) -> jinja2.Environment:
    """Every text goes through `shown`, and is then escaped."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: shown(value) if type(value) is str else value,
    )


def _environment() -> jinja2.Environment:
    environment = template_environment(_shown)
    environment.globals |= {"wording": wording, "counted": counted, "rules": RULES}
    environment.globals |= {"tables": tables, "target_chart": target_chart}
    environment.filters |= {"redacted": redacted, "shown": _shown, "sentence": _sentence}
    return environment


def _groups(report: Report, cases: Sequence[Case]) -> list[_Group]:
    by_kind = defaultdict(list)
    for case in cases:
        by_kind[case.row.rule, case.row.severity].append(case)
    return [_Group(*kind, count, by_kind[kind]) for kind, count in report._counts.items()]


def _card_lists(pages: Sequence[_Page]) -> list[list[Card]]:
    return [
        cards
        for page in pages
        for cards in (*(group.cards for group in page.groups), *page.samples.values())
    ]


def _shown(text: str, longest: int = _LONGEST_TEXT) -> str:
    """Both ends of a long name tell it from others. The saved file has all of it."""
    half = longest // 2
    return printable(text if len(text) <= longest else f"{text[:half]}…{text[-half:]}")


def _sentence(text: str) -> list[str]:
    """Prose and code in turns, so that no option is broken at its hyphens."""
    parts = re.split(r"(`[a-z -]+`|(?<= )--[a-z-]+)", _shown(text))
    return [part.strip("`") if number % 2 else part for number, part in enumerate(parts)]

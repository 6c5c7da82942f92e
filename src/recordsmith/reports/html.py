"""Renders the self-contained HTML file in which a user reviews the findings."""

import base64
import hashlib
import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from importlib import resources
from typing import Any, NamedTuple, TypeVar

import jinja2
import xxhash

from recordsmith import storage
from recordsmith.findings_file import COLUMNS
from recordsmith.reports import headline, tables, wording
from recordsmith.reports.cards import Card, DatasetPictures, shown_places
from recordsmith.reports.drawing import Palette
from recordsmith.reports.histograms import target_chart
from recordsmith.reports.thumbnails import TINY
from recordsmith.text import Json, counted, printable, redacted
from recordsmith.verifying.accepting import earlier_rows
from recordsmith.verifying.cases import COPY_RULES, Case, cases_of_one_picture
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.report import Report
from recordsmith.verifying.rules import RULES

T = TypeVar("T")

_MOST_BYTES = 19_000_000
"""The rest of 20 MB is for the markup around the cards and their pictures."""
_MOST_CASES, _MOST_TINY_CASES = 1000, 3000
"""More cases would seldom fit the page, so their pictures are not decoded."""
_PICTURES_BYTES, _MOST_BYTES_A_PICTURE = 14_000_000, 150_000
_TABLE_CELLS = 8000
_LONGEST_TEXT = 1000
_SCRIPTS = "decisions.js", "review.js", "controls.js"
_REVIEWED = "reviewed", "pass"
"""The cases that --accept settles are listed as if this were their rule and severity."""


@dataclass
class _Group:
    """The cards of one rule and severity."""

    rule: str
    severity: str
    findings: int
    cases: Sequence[Sequence[Case]]
    """Each inner list makes one card, whether or not the page has room for it."""
    cards: list[Card] = field(default_factory=list)

    @property
    def left_out(self) -> int:
        return len(self.cases) - len(self.cards)


class _Page(NamedTuple):
    """One dataset's part of the file."""

    report: Report
    groups: list[_Group]
    pictures: DatasetPictures
    samples: dict[str, list[Card]]
    step: headline.Step
    review: Json
    """The review tells review.js how to start, remember and save this dataset's decisions."""


def render_html(
    reports: Sequence[Report], cases: Sequence[Sequence[Case]], options: VerifyOptions
) -> str:
    groups = [_groups(report, some) for report, some in zip(reports, cases, strict=True)]
    are_tiny = all(max(shape[:2]) <= TINY for report in reports for shape in report.shapes)
    is_drawn = any(report._evidence.schema.is_annotated for report in reports)
    most = _MOST_TINY_CASES if are_tiny and not is_drawn else _MOST_CASES
    chosen = fitting_items([group.cases for some in groups for group in some], most)
    count = len({place for some in chosen for card in some for place in shown_places(card)})
    room_a_picture = min(_PICTURES_BYTES // max(1, count), _MOST_BYTES_A_PICTURE)

    pages, offers = list[_Page](), list[list[Card]]()
    for report, its_groups, its_cases in zip(reports, groups, cases, strict=True):
        its_cards, chosen = chosen[: len(its_groups)], chosen[len(its_groups) :]
        cards = [card for some in its_cards for card in some]
        pictures = DatasetPictures(report, cards, room_a_picture, options)
        number = len(pages) + 1 if len(reports) > 1 else None
        step, review = headline.next_step(report, its_cases, number), _review(report, number)
        samples: dict[str, list[Card]] = {split: [] for split in report.splits}
        pages.append(_Page(report, its_groups, pictures, samples, step, review))
        offers += [[*map(pictures.card, some)] for some in its_cards]
        offers += map(pictures.samples, report.splits)

    return _filled(pages, offers)


def _review(report: Report, number: int | None) -> Json:
    evidence, path = report._evidence, headline.decisions_path(report, number)
    rows = [row.cells() for row in earlier_rows([report])]
    # The browser remembers a review for as long as the records and the starting rows are the same.
    key = xxhash.xxh3_128(ascii((evidence.dataset.files, rows)).encode())
    key.update(evidence.digests.tobytes() + evidence.labels.tobytes())
    return {
        "key": key.hexdigest(),
        "name": storage.split(path)[1],
        "columns": COLUMNS,
        "copyRules": COPY_RULES,
        "rows": rows,
        "step": headline.review_step(report, number)._asdict(),
    }


def _filled(pages: Sequence[_Page], offers: Sequence[Sequence[Card]]) -> str:
    """Render the page with as many cards as fit the room that the rest of it leaves."""
    environment = _environment()
    macros: Any = environment.get_template("card.html").module
    taken = fitting_items(
        offers,
        room=_MOST_BYTES - len(_rendered(pages, environment).encode()),
        cost=lambda card: len(macros.card(card).encode()),
        attachments=lambda card: (uri for f in card.figures for uri in (f.uri, f.plain_uri)),
    )
    for cards, fitting in zip(_card_lists(pages), taken, strict=True):
        cards += fitting
    return _rendered(pages, environment)


def _rendered(pages: Sequence[_Page], environment: jinja2.Environment) -> str:
    folder = resources.files(__package__) / "templates"
    script = "".join((folder / name).read_text("utf-8") for name in _SCRIPTS)
    figures = (f for cards in _card_lists(pages) for card in cards for f in card.figures)
    return environment.get_template("report.html").render(
        pages=pages,
        pictures={figure.style: figure for figure in figures if figure.uri},
        table_cells=_TABLE_CELLS // max(1, len(pages)),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def template_environment(shown: Callable[[str], str]) -> jinja2.Environment:
    """Return an environment that passes every text through `shown`, and then escapes it."""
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
    environment.globals |= {"problems": headline.problems, "Palette": Palette}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": True}
    environment.filters |= {"redacted": redacted, "shown": _shown, "sentence": _sentence}
    return environment


def _groups(report: Report, cases: Sequence[Case]) -> list[_Group]:
    by_kind = defaultdict(list)
    for card in cases_of_one_picture(cases):
        gravest = (card := sorted(card, key=_gravity))[0]
        kind = _REVIEWED if gravest.is_reviewed else (gravest.row.rule, gravest.row.severity)
        by_kind[kind].append(card)
    counts = [*report._counts.items(), (_REVIEWED, len(report._reviewed))]
    return [_Group(*kind, count, by_kind[kind]) for kind, count in counts if count]


def _gravity(case: Case) -> tuple[bool, bool, int]:
    rank = COPY_RULES.index(case.row.rule) if case.is_about_copies else 0
    return case.is_reviewed, case.row.severity != "error", rank


def _card_lists(pages: Sequence[_Page]) -> list[list[Card]]:
    return [
        cards
        for page in pages
        for cards in (*(group.cards for group in page.groups), *page.samples.values())
    ]


def _shown(text: str, longest: int = _LONGEST_TEXT) -> str:
    """Shorten a long text in the middle, since both ends of a name tell it from others."""
    half = longest // 2
    return printable(text if len(text) <= longest else f"{text[:half]}…{text[-half:]}")


def _sentence(text: str) -> list[str]:
    """Split a text into prose and code by turns, so that no option is broken at its hyphens."""
    parts = re.split(r"(`[a-z -]+`|(?<= )--[a-z-]+)", _shown(text))
    return [part.strip("`") if number % 2 else part for number, part in enumerate(parts)]


def fitting_items(
    lists: Sequence[Sequence[T]],
    room: int,
    cost: Callable[[T], int] = lambda item: 1,
    attachments: Callable[[T], Iterable[str]] = lambda item: (),
) -> list[list[T]]:
    """Return the items of each list that fit. The list that has had the least room goes next.

    An attachment costs its length, and only once, however many items have it.
    """
    attached: set[str] = set()
    taken: list[list[T]] = [[] for _ in lists]
    turns = [(0, number, 0) for number, items in enumerate(lists) if items]
    while turns and room > 0:
        spent, number, position = heapq.heappop(turns)
        item = lists[number][position]
        fresh = set(attachments(item)) - attached
        if (size := cost(item) + sum(map(len, fresh))) <= room:
            attached |= fresh
            taken[number].append(item)
            room, spent = room - size, spent + size
        if position + 1 < len(lists[number]):
            heapq.heappush(turns, (spent, number, position + 1))
    return taken

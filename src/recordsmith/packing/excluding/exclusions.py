"""Decides which images stay out: those that earlier packs excluded, and those that are listed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, filterfalse
from typing import TYPE_CHECKING

import numpy as np

from recordsmith import storage
from recordsmith.dataset.known_images import Mention
from recordsmith.errors import DataError
from recordsmith.packing.excluding.name_list import NameList, spelled_names, tidy
from recordsmith.packing.excluding.record_places import by_place, cells_about
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import counted, listed, nfc

if TYPE_CHECKING:
    from recordsmith.packing.updating.ledger import Ledger
    from recordsmith.packing.updating.recognising import Recognition

_LISTED = 20


class Exclusions:
    """The exclusions of a pack. Each belongs to a picture; a name only finds it the first time."""

    def __init__(self, source: Source, lists: Sequence[NameList], past: "Recognition | None"):
        self._source, self._past = source, past
        self.items: dict[int, set[Mention]] = defaultdict(set)
        """Each excluded item has the lines of --exclude that keep it out."""
        self.rows: dict[int, set[Mention]] = defaultdict(set)
        """Each excluded row of the ledger has its lines too, even if its image is gone."""
        self.rejected: dict[str, set[Mention]] = defaultdict(set)
        """A file that is known to be bad is no item, and has its lines under its name."""
        self.warnings: list[str] = []
        if past:
            self.rows.update(_standing_exclusions(past.ledger, lists))
        self._earlier = set(chain(*self.rows.values()))
        applied_earlier = [(names, self._apply(names)) for names in lists]
        if past and self.rows:
            self._follow_pictures(past)
            self.warnings += self._reused_names(past, applied_earlier)

    def bad_names(self) -> set[str]:
        """Return the excluded files that are known to be bad, which can go only by their names."""
        old = {self._past.ledger.images.names[row] for row in self.rows} if self._past else set()
        names = (name for name, _ in self._source.rejected)
        return {name for name in names if name in self.rejected or nfc(name) in old}

    def _apply(self, names: NameList) -> list[str]:
        """Mark what the list names, and return the cells that an earlier pack has applied."""
        source, ledger = self._source, self._past.ledger if self._past else None
        mentions = {cell: _mention(names, cell) for cell in names.lines}
        applied_earlier = [cell for cell, mention in mentions.items() if mention in self._earlier]
        if ledger:  # It knows these by their pictures, whereas their names may have changed hands.
            excluded = (ledger.images.names[row] for row in ledger.images.excluded_by)
            applied_earlier += sorted(
                {*spelled_names(names.earlier, excluded, names)} - {*applied_earlier}
            )
        cells = [*filterfalse(set(applied_earlier).__contains__, mentions)]
        placed = by_place(source, names, cells) if source.records else {}
        cells = [cell for cell in cells if cell not in placed]
        meant = spelled_names(cells, source.names(), names)
        numbers = _numbers_by_cell(meant, enumerate(source.names()))
        bad = spelled_names(cells, (name for name, _ in source.rejected), names)
        rows = _rows_by_old_name(cells, {*numbers, *bad}, ledger, names) if ledger else {}
        for cell, mention in mentions.items():
            if cell in rows:
                _mark(self.rows, rows[cell], mention)
                continue
            _mark(self.items, placed.get(cell) or numbers.get(cell, ()), mention)
            if cell in bad:
                self.rejected[bad[cell]].add(mention)
        matched = {*numbers, *bad, *rows, *names.earlier}
        self._report_unmatched(names, [cell for cell in cells if cell not in matched])
        if overruled := [cell for cell in names.kept if cell in names.lines]:
            self.warnings.append(
                f"{names.where} says keep for {listed(overruled, _LISTED)} in some rows and not in "
                "others. An image stays only if all its rows say keep"
            )
        return applied_earlier

    def _report_unmatched(self, names: NameList, unmatched: list[str]) -> None:
        if not unmatched:
            return
        rule = f"A name is relative to SOURCE, as in {next(self._source.names())}"
        if len(unmatched) == len(names.lines) - len(names.earlier):
            message = f"no name in {names.where} matches an image: {listed(unmatched)}"
            raise DataError(message, advice=f"{rule}. Correct the names, or leave the file out.")
        if self._source.records and names.is_findings:
            return  # A file that has served earlier rounds names images that the records have lost.
        self.warnings.append(
            f"{names.where} has {counted(len(unmatched), 'name')} matching no image: "
            f"{listed(unmatched, _LISTED)}. {rule}"
        )

    def _follow_pictures(self, past: "Recognition") -> None:
        """Exclude the items that are, or are further copies of, excluded images of the ledger."""
        rows = np.maximum(past.same, past.original)
        for number in np.flatnonzero(np.isin(rows, [*self.rows])).tolist():
            self.items[number] |= self.rows[int(rows[number])]

    def _reused_names(
        self, past: "Recognition", applied_earlier: list[tuple[NameList, list[str]]]
    ) -> Iterator[str]:
        """Warn of packed pictures that a user may take to be excluded, going by their names."""
        source, old = self._source, past.ledger.images.names
        packed = np.delete(np.arange(len(source.items)), [*self.items])
        told = set[str]()
        for names, cells in applied_earlier:
            if reused := [*spelled_names(cells, source.names(packed), names).values()]:
                told.update(reused)
                yield (
                    f"{names.where} meant other pictures by {listed(reused)}, and those stay out. "
                    "To exclude the ones that have these names now, list them in another file"
                )
        missing = {old[row] for row in np.setdiff1d([*self.rows], past.same).tolist()}
        pairs = zip(source.names(packed), past.same[packed].tolist(), strict=True)
        reused = [
            name
            for name, row in (pairs if missing else ())
            if nfc(name) in missing and name not in told and (row < 0 or old[row] != nfc(name))
        ]
        if reused:
            yield (
                f"{past.ledger.where} excludes other pictures by the names {listed(reused)}. The "
                "ones that have these names now are packed, unless --exclude names them anew"
            )


def _standing_exclusions(
    ledger: "Ledger", lists: Sequence[NameList]
) -> Iterator[tuple[int, set[Mention]]]:
    """Yield each excluded row with the mentions that their files have not taken back.

    A file takes a picture back by keeping it, or by naming it as the twin that stays. After a
    rename it can do so by either name, unless it still leaves the picture out by the other.
    """
    staying = {_mention(one, cell) for one in lists for cell in (*one.kept, *one.twins)}
    going = {_mention(one, cell) for one in lists for cell in one.lines}
    still_out = {_mention(one, cell) for one in lists for cell in one.earlier}

    def is_taken_back(first: Mention, name: str) -> bool:
        latest = Mention(first.file, tidy(name))
        is_wanted = first in staying or latest in staying
        return is_wanted and first not in going and latest not in still_out

    for row, mentions in ledger.images.excluded_by.items():
        name = ledger.images.names[row]
        if standing := {one for one in mentions if not is_taken_back(one, name)}:
            yield row, standing


def _mention(names: NameList, cell: str) -> Mention:
    """Return a cell's mention, in a form that survives when a spreadsheet saves the file again."""
    file = storage.split(names.where)[1].partition("?")[0]
    name = tidy(cell).removeprefix("'")
    # Findings name a record by its shard's path, which may be this machine's own.
    return Mention(file, name.rpartition("/")[2] if _is_absolute(name) else name)


def _is_absolute(name: str) -> bool:
    return name.startswith("/") or ":/" in name


def _mark(table: dict[int, set[Mention]], keys: Iterable[int], mention: Mention) -> None:
    for key in keys:
        table[key].add(mention)


def _numbers_by_cell(
    meant: dict[str, str], named: Iterable[tuple[int, str]]
) -> dict[str, list[int]]:
    """Return for each cell the numbers of the images with the name that it means."""
    numbers: dict[str, list[int]] = {name: [] for name in meant.values()}
    for number, name in named if meant else ():
        if name in numbers:
            numbers[name].append(number)
    return {cell: numbers[name] for cell, name in meant.items() if numbers[name]}


def _rows_by_old_name(
    cells: Collection[str], in_source: set[str], ledger: "Ledger", names: NameList
) -> dict[str, list[int]]:
    """Return the rows of the cells that go by the names of the last pack, and not by today's.

    Findings on the last pack do, and so does any name that the source no longer has.
    """
    images = ledger.images
    meant = spelled_names(cells, images.names, names)
    files, rows = ledger.record_files, {}
    of_last_pack = cells_about(files, names) if files else set(cells if names.is_findings else ())
    for cell, bearers in _numbers_by_cell(meant, enumerate(images.names)).items():
        present = [row for row in bearers if not images.is_gone[row]]
        if cell not in in_source or (present and cell in of_last_pack):
            rows[cell] = present or bearers
    return rows


def unreadable_items(
    source: Source, lists: Sequence[NameList], ledger: "Ledger | None"
) -> list[int]:
    """Return the items that are excluded by name and cannot be read, which must stop no pack."""
    old = {ledger.images.names[row] for row in ledger.images.excluded_by} if ledger else set()
    if not (old or lists):
        return []
    named = {n for one in lists for n in spelled_names(one.lines, source.names(), one).values()}
    numbers = [n for n, name in enumerate(source.names()) if name in named or nfc(name) in old]
    batches = np.array_split(np.array(numbers, np.int64), len(numbers) // 64 + 1)
    suspects = chain(*(batch.tolist() for batch in batches if not _can_be_read(source, batch)))
    return [number for number in suspects if not _can_be_read(source, np.array([number]))]


def _can_be_read(source: Source, numbers: Numbers) -> bool:
    try:
        list(source.items.take(numbers).headers() if len(numbers) else ())
    except OSError:
        return False
    return True

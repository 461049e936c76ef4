"""A CSV with a column of paths, and any of person, camera and split, as spreadsheets save it."""

import csv
import io
import posixpath
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice

from reidprep.sources.labels import spelt_two_ways
from reidprep.sources.records import Listing, Record, limit_rows, split_named
from reidprep.sources.tree import Tree
from reidprep.support.errors import UserError, bullets
from reidprep.support.images import is_image_name

SUFFIXES = (".csv", ".tsv")
# The titles whose meaning is plain, in lower case and without spaces, dashes or underscores.
TITLES = {
    "path": re.compile(r"(image|img|file)?path|(image|img)?file(name)?|(image|img)(name)?"),
    "person": re.compile(r"(person|identity)(id|name|no|number|label)?|pid|label"),
    "camera": re.compile(r"cam(era)?(s|id|name|no|number|index)?"),
    "split": re.compile(r"splits?|(sub)?set|partition"),
}
NOT_AVAILABLE = ("n/a", "#n/a")
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
DELIMITERS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 50

type Lines = Iterator[tuple[int, list[str]]]  # each with its number and its cells


def is_labelled_table(text: str) -> bool:
    """Whether a CSV has a header with a path and a person."""
    found = _find_header(text)
    return found is not None and bool(_titled("person", found[0]))


def names_images(text: str) -> bool:
    """Whether a table of any form holds the names of images near its top."""
    return any(map(is_image_name, re.split(r"[\s,;|\"']+", text[: csv.field_size_limit()])))


def read_table(tree: Tree, name: str) -> Listing:
    """The records that the CSV `name` lists. All of its faulty lines are named at once."""
    file, text = f"{tree}/{name}", tree.read_text(name)
    limit_rows(max(text.count("\n"), text.count("\r")) - MAX_LINES_ABOVE_HEADER, file)
    found = _find_header(text)
    if found is None:
        raise UserError(f"{file} needs a header row with the columns path and person.")
    header, below = found
    try:
        folded_header = [title.lower() for title in header]
        rows = {line: cells for line, cells in below if any(cells) and [c.lower() for c in cells] != folded_header}
    except csv.Error as error:
        raise UserError(f"{file} has a quotation mark that is stray or never closed ({error}).") from None

    columns = _choose_columns(header, list(rows.values()), file)
    unused = ", ".join(repr(title) for index, title in enumerate(header) if title and index not in columns.values())
    if "person" not in columns and unused:
        raise UserError(
            f"{file} needs a header row with the column person. If it is among {unused}, rename it. If the images "
            "are unlabelled, remove those columns."
        )
    lines = {line: _record(cells, columns) for line, cells in rows.items()}
    problems = [*_malformed(rows, len(header)), *_incomplete(lines, columns), *_spelt_two_ways(lines)]
    if problems:
        raise UserError(f"{file} has rows that cannot be read:{bullets(problems)}")
    records = [record._replace(split=split_named(record.split) or "") for record in lines.values()]
    return Listing("CSV", records, [f"These columns of {name} are not used: {unused}."] if unused else [])


def _lines(text: str, delimiter: str, strict: bool) -> Lines:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    return ((reader.line_num, [cell.strip().strip("\ufeff\x1a") for cell in cells]) for cells in reader)


def _find_header(text: str) -> tuple[list[str], Lines] | None:
    """The column titles and the lines below them. The delimiter is the one under which the most titles appear."""
    best, most = None, 0
    for delimiter in DELIMITERS:
        top = islice(_lines(text[: csv.field_size_limit()], delimiter, strict=False), MAX_LINES_ABOVE_HEADER)
        for index, (_, cells) in enumerate(top):
            known = sum(bool(_titled(column, cells)) for column in TITLES)
            if known > most and _titled("path", cells):
                best, most = (cells, islice(_lines(text, delimiter, strict=True), index + 1, None)), known
    return best


def _titled(column: str, header: list[str]) -> list[int]:
    """Where `header` has this column: under its own name if it does, and else under any name for it."""
    titles = [re.sub(r"[-_ .#]", "", title.lower()) for title in header]
    exact = [index for index, title in enumerate(titles) if title == column]
    return exact or [index for index, title in enumerate(titles) if TITLES[column].fullmatch(title)]


def _choose_columns(header: list[str], rows: list[list[str]], file: str) -> dict[str, int]:
    columns = {}
    for column in TITLES:
        places = _titled(column, header)
        if column == "split":  # a `set` may be a set of anything
            places = [i for i in places if header[i].lower() == column or any(split_named(_at(r, i)) for r in rows)]
        if len(places) > 1:
            titles = " and ".join(repr(header[index]) for index in places)
            raise UserError(f"{file} has two columns named {column}, or meaning it: {titles}. Remove or rename one.")
        if places:
            columns[column] = places[0]
    return columns


def _at(cells: list[str], index: int | None) -> str:
    return cells[index] if index is not None and index < len(cells) else ""


def _record(cells: list[str], columns: dict[str, int]) -> Record:
    path, person, camera, split = (_at(cells, columns.get(column)) for column in TITLES)
    person, camera = ("" if name.lower() in NOT_AVAILABLE else name for name in (person, camera))
    return Record(path and posixpath.normpath(path.replace("\\", "/")), person, camera, split.lower())


def _malformed(rows: dict[int, list[str]], width: int) -> Iterator[str]:
    for line, cells in rows.items():
        if any(cells[width:]):
            yield f"line {line}: more cells than the header; quote any cell that holds the separator"
        if control := CONTROL_CHARACTER.search("".join(cells)):
            yield f"line {line}: a cell holds the control character {control[0]!r}"


def _incomplete(lines: dict[int, Record], columns: dict[str, int]) -> Iterator[str]:
    """A column of cameras or splits is filled in on every row or on none."""
    needed = [c for c in columns if c in ("path", "person") or any(getattr(record, c) for record in lines.values())]
    for line, record in lines.items():
        yield from (f"line {line}: the {column} is empty" for column in needed if not getattr(record, column))
        if record.split and not split_named(record.split):
            yield f"line {line}: the split is {record.split!r}, not train, val, test, query or gallery"


def _spelt_two_ways(lines: dict[int, Record]) -> Iterator[str]:
    for column in ("person", "camera"):
        first_lines = {getattr(record, column): line for line, record in reversed(lines.items())}
        for label, first in spelt_two_ways(sorted(first_lines, key=first_lines.__getitem__)):
            if unicodedata.normalize("NFC", label) != unicodedata.normalize("NFC", first):
                yield f"line {first_lines[label]}: the {column} {label!r} looks like {first!r}; respell one"

"""A CSV with the columns path and person, and optionally camera and split, as spreadsheets save it."""

import csv
import io
import posixpath
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice

from reidprep.errors import UserError, bullets
from reidprep.sources.records import SPLIT_NAMES, Listing, Record, limit_rows
from reidprep.sources.tree import Tree

SUFFIXES = (".csv", ".tsv")
COLUMNS = ("path", "person", "camera", "split")
NOT_AVAILABLE = ("n/a", "#n/a")
DELIMITERS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 50


def is_table(tree: Tree, name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and _find_header(tree.read_text(name)) is not None


def read_table(tree: Tree, name: str) -> Listing:
    file, text = f"{tree}/{name}", tree.read_text(name)
    limit_rows(max(text.count("\n"), text.count("\r")) - MAX_LINES_ABOVE_HEADER, file)
    if (found := _find_header(text)) is None:
        raise UserError(f"{file} needs a header row with the columns path and person.")
    header, rows = found
    if repeated := [column for column in COLUMNS if header.count(column) > 1]:
        raise UserError(f"{file} has two columns named {repeated[0]}. Remove or rename one.")
    if alike := [title for title in header if _is_misnamed(title, header)]:
        raise UserError(f"{file} has a column '{alike[0]}'. Name it camera or split if it is one, or remove it.")

    lines: dict[int, Record] = {}
    problems = []
    try:
        for line, cells in rows:
            if any(cells[len(header) :]):
                problems.append(f"line {line}: more cells than the header; quote any cell that holds the separator")
            elif any(cells) and [cell.lower() for cell in cells] != header:
                lines[line] = _record(dict(zip(header, cells, strict=False)))
    except csv.Error as error:
        raise UserError(f"{file} has a quotation mark that is stray or never closed ({error}).") from None
    problems += [*_incomplete(lines), *_spelt_two_ways(lines)]
    if problems:
        raise UserError(f"{file} has rows that cannot be read:{bullets(problems)}")
    return Listing("CSV", [record._replace(split=SPLIT_NAMES.get(record.split, "")) for record in lines.values()])


def _rows(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    return ((reader.line_num, [cell.strip().strip("\ufeff\x1a") for cell in cells]) for cells in reader)


def _find_header(text: str) -> tuple[list[str], Iterator[tuple[int, list[str]]]] | None:
    """The column titles and the rows below them. The delimiter is the one under which the titles appear."""
    for delimiter in DELIMITERS:
        top = islice(_rows(text[: csv.field_size_limit()], delimiter, strict=False), MAX_LINES_ABOVE_HEADER)
        for index, (_, cells) in enumerate(top):
            header = [cell.lower() for cell in cells]
            if "path" in header and "person" in header:
                return header, islice(_rows(text, delimiter, strict=True), index + 1, None)
    return None


def _is_misnamed(title: str, header: list[str]) -> bool:
    """Ignoring a column such as `camera_id` would silently change the evaluation protocol."""
    camera = title.replace("_", "").replace(" ", "") in {"cam", "camid", "cameraid", "cameras"}
    return (camera and "camera" not in header) or (title == "splits" and "split" not in header)


def _record(cells: dict[str, str]) -> Record:
    path, person, camera, split = (cells.get(column, "") for column in COLUMNS)
    person, camera = ("" if name.lower() in NOT_AVAILABLE else name for name in (person, camera))
    person, camera = (unicodedata.normalize("NFC", name) for name in (person, camera))
    return Record(path and posixpath.normpath(path.replace("\\", "/")), person, camera, split.lower())


def _incomplete(lines: dict[int, Record]) -> Iterator[str]:
    """An optional column is filled in on every row or on none."""
    used = {column for column in COLUMNS if any(getattr(record, column) for record in lines.values())}
    for line, record in lines.items():
        for column in COLUMNS:
            if not getattr(record, column) and column in used | {"path", "person"}:
                yield f"line {line}: the {column} is empty"
        if record.split and record.split not in SPLIT_NAMES:
            yield f"line {line}: the split is {record.split!r}, not train, query, gallery or test"


def _spelt_two_ways(lines: dict[int, Record]) -> Iterator[str]:
    """Bob and bob, or 7, 007 and 7.0, may be one label or several, and only the user knows."""
    for column in ("person", "camera"):
        first_lines = {getattr(record, column): line for line, record in reversed(lines.items())}
        spellings: dict[str, str] = {}
        for label in sorted(first_lines, key=first_lines.__getitem__):
            plain = re.sub(r"^0*(\d+)(?:[.,]0*)?$", r"\1", unicodedata.normalize("NFKC", label).casefold())
            if (first := spellings.setdefault(plain, label)) != label:
                yield f"line {first_lines[label]}: the {column} {label!r} looks like {first!r}; respell one"

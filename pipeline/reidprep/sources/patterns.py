"""Patterns such as `{camera}/{person}/*`, which say where the labels are in each path."""

import re
from collections import defaultdict
from typing import NamedTuple

from reidprep.sources.records import Listing, Record, split_named
from reidprep.support.errors import UserError, bullets

FIELDS = ("person", "camera", "split")
TOKEN = re.compile(r"\{[^{}]*\}|\*+|[^{}*]+|[{}]")
FIELD = re.compile(r"\{(?P<name>person|camera|split)(?::(?P<width>[1-9][0-9]{0,2}))?\}")
ANY_FOLDERS = "**"
MAX_LENGTH = 500


class _Piece(NamedTuple):
    expression: str
    stretches: bool  # whether its length is free


class Pattern:
    """Reads labels from paths.

    `{person}`, `{camera}` and `{split}` each take part of one name: as few characters as they can, or as many as a
    width such as `{person:4}` says. A field that appears twice is joined with a slash. `*` is anything within one
    name, and a leading `**/` is any number of folders.

    Example:
        >>> Pattern("{camera}/{person}_*").read("hall/ann_07.jpg")
        Record(path='hall/ann_07.jpg', person='ann', camera='hall', split='')
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.fields: list[str] = []
        if len(text) > MAX_LENGTH:
            raise UserError(f"A pattern may have at most {MAX_LENGTH} characters.")
        names = text.replace("\\", "/").removeprefix("./").split("/")
        self._any_depth = names[0] == ANY_FOLDERS and len(names) > 1
        names = names[self._any_depth :]
        self._depth = len(names)
        self._ends_in_field = text.endswith("}")
        self._expression = re.compile("/".join(map(self._name_expression, names)), re.IGNORECASE)

    def read(self, path: str) -> Record | None:
        """The labels in `path`, or None if it does not fit."""
        text = "/".join(path.split("/")[-self._depth :]) if self._any_depth else path
        if self._ends_in_field:  # the suffix is no part of a label
            text = text.rpartition(".")[0]
        match = self._expression.fullmatch(text)
        if match is None:
            return None
        parts = defaultdict(list)
        for name, value in zip(self.fields, match.groups(), strict=True):
            parts[name].append(value)
        person, camera, split_name = ("/".join(parts[name]) for name in FIELDS)
        split = split_named(split_name) if split_name else ""
        return None if split is None else Record(path, person, camera, split)

    def read_all(self, paths: list[str], source: object) -> Listing:
        """A record for every path. One that does not fit is a mistake, since leaving it out could lose a person."""
        records = [self.read(path) for path in paths]
        if misfits := [path for path, record in zip(paths, records, strict=True) if record is None]:
            splits = " A {split} is train, val, test, query or gallery." if "split" in self.fields else ""
            raise UserError(
                f"In {source}, {len(misfits):,} of {len(paths):,} images do not fit the pattern '{self.text}', which "
                f"must cover the whole of each path.{splits} Change the pattern, or move them:{bullets(misfits)}"
            )
        return Listing(f"pattern {self.text}", [record for record in records if record])

    def _name_expression(self, name: str) -> str:
        """Each stretching piece is fixed, with the pieces after it, at the first place where they fit.

        That finds a match whenever there is one, in time that cannot explode.
        """
        if not name:
            raise self._mistake("it has an empty name. Write it relative to the source, and end it with a file's name")
        runs = [""]
        after_stretching = False
        for piece in map(self._piece, TOKEN.findall(name)):
            if piece.stretches and after_stretching:
                raise self._mistake("nothing says where a field ends. Give a width, as in {person:4}, or a separator")
            if piece.stretches:
                runs.append("")
            runs[-1] += piece.expression
            after_stretching = piece.stretches
        return "".join(f"(?>{run})" for run in runs[:-1]) + runs[-1]

    def _piece(self, token: str) -> _Piece:
        if token == "*":
            return _Piece("[^/]*?", stretches=True)
        if token.startswith("*"):
            raise self._mistake("** may only stand first, as in **/{person}/*")
        if token[0] not in "{}":
            return _Piece(re.escape(token), stretches=False)
        field = FIELD.fullmatch(token)
        if field is None:
            raise self._mistake(f"{token} is not {{person}}, {{camera}} or {{split}}, with or without a width")
        self.fields.append(field["name"])
        if field["width"]:
            return _Piece(f"([^/]{{{field['width']}}})", stretches=False)
        return _Piece("([^/]+?)", stretches=True)

    def _mistake(self, cause: str) -> UserError:
        return UserError(f"The pattern '{self.text}' has a mistake: {cause}.")

"""What every layout produces."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from reidprep.cache.format import SPLITS
from reidprep.support.errors import UserError

MAX_ROWS = 5_000_000

# Besides the cache's own splits, a source may say "test", and leave the choice of queries to us, or "validation".
SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "bounding_box_train": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
    "query": "query",
    "queries": "query",
    "probe": "query",
    "gallery": "gallery",
    "bounding_box_test": "gallery",
}
SPLIT_ENDING = re.compile(r"[-_ ]?(set|data|images|split)$")


class Record(NamedTuple):
    """One image and its labels. A label is empty where the source has none of that kind."""

    path: str
    person: str = ""
    camera: str = ""
    split: str = ""


@dataclass
class Listing:
    """A source's records, the name of the layout that they were read by, and what is worth saying about them."""

    layout: str
    records: list[Record]
    remarks: list[str] = field(default_factory=list)

    def counts(self) -> tuple[int, ...]:
        """The numbers of train, query and gallery records."""
        rows = Counter(record.split for record in self.records)
        return tuple(rows[split] for split in SPLITS)


def split_named(name: str) -> str | None:
    """The split that a folder or a cell such as `Train` or `test_set` stands for, if any."""
    return SPLIT_NAMES.get(SPLIT_ENDING.sub("", name.lower()))


def by_person(records: Iterable[Record]) -> dict[str, list[Record]]:
    """Each person's records, in their order."""
    people = defaultdict(list)
    for record in records:
        people[record.person].append(record)
    return people


def limit_rows(count: int, source: object) -> None:
    """Refuse a source with more rows than the limit."""
    if count > MAX_ROWS:
        raise UserError(f"{source} has more than {MAX_ROWS:,} rows, which is the limit. Split it into parts.")

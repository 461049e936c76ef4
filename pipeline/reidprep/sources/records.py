"""What every layout produces."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from reidprep.cache.format import SPLITS
from reidprep.errors import UserError

MAX_ROWS = 5_000_000

# Besides the cache's own splits, a source may say "test", and leave the choice of queries to us.
SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "bounding_box_train": "train",
    "query": "query",
    "gallery": "gallery",
    "bounding_box_test": "gallery",
    "test": "test",
}


class Record(NamedTuple):
    path: str
    person: str
    camera: str = ""  # empty where the source has no cameras
    split: str = ""  # empty where the source has no split


@dataclass
class Listing:
    layout: str
    records: list[Record]
    remarks: list[str] = field(default_factory=list)

    def counts(self) -> tuple[int, ...]:
        rows = Counter(record.split for record in self.records)
        return tuple(rows[split] for split in SPLITS)


def limit_rows(count: int, source: object) -> None:
    if count > MAX_ROWS:
        raise UserError(f"{source} has more than {MAX_ROWS:,} rows, which is the limit. Split it into parts.")

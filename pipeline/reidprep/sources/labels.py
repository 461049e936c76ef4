"""One rule for labels, whichever layout they come from."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from statistics import median

from reidprep.sources.records import Listing, Record
from reidprep.support.errors import UserError, bullets

JUNK = "-1"
NOBODY_IN_PARTICULAR = re.compile(
    r"-1|\?+|n/?a|none|null|nan|unknowns?|unlabell?ed|unidentified|unsorted|junk|distractors?|background|others?|misc"
)
DISTRACTOR = "0"  # as Market-1501 has it
DISTRACTORS_OUTNUMBER = 10


def settle_labels(listing: Listing, source: object) -> None:
    """Refuse labels that are spelt two ways, leave out those that name nobody, and place validation rows."""
    records = [
        record._replace(person=_tidied(record.person), camera=_tidied(record.camera)) for record in listing.records
    ]
    records = _without_junk(records, listing.remarks)
    for kind in ("person", "camera"):
        first_paths = {getattr(record, kind): record.path for record in reversed(records)}
        pairs = spelt_two_ways(reversed(first_paths))
        if problems := [f"{first_paths[label]}: the {kind} {label!r} looks like {first!r}" for label, first in pairs]:
            raise UserError(f"In {source}, these may or may not be the same. Respell one of each:{bullets(problems)}")
    listing.records = _with_validation_placed(records, listing.remarks)


def spelt_two_ways(labels: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each label that looks like an earlier one, with that one. Only the user knows if Bob is bob, or 7 is 007."""
    spellings: dict[str, str] = {}
    for label in labels:
        first = spellings.setdefault(_plain(label), label)
        if first != label:
            yield label, first


def _tidied(label: str) -> str:
    return unicodedata.normalize("NFC", label).strip() or label


def _plain(label: str) -> str:
    folded = unicodedata.normalize("NFKC", label).casefold()
    number = re.fullmatch(r"(-?)(\d+)(?:[.,]0*)?", folded)
    return number[1] + (number[2].lstrip("0") or "0") if number else folded


def _without_junk(records: list[Record], remarks: list[str]) -> list[Record]:
    """Distractors stay where a source has put them in its gallery. Anywhere else they would count as one person."""
    counts = Counter(record.person for record in records)
    junk = {label for label in counts if NOBODY_IN_PARTICULAR.fullmatch(_plain(label))}
    sought = {record.person for record in records if record.split == "query"}
    distractors = {label for label in counts if _marks_distractors(label, counts)} - sought

    def is_left_out(record: Record) -> bool:
        return record.person in junk or (record.person in distractors and record.split != "gallery")

    left_out = Counter(record.person for record in records if is_left_out(record))
    if left_out:
        lines = (f"{label}: {count:,} images" for label, count in sorted(left_out.items()))
        remarks.append(f"Left out, because these labels name nobody in particular:{bullets(lines)}")
    return [record for record in records if not is_left_out(record)]


def _marks_distractors(label: str, counts: Counter[str]) -> bool:
    """Zero is a person where people are numbered from it, unless the source shows that it follows Market-1501."""
    if _plain(label) != DISTRACTOR:
        return False
    numbers = sum(other.isdecimal() for other in counts)
    return (
        JUNK in counts or 2 * numbers < len(counts) or counts[label] > DISTRACTORS_OUTNUMBER * median(counts.values())
    )


def _with_validation_placed(records: list[Record], remarks: list[str]) -> list[Record]:
    splits = {record.split for record in records}
    if "validation" not in splits:
        return records
    place = "train" if splits & {"test", "query", "gallery"} else "test"
    remarks.append(f"The validation images are used to {place}.")
    return [record._replace(split=place) if record.split == "validation" else record for record in records]

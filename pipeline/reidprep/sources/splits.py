"""Seeded splits for sources that have none, and the small subsets for experiments on a CPU."""

from collections import defaultdict

from reidprep.settings import DataSet
from reidprep.sources.records import Listing, Record, by_person
from reidprep.support.errors import UserError
from reidprep.support.files import digest

IMAGES_PER_QUERY = 4  # for people without cameras


def divide(listing: Listing, dataset: DataSet) -> None:
    """Put every record in train, query or gallery."""
    records = listing.records
    if records and not records[0].person:
        if dataset.subset or any(record.split not in ("", "train") for record in records):
            raise UserError("Unlabelled images can only be train rows. Label them, or leave out the split or subset.")
        listing.records = [record._replace(split="train") for record in records]
        return
    if records and not records[0].split:
        records = split_people(records, dataset.test_share, dataset.seed)
        trained, tested = (len(_people_of(records, side)) for side in ("train", "test"))
        listing.remarks.append(
            f"No split was given, so seed {dataset.seed} chose {trained:,} people to train on and {tested:,} "
            "others to test on."
        )
    if dataset.subset:
        records = mini(records) if dataset.subset == "mini" else validation(records)
        listing.remarks.append(f"This is the {dataset.subset} subset.")
    listing.records = choose_queries(records, dataset.seed)


def can_match(query: Record, candidate: Record) -> bool:
    """Whether evaluation would count `candidate`, an image of the same person, for this query."""
    return query.camera != candidate.camera if query.camera else query.path != candidate.path


def split_people(records: list[Record], test_share: float, seed: int) -> list[Record]:
    """Put each person wholly in train or in test. Hashes set the order, so new people move few others."""
    people = by_person(records)
    findable = [name for name, own in people.items() if any(can_match(own[0], other) for other in own)]
    if not findable:
        raise UserError(
            "No person can be searched for: each has a single image, or images from a single camera. "
            "Add images, or leave out the cameras."
        )
    findable.sort(key=lambda name: digest(seed, name))
    tested = set(people if test_share == 1 else findable[: max(1, round(test_share * len(people)))])
    return [record._replace(split="test" if record.person in tested else "train") for record in records]


def choose_queries(records: list[Record], seed: int) -> list[Record]:
    """Divide the test rows into query and gallery, so that every query has a match."""
    queries: set[Record] = set()
    if not any(record.split == "query" for record in records):
        for own in by_person(record for record in records if record.split == "test").values():
            queries.update(_queries_of(sorted(own, key=lambda record: digest(seed, record.path))))
    return [
        record._replace(split="query" if record in queries else "gallery") if record.split == "test" else record
        for record in records
    ]


def _queries_of(own: list[Record]) -> list[Record]:
    if not any(can_match(own[0], other) for other in own):
        return []
    if not own[0].camera:
        return own[: max(1, len(own) // IMAGES_PER_QUERY)]
    cameras = defaultdict(list)
    for record in own:
        cameras[record.camera].append(record)
    return [images[0] for images in cameras.values() if len(images) > 1] or own[:1]


def mini(records: list[Record]) -> list[Record]:
    """Every fifth training person, every fifth query person, and every fifth distractor image."""
    trained, sought = (_people_of(records, split) for split in ("train", "query"))
    everyone_sought = set(sought)
    distractors = sorted(r for r in records if r.split == "gallery" and r.person not in everyone_sought)
    kept, train, test = set(distractors[::5]), set(trained[::5]), set(sought[::5])
    return [r for r in records if r in kept or r.person in (train if r.split == "train" else test)]


def validation(records: list[Record]) -> list[Record]:
    """The training people of `mini`, tested on another fifth of the training people: for tuning."""
    people = _people_of(records, "train")
    splits = dict.fromkeys(people[::5], "train") | dict.fromkeys(people[2::5], "test")
    return [r._replace(split=splits[r.person]) for r in records if r.split == "train" and r.person in splits]


def _people_of(records: list[Record], split: str) -> list[str]:
    people = {record.person for record in records if record.split == split}
    return sorted(people, key=lambda name: (len(name), name))

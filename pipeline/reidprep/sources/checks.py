"""Mistakes in a listing that would waste a run or falsify its scores."""

from collections import defaultdict
from collections.abc import Mapping

from reidprep.cache.format import MAX_TRAINED_SHARE
from reidprep.sources.benchmarks import MSMT_FOLDERS
from reidprep.sources.records import Listing, Record, by_person
from reidprep.sources.splits import can_match
from reidprep.support.errors import UserError, bullets


def check(listing: Listing, source: object) -> list[str]:
    """Raise on a mistake that shows without opening an image, and return remarks on what is merely worth knowing."""
    records = listing.records
    if not records:
        raise UserError(f"There are no images in {source}.")
    if repeated := _repeated_paths(records):
        raise UserError(f"{source} lists these images more than once. Keep one row each:{bullets(repeated)}")
    if not records[0].person:
        return ["The images are unlabelled, so this cache is for `reidtrain adapt`, and not for `reidtrain fit`."]
    trained = {record.person for record in records if record.split == "train"}
    leaked = trained & {record.person for record in records if record.split != "train"}
    if leaked and listing.layout not in MSMT_FOLDERS:  # MSMT17 numbers its test people afresh
        raise UserError(
            f"In {source}, these people are in both train and test, which would inflate every score. Move each "
            f"to one side, or rename them if they are different people:{bullets(sorted(leaked))}"
        )
    remarks = _check_queries(records, source)
    if not records[0].camera:
        remarks.append("There are no cameras, so evaluation will leave out only the query image itself.")
    return remarks


def check_copies(records: list[Record], hashes: Mapping[str, str], source: object) -> list[str]:
    """The same for files that hold the same bytes. `hashes` has each path's."""
    tested = [record for record in records if record.split != "train"]
    trained = {hashes[record.path]: record.path for record in records if record.split == "train"}
    copies = [f"{r.path} = {trained[hashes[r.path]]}" for r in tested if hashes[r.path] in trained]
    if len(copies) > MAX_TRAINED_SHARE * len(tested):
        raise UserError(
            f"In {source}, {len(copies):,} of {len(tested):,} test images are copies of training images, which would "
            f"inflate every score. Remove them from one side:{bullets(copies)}"
        )
    remarks = [f"These test images are copies of training images:{bullets(copies, limit=5)}"] if copies else []

    queries = sum(record.split == "query" for record in tested)
    unmatched = _unmatched([record._replace(camera=record.camera or hashes[record.path]) for record in tested])
    if queries and len(unmatched) == queries:
        raise UserError(
            f"In {source}, every match of every query is a byte-for-byte copy of it, and evaluation leaves those "
            "out. Add other images of those people."
        )
    if unmatched:
        skipped = f"Evaluation will skip {len(unmatched):,} of {queries:,} queries, which have no possible match:"
        remarks.append(skipped + bullets(unmatched, limit=5))
    return remarks


def _repeated_paths(records: list[Record]) -> list[str]:
    """An image may be both a query and in the gallery, under one label. Any other repeat is a mistake."""
    by_path = defaultdict(list)
    for record in records:
        by_path[record.path].append(record)
    repeated = []
    for path, rows in by_path.items():
        if len(rows) > 1:
            labels = {(row.person, row.camera) for row in rows}
            if sorted(row.split for row in rows) != ["gallery", "query"] or len(labels) > 1:
                repeated.append(path)
    return repeated


def _check_queries(records: list[Record], source: object) -> list[str]:
    queries = [record for record in records if record.split == "query"]
    in_gallery = {record.person for record in records if record.split == "gallery"}
    if not queries and not in_gallery:
        return ["There are no query or gallery images, so this cache can train a model but not score it."]
    if not queries:
        raise UserError(f"{source} has a gallery but no queries. Add some, or call the split 'test'.")
    if not any(query.person in in_gallery for query in queries):
        raise UserError(f"In {source}, query and gallery share no person, so no query can be matched.")
    if len(_unmatched(records)) == len(queries):
        raise UserError(
            f"In {source}, every match of every query is the query itself or is on the query's own camera, and "
            "evaluation leaves those out. Add images from another camera, or leave out the cameras."
        )
    if len(in_gallery) == 1:
        return [
            "The gallery holds only one person, so no answer could be wrong and no score will be given. Add people, "
            "or raise test_share."
        ]
    return []


def _unmatched(records: list[Record]) -> list[str]:
    """The paths of the queries for which evaluation would count no gallery image."""
    one_for_each_camera = {(r.person, r.camera or r.path): r for r in records if r.split == "gallery"}
    gallery = by_person(one_for_each_camera.values())
    queries = (record for record in records if record.split == "query")
    return [q.path for q in queries if not any(can_match(q, other) for other in gallery.get(q.person, ()))]

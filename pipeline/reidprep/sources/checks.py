"""Mistakes in a listing that would waste a run or falsify its scores."""

from collections import Counter, defaultdict

from reidprep.errors import UserError, bullets
from reidprep.sources.benchmarks import MSMT_FOLDERS
from reidprep.sources.records import Listing, Record
from reidprep.sources.splits import by_person, can_match


def check(listing: Listing, source: object) -> list[str]:
    """Raise on a mistake, and return remarks on what is merely worth knowing."""
    records = listing.records
    if not records:
        raise UserError(f"There are no images in {source}.")
    if repeated := _repeated_paths(records):
        raise UserError(f"{source} lists these images more than once. Keep one row each:{bullets(repeated)}")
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


def _repeated_paths(records: list[Record]) -> list[str]:
    """An image may be both a query and in the gallery, under one label. Any other repeat is a mistake."""
    counts = Counter(record.path for record in records)
    repeats = defaultdict(list)
    for record in records:
        if counts[record.path] > 1:
            repeats[record.path].append(record)
    return [
        path
        for path, rows in repeats.items()
        if sorted(row.split for row in rows) != ["gallery", "query"] or rows[0][:3] != rows[1][:3]
    ]


def _check_queries(records: list[Record], source: object) -> list[str]:
    queries = [record for record in records if record.split == "query"]
    one_for_each_camera = {(r.person, r.camera or r.path): r for r in records if r.split == "gallery"}
    gallery = by_person(one_for_each_camera.values())
    if not queries and not gallery:
        return ["There are no query or gallery images, so this cache can train a model but not score it."]
    if not queries:
        raise UserError(f"{source} has a gallery but no queries. Add some, or call the split 'test'.")
    if not any(query.person in gallery for query in queries):
        raise UserError(f"In {source}, query and gallery share no person, so no query can be matched.")
    unmatched = [q.path for q in queries if not any(can_match(q, other) for other in gallery.get(q.person, ()))]
    if len(unmatched) == len(queries):
        raise UserError(
            f"In {source}, every match of every query is the query itself or is on the query's own camera, and "
            "evaluation leaves those out. Add images from another camera, or leave out the cameras."
        )
    skipped = f"Evaluation will skip {len(unmatched):,} of {len(queries):,} queries, which have no possible match:"
    return [skipped + bullets(unmatched, limit=5)] if unmatched else []

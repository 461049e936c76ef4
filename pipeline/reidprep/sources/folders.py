"""The layouts that need no pattern: [SPLIT/]PERSON/[CAMERA/]IMAGE, or [SPLIT/]IMAGE with labels in the names."""

from collections import Counter

from reidprep.sources.benchmarks import NAMING, labelled_by_name
from reidprep.sources.looks import look_of
from reidprep.sources.patterns import Pattern
from reidprep.sources.records import Listing, Record, by_person, split_named
from reidprep.sources.suggestions import CAMERA_IN_NAME, advice
from reidprep.support.errors import UserError, bullets

PATTERNS = {1: "*", 2: "{person}/*", 3: "{person}/{camera}/*"}  # by the depth below any split folders
LAYOUTS = {1: "labelled file names", 2: "person folders", 3: "person and camera folders"}


def read_folders(images: list[str], source: object) -> Listing:
    """Read `images` by the layout of their depth, unless something says that it would be read wrongly."""
    has_splits = any(split_named(path.partition("/")[0]) for path in images)
    depth = Counter(path.count("/") + 1 - has_splits for path in images).most_common(1)[0][0]
    pattern = Pattern("{split}/" * has_splits + PATTERNS.get(depth, "*"))
    found = {path: _record(path, pattern, depth) for path in images}
    if misfits := [path for path, record in found.items() if record is None]:
        raise UserError(
            f"In {source}, these images fit no layout:{bullets(misfits, limit=5)}\nPut every image at PERSON/IMAGE or "
            f"every image at PERSON/CAMERA/IMAGE, or list them in a CSV. {advice(images)}"
        )
    records = [record for record in found.values() if record]
    if doubt := _doubt(records, depth):
        raise UserError(f"In {source}, it is not plain who the people are: {doubt}. {advice(images)}")

    without_camera = [record.path for record in records if not record.camera]
    if 0 < len(without_camera) <= len(records) / 2:
        raise UserError(
            f"In {source}, most file names give a camera, as c2_017.jpg does, but these do not. Rename them, "
            f"or list the images in a CSV:{bullets(without_camera)}"
        )
    if without_camera:
        records = [record._replace(camera="") for record in records]
    return Listing(LAYOUTS[depth], records)


def _record(path: str, pattern: Pattern, depth: int) -> Record | None:
    record = pattern.read(path)
    if record is None or depth not in PATTERNS:
        return None
    if depth == 1:
        return labelled_by_name(path, record.split)
    if depth == 2 and (camera := CAMERA_IN_NAME.search(path.rpartition("/")[2])):
        return record._replace(camera=str(int(camera[1])))
    return record


def _doubt(records: list[Record], depth: int) -> str | None:
    """Why these may not be the people, if there is a reason."""
    people, cameras = by_person(records), {record.camera for record in records}
    examples = " and ".join(sorted(people)[:2])
    look = look_of(people)
    if look not in ("people", "tracks", None):
        return f"{examples} look like {look}"
    if depth == 3 and look is None:
        inner = look_of(cameras)
        if inner in ("people", "tracks"):
            return f"the folders within {examples} look like {inner}"
        if inner == "splits" or (inner is None and len(cameras) > len(people)):
            return f"the {len(cameras):,} folders within {examples} do not look like cameras"
    for person, own in people.items() if depth > 1 else ():
        names = [record.path.rpartition("/")[2] for record in own]
        named = {name.partition("_")[0] for name in names if any(style.match(name) for style in NAMING.values())}
        if len(named) > 1:
            return f"the file names in {person} give several people"
    return None

"""The user's own folders: [SPLIT/]PERSON/[CAMERA/]IMAGE, or [SPLIT/]IMAGE with labels in the names."""

import re
from collections import Counter

from reidprep.errors import UserError, bullets
from reidprep.images import is_image_name
from reidprep.sources.benchmarks import JUNK_PERSON, labelled_by_name
from reidprep.sources.records import SPLIT_NAMES, Listing, Record
from reidprep.sources.tree import Tree

CAMERA_IN_NAME = re.compile(r"(?:^|[-_ ])c(?:am(?:era)?[-_ ]?)?(\d+)(?=s\d|[-_. ])", re.IGNORECASE)
LAYOUTS = {1: "labelled file names", 2: "person folders", 3: "person and camera folders"}


def read_folders(tree: Tree) -> Listing:
    images = [name for name in tree.names() if is_image_name(name)]
    if not images:
        raise UserError(f"There are no images in {tree}.")
    has_splits = any(name.partition("/")[0].lower() in SPLIT_NAMES for name in images)
    depth = Counter(name.count("/") + 1 - has_splits for name in images).most_common(1)[0][0]
    found = {name: _record(name, has_splits, depth) for name in images}
    if misfits := [name for name, record in found.items() if record is None]:
        raise UserError(
            f"In {tree}, these images fit no layout. Put every image at PERSON/IMAGE or every image at "
            "PERSON/CAMERA/IMAGE, all or none of them under train/, query/ and gallery/; or list them in a "
            f"CSV with the columns path and person:{bullets(misfits)}"
        )
    records = [record for record in found.values() if record and (depth > 1 or record.person != JUNK_PERSON)]
    listing = Listing(LAYOUTS[depth], records)
    without_camera = [record.path for record in records if not record.camera]
    if 0 < len(without_camera) <= len(records) / 2:
        raise UserError(
            f"In {tree}, most file names give a camera, as c2_017.jpg does, but these do not. Rename them, "
            f"or list the images in a CSV:{bullets(without_camera)}"
        )
    if without_camera:
        listing.records = [record._replace(camera="") for record in records]
    return listing


def _record(path: str, has_splits: bool, depth: int) -> Record | None:
    parts = path.split("/")
    split = SPLIT_NAMES.get(parts.pop(0).lower()) if has_splits else ""
    if split is None or len(parts) != depth:
        return None
    match parts:
        case [_]:
            return labelled_by_name(path, split)
        case [person, name]:
            camera = CAMERA_IN_NAME.search(name)
            return Record(path, person, str(int(camera[1])) if camera else "", split)
        case [person, camera_folder, _]:
            return Record(path, person, camera_folder, split)
    return None

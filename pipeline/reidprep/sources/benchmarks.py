"""The published layouts: Market-1501, DukeMTMC-reID, CUHK03-NP and MSMT17."""

import re

from reidprep.sources.labels import JUNK
from reidprep.sources.records import Listing, Record
from reidprep.sources.tree import Tree, remark_on_left_out
from reidprep.support.errors import UserError, bullets
from reidprep.support.images import is_image_name

MARKET_FOLDERS = {"bounding_box_train": "train", "query": "query", "bounding_box_test": "gallery"}
PERSON_AND_CAMERA = re.compile(r"(-1|\d+)_c(\d+)", re.IGNORECASE)
NAMING = {
    "Market-1501": re.compile(r"\d+_c\d+s\d+_\d+_\d+\."),
    "DukeMTMC-reID": re.compile(r"\d+_c\d_f\d+\."),
    "CUHK03-NP": re.compile(r"\d+_c\d_\d+\."),
}

MSMT_FOLDERS = {"MSMT17 V2": ("mask_train_v2", "mask_test_v2"), "MSMT17 V1": ("train", "test")}
MSMT_LISTS = {"train": "train", "val": "train", "query": "query", "gallery": "gallery"}
MSMT_LINE = re.compile(r"(?P<path>(?:.*/)?\d+_\d+_(?P<camera>\d+)_[^/]*?)\s+(?P<person>\d+)")

# Train, query and gallery rows. CUHK03-NP has a detected and a labeled edition.
PUBLISHED_COUNTS = {
    "Market-1501": [(12_936, 3_368, 15_913)],
    "DukeMTMC-reID": [(16_522, 2_228, 17_661)],
    "CUHK03-NP": [(7_365, 1_400, 5_332), (7_368, 1_400, 5_328)],
    "MSMT17 V1": [(32_621, 11_659, 82_161)],
    "MSMT17 V2": [(32_621, 11_659, 82_161)],
}


def labelled_by_name(path: str, split: str) -> Record | None:
    """The record for a file named as in `0002_c1s1_000451_03.jpg`, whatever its folder is called."""
    match = PERSON_AND_CAMERA.match(path.rpartition("/")[2])
    return match and Record(path, str(int(match[1])), str(int(match[2])), split)


def read_market_style(tree: Tree) -> Listing:
    """Three folders of images whose names give person and camera. Person -1 is junk, and is dropped."""
    found = {
        name: labelled_by_name(name, split)
        for name in tree.names()
        if is_image_name(name) and (split := MARKET_FOLDERS.get(name.partition("/")[0]))
    }
    if misfits := [name for name, record in found.items() if record is None]:
        raise UserError(
            f"In {tree}, these names do not start with a person and a camera, as 0002_c1s1_000451_03.jpg does. "
            f"Rename or remove them:{bullets(misfits)}"
        )
    records = [record for record in found.values() if record and record.person != JUNK]
    first = records[0].path.rpartition("/")[2] if records else ""
    layout = next((name for name, pattern in NAMING.items() if pattern.match(first)), "Market-style folders")
    listing = _compared_with_published(Listing(layout, records))
    others = (name for name in tree.names() if name.partition("/")[0] in MARKET_FOLDERS and name not in found)
    listing.remarks += remark_on_left_out(others)
    return listing


def read_msmt17(tree: Tree) -> Listing:
    """Four lists. The training set is train plus val, and the test lists number their people afresh."""
    present = {name.partition("/")[0] for name in tree.names()}
    layout = next((name for name, folders in MSMT_FOLDERS.items() if present.issuperset(folders)), None)
    if layout is None:
        raise UserError(f"{tree} has MSMT17's lists, but not train/ and test/, or mask_train_v2/ and mask_test_v2/.")
    records = []
    for name, split in MSMT_LISTS.items():
        folder = MSMT_FOLDERS[layout][split != "train"]
        for number, line in enumerate(tree.read_text(f"list_{name}.txt").splitlines(), 1):
            if match := MSMT_LINE.fullmatch(line.strip().replace("\\", "/")):
                person, camera = str(int(match["person"])), str(int(match["camera"]))
                records.append(Record(f"{folder}/{match['path']}", person, camera, split))
            elif line.strip():
                example = "0000/0000_013_04_0303morning_0020_2.jpg 0"
                raise UserError(f"{tree}/list_{name}.txt, line {number}, should look like '{example}'.")
    return _compared_with_published(Listing(layout, records))


def _compared_with_published(listing: Listing) -> Listing:
    published = PUBLISHED_COUNTS.get(listing.layout)
    if published and listing.counts() not in published:
        found, expected = ("{:,} / {:,} / {:,}".format(*counts) for counts in (listing.counts(), published[0]))
        listing.remarks.append(
            f"This copy has {found} train / query / gallery images, but the published {listing.layout} has "
            f"{expected}. Scores will not be comparable with published ones."
        )
    return listing

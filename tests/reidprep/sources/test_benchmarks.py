import shutil

import pytest

from helpers import listing_of, touch
from reidprep.sources import benchmarks
from reidprep.support.errors import UserError

MARKET = [
    "bounding_box_train/0002_c1s1_000451_03.jpg",
    "bounding_box_train/0007_c12s1_000001_00.jpg.jpg",
    "bounding_box_train/12345_c1_1.PNG",
    "query/0001_c1s1_001051_00.jpg",
    "bounding_box_test/0000_c3s1_000151_01.jpg",
    "bounding_box_test/0001_c2s1_000301_00.jpg",
]
IGNORED = [
    "bounding_box_test/-1_c1s1_000401_03.jpg",
    "query/Thumbs.db",
    "query/.DS_Store",
    "query/._0001_c1s1_001051_00.jpg",
    "__MACOSX/query/0001_c1s1_001051_00.jpg",
    "gt_bbox/0001_c1s1_001051_00.jpg",
]


def labels(listing):
    return [(record.split, record.person, record.camera) for record in listing.records]


def test_market_drops_junk_keeps_distractors_and_ignores_the_parent_folder(tmp_path):
    listing = listing_of(touch(tmp_path / "7_c1", MARKET + IGNORED))
    assert listing.layout == "Market-1501"
    assert labels(listing) == [
        ("train", "2", "1"),
        ("train", "7", "12"),
        ("train", "12345", "1"),
        ("query", "1", "1"),
        ("gallery", "0", "3"),
        ("gallery", "1", "2"),
    ]


def test_counts_are_compared_with_the_published_ones(tmp_path, monkeypatch):
    assert "12,936 / 3,368 / 15,913" in listing_of(touch(tmp_path, MARKET)).remarks[0]
    monkeypatch.setitem(benchmarks.PUBLISHED_COUNTS, "Market-1501", [(3, 1, 2)])
    assert listing_of(tmp_path).remarks == []


def test_a_zip_beside_the_missing_folder_gives_the_same_records(tmp_path):
    folder = touch(tmp_path / "Market-1501-v15.09.15", MARKET + IGNORED)
    expected = listing_of(folder).records
    shutil.make_archive(folder, "zip", tmp_path, folder.name)
    shutil.rmtree(folder)
    assert listing_of(folder).records == expected


def test_every_name_that_does_not_fit_is_reported(tmp_path):
    with pytest.raises(UserError, match=r"(?s)query/copy.jpg.*query/photo.jpg"):
        listing_of(touch(tmp_path, [*MARKET, "query/photo.jpg", "query/copy.jpg"]))


def test_duke(tmp_path):
    names = [
        "bounding_box_train/0001_c2_f0046182.jpg",
        "query/0005_c2_f0046985.jpg",
        "bounding_box_test/0005_c8_f0000001.jpg",
    ]
    listing = listing_of(touch(tmp_path / "dukemtmc-reid/DukeMTMC-reID", names).parent)
    assert listing.layout == "DukeMTMC-reID"
    assert labels(listing) == [("train", "1", "2"), ("query", "5", "2"), ("gallery", "5", "8")]


def test_cuhk03_needs_an_edition(tmp_path):
    for edition, suffix in (("detected", "png"), ("labeled", "jpg")):
        names = ["bounding_box_train/0001_c1_1", "query/0003_c1_21", "bounding_box_test/0003_c2_26"]
        touch(tmp_path / "cuhk03-np" / edition, [f"{name}.{suffix}" for name in names])
    with pytest.raises(UserError, match="detected and labeled"):
        listing_of(tmp_path)
    listing = listing_of(tmp_path, folder="labeled")
    assert (listing.layout, listing.records[1].path) == ("CUHK03-NP", "query/0003_c1_21.jpg")


@pytest.mark.parametrize(
    ("version", "train", "test"), [("V1", "train", "test"), ("V2", "mask_train_v2", "mask_test_v2")]
)
def test_msmt17_trains_on_train_and_val_and_keeps_person_zero(tmp_path, version, train, test):
    lists = {
        "train": "0000/0000_013_04_0303morning_0020_2.jpg 0",
        "val": "0001\\0001_000_15_0303noon_0020_2_ex.jpg 1",
        "query": "0000/0000_000_01_0303morning_0015_0.jpg 0",
        "gallery": "0000/0000_001_07_0303morning_0019_0.jpg 0",
    }
    for name, line in lists.items():
        (tmp_path / f"list_{name}.txt").write_bytes(f"{line}\r\n\r\n".encode())
        touch(tmp_path / (train if name in ("train", "val") else test), [line.split()[0].replace("\\", "/")])
    listing = listing_of(tmp_path)
    assert listing.layout == f"MSMT17 {version}"
    assert labels(listing) == [("train", "0", "4"), ("train", "1", "15"), ("query", "0", "1"), ("gallery", "0", "7")]
    assert all((tmp_path / record.path).exists() for record in listing.records)

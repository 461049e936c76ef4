"""Labels mean the same whichever layout they come from."""

import pytest

from helpers import listing_of, touch
from reidprep.support.errors import UserError


@pytest.fixture(params=["folders", "pattern", "list"])
def read(request, tmp_path):
    def listing(people):
        names = [f"{person}/{number}.jpg" for person in people for number in range(2)]
        touch(tmp_path, names)
        if request.param == "list":
            (tmp_path / "l.csv").write_text("path,person\n" + "".join(f"{name},{name[:-6]}\n" for name in names))
        return listing_of(tmp_path, pattern="{person}/*" if request.param == "pattern" else None)

    return listing


@pytest.mark.parametrize("pair", [("Bob", "bob"), ("7", "007")])
def test_two_spellings_are_refused(read, pair):
    with pytest.raises(UserError, match="looks like"):
        read([*pair, "ann"])


def test_labels_that_name_nobody_are_left_out_and_counted(read):
    listing = read(["-1", "0000", "Unknown", "ann", "bo"])
    assert {record.person for record in listing.records} == {"ann", "bo"}
    assert "-1: 2 images\n  0000: 2 images\n  Unknown: 2 images" in listing.remarks[0]


def test_people_may_be_numbered_from_zero(read):
    assert {record.person for record in read(["0000", "0001", "0002"]).records} == {"0000", "0001", "0002"}


def test_other_files_are_counted_by_suffix(read, tmp_path):
    touch(tmp_path, ["ann/a.cr2", "ann/b.CR2", "bo/clip.mov"])
    assert "left out: 2 .cr2, 1 .mov." in read(["ann", "bo"]).remarks[0]


@pytest.mark.parametrize(
    ("folders", "counts"),
    [(["train", "val"], (2, 1, 1)), (["train_set", "test_set"], (2, 1, 1)), (["train", "val", "test"], (4, 1, 1))],
)
def test_validation_people_test_unless_others_do(tmp_path, folders, counts):
    names = [f"{folder}/p{person}/{number}.jpg" for person, folder in enumerate(folders) for number in range(2)]
    assert listing_of(touch(tmp_path, names)).counts() == counts

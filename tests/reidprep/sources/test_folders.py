import pytest

from helpers import listing_of, touch
from reidprep.support.errors import UserError


@pytest.mark.parametrize(
    ("pattern", "cameras"),
    [
        ("{person}/{n}.jpg", {""}),
        ("{person}/IMG_{n}.JPG", {""}),
        ("{person}/c{n}_000.webp", {"1", "2"}),
        ("{person}/shot-cam0{n}.png", {"1", "2"}),
        ("{person}/door {n}/a.jpg", {"door 1", "door 2"}),
        ("wrapper/{person}/{n}.jpg", {""}),
    ],
)
def test_a_folder_for_each_person(tmp_path, pattern, cameras):
    people = {"alice", "Zoë O'Neil", "$5"}
    records = listing_of(touch(tmp_path, [pattern.format(person=p, n=n) for p in people for n in (1, 2)])).records
    assert {record.person for record in records} == people
    assert {record.camera for record in records} == cameras


def test_split_folders_are_kept(tmp_path):
    records = listing_of(touch(tmp_path, ["Train/a/1.jpg", "query/b/1.jpg", "gallery/b/2.jpg"])).records
    assert [(record.split, record.person) for record in records] == [("train", "a"), ("query", "b"), ("gallery", "b")]


def test_a_test_folder_is_divided_into_query_and_gallery(tmp_path):
    assert listing_of(touch(tmp_path, ["train/a/1.jpg", "test/b/1.jpg", "test/b/2.jpg"])).counts() == (1, 1, 1)


def test_a_link_back_to_a_parent_does_not_loop(tmp_path):
    touch(tmp_path, ["a/1.jpg", "a/2.jpg", "b/1.jpg"])
    (tmp_path / "a/up").symlink_to(tmp_path)
    assert len(listing_of(tmp_path).records) == 3


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["notes.txt"], "no images"),
        (["a.jpg", "b.jpg"], "(?s)fit no layout.*a.jpg.*b.jpg"),
        (["a/1.jpg", "a/2.jpg", "b/1.jpg", "stray.jpg"], "(?s)fit no layout.*stray.jpg"),
        (["train/a/1.jpg", "train/a/2.jpg", "extra/b/1.jpg"], "(?s)fit no layout.*extra/b/1.jpg"),
        (["a/c1_1.jpg", "a/c2_1.jpg", "b/1.jpg"], "(?s)give a camera.*b/1.jpg"),
        (["train/a/1.jpg", "query/a/2.jpg", "gallery/a/3.jpg"], "both train and test"),
        (["query/a/1.jpg", "gallery/b/1.jpg"], "share no person"),
        (["query/a/c1_1.jpg", "gallery/a/c1_2.jpg"], "own camera"),
        (["train/a/1.jpg", "gallery/b/1.jpg"], "no queries"),
        (["a/1.jpg", "b/1.jpg"], "No person can be searched for"),
    ],
)
def test_mistakes_are_named(tmp_path, names, message):
    with pytest.raises(UserError, match=message):
        listing_of(touch(tmp_path, names))

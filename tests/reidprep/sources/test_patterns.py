import fnmatch
import os
import random
import re
import shlex
from contextlib import suppress

import pytest

from helpers import listing_of, prepare, touch
from reidprep.sources.patterns import Pattern
from reidprep.support.errors import UserError

TRIES = int(os.environ.get("FUZZ", 1500))


@pytest.mark.parametrize(
    ("pattern", "path", "labels"),
    [
        ("{camera}/{person}/*", "cam1/ann/0.jpg", ("ann", "cam1", "")),
        ("{person:4}{camera:4}.png", "00170002.PNG", ("0017", "0002", "")),
        ("{person}_*", "0007_03_b.jpg", ("0007", "", "")),
        ("{person}_{camera}", "ann_door.2.jpg", ("ann", "door.2", "")),
        ("{split}/{person}/c{camera}_*", "Test_set/p4/c1_3.jpg", ("p4", "1", "test")),
        ("{person}/{person}/*", "video1/track_3/0.jpg", ("video1/track_3", "", "")),
        ("**/{camera}/*", "a/b/door/0.jpg", ("", "door", "")),
        ("[a]+/{person}.*", "[a]+/7.jpg", ("7", "", "")),
        ("{camera}/*", "door/ann/0.jpg", None),
        ("{split}/*", "extra/0.jpg", None),
    ],
)
def test_a_path_is_read(pattern, path, labels):
    record = Pattern(pattern).read(path)
    assert (record and record[1:]) == labels


@pytest.mark.parametrize(
    "pattern", ["", "{who}/*", "{person}{camera}.png", "{person/*", "/a/*", "a/**/*", "{person:0}"]
)
def test_a_mistake_in_a_pattern_is_named(pattern):
    with pytest.raises(UserError, match="has a mistake"):
        Pattern(pattern)


def test_stars_match_as_fnmatch_does_and_labels_fill_the_pattern_back_in():
    rng, matched = random.Random(0), 0
    for _ in range(TRIES):
        text = "".join(rng.choices(["a", "b", "_", "*a", "*_"], k=rng.randint(1, 4))) + "*.jpg"
        name = "".join(rng.choices("ab_", k=rng.randint(0, 7))) + ".jpg"
        assert bool(Pattern(text).read(name)) == fnmatch.fnmatchcase(name, text)
        if record := Pattern("{person}_{camera:2}.jpg").read(name):
            assert f"{record.person}_{record.camera}.jpg" == name
            matched += 1
    assert matched


def test_any_pattern_and_any_table_give_records_or_a_short_refusal(tmp_path):
    rng, read = random.Random(0), 0
    in_patterns = [*"{}*/:\\(a4.\0", "{person}", "{camera:2}", "{split}", "**/"]
    in_tables = [*',;\t"\n\r\0 ', "a.jpg,1\n", "b.jpg,1\n", "path", "person", "set", "test", "-1", "é", "²", "0"]
    for _ in range(TRIES):
        with suppress(UserError):
            Pattern("".join(rng.choices(in_patterns, k=rng.randint(0, 6)))).read("train/a4/ab.jpg")
    for _ in range(TRIES // 5):
        header = rng.choice(["", "path,person\n", "path,person\na.jpg,1\nb.jpg,1\n", "file;label;set\n"])
        (tmp_path / "l.csv").write_text(header + "".join(rng.choices(in_tables, k=rng.randint(0, 6))))
        with suppress(UserError):
            read += all(record.path and record.split for record in listing_of(tmp_path / "l.csv").records)
    assert read


AWKWARD = {
    "cam{c}/person{p}/{s}.jpg": ("{camera}/{person}/*", 6),
    "cam_{c}/00{p}_{s}.bmp": ("{camera}/{person}_*", 6),
    "north{c}/name{p}/{s}.jpg": ("{camera}/{person}/*", 6),
    "k{c}/{p}/{s}.jpg": ("{camera}/{person}/*", 6),
    "video{p}/track_1/{s}.jpg": ("{person}/{person}/*", 6),
    "2024010{p}_c{c}_12000{s}.jpg": ("*_c{camera}_*", 0),
    "2024-03-1{c}/{p}{s}.jpg": ("*/*", 0),
    "cam{c}/00{p}{s}.jpg": ("{camera}/*", 0),
    "000{p}000{c}.png": ("{person:4}{camera:4}", 6),
}


@pytest.mark.parametrize("layout", AWKWARD)
def test_a_layout_that_is_not_plain_is_refused_with_the_pattern_that_reads_it(tmp_path, layout):
    touch(tmp_path, [layout.format(p=p, s=s, c=s % 2) for p in range(1, 7) for s in range(4)])
    with pytest.raises(UserError) as refusal:
        listing_of(tmp_path)
    (first,) = shlex.split(re.search(r"\n  --pattern (\S+)", str(refusal.value))[1])
    people = {record.person for record in listing_of(tmp_path, pattern=first).records} - {""}
    assert (first, len(people)) == AWKWARD[layout]


def test_an_image_that_a_pattern_misses_is_not_dropped(tmp_path):
    with pytest.raises(UserError, match=r"(?s)1 of 3 images do not fit.*stray.jpg"):
        listing_of(touch(tmp_path, ["a/1.jpg", "a/2.jpg", "stray.jpg"]), pattern="{person}/*")


def test_prepare_shows_how_it_read_some_paths(few, tmp_path):
    said = prepare(few, tmp_path / "c.h5", "pattern={person}/c{camera}_*")
    assert re.search(r"path +person +camera +split\n +(000\d)/c1_000.jpg +\1 +1 +train", said)
    assert "no score will be given" in said

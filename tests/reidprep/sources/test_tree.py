import zipfile

import pytest

from helpers import draw, listing_of, scan_error
from reidprep.sources import tree
from reidprep.support.errors import UserError


def zipped(path, entries):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("name", ["../a/1.jpg", "/a/1.jpg", "a/../../1.jpg", "..\\1.jpg"])
def test_an_entry_cannot_point_outside_its_zip(tmp_path, name):
    with pytest.raises(UserError, match="point outside"):
        listing_of(zipped(tmp_path / "s.zip", {name: ""}))


def test_a_list_in_a_zip_cannot_reach_files_outside_it(tmp_path):
    draw(tmp_path, ["1.jpg", "2.jpg"])
    source = zipped(tmp_path / "s.zip", {"list.csv": f"path,person\n../1.jpg,a\n{tmp_path}/2.jpg,a\n"})
    assert scan_error(source).count("no such file") == 2


def test_a_zip_made_on_windows(tmp_path):
    source = zipped(tmp_path / "s.zip", dict.fromkeys(["top\\a\\1.jpg", "top\\a\\2.jpg", "top\\b\\1.jpg"], ""))
    assert sorted(record.path for record in listing_of(source).records) == ["a/1.jpg", "a/2.jpg", "b/1.jpg"]


def test_a_truncated_zip(tmp_path):
    source = zipped(tmp_path / "s.zip", {"a/1.jpg": "x"})
    source.write_bytes(source.read_bytes()[:-30])
    with pytest.raises(UserError, match="not a whole zip"):
        listing_of(source)


def test_limits_on_unpacked_size(tmp_path, monkeypatch):
    source = zipped(tmp_path / "s.zip", {"a/1.jpg": bytes(2000)})
    monkeypatch.setattr(tree, "MAX_FILE_BYTES", 1000)
    with pytest.raises(UserError, match="larger than the limit"):
        tree.Archive(source).read("a/1.jpg")
    monkeypatch.setattr(tree, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(UserError, match="unpacks to more than"):
        tree.Archive(source)

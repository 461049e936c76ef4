import pytest

from helpers import listing_of, touch
from reidprep.sources import records
from reidprep.sources.records import Record
from reidprep.support.errors import UserError

CLEAN = "path,person,camera,split\nin/a.jpg,Zoë,door,train\nin/é.jpg,Bob,door,query\nin/c d.jpg,Bob,hall,gallery\n"
EXPECTED = [
    Record("in/a.jpg", "Zoë", "door", "train"),
    Record("in/é.jpg", "Bob", "door", "query"),
    Record("in/c d.jpg", "Bob", "hall", "gallery"),
]
CELLS = [line.split(",") for line in CLEAN.splitlines()]
SPELLINGS = {
    "clean": CLEAN.encode(),
    "semicolons": CLEAN.replace(",", ";").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "letter case": CLEAN.replace("path,person", "Path,PERSON").replace("train", "Train").encode(),
    "column order": "\n".join(",".join(row[::-1]) for row in CELLS).encode(),
    "title": f"Site survey; March,,,\n\n{CLEAN}".encode(),
    "sep line": f"sep=;\n{CLEAN.replace(',', ';')}".encode(),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n").encode(),
    "backslashes": CLEAN.replace("in/", ".\\in\\").encode(),
    "quotes and spaces": "\n".join(", ".join(f'"{cell}"' for cell in row) for row in CELLS).encode(),
    "other titles": CLEAN.replace("path,person,camera,split", "File name,label,Camera No,partition").encode(),
    "extra columns": CLEAN.replace("\n", ",notes,,\n").encode(),
}


def read(folder, content):
    (folder / "list.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return listing_of(folder / "list.csv")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_records(tmp_path, spelling):
    assert read(tmp_path, SPELLINGS[spelling]).records == EXPECTED


def test_a_list_inside_a_folder_is_found_and_other_tables_are_not_taken_for_one(tmp_path):
    read(touch(tmp_path, ["in/a.jpg"]), CLEAN)
    (tmp_path / "ages.csv").write_text("person,age\nBob,40\n")
    assert listing_of(tmp_path).records == EXPECTED
    (tmp_path / "second.csv").write_text(CLEAN)
    with pytest.raises(UserError, match="more than one list"):
        listing_of(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "header row"),
        ("file,id\na.jpg,1\n", "header row"),
        ("path,person\n", "no images"),
        ("path,person,Person\na.jpg,1,2\n", "two columns named person"),
        ("path,person,camera_id,Camera No\na.jpg,1,2,3\n", "'camera_id' and 'Camera No'"),
        ("path,who\na.jpg,1\n", "If it is among 'who'"),
        ("path,person\na.jpg,1\nb.jpg,2\0\n", "line 3: a cell holds the control character"),
        ("path,person\na.jpg,Smith, Jo\n", "line 2: more cells"),
        ('path,person\na.jpg,"Jo\nb.jpg,Al\n', "quotation mark"),
        (CLEAN.replace("Zoë", ""), "line 2: the person is empty"),
        (CLEAN.replace("hall", ""), "line 4: the camera is empty"),
        (CLEAN.replace("hall", "#N/A"), "line 4: the camera is empty"),
        (CLEAN.replace("Bob,hall", "bob,hall"), "line 4: the person 'bob' looks like 'Bob'"),
        (CLEAN.replace("door", "1").replace("hall", "01.0"), "line 4: the camera '01.0' looks like '1'"),
        (CLEAN.replace("train", "dev"), "line 2: the split is 'dev'"),
        (CLEAN + "in/a.jpg,Al,door,train\n", "(?s)more than once.*in/a.jpg"),
        ("path,person,split\na.jpg,1,query\na.jpg,1,gallery\n", "the query itself"),
    ],
)
def test_mistakes_are_named(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_too_many_rows_are_refused_before_they_are_parsed(tmp_path):
    with pytest.raises(UserError, match="5,000,000 rows"):
        read(tmp_path, b"path,person\n" + b"a,1\n" * (records.MAX_ROWS + 100))


def test_every_unused_column_is_named(tmp_path):
    listing = read(tmp_path, "path,person,mask,set\na.jpg,1,a.png,red\nb.jpg,1,b.png,blue\n")
    assert "not used: 'mask', 'set'" in listing.remarks[0]


def test_a_list_without_people_is_unlabelled(tmp_path):
    assert read(tmp_path, "path,camera\na.jpg,door\n").records == [Record("a.jpg", "", "door", "train")]


def test_a_list_that_cannot_be_used_is_not_passed_over_for_the_folders(tmp_path):
    touch(tmp_path, ["images/a/1.jpg", "images/a/2.jpg", "images/b/1.jpg"])
    (tmp_path / "who.csv").write_text("a/1.jpg,7\na/2.jpg,8\n")
    with pytest.raises(UserError, match=r"who\.csv lists images"):
        listing_of(tmp_path)

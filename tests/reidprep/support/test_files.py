from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import reidprep, reidtrain
from reidprep.support.files import locked, replacing


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    (file := tmp_path / "kept").write_text("old")
    with pytest.raises(ZeroDivisionError), replacing(file) as partial:
        partial.write_text("half")
        raise ZeroDivisionError
    assert file.read_text() == "old"
    assert list(tmp_path.iterdir()) == [file]


def test_holders_of_a_lock_take_turns(tmp_path):
    (counter := tmp_path / "counter").write_text("0")

    def add_one(_):
        with locked(counter):
            counter.write_text(str(int(counter.read_text()) + 1))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add_one, range(400)))
    assert counter.read_text() == "400"


def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path):
    (target := tmp_path / "target").write_text("old")
    target.chmod(0o640)
    (link := tmp_path / "link").symlink_to(target)
    with replacing(link) as partial:
        assert partial.stat().st_mode & 0o077 == 0
        partial.write_text("new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o640)


def test_no_output_replaces_a_file_of_another_kind(run, cache, few, tmp_path):
    on_cache = ["--model", run, "--cache", cache]
    commands = {
        "list.csv": (reidprep, "scan", few, "--out", tmp_path / "c.h5", "--manifest"),
        "index.html": (reidprep, "inspect", cache, "--html"),
        "model.safetensors": (reidprep, "train-fcn", few, "--out"),
        "mine.html": (reidtrain, "report", *on_cache, "--out"),
        "other.onnx": (reidtrain, "export", "--model", run, "--out"),
        "notes.h5": (reidtrain, "embed", "--model", run, few, "--replace", "--out"),
    }
    for name, (program, *arguments) in commands.items():
        (tmp_path / name).write_text("my thesis")
        assert "will not be replaced" in program(*arguments, tmp_path / name, ok=False).stderr
        assert (tmp_path / name).read_text() == "my thesis"
    for _ in range(2):
        reidprep("inspect", cache, "--html", tmp_path / "page.html")


def test_an_option_given_twice_is_refused(run, few):
    assert "--model is given 2 times" in reidtrain("embed", f"--model={run}", "--model=b", few, ok=False).stderr
    assert "--out is given 2 times" in reidprep("prepare", few, "--out=a.h5", "--out", "b.h5", ok=False).stderr

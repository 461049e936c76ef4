from concurrent.futures import ThreadPoolExecutor

import pytest

from reidprep.files import locked, replacing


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

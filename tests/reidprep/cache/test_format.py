import hashlib
import json
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from PIL import Image

from helpers import TINY_OPTIONS, Page, draw, prepare, reidprep, reidtrain
from reidprep.fcn.weights import BUNDLED


def test_the_file_is_as_documented(cache, people):
    with h5py.File(cache) as file:
        assert file.attrs["format_version"] == 1
        assert json.loads(file.attrs["preprocessing"])["fcn_sha256"] == hashlib.sha256(BUNDLED.read_bytes()).hexdigest()
        assert "kornia" in json.loads(file.attrs["libraries"])
        for split, count in (("train", 72), ("query", 24), ("gallery", 24)):
            group = file[split]
            assert group["images"].shape == (count, 128, 64, 3)
            assert group["part_boxes"].shape == (count, 8, 4)
            assert group["masks"].shape == group["edges"].shape == (count, 256, 128)
            assert set(np.unique(group["masks"])) == set(np.unique(group["edges"])) == {0, 255}
            assert all(data.compression in (None, "gzip") and not data.is_virtual for data in group.values())
            assert file[f"preview/{split}"].shape[2] == 3
            for row, path in enumerate(group["paths"].asstr()):
                np.testing.assert_array_equal(group["images"][row], Image.open(people / path))
                assert (group["person_ids"][row], group["camera_ids"][row]) == (int(path[:4]), int(path[6]))


@pytest.mark.skipif(not shutil.which("h5dump"), reason="needs hdf5-tools")
def test_h5dump_reads_the_pictures_with_no_plugin(cache, tmp_path):
    subprocess.run(
        ["h5dump", "-d", "query/masks", "-b", "-o", tmp_path / "raw", cache], check=True, capture_output=True
    )
    with h5py.File(cache) as file:
        assert (tmp_path / "raw").read_bytes() == file["query/masks"][:].tobytes()
    marks = subprocess.check_output(["h5dump", "-a", "preview/train/CLASS", cache], text=True)
    assert '"IMAGE"' in marks and "H5T_VARIABLE" not in marks


@pytest.mark.parametrize("name", ["train/images", "query/masks", "gallery/edges", "train/person_ids", "fcn_weights"])
def test_verify_names_the_data_set_with_a_flipped_byte(cache_copy, name):
    with h5py.File(cache_copy) as file:
        data = file[name]
        offset = (data.id.get_chunk_info(3).byte_offset if data.chunks else data.id.get_offset()) + 40
    content = bytearray(cache_copy.read_bytes())
    content[offset] ^= 0xFF
    cache_copy.write_bytes(content)
    assert [line.split()[0] for line in reidprep("verify", cache_copy, ok=False).stderr.splitlines()[1:]] == [name]


@pytest.mark.parametrize("change", [lambda file: file.pop("query/edges"), lambda file: file.attrs.update(layout="x")])
def test_verify_notices_a_lost_data_set_and_changed_provenance(cache_copy, change):
    assert "intact" in reidprep("verify", cache_copy).stdout
    with h5py.File(cache_copy, "r+") as file:
        change(file)
    assert "has changed" in reidprep("verify", cache_copy, ok=False).stderr


def test_fit_refuses_newer_incomplete_truncated_and_foreign_files(cache_copy):
    def refusal():
        return reidtrain("fit", "--cache", cache_copy, *TINY_OPTIONS, ok=False).stderr

    with h5py.File(cache_copy, "r+") as file:
        del file["train/masks"]
    assert "incomplete" in refusal()
    with h5py.File(cache_copy, "r+") as file:
        file.attrs["format_version"] = 2
    assert "format version 2" in refusal()
    cache_copy.write_bytes(cache_copy.read_bytes()[:500_000])
    assert "truncated" in refusal()
    cache_copy.write_text("path,person")
    assert "is not a cache" in refusal()
    h5py.File(cache_copy, "w").close()
    assert "is not a cache" in refusal()


def test_inspect_counts_and_shows_empty_masks_first_and_keeps_names_as_text(tmp_path):
    name = "<script>&\"'"
    source = draw(tmp_path / "in", [f"{person}/{n}.png" for person in (name, "b") for n in (1, 2)])
    Image.new("RGB", (64, 128), "grey").save(source / "b/nobody.png")
    prepare(source, tmp_path / "c.h5")
    lines = reidprep("inspect", tmp_path / "c.h5", "--html", tmp_path / "c.html").stdout.splitlines()[1:4]
    assert [sum(int(line.split()[column]) for line in lines) for column in (1, 6)] == [5, 1]
    page = Page(tmp_path / "c.html")
    assert page.is_self_contained()
    assert page.text.index("b/nobody.png") < page.text.index(f"{name}/1.png")


def test_a_page_is_never_written_over_a_cache(cache_copy):
    assert "must end in .html" in reidprep("inspect", cache_copy, "--html", cache_copy, ok=False).stderr

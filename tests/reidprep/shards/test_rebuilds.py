"""What is redone after each kind of change, and that the result is the same as starting afresh."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress

import h5py
import numpy as np
import pytest
from PIL import Image
from safetensors.torch import load_file, save_file

from helpers import assert_same_rows, contents, draw, prepare, reidprep, scan_error
from reidprep import settings
from reidprep.cache.reader import Cache
from reidprep.fcn.weights import BUNDLED
from reidprep.shards import prune
from reidprep.shards.assemble import assemble
from reidprep.shards.stamp import is_up_to_date
from reidprep.shards.store import Layer
from reidprep.support.errors import UserError
from reidprep.support.validation import assign
from reidprep.synthetic import write_pedestrians

LAYERS = ("images", "masks", "edges", "boxes")


def add(source, _):
    draw(source, ["0001/c1_new.jpg"])


def remove(source, _):
    (source / "0001/c1_000.jpg").unlink()


def rename(source, _):
    (source / "0001").rename(source / "0009")


def edit_keeping_the_date(source, _):
    before = (file := source / "0001/c1_000.jpg").stat()
    Image.open(file).rotate(3).save(file)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def other_weights(source, _):
    weights = load_file(BUNDLED)
    save_file(weights | {"logit.bias": weights["logit.bias"] + 1}, source.parent / "own.safetensors")
    return f"fcn_weights={source.parent / 'own.safetensors'}"


def new_code(_, monkeypatch):
    monkeypatch.setattr(settings, "PREPROCESSING_VERSION", settings.PREPROCESSING_VERSION + 1)


@pytest.fixture
def computed(monkeypatch):
    """For each layer, how many rows have been computed. Rows that are only copied to another shard do not count."""
    counts, save = dict.fromkeys(LAYERS, 0), Layer.save
    lengths = {"images": "hashes", "masks": "ends", "edges": "ends", "boxes": "part_boxes"}

    def counting(layer, shard, **columns):
        name = layer.folder.name.partition("-")[0]
        if sys._getframe(1).f_globals["__name__"] != prune.__name__:
            counts[name] += len(columns[lengths[name]])
        save(layer, shard, **columns)

    monkeypatch.setattr(Layer, "save", counting)
    return counts


def hashes_in_shards(cache):
    return sorted(
        value for file in cache.with_suffix(".shards").glob("images-*/*") for value in np.load(file)["hashes"]
    )


@pytest.mark.parametrize(
    ("change", "redone"),
    [
        (add, [1, 1, 1, 1]),
        (edit_keeping_the_date, [1, 1, 1, 1]),
        (remove, [0, 0, 0, 0]),
        (rename, [0, 0, 0, 0]),
        ("seed=3", [0, 0, 0, 0]),
        ("canny_low=0.5", [0, 0, 12, 0]),
        ("parts=5", [0, 0, 0, 12]),
        ("mask_size=[128,64]", [0, 12, 12, 12]),
        (other_weights, [0, 12, 12, 12]),
        (new_code, [12, 12, 12, 12]),
    ],
)
def test_a_change_redoes_exactly_what_depends_on_it(few, tmp_path, monkeypatch, computed, change, redone):
    prepare(few, cache := tmp_path / "c.h5")
    computed.update(dict.fromkeys(LAYERS, 0))
    assert is_up_to_date(settings.DataSet(source=few), cache)

    changes = list(filter(None, [change if isinstance(change, str) else change(few, monkeypatch)]))
    assert not is_up_to_date(settings.DataSet(**assign({"source": few}, changes)), cache)
    prepare(few, cache, *changes)
    assert list(computed.values()) == redone
    in_cache = [value for name, column in contents(cache).items() if name.endswith("image_hashes") for value in column]
    assert hashes_in_shards(cache) == sorted(in_cache)
    assert len(list(cache.with_suffix(".shards").iterdir())) == len(LAYERS) + 1

    prepare(few, tmp_path / "afresh.h5", *changes)
    assert_same_rows(cache, tmp_path / "afresh.h5")


def test_rows_depend_on_neither_shard_size_nor_jobs_nor_zipping(few, tmp_path):
    prepare(few, tmp_path / "a.h5")
    prepare(shutil.make_archive(few, "zip", tmp_path, few.name), tmp_path / "b.h5", "shard_size=1", jobs=3)
    assert_same_rows(tmp_path / "a.h5", tmp_path / "b.h5")


def test_a_reader_of_the_old_cache_is_not_disturbed(few, tmp_path):
    prepare(few, cache := tmp_path / "c.h5")
    expected = contents(cache)["train/part_boxes"]
    with Cache(cache) as reader:
        prepare(few, cache, "parts=3")
        np.testing.assert_array_equal(reader.train.rows(range(len(expected))).part_boxes, expected)
    assert contents(cache)["train/part_boxes"].shape[1] == 3


def test_unreadable_images_are_all_named_and_skipped_only_on_request(few, tmp_path):
    prepare(few, cache := tmp_path / "refused.h5")
    old = cache.read_bytes()
    broken = {f"0002/c1_empty{n}.jpg": b"" for n in range(25)}
    broken["0001/c1_cut.jpg"] = (few / "0001/c1_000.jpg").read_bytes()[:900]
    for name, content in broken.items():
        (few / name).write_bytes(content)
    message = scan_error(few)
    assert all(name in message for name in broken)
    assert cache.read_bytes() == old

    prepare(few, cache, "skip_unreadable=true")
    with h5py.File(cache) as file:
        assert json.loads(file.attrs["selection"])["skipped"] == sorted(broken)
        assert sum(len(file[split]["paths"]) for split in ("train", "query", "gallery")) == 12


def test_a_damaged_shard_never_reaches_the_cache(few, tmp_path):
    prepare(few, cache := tmp_path / "c.h5")
    shutil.copy(cache, tmp_path / "good.h5")
    (shard,) = tmp_path.glob("c.shards/edges-*/*.npz")
    shard.write_bytes(shard.read_bytes()[:1000] + bytes(50) + shard.read_bytes()[1050:])
    assert "damaged" in reidprep("assemble", tmp_path / "c.jsonl", ok=False).stderr
    prepare(few, cache)
    assert_same_rows(cache, tmp_path / "good.h5")


INTERRUPTING = """
import signal, sys
from pathlib import Path
import numpy as np
from reidprep.shards.assemble import assemble

cache = Path(sys.argv[1])
right = cache.read_bytes()
signal.signal(signal.SIGALRM, signal.default_int_handler)
for delay in np.geomspace(0.002, 0.4, 25):
    cache.unlink(missing_ok=True)
    try:
        signal.setitimer(signal.ITIMER_REAL, delay)
        assemble(cache.with_suffix(".jsonl"))
        signal.setitimer(signal.ITIMER_REAL, 0)
    except BaseException:  # h5py may turn an interrupt into an error of its own
        seconds_left, _ = signal.getitimer(signal.ITIMER_REAL)
        if seconds_left:
            raise
    print("missing" if not cache.exists() else "right" if cache.read_bytes() == right else "wrong")
"""


def test_an_interrupt_at_any_moment_leaves_no_cache_or_a_right_one(few, tmp_path):
    """In a process of its own: an interrupt can leave h5py's lock held, and later tests' threads would wait forever."""
    prepare(few, cache := tmp_path / "c.h5")
    outcomes = subprocess.check_output([sys.executable, "-c", INTERRUPTING, cache], text=True).split()
    assert len(outcomes) == 25
    assert "missing" in outcomes
    assert "wrong" not in outcomes


def test_a_file_that_is_not_a_cache_is_never_replaced(few, tmp_path):
    (tmp_path / "refused.h5").write_text("my thesis")
    assert "will not be replaced" in scan_error(few)
    assert (tmp_path / "refused.h5").read_text() == "my thesis"


def test_names_are_numbered_and_large_crops_are_stored_at_the_masks_size(tmp_path):
    source = draw(tmp_path / "in", [f"train/{p}/{c}/1.png" for p in ("bo", "al") for c in ("hall", "door")])
    for file in source.rglob("*.png"):
        Image.open(file).resize((150, 400)).save(file)
    prepare(source, tmp_path / "c.h5")
    rows = contents(tmp_path / "c.h5")
    assert rows["train/images"].shape == (4, 256, 128, 3)
    assert rows["train/person_ids"].tolist() == [0, 0, 1, 1]
    assert rows["train/camera_names"].tolist() == [b"door", b"hall"] * 2


def test_a_deleted_person_leaves_no_pixels_in_the_shards(few, tmp_path):
    def is_on_disk(pixels):
        return any(pixels in file.read_bytes() for file in tmp_path.glob("c.*/**/*.npz"))

    prepare(few, cache := tmp_path / "c.h5")
    pixels = np.asarray(Image.open(few / "0002/c1_000.jpg")).tobytes()
    assert is_on_disk(pixels)
    shutil.rmtree(few / "0002")
    cache.chmod(0o600)
    prepare(few, cache)
    assert not is_on_disk(pixels) and pixels not in cache.read_bytes()
    assert (cache.stat().st_mode | (tmp_path / "c.shards").stat().st_mode) & 0o077 == 0


def test_another_source_needs_replace_and_a_moved_one_does_not(few, tmp_path):
    prepare(few, cache := tmp_path / "refused.h5")
    prepare(few.rename(tmp_path / "moved"), cache)
    write_pedestrians(other := tmp_path / "other", 4, 3, seed=1)
    assert "12 of its 12 images are not in this one" in scan_error(other)
    reidprep("scan", other, "--out", cache, "--manifest", tmp_path / "m", "--replace")


def test_copies_that_would_falsify_the_scores_are_named_at_the_scan(few):
    for folder in few.iterdir():
        first, *others = sorted(folder.iterdir())
        for number, file in enumerate(others):
            file.unlink()
            shutil.copy(first, folder / f"{number}.jpg")
        first.unlink()
    assert "byte-for-byte copy" in scan_error(few)
    for file in few.glob("*/*.jpg"):
        file.write_bytes((few / "0001" / file.name).read_bytes())
    assert "copies of training images" in scan_error(few)


def test_a_manifest_with_any_damage_is_refused_or_gives_the_same_cache(few, tmp_path):
    prepare(few, cache := tmp_path / "c.h5")
    shutil.copy(cache, good := tmp_path / "good.h5")
    manifest, rng = tmp_path / "c.jsonl", np.random.default_rng(0)
    text = manifest.read_bytes()
    for _ in range(40):
        start = rng.integers(text.index(b'"storage_size"'), len(text))
        manifest.write_bytes(text[:start] + rng.choice([b"", b"1", b"[", b"\xff"]) + text[start + rng.integers(1, 9) :])
        with suppress(UserError):
            assemble(manifest)
        assert_same_rows(cache, good)

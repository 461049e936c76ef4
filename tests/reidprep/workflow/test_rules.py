"""The real Snakemake, in real processes."""

import csv
import json
import resource
import shutil
import signal

import pytest
import yaml

from helpers import ROOT, TINY, assert_same_rows, contents, finish, kill_when, prepare, reidprep, start
from reidprep import UserError
from reidprep.synthetic import write_pedestrians
from reidprep.workflow import direct


@pytest.fixture
def checkout(tmp_path):
    """The project's Snakefile, config and profiles, with a data set of the user's own added."""
    for folder in ("config", "profiles"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "Snakefile", tmp_path)
    write_pedestrians(tmp_path / "data/raw/mine", 8, 6)
    configure(tmp_path)
    return tmp_path


def configure(checkout, **settings):
    config = yaml.safe_load((ROOT / "config/config.yaml").read_text())
    config["datasets"]["mine"] = {"source": "mine", "shard_size": 4, **settings}
    config |= {"jobs": 1, "recipe": "compact", "seeds": [0], "set": [*TINY, "epochs=1"]}
    (checkout / "config/config.yaml").write_text(yaml.safe_dump(config))


def snakemake(checkout, *arguments):
    return start("snakemake", *arguments, cwd=checkout)


def test_lint_is_clean(checkout):
    assert "good condition" in finish(snakemake(checkout, "--lint"))


def test_a_missing_data_set_says_what_to_get_and_where_to_put_it(checkout):
    output = finish(snakemake(checkout, "prepare_market", "--config", "raw=elsewhere"), ok=False)
    assert "Get Market-1501" in output and "Market-1501-v15.09.15.zip, in elsewhere/" in output
    assert "Traceback" not in output


def test_a_misspelt_setting_gets_a_suggestion(checkout):
    configure(checkout, canny_lo=0.1)
    assert "Did you mean 'canny_low'" in finish(snakemake(checkout, "prepare_mine"), ok=False)


def test_kills_leave_the_old_cache_and_the_next_plain_run_carries_on(checkout):
    cache, shards = checkout / "data/mine.h5", checkout / "data/mine.shards"
    prepare(checkout / "data/raw/mine", cache, "parts=2")
    shutil.rmtree(shards)
    old = cache.read_bytes()

    def finished():
        return {file: file.stat().st_mtime_ns for file in shards.glob("masks-*/*.npz")}

    kill_when(snakemake(checkout, "prepare_mine"), lambda: len(finished()) >= 3, signal.SIGKILL)
    kept = finished()
    assert len(kept) < 12 and cache.read_bytes() == old
    for sign in (signal.SIGKILL, signal.SIGTERM):
        (partial := checkout / "data/.mine.h5.partial").unlink(missing_ok=True)
        kill_when(snakemake(checkout, "prepare_mine"), partial.exists, sign)
        assert cache.read_bytes() == old

    finish(snakemake(checkout, "prepare_mine"))
    assert kept.items() <= finished().items()
    prepare(checkout / "data/raw/mine", checkout / "afresh.h5")
    assert_same_rows(cache, checkout / "afresh.h5")

    written = cache.stat().st_mtime_ns
    assert "up to date" in finish(snakemake(checkout, "prepare_mine"))
    assert cache.stat().st_mtime_ns == written


def test_two_runs_at_once_both_succeed(checkout):
    for process in [snakemake(checkout, "prepare_mine") for _ in range(2)]:
        finish(process)
    assert "intact" in reidprep("verify", checkout / "data/mine.h5").stdout


@pytest.mark.parametrize("room", [3_000, 200_000, 3_000_000])
def test_a_full_disk_is_a_plain_error_and_leaves_the_old_cache(few, tmp_path, room):
    prepare(few, cache := tmp_path / "c.h5")
    old = cache.read_bytes()

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    output = finish(start("reidprep", "assemble", tmp_path / "c.jsonl", preexec_fn=limit_file_size), ok=False)
    assert output.startswith("Error:") and len(output.splitlines()) == 1
    assert cache.read_bytes() == old
    assert not list(tmp_path.glob(".*"))


def test_prepare_works_from_any_folder_and_with_awkward_paths(few, tmp_path):
    folder = tmp_path / 'it\'s "$HOME" {a} `é`;'
    shutil.copytree(few, folder / "in $x {b}")
    finish(start("reidprep", "prepare", "in $x {b}", "--out", "my {c} '.h5", "--set=parts=4", "--cores=1", cwd=folder))
    assert contents(folder / "my {c} '.h5")["train/part_boxes"].shape == (9, 4, 4)
    assert len(list(folder.iterdir())) == 3


def test_prepare_from_python_returns_the_cache_and_raises_what_a_job_fails_with(few, tmp_path, caplog):
    with pytest.raises(UserError, match="no device 'gpu'"):
        direct.prepare(few, tmp_path / "c.h5", device="gpu")
    with pytest.raises(UserError, match="Did you mean 'parts'"):
        direct.prepare(few, tmp_path / "c.h5", part=6)
    assert direct.prepare(str(few), tmp_path / "c.h5", shard_size=4, parts=6) == tmp_path / "c.h5"
    prepare(few, tmp_path / "by_steps.h5", "parts=6")
    assert_same_rows(tmp_path / "c.h5", tmp_path / "by_steps.h5")
    direct.prepare(few, tmp_path / "c.h5", parts=6)
    assert "up to date" in caplog.messages[-1]


def test_prepare_reports_a_broken_image_briefly(few, tmp_path):
    (few / "0001/c1_000.jpg").write_bytes(b"")
    output = finish(start("reidprep", "prepare", few, "--out", tmp_path / "c.h5"), ok=False)
    assert "0001/c1_000.jpg: empty" in output and len(output.splitlines()) == 2


def test_train_and_ablate_give_results_and_never_delete_a_run(checkout):
    prepare(checkout / "data/raw/mine", checkout / "data/mine.h5")
    finish(snakemake(checkout, "train_mine", "ablate_mine"))
    assert (checkout / "runs/mine/report.html").exists()
    table = list(csv.DictReader((checkout / "runs/mine_ablation/compact/ablation.csv").read_text().splitlines()))
    assert [row["variant"] for row in table] == ["baseline", "EFEM", "IREM", "both"]
    assert float(table[3]["mAP"]) == json.loads((checkout / "runs/mine/metrics.json").read_text())["mAP"]

    weights = (checkout / "runs/mine/model.safetensors").read_bytes()
    assert "seed: 0 in the run, 1 now" in finish(snakemake(checkout, "train_mine", "--config", "seeds=[1]"), ok=False)
    assert (checkout / "runs/mine/model.safetensors").read_bytes() == weights

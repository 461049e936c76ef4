"""The manual's commands and snippets, in order, on generated people and with a tiny network."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT, TINY, finish, prepare, reidprep, reidtrain, start
from reidprep.settings import DataSet
from reidprep.support.validation import assign, merge
from reidprep.synthetic import write_pedestrians
from reidprep.workflow import direct
from reidtrain import recipes
from reidtrain.adaptation.adapt import CHANGES
from reidtrain.recipes.schema import Recipe
from reidtrain.training import beginning

PLACES = ("*.md", "docs/*.md", "data/README.md", "pipeline/**/*.md", "trainer/**/*.md")
PAGES = sorted(page for place in PLACES for page in ROOT.glob(place))


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    """People whom no shared run has seen: `photos` with its cache, `day2`, `site` with the cameras on top, and
    `cameras` with no labels."""
    folder = tmp_path_factory.mktemp("elsewhere")
    write_pedestrians(folder / "photos", 16, 3, seed=1)
    write_pedestrians(folder / "day2", 2, 2, seed=2)
    for file in folder.glob("photos/000[1-8]/*"):
        (place := folder / "site" / file.name[:2] / file.parent.name).mkdir(parents=True)
        shutil.copy(file, place)
    write_pedestrians(folder / "passers", 50, 2, seed=3)
    for file in folder.glob("passers/*/*"):
        (place := folder / "cameras" / file.name[:2]).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, place / f"{file.parent.name}.jpg")
    prepare(folder / "photos", folder / "data/mine.h5")
    return folder


@pytest.fixture
def workspace(tmp_path, monkeypatch, people, cache, run, elsewhere):
    monkeypatch.chdir(tmp_path)
    for source, name in ((ROOT / "config", "config"), (ROOT / "profiles", "profiles"), (run, "runs/market")):
        shutil.copytree(source, name)
    shutil.copytree(run, "runs/other")
    shutil.copytree(people, "data/raw/Market-1501-v15.09.15")
    for name in ("market", "market_mini"):
        shutil.copy(cache, f"data/{name}.h5")
    shutil.copytree(elsewhere, ".", dirs_exist_ok=True)
    shutil.copy(people / "0001/c1_003.jpg", "query.jpg")
    shutil.copy(ROOT / "Snakefile", ".")

    monkeypatch.setattr(direct, "_process", lambda manifest, *_: reidprep("process", manifest))
    monkeypatch.setitem(CHANGES, "epochs", 1)
    tiny = assign({}, [*TINY, "epochs=1"])
    monkeypatch.setattr(beginning, "changed", lambda recipe, changes: recipes.changed(recipe, merge(changes, tiny)))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if {"bash", "python"} & dict(blocks(page)).keys()], ids=lambda page: page.name
)
def test_commands_and_snippets_run(page, workspace, caplog):
    caplog.set_level("INFO", "reidtrain")  # and puts it back after the page that changes it
    names = {"__name__": "__main__"}
    commands = {
        "reidprep": reidprep,
        "reidtrain": reidtrain,
        "snakemake": lambda *arguments: finish(start("snakemake", "--dry-run", *arguments)),
    }
    for language, text in blocks(page):
        if language == "csv":
            Path("list.csv").write_text(text)
        elif language == "yaml" and text.startswith("# "):
            Path(text.split()[1]).write_text(text)
        elif language == "python":
            exec(text, names)
        elif language == "bash":
            for program, *arguments in (shlex.split(line, comments=True) for line in text.splitlines()):
                commands[program](*arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(("settings", "page"), [(Recipe, "training.md"), (DataSet, "data.md")])
def test_every_setting_is_documented(settings, page):
    text = (ROOT / "docs" / page).read_text()
    assert [key for key in settings.dotted_keys() if not re.search(rf"`{key}[`.]", text)] == []


def test_the_example_trains_an_outside_model(cache):
    arguments = [sys.executable, ROOT / "examples/own_model.py", cache, "--backbone=test_resnet", "--from-scratch"]
    output = subprocess.check_output([*arguments, "--epochs=1"], text=True)
    assert 0 < float(re.search(r"mAP (\S+)", output)[1]) <= 1

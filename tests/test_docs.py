"""The manual's commands and snippets, in order, on generated people and with a tiny network."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from helpers import ROOT, TINY, finish, prepare, reidprep, reidtrain, start
from reidprep.settings import DataSet
from reidprep.validation import assign
from reidprep.workflow import launch
from reidtrain import recipes
from reidtrain.recipes.schema import Recipe

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "data/README.md", *ROOT.glob("pipeline/**/*.md")])


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def workspace(tmp_path, monkeypatch, people, cache, run):
    monkeypatch.chdir(tmp_path)
    for source, name in ((ROOT / "config", "config"), (ROOT / "profiles", "profiles"), (run, "runs/market")):
        shutil.copytree(source, name)
    for name in ("photos", "data/raw/Market-1501-v15.09.15"):
        shutil.copytree(people, name, ignore=shutil.ignore_patterns("001*", "*_00[345].jpg"))
    for name in ("market", "market_mini", "mine"):
        shutil.copy(cache, f"data/{name}.h5")
    shutil.copy(people / "0001/c1_003.jpg", "query.jpg")
    shutil.copy(ROOT / "Snakefile", ".")

    def in_this_process(dataset, out, cores, device, replace):
        values = dataset.model_dump(mode="json", exclude_defaults=True, exclude={"source"})
        prepare(dataset.source, out, *(f"{key}={json.dumps(value)}" for key, value in values.items()))
        return 0

    monkeypatch.setattr(launch, "run_workflow", in_this_process)
    monkeypatch.setattr(recipes, "assign", lambda values, changes: assign(values, [*changes, *TINY, "epochs=1"]))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if {"bash", "python"} & dict(blocks(page)).keys()], ids=lambda page: page.name
)
def test_commands_and_snippets_run(page, workspace):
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
            exec(text, {})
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

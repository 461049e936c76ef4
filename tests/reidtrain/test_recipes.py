import os
import random
import subprocess
import sys

import pytest

from reidprep.support.errors import UserError
from reidtrain.recipes import BUILT_IN, load_recipe
from reidtrain.training.beginning import choose_recipe


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_modules_switch_on_and_off_in_every_recipe(name):
    on, off = (load_recipe(name, [f"model.efem={flag}", f"model.irem={flag}"]).model for flag in (True, False))
    assert (on.efem, on.irem, off.efem, off.irem) == (True, True, False, False)
    assert on.size == off.size


def test_a_file_builds_on_a_base_and_set_wins(tmp_path):
    (tmp_path / "mine.yaml").write_text("base: compact\nepochs: 3\nmodel: {width: 7}\n", encoding="utf-8-sig")
    recipe = load_recipe(tmp_path / "mine.yaml", ["epochs=4", "optimiser.rate=1e-5"])
    assert (recipe.epochs, recipe.model.width, recipe.optimiser.rate) == (4, 7, 1e-5)
    assert recipe.model.backbone == load_recipe("compact").model.backbone


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("model.efen=false", "Did you mean 'efem'"),
        ("efem=false", "Did you mean 'model.efem'"),
        ("epochs=0", "epochs: .* greater"),
        ("optimiser.rate=.nan", "finite"),
        ("model.attention=centred", "gentle or paper"),
        ("epochs", "KEY=VALUE"),
        ("epochs=[", "not valid YAML"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(UserError, match=message):
        load_recipe("default", [change])


@pytest.mark.parametrize(
    ("imports", "unwanted"),
    [
        ("reidtrain.cli, reidprep.cli, reidprep.cache.summary", ["torch", "pydantic"]),
        ("reidtrain.training.fit", ["snakemake", "kornia", "reidprep.fcn"]),
        ("reidprep.shards.scan, reidprep.shards.assemble, reidprep.workflow.config", ["torch", "reidtrain"]),
    ],
)
def test_each_part_loads_only_what_it_needs(imports, unwanted):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {imports}; print(*sys.modules)"], text=True)
    assert not set(unwanted) & set(loaded.split())


@pytest.mark.parametrize(
    ("text", "message"), [("", "is empty"), ("# soon\n", "is empty"), ("model: {}\nmodel: {}\n", "given twice")]
)
def test_a_file_that_would_train_something_else_is_refused(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_recipe(tmp_path / "mine.yaml")


def test_any_text_gives_a_recipe_or_a_short_refusal(tmp_path):
    rng, outcomes = random.Random(0), set()
    pieces = [*"{}[]:,&*!?|'\"\n\t\0 ", ": ", "base", "model", "epochs", "size", "compact", "3", "!!int ", "2001-13-45"]
    for _ in range(int(os.environ.get("FUZZ", 400))):
        (tmp_path / "r.yaml").write_text(
            rng.choice(["", "epochs: ", "base: "]) + "".join(rng.choices(pieces, k=rng.randint(1, 6)))
        )
        try:
            outcomes.add(type(load_recipe(tmp_path / "r.yaml")))
        except UserError as error:
            outcomes.add(type(error))
    assert UserError in outcomes


def test_a_setting_with_nothing_to_do_is_named(caplog):
    choose_recipe("default", {"model": {"edge_scale": 1, "local_width": 9}}, None)
    assert not caplog.text
    choose_recipe("default", {"model": {"efem": False, "edge_scale": 1}}, None)
    assert caplog.messages == ["model.edge_scale has no effect, because model.efem is false."]

import subprocess
import sys

import pytest

from reidprep.errors import UserError
from reidtrain.recipes import BUILT_IN, load_recipe


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_modules_are_on_and_switch_off_in_every_recipe(name):
    on, off = load_recipe(name).model, load_recipe(name, ["model.efem=false", "model.irem=false"]).model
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

import re

import pytest
import timm
import torch
from safetensors.torch import save_file

from helpers import TINY_OPTIONS, objective_of, random_inputs, reidtrain, tiny_recipe
from reidprep.support.errors import UserError
from reidtrain import Embedder
from reidtrain.backbones.create import Blueprint, create_backbone

SIZE = (64, 32)
FAMILIES = [
    "test_convnext",
    "test_efficientnet",
    "test_vit",
    "test_mambaout",
    "regnetx_002",
    "resnest14d",
    "resnetblur18",
    "cait_xxs24_224",
]


@pytest.mark.parametrize("name", FAMILIES)
def test_both_modules_learn_on_any_family(name):
    recipe = tiny_recipe(f"model.backbone={name}", "model.efem=true", "model.stages=4")
    objective = objective_of(recipe)
    objective(random_inputs(), torch.tensor([0, 0, 1, 1]), torch.arange(4))[0].backward()
    efem = objective.network.efem
    assert list(efem.attention) == ["0", "1", "2", "3"]
    assert all(attention.spatial.bias.grad is not None for attention in efem.attention.values())
    assert objective.network.relation.gru.weight_ih_l0.grad.any()
    layered = [value for layer in efem.image.layers() for value in layer]
    assert sorted(map(id, layered)) == sorted(map(id, efem.image.parameters()))


@pytest.mark.parametrize("name", ["test_resnet", "test_mambaout", "cait_xxs24_224", "test_vit"])
@torch.no_grad()
def test_steering_reaches_the_next_stage(name):
    backbone, pixels = create_backbone(Blueprint(name, SIZE)).eval(), torch.rand(2, 3, *SIZE)
    plain = backbone(pixels).maps
    torch.testing.assert_close(backbone(pixels, lambda stage, maps: maps.clone()).maps, plain)
    steered = backbone(pixels, lambda stage, maps: maps.flip(1) if stage == 1 else maps).maps
    assert torch.equal(steered[0], plain[0]) and not torch.allclose(steered[2], plain[2])


@pytest.mark.parametrize(
    "changes",
    [["model.backbone=resnetblur18"], ["model.backbone=test_vit", "model.patch_share=0.6", "model.stages=4"]],
    ids=["a buffer that is not stored", "transformer"],
)
def test_a_run_on_another_backbone_loads_reports_and_exports(cache, tmp_path, changes):
    run = tmp_path / "run"
    reidtrain("fit", "--cache", cache, *TINY_OPTIONS, *(f"--set={c}" for c in changes), "--epochs=1", "--out", run)
    assert abs((Embedder.load(run)(cache) ** 2).sum(1) - 1).max() < 1e-5
    reidtrain("report", "--model", run, "--cache", cache, "--out", tmp_path / "r.html")
    if "model.backbone=test_vit" in changes:
        assert "Wrote" in reidtrain("export", "--model", run, "--out", tmp_path / "m.onnx").stderr


@pytest.mark.parametrize(("name", "mean"), [("resnet18.tv_in1k", 0.485), ("resnet18d.ra4_e3600_r224_in1k", 0.5)])
def test_each_backbone_has_its_own_scaling(name, mean):
    scaled = create_backbone(Blueprint(name, SIZE, channels=4)).scaled(torch.full((1, 4, 2, 2), mean))
    assert scaled[0, 0].abs().max() < 1e-6 and scaled[0, 3, 0, 0] == pytest.approx(mean)


@pytest.mark.parametrize(
    ("name", "size", "nearest"),
    [("test_vit", (70, 44), (64, 48)), ("test_convnext", (112, 64), (96, 64)), ("test_resnet", (66, 32), (64, 32))],
)
def test_a_size_that_does_not_fit_is_refused_with_the_nearest(name, size, nearest):
    with pytest.raises(UserError, match=re.escape(f"model.size=[{nearest[0]},{nearest[1]}]")):
        create_backbone(Blueprint(name, size))
    create_backbone(Blueprint(name, nearest))


@pytest.mark.parametrize(
    ("name", "message"),
    [("resnot18", "no backbone"), ("resnet18.nowhere", "no backbone"), ("test_vit", "Could not get")],
)
def test_a_bad_backbone_is_named(name, message, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(UserError, match=message):
        create_backbone(Blueprint(name, SIZE), pretrained=True)


@pytest.mark.parametrize("suffix", [".safetensors", ".pth"])
@pytest.mark.parametrize(("name", "options"), [("test_resnet", {}), ("test_vit", {"img_size": SIZE})])
@torch.no_grad()
def test_local_weights_give_timms_own_features(tmp_path, name, options, suffix):
    original, file = timm.create_model(name, num_classes=7, **options).eval(), tmp_path / f"weights{suffix}"
    for value in original.parameters():
        value.add_(0.05 * torch.randn_like(value))
    if suffix == ".pth":
        torch.save({"state_dict": {f"module.{key}": value for key, value in original.state_dict().items()}}, file)
    else:
        save_file(original.state_dict(), file)
    backbone = create_backbone(Blueprint(name, SIZE, channels=4, stages=3 + bool(options)), weights_file=file).eval()
    pixels = torch.rand(2, 4, *SIZE)
    features, rgb = backbone(pixels), backbone.scaled(pixels)[:, :3]
    if options:
        torch.testing.assert_close(features.summary, original.forward_features(rgb)[:, 0], atol=1e-4, rtol=1e-4)
    else:
        expected = original.forward_intermediates(rgb, [3], intermediates_only=True)[0]
        torch.testing.assert_close(features.maps[-1], expected, atol=1e-4, rtol=1e-4)


def test_weights_that_do_not_fit_are_named(tmp_path):
    weights = timm.create_model("test_resnet").state_dict()
    del weights["layer1.0.conv1.weight"]
    save_file(weights | {"extra": torch.ones(1), "bn1.bias": torch.ones(3)}, tmp_path / "w.safetensors")
    with pytest.raises(UserError) as refusal:
        create_backbone(Blueprint("test_resnet", SIZE), weights_file=tmp_path / "w.safetensors")
    for line in ("layer1.0.conv1.weight is not in the file", "extra is not in the backbone", "bn1.bias is [3]"):
        assert line in str(refusal.value)


def test_nothing_in_a_weights_file_is_executed(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    torch.save({"conv1.weight": MakesAFile()}, tmp_path / "w.pth")
    with pytest.raises(UserError, match="more than a state dict"):
        create_backbone(Blueprint("test_resnet", SIZE), weights_file=tmp_path / "w.pth")
    assert not (tmp_path / "made").exists()


def test_a_transformer_reads_only_the_patches_nearest_the_person():
    backbone = create_backbone(Blueprint("test_vit", (64, 64), patch_share=0.5)).eval()
    pixels, masks = torch.rand(1, 3, 64, 64), torch.zeros(1, 1, 64, 64)
    masks[..., 32:] = 1
    with torch.no_grad():
        features = backbone(pixels, masks=masks)
    assert features.maps[-1].any(1)[0].tolist() == [[False, False, True, True]] * 4
    pixels[..., :32] = 0
    with torch.inference_mode():  # which takes the other path through the linear layers
        torch.testing.assert_close(backbone(pixels, masks=masks).summary, features.summary, atol=1e-5, rtol=1e-4)

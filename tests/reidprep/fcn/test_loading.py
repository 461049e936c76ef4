import os
from urllib.error import URLError

import pytest
import torch
from torchvision.models.segmentation import fcn_resnet50

from helpers import scan_error
from reidprep.fcn.loading import load_fcn
from reidprep.fcn.weights import BUNDLED
from reidprep.support.errors import UserError
from reidprep.support.tensors import normalise


def test_torchvisions_fcn_loads_from_a_local_file_and_person_is_class_15(tmp_path):
    theirs = fcn_resnet50(weights=None, weights_backbone=None, aux_loss=True).eval()
    torch.save(theirs.state_dict(), tmp_path / "coco.pth")
    images = torch.rand(1, 3, 256, 128)
    with torch.no_grad():
        scores = theirs.classifier(theirs.backbone(normalise(images))["out"])[0]
        logits = load_fcn("resnet50", tmp_path / "coco.pth")(images)
    expected = scores[15] - scores[torch.arange(21) != 15].amax(0)
    torch.testing.assert_close(logits[0, 0], expected, atol=1e-3, rtol=1e-3)


def test_a_failed_download_is_an_error(few, monkeypatch, tmp_path):
    def offline(*_, **__):
        raise URLError("no route")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    assert "Could not download" in scan_error(few, "fcn=resnet50")


def test_foreign_and_truncated_weights_are_refused(tmp_path):
    with pytest.raises(UserError, match="does not hold"):
        load_fcn("resnet50", BUNDLED)
    for name in ("cut.safetensors", "cut.pth"):
        (tmp_path / name).write_bytes(BUNDLED.read_bytes()[:100_000])
        with pytest.raises(UserError, match="damaged"):
            load_fcn("compact", tmp_path / name)


def test_no_pickle_is_executed(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"weight": MakesAFolder()}, tmp_path / "code.pth")
    with pytest.raises(UserError, match="plain state dict"):
        load_fcn("compact", tmp_path / "code.pth")
    assert not (tmp_path / "made").exists()

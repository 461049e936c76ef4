"""Bringing what earlier releases stored up to date, as it is loaded. Nothing else knows of their forms."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from reidprep.support.errors import UserError
from reidprep.support.tensors import IMAGENET_MEAN, IMAGENET_STD
from reidprep.support.validation import merge

# Settings that a stored recipe lacks if it is older than they are, with the values that it was trained by.
BEFORE_THEY_EXISTED = {
    "whiten": False,
    "validation_share": 0,
    "teacher": None,
    "model": {
        "backbone_weights": None,
        "patch_share": 1,
        "drop_path": 0,
        "gru": True,
        "attended_stages": 4,
        "pixels_only": False,
        "precision": "float32",
    },
    "augment": {"tint": 0, "grey": 0},
    "loss": {"teacher": 4, "live_teacher": False},
    "optimiser": {"layer_decay": 1, "frozen_layers": 0, "max_gradient_norm": None},
}
OLD_BRANCH = re.compile(r"(?P<branch>.*efem\.(?:image|edge)\.)(?P<part>stem|stages)\.(?P<number>\d)(?P<rest>\..*)")
OLD_STEM = ("conv1", "bn1", "act1", "maxpool")


def current_recipe(values: dict[str, Any]) -> dict[str, Any]:
    """A stored recipe with every setting that it was trained by."""
    return merge(BEFORE_THEY_EXISTED, values)


def refuse_retired(values: Mapping[str, Any]) -> None:
    """Refuse to begin a run with a setting that only stored runs may have."""
    model = values.get("model")
    if isinstance(model, Mapping) and model.get("attention") == "centred":
        raise UserError(
            "model.attention must be gentle or paper. To carry on with an earlier run that has another form, give its "
            "recipe.yaml as the recipe, or name no recipe."
        )


def current_tensors(tensors: dict[str, Tensor], version: int) -> dict[str, Tensor]:
    """Before format version 3, each backbone was a ResNet in parts, and images had ImageNet's scaling."""
    if version >= 3:
        return tensors
    current = {}
    for name, value in tensors.items():
        name = name.replace("irem.", "relation.").replace("weights/classifiers.", "weights/terms.0.classifiers.")
        old = OLD_BRANCH.fullmatch(name)
        if old is None:
            current[name] = value
            continue
        branch, number = old["branch"], int(old["number"])
        part = OLD_STEM[number] if old["part"] == "stem" else f"layer{number + 1}"
        current[f"{branch}net.{part}{old['rest']}"] = value
        is_image = branch.endswith("image.")
        current[f"{branch}mean"] = torch.tensor([*IMAGENET_MEAN, 0] if is_image else [0.0])
        current[f"{branch}std"] = torch.tensor([*IMAGENET_STD, 1] if is_image else [1.0])
    return current


def current_calibration(values: Any) -> Any:
    """Thresholds on the raw similarity alone hold only on the cameras that set them, so they support no match."""
    thresholds = values.get("thresholds") if isinstance(values, dict) else None
    if not isinstance(thresholds, dict) or "slope" not in thresholds:
        return values
    del thresholds["slope"]
    values.pop("checked_people", None)
    return merge(values, {"thresholds": {"margins": None, "background": 0, "upside_down": 0}})

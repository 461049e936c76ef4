"""A backbone's first weights: from the Hugging Face hub or from a local file, and widened to a fourth channel."""

import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from timm.models import load_state_dict
from torch import Tensor, nn

from reidprep.support.errors import UserError, bullets

type Weights = dict[str, Tensor]


def read_weights(file: Path, model: Any) -> Weights:
    """The tensors in `file`, once it is certain that they fill `model`, a timm model without its classifier.

    The file is safetensors, or a PyTorch checkpoint of which only tensors are read, so nothing in it is executed.
    """
    if not file.is_file():
        raise UserError(f"model.backbone_weights names {file}, which is not a file.")
    try:
        weights = load_state_dict(str(file), weights_only=True)
    except SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, LookupError, AttributeError, TypeError:
        weights = {}
    if not weights or not all(isinstance(value, Tensor) for value in weights.values()):
        raise UserError(
            f"{file} is damaged, or holds more than a state dict of tensors. Save the backbone's state dict alone, "
            "as .safetensors or .pth."
        )
    if misfits := list(_misfits(_in_timm_form(weights, model), model)):
        name = model.pretrained_cfg["architecture"]
        raise UserError(f"The weights in {file} do not fit the backbone {name}:{bullets(misfits)}")
    return weights


def copy_into_wider(source: nn.Module, target: nn.Module) -> None:
    """Copy a model that reads three channels into its twin that reads four. The fourth starts with no effect."""
    weights = source.state_dict()
    for name, wide in target.state_dict().items():
        narrow = weights[name]
        if narrow.shape != wide.shape:
            if narrow.ndim != 4 or 4 * narrow.shape[1] != 3 * wide.shape[1] or len(narrow) != len(wide):
                raise UserError("This backbone's weights cannot take a fourth channel. Set model.fourth_channel=none.")
            colours = narrow.unflatten(1, (-1, 3))  # some stems stack several pixels' channels
            weights[name] = torch.cat([colours, torch.zeros_like(colours[:, :, :1])], 2).flatten(1, 2)
    target.load_state_dict(weights)


def _in_timm_form(weights: Weights, model: nn.Module) -> Weights:
    """timm's own conversion for the model's family renames its authors' tensors, and resizes position embeddings."""
    convert = getattr(sys.modules[type(model).__module__], "checkpoint_filter_fn", None)
    try:
        return convert(dict(weights), model) if convert else weights
    except RuntimeError, LookupError, ValueError, AttributeError, AssertionError:
        return weights  # the comparison that follows names the tensors at fault


def _misfits(weights: Weights, model: Any) -> Iterator[str]:
    classifiers = model.pretrained_cfg.get("classifier") or ()
    classifiers = (classifiers,) if isinstance(classifiers, str) else classifiers
    expected = model.state_dict()
    for name in expected | weights:
        if name.rpartition(".")[0] in classifiers or name.endswith("num_batches_tracked"):
            continue
        if name not in weights:
            yield f"{name} is not in the file"
        elif name not in expected:
            yield f"{name} is not in the backbone"
        elif weights[name].shape != expected[name].shape:
            yield f"{name} is {list(weights[name].shape)} in the file, and {list(expected[name].shape)} in the backbone"
        elif weights[name].isnan().any():
            yield f"{name} holds NaN"

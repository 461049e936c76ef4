"""The resume state. Each step seeds its own randomness, so there is no random state to keep."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

from torch import Tensor, nn

from reidtrain.runs.tensor_files import STATE, load_weights, read_tensors, write_tensors
from reidtrain.training.journal import Journal
from reidtrain.training.optimiser import Optimiser


def save_state(path: Path, module: nn.Module, optimiser: Optimiser, journal: Journal) -> None:
    """Write the weights, the optimiser's moments and how far the run has come."""
    tensors = {f"weights/{name}": value for name, value in module.state_dict().items()}
    for index, moments in optimiser.rule.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in moments.items()}
    write_tensors(path, STATE, tensors, asdict(journal) | {"scaler": optimiser.scaler.state_dict()})


def load_state(path: Path, module: nn.Module, optimiser: Optimiser) -> Journal:
    """Put what `save_state` wrote back into `module` and `optimiser`."""
    state = read_tensors(path, STATE)
    owners: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in state.tensors.items():
        owner, name = key.split("/", 1)
        owners[owner][name] = value
    load_weights(module, owners.pop("weights"), path)

    moments = {}
    for index, values in owners.items():
        parameter = optimiser.parameters[int(index)]
        moments[int(index)] = {name: _laid_out_as(parameter, value) for name, value in values.items()}
    optimiser.rule.load_state_dict(optimiser.rule.state_dict() | {"state": moments})
    if scaler := state.about.pop("scaler", None):
        optimiser.scaler.load_state_dict(scaler)
    return Journal(**state.about)


def _laid_out_as(parameter: Tensor, value: Tensor) -> Tensor:
    """A fused optimiser walks its moments in memory order, so they must be laid out as their parameter is."""
    return parameter.detach().clone().copy_(value) if value.ndim else value.clone()

"""Where a gallery's rows came from: an image's absolute path, or `CACHE/SPLIT/PATH` for a row of a cache."""

import os
from collections.abc import Collection
from pathlib import Path

import numpy as np


def location_of(path: Path) -> str:
    """The same for any way of writing `path`. A link to a single image keeps its own name."""
    return str(path.resolve() if path.is_dir() else path.parent.resolve() / path.name)


def are_within(names: np.ndarray, scopes: Collection[str]) -> np.ndarray:
    """For each name, whether it is one of `scopes` or lies below one."""
    scopes = {scope.rstrip(os.sep) for scope in scopes}

    def is_within(name: str) -> bool:
        while name and name not in scopes:
            name = name.rpartition(os.sep)[0]
        return bool(name)

    return np.fromiter(map(is_within, names), bool, len(names))

"""What `reidprep inspect` says about a cache."""

from collections.abc import Iterator

import numpy as np

from reidprep.cache.format import CACHE, MIN_MASK_AREA, NO_CAMERA, NO_PERSON
from reidprep.cache.reader import Cache, Split
from reidprep.support.console import printable, table

HEADINGS = ["split", "images", "people", "cameras", "mask area", "confidence", "empty masks", "empty parts"]


def split_table(cache: Cache) -> list[list[str]]:
    """Headings, and then a line of counts and mask quality for each split that has rows."""
    return [HEADINGS, *(_describe(split) for split in cache.splits if len(split))]


def facts(cache: Cache) -> Iterator[tuple[str, str]]:
    """The provenance, as names and values."""
    provenance = cache.provenance
    yield "data set", f"{provenance['dataset']} ({provenance['layout']})"
    yield "format", f"version {cache.file.attrs[CACHE.marker]}, {cache.path.stat().st_size / 1e6:,.1f} MB"
    yield "storage_size", str(list(cache.storage_size))
    for section in ("preprocessing", "selection"):
        for name, value in provenance[section].items():
            if value not in (None, "", []):
                yield name, ", ".join(value) if name == "skipped" else str(value)
    yield "manifest_sha256", provenance["manifest_sha256"]
    yield "libraries", ", ".join(f"{name} {version}" for name, version in provenance["libraries"].items())


def summary(cache: Cache) -> str:
    """The table, the facts and the scan's remarks, for a terminal."""
    sections = table(split_table(cache)), "\n".join(f"{name:<17}{value}" for name, value in facts(cache))
    return printable("\n\n".join([*sections, *cache.provenance["remarks"]]))


def _describe(split: Split) -> list[str]:
    area = split["mask_area"]
    return [
        split.name,
        f"{len(split):,}",
        f"{len(np.setdiff1d(split['person_ids'], NO_PERSON)):,}",
        f"{len(np.setdiff1d(split['camera_ids'], NO_CAMERA)):,}",
        f"{area.mean():.0%}",
        f"{split['mask_confidence'].mean():.2f}",
        f"{(area < MIN_MASK_AREA).sum():,}",
        f"{split['empty_parts'].sum():,}",
    ]

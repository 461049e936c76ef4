"""The page of contact sheets that `reidprep inspect --html` writes."""

from pathlib import Path
from typing import Any

import numpy as np

from reidprep.cache.format import MIN_MASK_AREA
from reidprep.cache.reader import Cache
from reidprep.cache.sheets import panels
from reidprep.cache.summary import facts, split_table
from reidprep.support.arrays import evenly_spaced
from reidprep.support.pages import write_page

STRIPS_PER_SECTION = 48


def write_inspection(cache: Cache, out: Path) -> None:
    """Show the empty masks, the most doubtful ones, and a fair sample."""
    places = [(split, row) for split in cache.splits for row in range(len(split))]
    area, confidence, paths, people = (
        np.concatenate([split[name] for split in cache.splits])
        for name in ("mask_area", "mask_confidence", "paths", "person_names")
    )

    def strip(index: int) -> dict[str, Any]:
        split, row = places[index]
        labels = {"path": paths[index], "person": people[index], "confidence": confidence[index]}
        return {"panel": panels(split.rows([row]))[0], "split": split.name, **labels}

    def section(heading: str, note: str, indices: np.ndarray) -> dict[str, Any]:
        return {"heading": heading, "note": note, "strips": list(map(strip, indices[:STRIPS_PER_SECTION]))}

    empty, found = np.flatnonzero(area < MIN_MASK_AREA), np.flatnonzero(area >= MIN_MASK_AREA)
    sections = [
        section(
            "Empty masks",
            f"The FCN found nobody in {len(empty):,} images, so the whole frame is their mask.",
            empty,
        ),
        section("Most doubtful masks", "The lowest confidence first.", found[np.argsort(confidence[found])]),
        section("A fair sample", "Evenly spaced through the cache.", evenly_spaced(len(places), STRIPS_PER_SECTION)),
    ]
    values = {"counts": split_table(cache), "facts": facts(cache), "remarks": cache.provenance["remarks"]}
    write_page(out, "reidprep", "inspect.html", title=f"Cache {cache.path.name}", sections=sections, **values)

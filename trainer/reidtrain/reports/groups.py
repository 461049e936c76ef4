"""The page on which a person can judge the groups that `adapt` found."""

from pathlib import Path

import numpy as np

from reidprep.support.arrays import evenly_spaced, rows_by_label
from reidprep.support.pages import write_page
from reidtrain.adaptation.overlap import CameraPair
from reidtrain.adaptation.site import Site
from reidtrain.training.rows import LEFT_OUT

GROUPS_SHOWN, IMAGES_SHOWN = 48, 6


def write_groups_page(site: Site, labels: np.ndarray, pairs: list[CameraPair], out: Path) -> None:
    """Show a random sample of the groups, so that the page is no better than the whole."""
    groups = [rows for label, rows in rows_by_label(labels).items() if label != LEFT_OUT]
    shown = []
    for index in np.random.default_rng(0).permutation(len(groups))[:GROUPS_SHOWN]:
        rows = _from_every_camera(groups[index], site.cameras[groups[index]])
        images = zip(site.rows(rows).images, site.paths[rows], site.camera_names[site.cameras[rows]], strict=True)
        shown.append({"size": len(groups[index]), "images": list(images)})
    write_page(
        out,
        "reidtrain",
        "groups.html",
        title=f"Groups found in {site.name.name}",
        images=len(site),
        grouped=sum(map(len, groups)),
        groups=len(groups),
        pairs=[site.camera_names[list(pair)] for pair in pairs],
        shown=shown,
    )


def _from_every_camera(rows: np.ndarray, cameras: np.ndarray) -> np.ndarray:
    by_camera = list(rows_by_label(cameras).values())[:IMAGES_SHOWN]
    each = IMAGES_SHOWN // len(by_camera)
    return np.concatenate([rows[own[evenly_spaced(len(own), each)]] for own in by_camera])

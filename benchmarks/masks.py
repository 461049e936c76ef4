"""The bundled FCN's IoU on held-out Penn-Fudan people, spoilt as surveillance crops are."""

import io
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageFilter

from benchmarks.measure import EXISTING
from reidprep.fcn.loading import load_fcn
from reidprep.fcn.scenes import Crop, Person, read_people
from reidprep.fcn.training import mean_iou
from reidprep.fcn.weights import BUNDLED


@click.command()
@click.argument("scenes", type=EXISTING, default="data/raw/PennFudanPed")
def main(scenes: Path) -> None:
    people, fcn, rng = read_people(scenes)[1], load_fcn("compact", BUNDLED), np.random.default_rng(0)

    def spoilt(change: Callable[[Image.Image], Image.Image | np.ndarray]) -> list[Crop]:
        return [(np.uint8(change(Image.fromarray(pixels))), mask) for pixels, mask in map(Person.crop, people)]

    cases = {
        "As scored": [person.crop() for person in people],
        "Blurred by 2 pixels": spoilt(lambda image: image.filter(ImageFilter.GaussianBlur(2))),
        "A quarter of the light, with noise": spoilt(lambda image: rng.normal(np.array(image) / 4, 3).clip(0, 255)),
        "JPEG quality 15": spoilt(compressed),
        "A loose box, 1.4 heights": [person.crop(1.4, 0.5) for person in people],
        "Cut off at the thighs": [person.crop(0.7, 0.5, (0, -0.17)) for person in people],
        "Others fill 5% of the crop or more": [person.crop() for person in people if bystanders(person) >= 0.05],
    }
    click.echo("| Crops | People | Mean IoU |\n|---|---:|---:|")
    for name, crops in cases.items():
        click.echo(f"| {name} | {len(crops)} | {mean_iou(fcn, crops):.3f} |")


def compressed(image: Image.Image) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=15)
    return Image.open(file)


def bystanders(person: Person) -> float:
    return (replace(person, mask=person.everyone).crop()[1].mean() - person.crop()[1].mean()) / 255


if __name__ == "__main__":
    main()

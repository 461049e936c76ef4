"""Drawn pedestrians for the demo, the tests and the pictures in the manual."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from reidprep.support.console import track
from reidprep.support.errors import UserError

CAMERA_TINTS = np.array([(1.0, 1.0, 1.0), (1.06, 0.98, 0.88), (0.86, 0.92, 1.0)])
SKIN = [(236, 196, 168), (205, 156, 120), (150, 102, 72), (98, 66, 48)]
HAIR = [(24, 20, 18), (70, 44, 26), (168, 132, 72), (140, 140, 140)]
SCALE = 2  # drawn large and then shrunk, for soft outlines


def write_pedestrians(folder: Path, people: int, images: int, seed: int = 0) -> None:
    """Write PERSON/cCAMERA_NUMBER.jpg into a new or empty folder."""
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} is not empty. Choose a new folder.")
    for person in track(range(1, people + 1), "Drawing", people):
        (folder / f"{person:04d}").mkdir(parents=True)
        for shot in range(images):
            name = f"{person:04d}/c{shot % len(CAMERA_TINTS) + 1}_{shot:03d}.jpg"
            draw_pedestrian(person, shot, seed)[0].save(folder / name, quality=92)


def draw_pedestrian(person: int, shot: int, seed: int = 0) -> tuple[Image.Image, Image.Image]:
    """A 128 x 64 picture and its true mask. The person fixes the clothes; the shot, all the rest."""
    scene = np.random.default_rng([seed, person, shot + 1])
    figure = _figure(np.random.default_rng([seed, person]), scene)
    ground = scene.normal(scene.uniform(105, 175), 14, (5, 3, 1)) + scene.normal(0, 7, 3)
    picture = Image.fromarray(ground.clip(0, 255).astype(np.uint8)).resize(figure.size, Image.Resampling.BICUBIC)
    picture.paste(figure, mask=figure)
    pixels = np.asarray(picture.filter(ImageFilter.GaussianBlur(0.8)).reduce(SCALE))
    lit = pixels * CAMERA_TINTS[shot % len(CAMERA_TINTS)] * scene.uniform(0.85, 1.1) + scene.normal(0, 3, pixels.shape)
    return Image.fromarray(lit.clip(0, 255).astype(np.uint8)), figure.getchannel("A").reduce(SCALE)


def _figure(looks: np.random.Generator, pose: np.random.Generator) -> Image.Image:
    shirt, trousers, trim, shoes = (tuple(looks.integers(15, top, 3).tolist()) for top in (240, 170, 250, 90))
    skin, hair = SKIN[looks.integers(len(SKIN))], HAIR[looks.integers(len(HAIR))]
    half, stripes, long_sleeves = looks.uniform(10, 13), looks.integers(4), looks.random() < 0.5
    centre, zoom, stride = 32 + pose.uniform(-4, 4), pose.uniform(0.9, 1.02), pose.uniform(0, 7)

    figure = Image.new("RGBA", (64 * SCALE, 128 * SCALE))
    draw = ImageDraw.Draw(figure)

    def at(*points: tuple[float, float]) -> list[tuple[float, float]]:
        return [((centre + x * zoom) * SCALE, (64 + (y - 64) * zoom) * SCALE) for x, y in points]

    for side in (-1, 1):
        foot = side * (4 + stride)
        draw.line(at((side * 5.5, 62), (side * (5 + stride / 2), 92), (foot, 118)), trousers, 11 * SCALE, "curve")
        draw.ellipse(at((foot - 6, 116), (foot + 6, 124)), shoes)
        elbow, hand = (side * (half + 4), 46), (side * (half + 3 + stride / 2), 66)
        draw.line(at(elbow, hand), shirt if long_sleeves else skin, 5 * SCALE)
        draw.line(at((side * half, 26), elbow), shirt, 7 * SCALE)
        draw.ellipse(at((hand[0] - 3, 63), (hand[0] + 3, 71)), skin)
    draw.line(at((0, 16), (0, 25)), skin, 6 * SCALE)
    draw.polygon(at((-4, 22), (4, 22), (half + 2, 26), (half - 1, 67), (1 - half, 67), (-half - 2, 26)), shirt)
    for stripe in range(stripes):
        draw.line(at((1 - half, 36 + 9 * stripe), (half - 1, 36 + 9 * stripe)), trim, 4 * SCALE)
    draw.ellipse(at((-6.5, 4), (6.5, 20)), skin)
    draw.chord(at((-7, 3), (7, 18)), 175, 365, hair)
    return figure

"""Record some drawn people and the bundled model's embeddings of them, for `test_bundled.py`."""

from pathlib import Path

import numpy as np

from reidprep.synthetic import draw_pedestrian
from reidtrain import Embedder

ANSWERS = Path(__file__).with_name("released") / "bundled.npz"

if __name__ == "__main__":
    pixels = np.stack([draw_pedestrian(person, person)[0] for person in range(4)])
    np.savez_compressed(ANSWERS, pixels=pixels, vectors=Embedder.load("bundled", "cpu")(list(pixels)))

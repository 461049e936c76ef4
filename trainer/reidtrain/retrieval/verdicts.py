"""From a similarity and the evidence around it to a verdict."""

import math
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from reidprep.support.validation import Settings
from reidtrain.retrieval.evidence import Evidence

type Verdict = Literal["match", "no match", "uncertain", "nobody", "uncalibrated"]

LOOK_ALIKE_WEIGHT, BACKGROUND_WEIGHT, UPSIDE_DOWN_WEIGHT = 0.6, 0.25, 0.8
UNFAMILIAR = 0.04  # how much more alike than usual a gallery is before the measured find rate says nothing of it
SAME_IMAGE = 0.9999


class Thresholds(Settings):
    """What strangers were like where a model was calibrated. The lists have a value for each of `gallery_sizes`.

    Attributes:
        similarities: The best similarity that a stranger exceeds at the false-match rate. It holds only there.
        margins: The same for that similarity less `allowance`. It holds on other cameras too.
        background: The highest usual value of `Evidence.background`, and `upside_down` likewise.
    """

    gallery_sizes: list[int] = Field(min_length=1)
    similarities: list[float]
    margins: list[float] | None
    background: float
    upside_down: float

    @model_validator(mode="after")
    def _one_value_for_each_size(self) -> Self:
        if any(
            values is not None and len(values) != len(self.gallery_sizes)
            for values in (self.similarities, self.margins)
        ):
            raise ValueError("the lists differ in length")
        return self

    def allowance(self, evidence: Evidence) -> float:
        """How much of a similarity the look-alikes and the cameras account for; NaN if that cannot be known."""
        for_background = BACKGROUND_WEIGHT * (evidence.background - self.background)
        for_upside_down = UPSIDE_DOWN_WEIGHT * (evidence.upside_down - self.upside_down)
        return LOOK_ALIKE_WEIGHT * evidence.look_alikes + max(0, for_background, for_upside_down)

    def standard(self, evidence: Evidence, gallery_size: int) -> Standard:
        """What one query's similarities are held to, in a gallery of this size."""
        allowance = self.allowance(evidence)
        if self.margins is None or math.isnan(allowance):
            return Standard(None, familiar=False)
        needed = min(round(self._at(gallery_size, self.margins) + allowance, 6), SAME_IMAGE)
        familiar = evidence.background < self.background + UNFAMILIAR
        return Standard(needed, familiar, self._at(gallery_size, self.similarities))

    def _at(self, gallery_size: int, values: list[float]) -> float:
        """Margins dip where a gallery holds many images of each person. A larger one may not, so it gets no dip."""
        beyond = max(values[-1], float(np.median(values)))
        return float(np.interp(np.log(gallery_size), np.log(self.gallery_sizes), values, right=beyond))


class Standard(NamedTuple):
    """What one query's similarities are held to."""

    threshold: float | None  # the least similarity of a match; None if the evidence supports none
    familiar: bool  # whether the cameras look like those of the calibration
    notable: float = -1  # a similarity that would be a match on those cameras, were it not for the look-alikes


def judge(standard: Standard | None, similarity: float, both_show_people: bool = True) -> Verdict:
    """The verdict on one pair of images. "No match" is kept for cameras on which its misses have been measured."""
    if not both_show_people:
        return "nobody"
    if standard is None:
        return "uncalibrated"
    if similarity >= (SAME_IMAGE if standard.threshold is None else standard.threshold):
        return "match"
    return "no match" if standard.familiar and similarity < standard.notable else "uncertain"


class Calibration(Settings):
    """A model's thresholds, and how they fared. It is what `calibration.json` holds."""

    model: str  # the fingerprint of the model that this is for
    cache: str
    false_match_rate: float
    thresholds: Thresholds
    people: int
    # Measured for each half of the people, with thresholds set on the other half, in a gallery of this size.
    checked_gallery: int
    absent_rejected: float
    present_found: float
    adapted_to: str | None = None  # the cache that the model has been adapted on since

    def standard(self, evidence: Evidence, gallery_size: int) -> Standard:
        """What one query is held to. No camera is familiar to an adapted model, since its misses are unmeasured."""
        standard = self.thresholds.standard(evidence, gallery_size)
        return standard._replace(familiar=False) if self.adapted_to else standard

    def __str__(self) -> str:
        if self.thresholds.margins is None:
            return (
                "This model's thresholds are from an earlier release, and give many false matches on other cameras, "
                "so its verdicts are uncertain. Run `reidtrain calibrate`."
            )
        if self.adapted_to:
            return (
                f"Verdicts are calibrated on {self.cache}, for {self.false_match_rate:.1%} false matches. The model "
                f"has since been adapted to {self.adapted_to}, where its error rates are not measured."
            )
        return (
            f"Verdicts are calibrated on {self.people:,} people of {self.cache}, for {self.false_match_rate:.1%} "
            f"false matches. There, among {self.checked_gallery:,} images, {1 - self.absent_rejected:.1%} of searches "
            f"for an absent person gave a match, and {self.present_found:.1%} of those for a present one found them."
        )
